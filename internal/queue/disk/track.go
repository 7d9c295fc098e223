package disk

import (
	"cmp"
	"time"

	"github.com/weir/weir/internal/queue"
)

// A track reads due jobs ahead in runs of at most this many, or this many bytes.
const (
	runJobs  = 128
	runBytes = 64 << 10
)

// track follows a line's waiting jobs of one priority. The line's lock guards it.
type track struct {
	run []*queue.Job
	// Every other waiting job lies in [from, until) or at or above rest. Reading
	// only there avoids the tombstones of all the jobs that have left. From is
	// empty if its range is, and rest is end if nothing lies ahead.
	from, until, rest, end jobKey
}

func newTrack(name string, rank byte) track {
	prefix := append(appendLane(nil, name, queue.Waiting), rank)
	return track{end: jobKey(after(prefix)), rest: jobKey(append(prefix, make([]byte, timeLen+tailLen)...))}
}

// unread returns the least key that a job outside the run can have, if there can be one.
func (t *track) unread() jobKey {
	if t.from == "" && t.rest != t.end {
		return t.rest
	}
	return t.from
}

// advance reads a run from the first of the track's two ranges that is not empty.
func (s *Store) advance(l *line, t *track, now time.Time) (err error) {
	var next jobKey
	if t.from == "" {
		if t.run, next, err = s.readRun(l, t.rest, t.end, now); err == nil {
			t.rest = cmp.Or(next, t.end)
		}
		return err
	}
	if t.run, next, err = s.readRun(l, t.from, t.until, now); err != nil {
		return err
	}
	if next != "" && next.due().After(now) {
		t.rest, next = next, ""
	}
	if t.from = next; next == "" {
		t.until = ""
	}
	return nil
}

// readRun returns due jobs, and the key it stopped at, if any.
func (s *Store) readRun(l *line, from, until jobKey, now time.Time) (run []*queue.Job, next jobKey, err error) {
	size := 0
	err = each(s.db, []byte(from), []byte(until), func(rawKey, record []byte) bool {
		key := jobKey(rawKey)
		if len(run) == runJobs || size > runBytes || key.due().After(now) {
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
		run, size = append(run, job), size+len(record)
		return true
	})
	if err != nil {
		run = nil
	}
	return run, next, err
}

// rewind makes sure that a key will be read, and reports whether it is now the first unread one.
func (t *track) rewind(key jobKey) bool {
	if n := len(t.run); n > 0 && key < jobKey(t.run[0].Ref) {
		// The job belongs before those read ahead, so read them again, in order.
		t.include(jobKey(t.run[0].Ref))
		t.include(jobKey(t.run[n-1].Ref))
		t.run = nil
	}
	t.include(key)
	return t.from == key
}

func (t *track) include(key jobKey) {
	if key >= t.rest {
		return
	}
	if t.from == "" || key < t.from {
		t.from = key
	}
	if key >= t.until {
		t.until = key + "\x00"
	}
}
