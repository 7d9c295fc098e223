package weir

import (
	"context"
	"time"
)

// Hook names a moment at which a router is asked or told.
type Hook string

// The hooks, in the order in which a message meets them.
const (
	// BeforeReceive runs while the sender waits. A code or a refusal turns the message away.
	BeforeReceive Hook = "before_receive"
	// BeforeSend runs in the router's worker. A code holds the message, as its retry scheme says.
	BeforeSend Hook = "before_send"
	// Route follows if BeforeSend gave neither a code nor a route.
	Route Hook = "route"
	// AfterSend is told of each attempt of a sink, and AfterDLR of each receipt.
	// They run from a durable queue, and nothing that they return or change counts.
	AfterSend Hook = "after_send"
	AfterDLR  Hook = "after_dlr"
)

// Hooks are all of them.
var Hooks = []Hook{BeforeReceive, BeforeSend, Route, AfterSend, AfterDLR}

// Router decides where messages go. It is called concurrently, and returns promptly when the context ends.
type Router interface {
	// Run does the router's background work and, when ctx ends, frees what it holds.
	Run(ctx context.Context)
	// Capacity is the most hooks that it can run at once, not counting BeforeReceive, or 0 for any number.
	Capacity() int
	// Has reports whether a hook is worth calling. It is cheap.
	Has(hook Hook) bool
	// Call runs a hook. After an error the message is kept and tried again. One
	// of the class [Busy] is no failure: it asks for that after its Delay.
	Call(ctx context.Context, call *Call) (Verdict, error)
}

// Call is what a hook is given.
type Call struct {
	Hook Hook
	// Message has one recipient, and Options that are not nil. A hook may change the
	// options and the priority, and the addresses of an SMS. That is kept whatever it returns.
	Message *Message
	// Attempts is how often this router has held the message, or failed at it.
	Attempts int
	// Left are the sinks that the message has just been re-routed from.
	Left []string
	// Outcome is set for AfterSend and AfterDLR.
	Outcome *Outcome
	// Timeout is how long the context lasts.
	Timeout time.Duration
	// IsUp reports whether a target can take messages now, and whether there is one of that name.
	IsUp func(target Target) (up, known bool)
}

// Verdict is what a hook returns. The zero value means to go on.
type Verdict struct {
	Code  int
	Route Target
	// Refusal, if set, fails the message for good. The sender is told it.
	Refusal string
}

// Passes reports whether the hook lets the message go on.
func (v Verdict) Passes() bool { return v.Code == 0 && v.Refusal == "" }
