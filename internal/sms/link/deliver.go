package link

import (
	"context"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"sync"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/words"
)

// Encoder returns the requests that bring an SMS to its one recipient. Only the
// first may ask for a receipt. If it splits the message, newRef names the parts.
type Encoder func(m *weir.Message, newRef func() uint8) ([]Frame, error)

// refs counts by recipient, roughly, since a handset joins all parts that have one reference.
type refs struct {
	mu   sync.Mutex
	last map[uint8]uint8
}

func (r *refs) next(address string) uint8 {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.last == nil {
		r.last = map[uint8]uint8{}
	}
	group := uint8(crc32.ChecksumIEEE([]byte(address)))
	last, used := r.last[group]
	if !used {
		last = uint8(rand.Uint32()) // unlike those before a restart
	}
	r.last[group] = last + 1
	return last + 1
}

// progress is how far a message in parts has come. It is stored as a result's Resume.
type progress struct {
	sent int
	ref  uint8
	// id is the peer's for the first part.
	id string
}

const progressFormat = "1 %d %d %q"

// Begin is [weir.OrderedSink.Begin] for an SMS. Handover is what it means that the peer takes it.
func (p *Pool) Begin(ctx context.Context, m *weir.Message, encode Encoder, handover weir.Handover) func() ([]weir.Result, error) {
	var done progress
	if resume := m.To[0].Resume; resume != "" {
		if _, err := fmt.Sscanf(resume, progressFormat, &done.sent, &done.ref, &done.id); err != nil {
			done = progress{}
		}
	}
	frames, err := encode(m, func() uint8 {
		if done.sent == 0 {
			done.ref = p.refs.next(m.To[0].Address)
		}
		return done.ref
	})
	if err != nil {
		return func() ([]weir.Result, error) { return nil, err }
	}
	if done.sent >= len(frames) {
		done.sent = 0 // the sink's settings have changed
	}
	c := p.start(ctx, &call{frame: frames[done.sent], recipient: m.To[0].Address, expires: m.Expires})
	return func() ([]weir.Result, error) {
		for {
			id, err := p.wait(ctx, c)
			if err != nil {
				return []weir.Result{done.failure(err)}, nil
			}
			if done.sent++; done.sent == 1 {
				done.id = id
			}
			if done.sent == len(frames) {
				return []weir.Result{done.success(handover)}, nil
			}
			// A message that has begun to leave is not cut short by its expiry.
			c = p.start(ctx, &call{frame: frames[done.sent], recipient: c.recipient, ticket: c.ticket})
		}
	}
}

// Send sends one request, and returns the peer's refusal if there is one.
func (p *Pool) Send(ctx context.Context, frame Frame) error {
	if _, err := p.wait(ctx, p.start(ctx, &call{frame: frame})); err != nil {
		return err
	}
	return nil
}

func (done progress) failure(err *weir.Error) weir.Result {
	if done.sent == 0 {
		return weir.Result{Err: err}
	}
	return weir.Result{Err: err, Resume: fmt.Sprintf(progressFormat, done.sent, done.ref, done.id)}
}

func (done progress) success(handover weir.Handover) weir.Result {
	result := weir.Result{Handover: handover, PeerID: done.id, Reply: "taken"}
	if done.id != "" {
		result.Reply = "taken as " + words.Printable(done.id, 80)
	}
	if done.sent > 1 {
		result.Reply += fmt.Sprintf(", in %d parts", done.sent)
	}
	return result
}
