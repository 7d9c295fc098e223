package flow

import (
	"math/rand/v2"
	"time"

	"github.com/weir/weir/internal/retry"

	"github.com/weir/weir/internal/queue"
)

// Policy says how long and how often a queue's jobs are tried.
type Policy struct {
	// The wait after a temporary failure doubles from MinBackoff up to MaxBackoff.
	MinBackoff, MaxBackoff time.Duration
	ExpireAfter            time.Duration
	// MaxAttempts is unlimited if zero.
	MaxAttempts int
	// JoinWithin is how long a part waits for the others.
	JoinWithin time.Duration
	// ErrorAfter is how long a sink is down before it gives its jobs back. Zero is never.
	ErrorAfter time.Duration
	// Retry has the last word on the codes that it lists.
	Retry retry.Scheme
}

// backoff returns the wait after the given number of attempts. A fifth either
// way is random, so that messages that failed together do not return together.
func (p Policy) backoff(attempts int) time.Duration {
	wait := p.MinBackoff
	for ; attempts > 1 && wait < p.MaxBackoff; attempts-- {
		wait *= 2
	}
	wait = min(wait, p.MaxBackoff)
	return wait - wait/5 + rand.N(2*wait/5+1)
}

// deadline returns when a job must leave its state, or zero if it may stay.
func (l *lane) deadline(job *queue.Job) time.Time {
	switch {
	case job.State == queue.Waiting:
		return l.expiry(job)
	case job.State == queue.Failed:
		return job.Due.Add(l.flow.options.KeepFailed)
	case job.State != queue.Awaiting:
		return time.Time{}
	case job.Awaits == queue.ItsDelivery:
		return job.Due.Add(keepStrays)
	case job.Awaits == queue.OtherParts:
		return earlier(l.expiry(job), l.partsDeadline(job))
	}
	return job.Due.Add(l.policy.ExpireAfter)
}

// expiry is when it is too late to send a job.
func (l *lane) expiry(job *queue.Job) time.Time {
	limit := job.Since.Add(l.policy.ExpireAfter)
	if own := job.Message.Expires; !own.IsZero() && job.Notice == nil {
		return earlier(own, limit)
	}
	return limit
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
