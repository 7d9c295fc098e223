package disk

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/queue"
)

// format is the version of the layout below. Records carry a version of their own.
//
//	v                                 format
//	q QUEUE 00 STATE ORDER TAIL       a live job's record, then any inline content
//	i TAIL                            the key above, to find and count jobs
//	b ID                              content of middling size
//	t ID                              the tally
//	h GENERATION TAIL                 a finished job's record
//	k HASH                            a Once key: expiry, ID, digest; or a note: expiry, text
//	x EXPIRY HASH                     the order in which those lapse
//
// STATE is the state's first letter. ORDER is the rank (0 for the highest priority)
// and the due time, or for an awaiting job its key and 00. TAIL is the message's
// ID, seven random bytes and the job's traits.
// Times are big-endian microseconds.
//
// Keys q, i and b are set only once, so SingleDelete may remove them. Its
// tombstone vanishes on meeting the value, so a message that is delivered
// promptly reaches no table but the history.
const format = "1"

const (
	keyFormat    = 'v'
	keyJob       = 'q'
	keyIndex     = 'i'
	keyContent   = 'b'
	keyTally     = 't'
	keyHistory   = 'h'
	keyOnce      = 'k'
	keyOnceLapse = 'x'

	idLen   = len(weir.ID{})
	tailLen = idLen + 8
	timeLen = 8
)

// traits is the last byte of a job's key.
type traits byte

const (
	// inTable and inFile say where the content is; with neither, it is in each record.
	inTable traits = 1 << iota
	inFile
	// shared is set if the message may have other live jobs.
	shared
)

// jobKey is the key of a live job, and its Ref.
type jobKey string

func newJobKey(j *queue.Job, t traits) jobKey {
	key := appendLane(make([]byte, 0, 96), j.Queue, j.State)
	if j.State == queue.Awaiting {
		key = append(append(key, j.Key...), 0)
	} else {
		key = appendTime(append(key, weir.MaxPriority-min(j.Message.Priority, weir.MaxPriority)), j.Due)
	}
	return jobKey(appendTail(key, j.Message.ID, t))
}

func appendLane(key []byte, name string, state queue.State) []byte {
	return append(append(append(key, keyJob), name...), 0, state[0])
}

func appendTail(key []byte, id weir.ID, t traits) []byte {
	return binary.BigEndian.AppendUint64(append(key, id[:]...), rand.Uint64()<<8|uint64(t))
}

func appendTime(key []byte, t time.Time) []byte {
	return binary.BigEndian.AppendUint64(key, uint64(max(t.UnixMicro(), 0)))
}

func readTime(b []byte) time.Time { return time.UnixMicro(int64(binary.BigEndian.Uint64(b))) }

func (k jobKey) traits() traits { return traits(k[len(k)-1]) }

func (k jobKey) index() []byte {
	return append(append(make([]byte, 0, 1+tailLen), keyIndex), k[len(k)-tailLen:]...)
}

// lane returns the job's queue, and the first letter of its state.
func (k jobKey) lane() (string, byte) {
	end := strings.IndexByte(string(k), 0)
	return string(k[1:end]), k[end+1]
}

// rank and due are meaningless for an awaiting job.
func (k jobKey) rank() byte { return k[len(k)-tailLen-timeLen-1] }

func (k jobKey) due() time.Time { return readTime([]byte(k[len(k)-tailLen-timeLen:][:timeLen])) }

func idKey(kind byte, id weir.ID) []byte { return append([]byte{kind}, id[:]...) }

// after returns the first key that follows all keys with this prefix.
func after(prefix []byte) []byte {
	end := bytes.Clone(prefix)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return end
}
