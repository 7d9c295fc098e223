package disk

import (
	"context"
	"crypto/sha256"
	"errors"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/weir/weir/internal/queue"
)

// noteKey is that of a note. Notes are kept, and lapse, as Once keys do, whose hashed text begins with a quote.
func noteKey(name string) []byte {
	hash := sha256.Sum256([]byte("note " + name))
	return append([]byte{keyOnce}, hash[:]...)
}

// Note implements [queue.Store].
func (s *Store) Note(ctx context.Context, name string) (string, error) {
	if err := s.enter(ctx); err != nil {
		return "", err
	}
	defer s.calls.Done()
	known, err := s.get(noteKey(name))
	if errors.Is(err, queue.ErrGone) || err == nil && !readTime([]byte(known)).After(time.Now()) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return known[timeLen:], nil
}

// SetNote implements [queue.Store].
func (s *Store) SetNote(ctx context.Context, name, text string, until time.Time) error {
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.calls.Done()
	key, b := noteKey(name), s.newBatch()
	defer b.Close()
	lock := &s.onceLocks[key[1]]
	lock.Lock()
	defer lock.Unlock()
	b.setUntil(key, until, text)
	return b.Commit(pebble.NoSync)
}

// setUntil sets a key of the kind that upkeep forgets.
func (b batch) setUntil(key []byte, until time.Time, value string) {
	b.set(key, append(appendTime(nil, until), value...))
	b.set(append(appendTime([]byte{keyOnceLapse}, until), key[1:]...), nil)
}
