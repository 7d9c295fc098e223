package disk

import (
	"slices"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/weir/weir"
)

// generations is how many parts the history has, beside the one being filled.
const generations = 8

// history bounds the finished jobs. They are filed in generations, so that the
// oldest go with one range deletion and an ID is still found with a few seeks.
type history struct {
	db   *pebble.DB
	keep time.Duration
	max  int

	mu     sync.Mutex
	starts []time.Time // oldest first; the last generation is being filled
	filled int
}

func openHistory(db *pebble.DB, options Options) (*history, error) {
	h := &history{db: db, keep: options.KeepHistory, max: options.MaxHistory}
	for from, more := []byte{keyHistory}, true; more; {
		more = false
		err := each(db, from, []byte{keyHistory + 1}, func(key, _ []byte) bool {
			h.starts, from, more = append(h.starts, readTime(key[1:])), after(key[:1+timeLen]), true
			return false
		})
		if err != nil {
			return nil, err
		}
	}
	if len(h.starts) == 0 {
		h.starts = []time.Time{time.Now()}
	}
	return h, eachWithPrefix(db, generationKey(h.current()), func(_, _ []byte) bool { h.filled++; return true })
}

func generationKey(start time.Time) []byte {
	return appendTime(append(make([]byte, 0, 1+timeLen+tailLen), keyHistory), start)
}

func (h *history) current() time.Time { return h.starts[len(h.starts)-1] }

func (h *history) newKey(id weir.ID) []byte {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.filled*generations >= h.max {
		h.begin(time.Now())
	}
	h.filled++
	return appendTail(generationKey(h.current()), id, 0)
}

func (h *history) begin(now time.Time) {
	if earliest := h.current().Add(time.Microsecond); now.UnixMicro() < earliest.UnixMicro() {
		now = earliest
	}
	h.starts, h.filled = append(h.starts, now), 0
}

// prefixes returns the start of each generation's keys for one message, or for all if id is zero.
func (h *history) prefixes(id weir.ID) [][]byte {
	if id.IsZero() {
		return [][]byte{{keyHistory}}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	var prefixes [][]byte
	for _, start := range h.starts {
		prefixes = append(prefixes, append(generationKey(start), id[:]...))
	}
	return prefixes
}

func (h *history) trim(now time.Time) error {
	h.mu.Lock()
	if h.filled > 0 && now.Sub(h.current()) > h.keep/generations {
		h.begin(now)
	}
	drop := max(0, len(h.starts)-1-generations)
	// A generation's youngest job is older than the start of the next.
	for drop < len(h.starts)-1 && now.Sub(h.starts[drop+1]) > h.keep {
		drop++
	}
	h.starts = slices.Delete(h.starts, 0, drop)
	oldest := h.starts[0]
	h.mu.Unlock()
	if drop == 0 {
		return nil
	}
	return h.db.DeleteRange([]byte{keyHistory}, generationKey(oldest), pebble.NoSync)
}
