package queue

import (
	"io"
	"slices"
	"time"

	"github.com/weir/weir"
)

// State says what a job is waiting for. The values are stored.
type State string

// The states of a job.
const (
	// Waiting jobs are handed to workers once they are due.
	Waiting State = "waiting"
	// Held jobs wait for the operator.
	Held State = "held"
	// Awaiting jobs wait for something to arrive, and are found by their Key.
	Awaiting State = "awaiting"
	// Failed jobs keep their content, so that they can be sent again.
	Failed State = "failed"
	// Done jobs are history: they have no content and are kept for a bounded time.
	Done State = "done"
)

// Live are the states of a job that still has its content.
var Live = []State{Waiting, Held, Awaiting, Failed}

// Awaited says what an Awaiting job waits for. The values are stored.
type Awaited uint8

// What a job can wait for.
const (
	Nothing Awaited = iota
	ItsReceipt
	OtherParts
	// ItsDelivery is for a job that holds a receipt which came first.
	ItsDelivery
)

// Job is the duty to take one message to one place, for some of its recipients.
type Job struct {
	// Message has only this job's recipients.
	Message weir.Message
	Queue   string
	State   State
	// Awaits and Key count only in the state Awaiting.
	Awaits Awaited
	Key    string
	// Due is when a Waiting job may be tried; for the others, when the state began.
	Due time.Time
	// Since is when the job's lifetime began.
	Since    time.Time
	Attempts int
	// Branch says which of the message's Branches (its source's targets) the job serves.
	Branch, Branches int

	// Via are the routers that it has passed. Left are the sinks that it was
	// re-routed from, last at LeftAt. Decided is the time of the last [Decision] that a part followed.
	Via, Left       []string
	LeftAt, Decided time.Time
	// Group is the same for the parts of one message, from their first router on.
	Group weir.ID

	Status weir.Status
	// Results are those of the last attempt, one for each recipient, or none.
	Results []weir.Result
	// Silent is set when the source must not hear of this job's end.
	Silent bool
	// Joined is set on a part that was sent as one message with the others, and Alone on one that gave up on them.
	Joined, Alone bool
	// Notice is set on a job whose duty is to tell an outcome.
	Notice *Notice
	Story  []Event

	// Ref is the store's own name for the job, set as it is stored or read. Leased
	// is set by Scan if someone is working on it. Neither is encoded.
	Ref    string
	Leased bool
}

// Notice is the end of another job, on its way to the source, or to a router's Hook.
type Notice struct {
	Hook weir.Hook
	Sink string
	At   time.Time
	// There is a status and a result for each recipient.
	Statuses []weir.Status
	Results  []weir.Result
}

// Outcomes returns what a job with a notice has to tell.
func (j *Job) Outcomes() []weir.Outcome {
	n, outcomes := j.Notice, make([]weir.Outcome, len(j.Message.To))
	for i, to := range j.Message.To {
		outcomes[i] = weir.Outcome{Recipient: to, Status: n.Statuses[i], Sink: n.Sink, At: n.At, Result: n.Results[i]}
	}
	return outcomes
}

// Event is one step in a job's story.
type Event struct {
	At     time.Time `json:"at"`
	What   string    `json:"what"`
	Detail string    `json:"detail,omitempty"`
	// Where is the queue that it happened in, if the job has left that since.
	Where string `json:"where,omitempty"`
}

// Matches reports whether the job passes the filter.
func (f Filter) Matches(j *Job) bool {
	return (f.ID.IsZero() || f.ID == j.Message.ID) &&
		(f.Queue == "" || f.Queue == j.Queue) &&
		(f.Key == "" || f.Key == j.Key && j.State == Awaiting) &&
		f.Wants(j.State)
}

// Wants reports whether jobs in this state can pass the filter.
func (f Filter) Wants(state State) bool {
	return len(f.States) == 0 || slices.Contains(f.States, state)
}

// SizeOnly stands for content that is not at hand.
type SizeOnly int64

// Size implements [weir.Content].
func (s SizeOnly) Size() int64 { return int64(s) }

// Open implements [weir.Content]. It always fails.
func (SizeOnly) Open() (io.ReadCloser, error) { return nil, ErrGone }

// AwaitsReceipt reports whether a next hop has the message, and is yet to say what became of it.
func (j *Job) AwaitsReceipt() bool { return j.State == Awaiting && j.Awaits != OtherParts }
