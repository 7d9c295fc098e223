package weir

import "time"

// Status is how far a recipient has come.
type Status string

// Every recipient starts as Pending and ends in one of the others.
const (
	Pending   Status = "pending"
	Delivered Status = "delivered"
	Failed    Status = "failed"
	Expired   Status = "expired"
	// Cancelled means that the message was withdrawn, and no sink is to blame.
	Cancelled Status = "cancelled"
)

// Result is what one attempt came to for one recipient.
type Result struct {
	// Err is nil if the peer took the message.
	Err *Error
	// Reply is what the peer said as it took the message.
	Reply    string
	Handover Handover
	// PeerID is the peer's name for the message. With the handover [Awaited] the
	// recipient stays pending until the sink passes it to [Feedback.Resolve].
	PeerID string
	// Resume goes with an error. It is the sink's note of how far it came, so that the next attempt repeats nothing.
	Resume string
	// Report is set if the result comes from an SMS receipt.
	Report *SMSReport
}

// Text returns the error or the reply, for the operator.
func (r Result) Text() string {
	if r.Err != nil {
		return r.Err.Error()
	}
	return r.Reply
}

// Handover says where a successful delivery left the message.
type Handover uint8

// The kinds of handover.
const (
	// Arrived means that the message is at its destination.
	Arrived Handover = iota
	// Relayed means that a next hop has it, and will not confirm its arrival.
	Relayed
	// Delegated means that a next hop has it, and will confirm its arrival to the sender itself.
	Delegated
	// Unconfirmed means that a next hop has it that could send a [Receipt], and was not asked to.
	Unconfirmed
	// Awaited means that a next hop has it, and will send a [Receipt].
	Awaited
)

// Outcome is the fate of one recipient. With several sinks it is Delivered
// once all have the message, and otherwise that of the first to give up. A copy
// that is cancelled does not count, unless all are.
type Outcome struct {
	Recipient Recipient
	Status    Status
	// Sink is the one that decided, and At is when.
	Sink string
	At   time.Time
	// Result is that of the last attempt.
	Result
}

// Overall returns the outcome that stands for a whole message: any that is
// pending, or else the first failure, or else a delivery.
func Overall(outcomes []Outcome) (overall Outcome) {
	for i, o := range outcomes {
		if i == 0 || o.Status == Pending || overall.Status == Delivered {
			overall = o
		}
	}
	return overall
}
