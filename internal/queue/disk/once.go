package disk

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/queue"
)

// lockOnce locks the message's Once key, unless it is remembered.
func (s *Store) lockOnce(m *weir.Message) (key []byte, unlock func(), err error) {
	hash := sha256.Sum256(fmt.Appendf(nil, "%q%q%q", m.Source, m.Client.User, m.Once.Key))
	key = append([]byte{keyOnce}, hash[:]...)
	lock := &s.onceLocks[hash[0]]
	lock.Lock()

	known, err := s.get(key)
	if err == nil && readTime([]byte(known)).After(time.Now()) {
		err = &weir.DuplicateError{ID: weir.ID([]byte(known[timeLen:][:idLen])), Digest: known[timeLen+idLen:]}
	}
	if err != nil && !errors.Is(err, queue.ErrGone) {
		lock.Unlock()
		return nil, nil, err
	}
	return key, lock.Unlock, nil
}

// Repeats implements [queue.Store].
func (s *Store) Repeats(ctx context.Context, m *weir.Message) error {
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.calls.Done()
	_, unlock, err := s.lockOnce(m)
	if err == nil {
		unlock()
	}
	return err
}

// putOnce adds the message's Once key to the batch, unless it is remembered.
// On success the key stays locked until the caller calls unlock.
func (s *Store) putOnce(b batch, m *weir.Message) (unlock func(), err error) {
	key, unlock, err := s.lockOnce(m)
	if err != nil {
		return nil, err
	}
	b.setUntil(key, time.Now().Add(m.Once.For), string(m.ID[:])+m.Once.Digest)
	return unlock, nil
}

// forgetOnceKeys deletes the keys that have lapsed since it last ran.
func (s *Store) forgetOnceKeys(now time.Time) error {
	var failure error
	// A key's commit may land a little after its expiry was computed.
	until := appendTime([]byte{keyOnceLapse}, now.Add(-upkeepEvery))
	from := appendTime([]byte{keyOnceLapse}, s.forgotUntil)
	if string(from) >= string(until) {
		return nil
	}
	err := each(s.db, from, until, func(lapse, _ []byte) bool {
		failure = s.forgetOnceKey(lapse, now)
		return failure == nil && !s.isClosed()
	})
	if err = errors.Join(err, failure); err == nil {
		s.forgotUntil = readTime(until[1:])
	}
	return err
}

func (s *Store) forgetOnceKey(lapse []byte, now time.Time) error {
	hash := lapse[1+timeLen:]
	key := append([]byte{keyOnce}, hash...)
	lock := &s.onceLocks[hash[0]]
	lock.Lock()
	defer lock.Unlock()

	b := s.newBatch()
	defer b.Close()
	b.delete(lapse)
	// The key may have been used again since it lapsed.
	if known, err := s.get(key); err == nil && !readTime([]byte(known)).After(now) {
		b.delete(key)
	}
	return b.Commit(pebble.NoSync)
}
