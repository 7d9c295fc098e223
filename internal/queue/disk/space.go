package disk

import "math"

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
