package disk

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/queue"
)

const (
	// A line reads due jobs ahead in runs of at most this many, or this many bytes.
	runJobs  = 128
	runBytes = 64 << 10
	// longestSleep bounds the harm that a step of the clock can do to a timer.
	longestSleep = 10 * time.Second
)

// line is what memory holds of one queue.
type line struct {
	waiting, held, awaiting, failed atomic.Int64

	// wake holds a token if a claimer should look again. A claimer that leaves passes it on.
	wake chan struct{}

	// mu is held while a run is read, and a lease ends under it only after its
	// commit. So a run never holds a job that has been settled.
	mu     sync.Mutex
	run    []*queue.Job
	leases map[jobKey]struct{}
	// Every other waiting job lies in [from, until) or at or above rest. Reading
	// only there avoids the tombstones of all the jobs that have left. From is
	// empty if its range is, and rest is end if nothing lies ahead.
	from, until, rest, end jobKey
}

func (s *Store) line(name string) *line {
	l, ok := s.queues.Load(name)
	if !ok {
		prefix := appendLane(nil, name, queue.Waiting)
		l, _ = s.queues.LoadOrStore(strings.Clone(name), &line{
			end: jobKey(after(prefix)), rest: jobKey(append(prefix, make([]byte, timeLen+tailLen)...)),
			wake: make(chan struct{}, 1), leases: map[jobKey]struct{}{},
		})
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
func (s *Store) take(l *line) (*queue.Job, time.Time, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.run) == 0 {
		due, now := l.nextDue(), time.Now()
		if due.IsZero() || due.After(now) {
			return nil, due, nil
		}
		if err := s.advance(l, now); err != nil {
			return nil, time.Time{}, err
		}
	}
	job := l.run[0]
	l.run[0], l.run = nil, l.run[1:]
	l.leases[jobKey(job.Ref)] = struct{}{}
	if len(l.run) > 0 || !l.nextDue().IsZero() {
		l.signal()
	}
	return job, time.Time{}, nil
}

func (l *line) nextDue() time.Time {
	switch {
	case l.from != "":
		return l.from.due()
	case l.rest != l.end:
		return l.rest.due()
	}
	return time.Time{}
}

// advance reads a run from the first of the line's two ranges that is not empty.
func (s *Store) advance(l *line, now time.Time) error {
	if l.from == "" {
		next, err := s.readRun(l, l.rest, l.end, now)
		if err == nil {
			l.rest = cmp.Or(next, l.end)
		}
		return err
	}
	next, err := s.readRun(l, l.from, l.until, now)
	if err != nil {
		return err
	}
	if next != "" && next.due().After(now) {
		l.rest, next = next, ""
	}
	if l.from = next; next == "" {
		l.until = ""
	}
	return nil
}

// readRun fills the run with due jobs, and returns the key it stopped at, if any.
func (s *Store) readRun(l *line, from, until jobKey, now time.Time) (next jobKey, err error) {
	size := 0
	err = each(s.db, []byte(from), []byte(until), func(rawKey, record []byte) bool {
		key := jobKey(rawKey)
		if len(l.run) == runJobs || size > runBytes || key.due().After(now) {
			next = key
			return false
		}
		if _, leased := l.leases[key]; leased {
			return true
		}
		job, err := s.decode(key, record)
		if err != nil {
			// One bad record must not stop those behind it. It stays on disk.
			s.options.Log.Error("skipping a job", "key", key, "error", err)
			return true
		}
		l.run, size = append(l.run, job), size+len(record)
		return true
	})
	if err != nil {
		l.run = nil
	}
	return next, err
}

// offer makes a stored job known to its line's claimers, if it is waiting.
func (s *Store) offer(key jobKey) {
	if name, state := key.lane(); state == queue.Waiting[0] {
		l := s.line(name)
		l.mu.Lock()
		l.rewind(key)
		l.mu.Unlock()
	}
}

func (l *line) rewind(key jobKey) {
	if n := len(l.run); n > 0 && key < jobKey(l.run[0].Ref) {
		// The job belongs before those read ahead, so read them again, in order.
		l.include(jobKey(l.run[0].Ref))
		l.include(jobKey(l.run[n-1].Ref))
		l.run = nil
	}
	l.include(key)
}

func (l *line) include(key jobKey) {
	if key >= l.rest {
		return
	}
	if l.from == "" || key < l.from {
		l.from = key
		l.signal()
	}
	l.until = max(l.until, key+"\x00")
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
	l.run = slices.DeleteFunc(l.run, func(j *queue.Job) bool { return j.Ref == job.Ref })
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
