package smtp

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir"
)

const (
	// longestIdle is how long an unused connection is kept.
	longestIdle = 10 * time.Second
	// dialPause is how long the pool stops growing after the peer has refused one more connection.
	dialPause = 5 * time.Second
)

// pool keeps a sink's connections. The flow bounds how many are asked for at once.
type pool struct {
	dial func(context.Context) (*client, error)

	mu sync.Mutex
	// idle is a stack, so that spare connections sink to the bottom and age.
	idle           []*client
	open, dialling int
	noDialUntil    time.Time
	// changed is closed and replaced when a waiter should look again.
	changed chan struct{}
	waiters int
}

// get returns a connection for put. It fails only if none can be had at all:
// a peer that merely limits its connections is not down.
func (p *pool) get(ctx context.Context) (*client, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var refusal error
	for ctx.Err() == nil {
		others := p.open + p.dialling
		switch n := len(p.idle); {
		case n > 0:
			c := p.idle[n-1]
			p.idle, c.reused = p.idle[:n-1], true
			return c, nil
		case refusal != nil && others == 0:
			return nil, refusal
		case refusal == nil && (others == 0 || time.Now().After(p.noDialUntil)):
			var c *client
			if c, refusal = p.grow(ctx); refusal == nil {
				return c, nil
			}
		default:
			p.wait(ctx)
		}
	}
	return nil, &weir.Error{Class: weir.Unavailable, Text: "no connection", Cause: cmp.Or(refusal, ctx.Err())}
}

func (p *pool) grow(ctx context.Context) (*client, error) {
	p.dialling++
	p.mu.Unlock()
	c, err := p.dial(ctx)
	p.mu.Lock()
	if p.dialling--; err == nil {
		p.open++
	} else if p.open > 0 {
		p.noDialUntil = time.Now().Add(dialPause)
	}
	p.announce()
	return c, err
}

func (p *pool) wait(ctx context.Context) {
	changed := p.changed
	p.waiters++
	p.mu.Unlock()
	select {
	case <-changed:
	case <-ctx.Done():
	}
	p.mu.Lock()
	p.waiters--
}

func (p *pool) announce() {
	if p.waiters > 0 {
		close(p.changed)
		p.changed = make(chan struct{})
	}
}

// put takes a connection back, and closes it if it is broken.
func (p *pool) put(c *client) {
	if c.err != nil {
		_ = c.socket.Close()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if c.err != nil {
		p.open--
		p.noDialUntil = time.Time{}
	} else {
		c.idleSince, p.idle = time.Now(), append(p.idle, c)
	}
	p.announce()
}

func (p *pool) run(ctx context.Context) {
	for {
		select {
		case now := <-time.After(longestIdle / 2):
			p.closeIdle(now.Add(-longestIdle))
		case <-ctx.Done():
			p.closeIdle(time.Now())
			return
		}
	}
}

func (p *pool) closeIdle(since time.Time) {
	p.mu.Lock()
	n := 0
	for n < len(p.idle) && !p.idle[n].idleSince.After(since) {
		n++
	}
	old := slices.Clone(p.idle[:n])
	p.idle, p.open = slices.Delete(p.idle, 0, n), p.open-n
	p.announce()
	p.mu.Unlock()

	var goodbyes sync.WaitGroup
	for _, c := range old {
		goodbyes.Go(c.quit)
	}
	goodbyes.Wait()
}
