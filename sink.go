package weir

import "context"

// Sink delivers messages. It bounds each of its own waits, and returns
// promptly from every method when the context ends.
type Sink interface {
	// Run does the sink's background work and, when ctx ends, frees what it
	// holds. That is after the last delivery.
	Run(ctx context.Context, feedback Feedback)
	// Concurrency is the most deliveries that may be under way at once.
	Concurrency() int
	// Probe checks that the peer can be reached, without sending a message. It
	// is called at the start, and after an [Unavailable] error until it succeeds.
	Probe(ctx context.Context) error
	// Deliver returns one result for each of m.To, or else no results and an
	// error (or nil) that holds for them all. It neither changes nor keeps m.
	Deliver(ctx context.Context, m *Message) ([]Result, error)
}

// OrderedSink is a [Sink] that sends messages in the order of its queue, which
// concurrent calls of Deliver cannot keep.
type OrderedSink interface {
	Sink
	// Begin takes the place of Deliver, and is called for one message at a time.
	// It returns when the message is on its way; finish waits for the results.
	Begin(ctx context.Context, m *Message) (finish func() ([]Result, error))
}

// JoiningSink is a [Sink] that needs some messages whole that came in parts.
type JoiningSink interface {
	Sink
	// NeedsWhole reports whether a part must wait for the others.
	NeedsWhole(part *Message) bool
	// Join makes the message to be delivered from all the parts, in order. Its result holds for each.
	Join(parts []*Message) (*Message, error)
}

// Feedback takes what a sink hears from its peer outside a delivery.
type Feedback interface {
	// Resolve applies a receipt to the delivery whose [Result] named its id, or
	// keeps it for a while if there is none yet. It returns once that is on disk.
	Resolve(ctx context.Context, receipt Receipt) error
	// SubmitAll takes in messages from the peer, as [Intake.SubmitAll] does.
	SubmitAll(ctx context.Context, messages []*Message) []error
	// Recheck has the sink probed now, because a link has come or gone.
	Recheck()
}

// Receipt is a peer's later word on a delivery.
type Receipt struct {
	// IDs are what the delivery may have been called, the likeliest first. Case
	// and leading zeros are ignored where no id matches exactly.
	IDs []string
	// Status is [Pending] if the last word is still to come.
	Status Status
	Result Result
}
