package link

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir"
)

// call is one request. The pool's lock guards it until done is closed.
type call struct {
	frame Frame
	// ticket is the message's place in the order. All its parts have the same.
	ticket    uint64
	recipient string
	expires   time.Time

	sentAt   time.Time
	refusals int

	// left, if someone waits on it, is closed when the call first leaves the pool's queue.
	left, done chan struct{}
	id         string
	err        *weir.Error
}

func (c *call) leave() {
	if c.left != nil {
		close(c.left)
		c.left = nil
	}
}

func (c *call) end(id string, err *weir.Error) {
	c.id, c.err = id, err
	c.leave()
	close(c.done)
}

// start returns once a request has been sent, or has failed. A ticket of zero puts it behind all others.
func (p *Pool) start(ctx context.Context, c *call) *call {
	c.done = make(chan struct{})
	p.mu.Lock()
	if c.ticket == 0 {
		p.tickets++
		c.ticket = p.tickets
	}
	p.enqueue(c)
	if p.pump(); !slices.Contains(p.waiting, c) {
		p.mu.Unlock()
		return c
	}
	left := make(chan struct{})
	c.left = left
	p.mu.Unlock()
	select {
	case <-left:
	case <-ctx.Done():
	}
	return c
}

// wait returns the peer's id for the message.
func (p *Pool) wait(ctx context.Context, c *call) (string, *weir.Error) {
	select {
	case <-c.done:
		return c.id, c.err
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting = slices.DeleteFunc(p.waiting, func(other *call) bool { return other == c })
	return "", weir.Classify(ctx.Err())
}

// send queues a call on the link, if the window has room.
func (l *Link) send(c *call, now time.Time, window int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.pending) >= window {
		return false
	}
	sequence := l.nextSequence()
	l.pending[sequence], c.sentAt = c, now
	l.queue(sequence, c.frame)
	return true
}

func (l *Link) take(sequence uint32) *call {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.pending[sequence]
	delete(l.pending, sequence)
	l.answered = true
	return c
}

func (l *Link) takeAll() []*call {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer clear(l.pending)
	return slices.Collect(maps.Values(l.pending))
}

func (l *Link) unanswered() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.pending)
}

// isStuck reports whether a request has waited too long. A peer that is slow but answering gets longer.
func (l *Link) isStuck(now time.Time, timeout time.Duration) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.answered {
		l.answered, l.answeredBy = false, now
	}
	if now.Sub(l.answeredBy) < timeout {
		timeout *= patience
	}
	for _, c := range l.pending {
		if now.Sub(c.sentAt) > timeout {
			return true
		}
	}
	return false
}
