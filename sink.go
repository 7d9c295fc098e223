package weir

import "context"

// Sink delivers messages. It bounds each of its own waits, and returns
// promptly from every method when the context ends.
type Sink interface {
	// Run does the sink's background work and, when ctx ends, frees what it
	// holds. That is after the last delivery.
	Run(ctx context.Context, receipts Receipts)
	// Concurrency is the most deliveries that may be under way at once.
	Concurrency() int
	// Probe checks that the peer can be reached, without sending a message. It
	// is called at the start, and after an [Unavailable] error until it succeeds.
	Probe(ctx context.Context) error
	// Deliver returns one result for each of m.To, or else no results and an
	// error (or nil) that holds for them all. It neither changes nor keeps m.
	Deliver(ctx context.Context, m *Message) ([]Result, error)
}

// Receipts takes the outcomes that a peer tells after the delivery.
type Receipts interface {
	// Resolve ends the recipients whose [Result] named this receipt: as delivered
	// if result has no error, else as failed. It returns once that is on disk.
	// A receipt that overtakes its own delivery gets [ErrNotFound] for the moment.
	Resolve(ctx context.Context, receipt string, result Result) error
}
