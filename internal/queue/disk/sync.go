package disk

import (
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// syncPause is the rest after a sync. A sync costs the CPU as much as ten jobs do,
// so a crowd of them gains more from fewer syncs than it loses by waiting. A few never wait.
func (s *Store) syncPause() time.Duration {
	const crowd = 64
	if s.syncing.Load() < crowd {
		return 0
	}
	return time.Millisecond
}

// commit returns once the batch is durable, and with it all that was written before.
func (s *Store) commit(b batch) error {
	s.syncs.Add(1)
	return b.Commit(pebble.Sync)
}

func (s *Store) askForSync() {
	select {
	case s.unsynced <- struct{}{}:
	default:
	}
}

// soon is how long a write that nobody waits for may wait for another's sync.
const soon = 5 * time.Millisecond

// syncOnRequest syncs those writes if no other does. Closing the database syncs the last.
func (s *Store) syncOnRequest() {
	for {
		select {
		case <-s.open.Done():
			return
		case <-s.unsynced:
		}
		before := s.syncs.Load()
		if time.Sleep(soon); s.syncs.Load() == before {
			s.warn("syncing", s.db.LogData(nil, pebble.Sync))
		}
	}
}
