package disk

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/queue"
)

// longestSleep bounds the harm that a step of the clock can do to a timer.
const longestSleep = 10 * time.Second

// line is what memory holds of one queue.
type line struct {
	waiting, held, awaiting, failed atomic.Int64

	// wake holds a token if a claimer should look again. A claimer that leaves passes it on.
	wake chan struct{}

	// mu is held while a run is read, and a lease ends under it only after its
	// commit. So a run never holds a job that has been settled.
	mu     sync.Mutex
	tracks [weir.MaxPriority + 1]track // by rank
	leases map[jobKey]struct{}
}

func (s *Store) line(name string) *line {
	l, ok := s.queues.Load(name)
	if !ok {
		fresh := &line{wake: make(chan struct{}, 1), leases: map[jobKey]struct{}{}}
		for rank := range fresh.tracks {
			fresh.tracks[rank] = newTrack(name, byte(rank))
		}
		l, _ = s.queues.LoadOrStore(strings.Clone(name), fresh)
	}
	return l.(*line)
}

// Claim implements [queue.Store].
func (s *Store) Claim(ctx context.Context, name string) (*queue.Job, error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.calls.Done()
	l := s.line(name)
	for {
		job, nextDue, err := s.take(l)
		if job != nil || err != nil {
			return job, err
		}
		var alarm <-chan time.Time
		if !nextDue.IsZero() {
			alarm = time.After(min(time.Until(nextDue), longestSleep))
		}
		select {
		case <-l.wake:
		case <-alarm:
		case <-s.open.Done():
			return nil, queue.ErrClosed
		case <-ctx.Done():
			l.signal()
			return nil, ctx.Err()
		}
	}
}

// take leases the next due job, or says when one may be due (zero for never).
func (s *Store) take(l *line) (_ *queue.Job, soonest time.Time, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for rank := range l.tracks {
		t := &l.tracks[rank]
		for len(t.run) == 0 && t.unread() != "" {
			due, now := t.unread().due(), time.Now()
			if due.After(now) {
				if soonest.IsZero() || due.Before(soonest) {
					soonest = due
				}
				break
			}
			if err := s.advance(l, t, now); err != nil {
				return nil, time.Time{}, err
			}
		}
		if len(t.run) > 0 {
			job := t.run[0]
			t.run[0], t.run = nil, t.run[1:]
			l.leases[jobKey(job.Ref)] = struct{}{}
			l.signal()
			return job, time.Time{}, nil
		}
	}
	return nil, soonest, nil
}

// offer makes a stored job known to its line's claimers, if it is waiting.
func (s *Store) offer(key jobKey) {
	if name, state := key.lane(); state == queue.Waiting[0] {
		l := s.line(name)
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.tracks[key.rank()].rewind(key) {
			l.signal()
		}
	}
}

func (l *line) signal() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// Seize implements [queue.Store].
func (s *Store) Seize(ctx context.Context, job *queue.Job) error {
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.calls.Done()
	l, key := s.line(job.Queue), jobKey(job.Ref)
	l.mu.Lock()
	_, leased := l.leases[key]
	l.leases[key] = struct{}{}
	if job.State == queue.Waiting {
		t := &l.tracks[key.rank()]
		t.run = slices.DeleteFunc(t.run, func(j *queue.Job) bool { return j.Ref == job.Ref })
	}
	l.mu.Unlock()
	if leased {
		return queue.ErrLeased
	}
	err := view(s.db, []byte(key), func([]byte) {})
	if err != nil {
		s.Release(job)
	}
	return err
}

// Release implements [queue.Store].
func (s *Store) Release(job *queue.Job) {
	s.endLease(jobKey(job.Ref))
	s.offer(jobKey(job.Ref))
}

func (s *Store) endLease(key jobKey) {
	name, _ := key.lane()
	l := s.line(name)
	l.mu.Lock()
	delete(l.leases, key)
	l.mu.Unlock()
}

func (s *Store) isLeased(key jobKey) bool {
	name, _ := key.lane()
	l := s.line(name)
	l.mu.Lock()
	defer l.mu.Unlock()
	_, leased := l.leases[key]
	return leased
}
