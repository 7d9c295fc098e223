// Package routing runs a router's hooks within their bounds, for the flow and for `weir route test`.
package routing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/sms"
	"github.com/weir/weir/internal/words"
)

const (
	// optionBytes bounds the names and values of a message's options.
	optionBytes = 64 << 10
)

// Router is a router with its bounds.
type Router struct {
	weir.Router
	Name    string
	Timeout time.Duration
	// To is the route of a message for which the hooks name none.
	To weir.Target
	// Watch, if set, is told of each hook that has run.
	Watch func(*weir.Call, weir.Verdict, error)

	// The door has workers of its own, so that slow look-ups keep no sender waiting.
	workers, door chan struct{}
	deadlines     deadlines
}

// New returns a router that runs a number of hooks at once.
func New(name string, router weir.Router, workers int, timeout time.Duration, to weir.Target) *Router {
	workers = min(workers, cmp.Or(router.Capacity(), workers))
	return &Router{Router: router, Name: name, Timeout: timeout, To: to, workers: make(chan struct{}, workers), door: make(chan struct{}, workers)}
}

// Workers returns the most hooks that run at once.
func (r *Router) Workers() int { return cap(r.workers) }

// For returns a copy of a message for one of its recipients. Ask copies the options before a hook can change them.
func For(m *weir.Message, recipient int) *weir.Message {
	own := *m
	own.To = []weir.Recipient{m.To[recipient]}
	return &own
}

// Decide runs before_send and then route. Without an error, the verdict has a code, a refusal or a route.
func (r *Router) Decide(ctx context.Context, call *weir.Call) (verdict weir.Verdict, err error) {
	for _, call.Hook = range [...]weir.Hook{weir.BeforeSend, weir.Route} {
		if verdict, err = r.Ask(ctx, call); err != nil || verdict != (weir.Verdict{}) {
			return verdict, err
		}
	}
	if r.To == "" {
		return verdict, errors.New("nothing gave the message a route, and the router has no `to:`")
	}
	return weir.Verdict{Route: r.To}, nil
}

// Ask runs one hook, if the router has it. Changes that cannot be kept are undone, and are an error.
func (r *Router) Ask(ctx context.Context, call *weir.Call) (verdict weir.Verdict, err error) {
	if !r.Has(call.Hook) {
		return verdict, nil
	}
	workers := r.workers
	if call.Hook == weir.BeforeReceive {
		workers = r.door
	}
	if !enter(ctx, workers) {
		return verdict, fmt.Errorf("%s: no worker was free in time", call.Hook)
	}
	defer func() { <-workers }()
	m := call.Message
	from, to, priority, options := m.From, m.To[0].Address, m.Priority, m.Options
	if m.Options = maps.Clone(options); options == nil {
		m.Options = map[string]string{}
	}
	verdict, err = r.bounded(ctx, call)
	if bad := check(m, from, to); bad != nil {
		m.From, m.To[0].Address, m.Priority, err = from, to, priority, cmp.Or(err, bad)
		if optionsSize(m) > optionBytes {
			m.Options = options
		}
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", call.Hook, err)
	}
	if r.Watch != nil {
		r.Watch(call, verdict, err)
	}
	return verdict, err
}

func enter(ctx context.Context, workers chan struct{}) bool {
	// The usual case is spared the lock of the context, which all workers share.
	select {
	case workers <- struct{}{}:
		return true
	default:
	}
	select {
	case workers <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (r *Router) bounded(ctx context.Context, call *weir.Call) (verdict weir.Verdict, err error) {
	ctx = r.deadlines.after(ctx, r.Timeout)
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	call.Timeout = r.Timeout
	if verdict, err = r.Call(ctx, call); err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("timed out after %v: %w", r.Timeout, err)
	}
	return verdict, err
}

func optionsSize(m *weir.Message) (size int) {
	for name, value := range m.Options {
		size += 1 + len(name) + len(value)
	}
	return size
}

func check(m *weir.Message, from, to string) error {
	bad := func(address, was string) bool {
		return address != was && (len(address) > sms.LongestAddress || strings.ContainsFunc(address, unicode.IsControl))
	}
	switch now := m.To[0].Address; {
	case optionsSize(m) > optionBytes:
		return errors.New("the options are larger than the limit of 64 KiB")
	case m.Priority > weir.MaxPriority:
		return fmt.Errorf("the priority must be from 0 to %d", weir.MaxPriority)
	case m.Kind != weir.SMS && (m.From != from || now != to):
		return errors.New("only the addresses of an SMS can be changed")
	case bad(m.From, from) || bad(now, to) || now == "" && to != "":
		return fmt.Errorf("an address must be text of up to %d bytes", sms.LongestAddress)
	}
	return nil
}

// ParseHooks reads a router's key `hooks`.
func ParseHooks(names []string, usual []weir.Hook) (hooks []weir.Hook, _ error) {
	for _, name := range names {
		if hooks = append(hooks, weir.Hook(strings.ToLower(name))); !slices.Contains(weir.Hooks, hooks[len(hooks)-1]) {
			return nil, weir.BadKey("hooks", "%s", words.Unknown("hook", weir.Hook(name), weir.Hooks))
		}
	}
	if hooks == nil {
		return usual, nil
	}
	return hooks, nil
}
