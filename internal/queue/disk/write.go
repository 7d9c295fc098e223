package disk

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/queue"
)

// Add implements [queue.Store].
func (s *Store) Add(ctx context.Context, jobs ...*queue.Job) (err error) {
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.calls.Done()
	b := s.newBatch()
	defer b.Close()

	s.syncing.Add(int64(len(jobs)))
	defer s.syncing.Add(-int64(len(jobs)))
	var files []weir.ID
	defer func() {
		for i := 0; err != nil && i < len(files); i++ {
			s.warn("removing content that was not accepted", s.files.remove(files[i]))
		}
	}()
	keys := make([]jobKey, 0, len(jobs))
	for own := range byMessage(jobs) {
		m := &own[0].Message
		t, inline, err := s.putContent(b, m)
		if t&inFile != 0 {
			files = append(files, m.ID)
		}
		if err != nil {
			return s.publish(keys, err)
		}
		if len(own) > 1 {
			t |= shared
		}
		s.free.Add(-footprint(m.Content.Size()))
		keys = s.putJobs(b, keys, own, t, inline)
	}
	if m := &jobs[0].Message; m.Once.Key != "" {
		// Held through the sync: a repeat must not be acknowledged before the first is safe.
		unlock, err := s.putOnce(b, m)
		if err != nil {
			return s.publish(keys, err)
		}
		defer unlock()
	}
	return s.publish(keys, s.commit(b))
}

func byMessage(jobs []*queue.Job) iter.Seq[[]*queue.Job] {
	return func(yield func([]*queue.Job) bool) {
		for start, end := 0, 1; start < len(jobs); end++ {
			if end < len(jobs) && jobs[end].Message.ID == jobs[start].Message.ID {
				continue
			}
			if !yield(jobs[start:end]) {
				return
			}
			start = end
		}
	}
}

// Settle implements [queue.Store].
func (s *Store) Settle(ctx context.Context, job *queue.Job, successors ...*queue.Job) error {
	return s.settle(ctx, job, successors, false)
}

// SettleSoon implements [queue.Store].
func (s *Store) SettleSoon(ctx context.Context, job *queue.Job, successors ...*queue.Job) error {
	return s.settle(ctx, job, successors, true)
}

func (s *Store) settle(ctx context.Context, job *queue.Job, successors []*queue.Job, isSoon bool) error {
	key := jobKey(job.Ref)
	err := s.enter(ctx)
	if err == nil {
		err = s.replace(key, job, successors, isSoon)
		s.calls.Done()
	}
	if err != nil {
		s.Release(job)
		return err
	}
	s.count(key, -1)
	s.endLease(key)
	return nil
}

func (s *Store) replace(key jobKey, job *queue.Job, successors []*queue.Job, isSoon bool) error {
	b := s.newBatch()
	defer b.Close()
	s.syncing.Add(1)
	defer s.syncing.Add(-1)
	b.deleteSingle([]byte(key))
	b.deleteSingle(key.index())
	s.deleted.Add(overhead)

	t, live := key.traits(), 0
	for _, next := range successors {
		if next.State != queue.Done {
			live++
		}
	}
	if live > 1 {
		t |= shared
	}
	inline, _ := job.Message.Content.(weir.Bytes)
	keys := s.putJobs(b, nil, successors, t, inline)
	if live > 0 && isSoon {
		defer s.askForSync()
		return s.publish(keys, b.Commit(pebble.NoSync))
	} else if live > 0 {
		return s.publish(keys, s.commit(b))
	}
	return s.commitEnd(b, key, &job.Message)
}

// commitEnd commits the end of a job that has no live successor. If it is its
// message's last, what the jobs shared goes too.
func (s *Store) commitEnd(b batch, key jobKey, m *weir.Message) error {
	id, t, last, unlock := m.ID, key.traits(), true, func() {}
	if t&shared != 0 {
		// Of two jobs that end at once, the second must see that the first is gone.
		lock := s.messageLock(id)
		lock.Lock()
		unlock = lock.Unlock
		own := key.index()
		err := eachWithPrefix(s.db, idKey(keyIndex, id), func(index, _ []byte) bool {
			last = bytes.Equal(index, own)
			return last
		})
		if err != nil {
			unlock()
			return err
		}
	}
	if last && t&shared != 0 {
		b.delete(idKey(keyTally, id))
	}
	if last && t&inTable != 0 {
		b.deleteSingle(idKey(keyContent, id))
		s.deleted.Add(m.Content.Size())
	}
	// The batch is visible from here, so the lock need not be held through the sync.
	err := s.db.ApplyNoSyncWait(b.Batch, pebble.Sync)
	unlock()
	if err == nil {
		err = b.SyncWait()
	}
	if err == nil && last && t&inFile != 0 {
		s.warn("removing delivered content", s.files.remove(id))
	}
	return err
}

var recordBuffers = sync.Pool{New: func() any { return new([]byte) }}

// putJobs writes jobs to the batch and appends the keys of the live ones. They
// are counted at once, since a worker may settle one before the commit returns.
func (s *Store) putJobs(b batch, keys []jobKey, jobs []*queue.Job, t traits, inline []byte) []jobKey {
	buffer := recordBuffers.Get().(*[]byte)
	defer recordBuffers.Put(buffer)
	for _, job := range jobs {
		*buffer = queue.AppendJob((*buffer)[:0], job)
		if job.State == queue.Done {
			b.set(s.history.newKey(job.Message.ID), *buffer)
			continue
		}
		key := newJobKey(job, t)
		job.Ref = string(key)
		rawKey := []byte(key)
		*buffer = append(*buffer, inline...)
		b.set(rawKey, *buffer)
		b.set(key.index(), rawKey)
		s.count(key, 1)
		keys = append(keys, key)
	}
	return keys
}

// publish follows putJobs, with the result of the commit.
func (s *Store) publish(keys []jobKey, committed error) error {
	for _, key := range keys {
		if committed == nil {
			s.offer(key)
		} else {
			s.count(key, -1)
		}
	}
	return committed
}

// Tally implements [queue.Store].
func (s *Store) Tally(ctx context.Context, job *queue.Job, change func([]byte) []byte) error {
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.calls.Done()
	lock := s.messageLock(job.Message.ID)
	lock.Lock()
	defer lock.Unlock()
	key := idKey(keyTally, job.Message.ID)
	note, err := s.get(key)
	if err != nil && !errors.Is(err, queue.ErrGone) {
		return err
	}
	// The log is ordered, so the next synced commit covers this one.
	return s.db.Set(key, change([]byte(note)), pebble.NoSync)
}

func (s *Store) messageLock(id weir.ID) *sync.Mutex { return &s.messageLocks[id[idLen-1]] }
