package disk

import (
	"context"
	"math"

	"github.com/weir/weir/internal/clock"
)

// overhead is a generous guess at the bytes that a message needs beside its content.
const overhead = 1 << 10

// HasRoom implements [queue.Store]. A failed commit is fatal, so intake must
// stop while there is still room to record deliveries and to compact.
func (s *Store) HasRoom(size int64) bool {
	return s.free.Load()-s.options.MinFree >= footprint(size)
}

// footprint allows for content that stands twice for a while: in the log and
// in a table, or in a source's spool and in its own file.
func footprint(size int64) int64 { return 2 * (size + overhead) }

func (s *Store) measureFree() {
	usage, err := s.options.FS.GetDiskUsage(s.options.Dir)
	if err != nil {
		// Only a file system in memory cannot tell.
		usage.AvailBytes = math.MaxInt64
	}
	s.free.Store(int64(min(usage.AvailBytes, math.MaxInt64)))
}

// leastReclaimed is the least deleted data that is worth a compaction of its own.
const leastReclaimed = 32 << 20

// reclaim gives back the space of what has been deleted. Pebble does that only
// as more is written, and nothing is while a full disk holds intake back.
func (s *Store) reclaim(ctx context.Context) {
	for seen := int64(0); clock.Sleep(ctx, upkeepEvery); {
		deleted := s.deleted.Load()
		idle := deleted == seen
		if seen = deleted; deleted < leastReclaimed {
			continue
		}
		if !s.HasRoom(leastReclaimed) || idle && uint64(deleted) > s.db.Metrics().DiskSpaceUsage()/4 {
			s.deleted.Add(-deleted)
			for _, kind := range []byte{keyContent, keyJob, keyIndex} {
				if err := s.db.Compact(ctx, []byte{kind}, []byte{kind + 1}, false); ctx.Err() == nil {
					s.warn("reclaiming space", err)
				}
			}
		}
	}
}
