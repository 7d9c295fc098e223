package link

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir"
)

// Limits say how hard a peer may be driven.
type Limits struct {
	// Window is the unanswered requests on one link. Rate is those in a second on all, or zero for any number.
	Window, Rate int
	// Timeout is how long a request may go unanswered before its link is given up.
	Timeout time.Duration
}

// Pool spreads requests over the links to one peer, in the order in which they
// were begun. A request is sent again only if the peer has refused it.
type Pool struct {
	limits         Limits
	peer, protocol string
	refs           refs

	mu sync.Mutex
	// links maps each to why it takes no more requests, or to nil.
	links map[*Link]error
	// open are those that do, the next to be used first.
	open []*Link
	// down says why there is no open link.
	down error
	// waiting is ordered by ticket.
	waiting []*call
	tickets uint64
	// Nothing is sent before notBefore, at which alarm rings.
	notBefore time.Time
	alarm     *time.Timer
	// busy holds the recipients that the peer has no room for, with its answer.
	busy map[string]refusal
}

type refusal struct {
	Answer
	at time.Time
}

const (
	pauseFor = time.Second
	// A message insists on going first this often. Then the refusal may be about
	// its recipient, whose messages step back for a while so that others can pass.
	insistence = 8
	stepBack   = time.Minute
	// patience is how many time-outs a request may take on a link that answers others.
	patience = 12
	// A late timer is made up for by up to rateSlack. The second is stretched by
	// twice that, so that even then no second holds more than the rate.
	rateSlack = 10 * time.Millisecond
)

// NewPool returns a pool with no links, for the given reason.
func NewPool(limits Limits, peer, protocol string, down error) *Pool {
	p := &Pool{limits: limits, peer: peer, protocol: protocol, down: down, links: map[*Link]error{}, busy: map[string]refusal{}}
	p.alarm = time.AfterFunc(time.Hour, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.pump()
	})
	p.alarm.Stop()
	return p
}

// Add lets the pool send on a link, until Remove.
func (p *Pool) Add(l *Link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.links[l], p.open = nil, append(p.open, l)
	p.pump()
	go p.watch(l)
}

// watch gives a link up if a request goes unanswered for too long.
func (p *Pool) watch(l *Link) {
	ticker := time.NewTicker(p.limits.Timeout / 8)
	defer ticker.Stop()
	for {
		select {
		case <-l.written:
			return
		case now := <-ticker.C:
			if l.isStuck(now, p.limits.Timeout) {
				l.Abort(fmt.Errorf("a request went unanswered for %v", p.limits.Timeout))
			}
		}
	}
}

// Retire sends no more on a link, and leaves it once all its requests are answered.
func (p *Pool) Retire(l *Link, why error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.retire(l, why)
	p.pump()
}

func (p *Pool) retire(l *Link, why error) {
	if _, known := p.links[l]; known {
		p.links[l] = why
		p.close(l, why)
	}
	if l.unanswered() == 0 {
		l.leave(why)
	}
}

func (p *Pool) close(l *Link, why error) {
	p.open, p.down = slices.DeleteFunc(p.open, func(other *Link) bool { return other == l }), why
}

// Remove follows the end of a link, or of an attempt to make one if l is nil.
func (p *Pool) Remove(l *Link, why error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.close(l, why)
	if delete(p.links, l); l != nil {
		// This uses an attempt: the message may be what makes the peer hang up.
		lost := &weir.Error{Text: "the link broke before the answer, so the peer may have the message", Peer: p.peer, Protocol: p.protocol, Cause: why}
		for _, c := range l.takeAll() {
			c.end("", lost)
		}
	}
	p.pump()
}

// Probe returns why nothing can be sent, if nothing can.
func (p *Pool) Probe() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.open) == 0 {
		return p.unavailable()
	}
	return nil
}

func (p *Pool) unavailable() *weir.Error { return &weir.Error{Class: weir.Unavailable, Cause: p.down} }

// Answered takes a response that has been read from a link. One that nobody waits for is ignored.
func (p *Pool) Answered(l *Link, sequence uint32, answer Answer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := l.take(sequence)
	if c == nil {
		return
	}
	retired := p.links[l]
	switch answer.Reaction {
	case "":
		c.end(answer.ID, nil)
	case Pause:
		p.notBefore = time.Now().Add(pauseFor)
		p.insist(c, answer)
	case Rebind:
		retired = errors.New(answer.Text)
		p.insist(c, answer)
	case Retry, RetryFew, Fail:
		c.end("", answer.asError(p.peer, p.protocol))
	}
	if retired != nil {
		p.retire(l, retired)
	}
	p.pump()
}

// insist puts a refused call back in its place, for a while.
func (p *Pool) insist(c *call, answer Answer) {
	if c.refusals++; c.refusals < insistence {
		p.enqueue(c)
		return
	}
	now := time.Now()
	if maps.DeleteFunc(p.busy, func(_ string, r refusal) bool { return now.Sub(r.at) >= stepBack }); c.recipient != "" {
		p.busy[c.recipient] = refusal{answer, now}
	}
	c.end("", answer.asError(p.peer, p.protocol))
}

func (p *Pool) enqueue(c *call) {
	at := len(p.waiting)
	for at > 0 && p.waiting[at-1].ticket > c.ticket {
		at--
	}
	p.waiting = slices.Insert(p.waiting, at, c)
}

var errExpired = &weir.Error{Text: "not delivered in time"}

// pump sends what the windows, the rate and any pause allow.
func (p *Pool) pump() {
	for len(p.waiting) > 0 {
		c, now := p.waiting[0], time.Now()
		switch {
		case len(p.open) == 0:
			c.end("", p.unavailable())
		case !c.expires.IsZero() && now.After(c.expires):
			c.end("", errExpired)
		case len(p.busy) > 0 && now.Sub(p.busy[c.recipient].at) < stepBack:
			c.end("", p.busy[c.recipient].asError(p.peer, p.protocol))
		case now.Before(p.notBefore):
			p.alarm.Reset(p.notBefore.Sub(now))
			return
		case !p.send(c, now):
			return
		}
		p.waiting = slices.Delete(p.waiting, 0, 1)
	}
}

// send uses the links in turns, and reports whether one had room.
func (p *Pool) send(c *call, now time.Time) bool {
	for i, l := range p.open {
		if !l.send(c, now, p.limits.Window) {
			continue
		}
		p.open = append(slices.Delete(p.open, i, i+1), l)
		if p.limits.Rate > 0 {
			if earliest := now.Add(-rateSlack); p.notBefore.Before(earliest) {
				p.notBefore = earliest
			}
			p.notBefore = p.notBefore.Add((time.Second + 2*rateSlack) / time.Duration(p.limits.Rate))
		}
		c.leave()
		return true
	}
	return false
}
