package flow

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/queue"
)

func (l *lane) needsOtherParts(job *queue.Job) bool {
	if job.Message.Part.Total < 2 || job.Alone || len(job.Message.To) > 1 {
		return false
	}
	sink, joins := l.sink.(weir.JoiningSink)
	return joins && sink.NeedsWhole(&job.Message)
}

// partsKey is the same for the parts of one message. No receipt's key begins with a capital.
func partsKey(m *weir.Message) string {
	return fmt.Sprintf("P%d/%d%q%q%q%q", m.Part.Ref, m.Part.Total, m.Source, m.Client.User, m.From, m.To[0].Address)
}

// gather puts a leased part aside or, if it is the last, delivers all as one.
// The last is never put aside, so after a crash something is left to begin again.
func (l *lane) gather(job *queue.Job) error {
	key := partsKey(&job.Message)
	parts, err := l.seizeOthers(job, key)
	if err != nil {
		l.flow.store.Release(job)
		return err
	}
	if parts == nil {
		next := successor(job)
		next.Awaits, next.Key = queue.OtherParts, key
		return l.flow.settle(job, move(next, queue.Awaiting, "put aside", fmt.Sprintf("part %d of %d", job.Message.Part.Index, job.Message.Part.Total)))
	}
	messages := make([]*weir.Message, len(parts))
	for i, part := range parts {
		part.Joined, messages[i] = true, &part.Message
	}
	results := l.attempt(job, inWorker(func(ctx context.Context, _ *queue.Job) ([]weir.Result, error) {
		whole, err := l.sink.(weir.JoiningSink).Join(messages)
		if err != nil {
			return nil, err
		}
		return l.sink.Deliver(ctx, whole)
	}))()
	return l.conclude(results, parts...)
}

// seizeOthers returns all parts of a leased one's message, in order and leased, or none.
func (l *lane) seizeOthers(job *queue.Job, key string) ([]*queue.Job, error) {
	ctx, store := context.Background(), l.flow.store
	aside, err := l.awaiting(ctx, l.name, key)
	parts := make([]*queue.Job, job.Message.Part.Total)
	// Of two with one index the later counts: the other is left over from an older message.
	for _, part := range append(aside, job) {
		if at := part.Message.Part.Index - 1; at >= 0 && at < len(parts) {
			parts[at] = part
		}
	}
	if err != nil || slices.Contains(parts, nil) || !slices.Contains(parts, job) {
		return nil, err
	}
	var seized []*queue.Job
	for _, part := range parts {
		if part == job {
			continue
		}
		if err = store.Seize(ctx, part); err != nil {
			break
		}
		seized = append(seized, part)
	}
	if err == nil {
		return parts, nil
	}
	for _, part := range seized {
		store.Release(part)
	}
	if isTaken(err) {
		err = nil
	}
	return nil, err
}

// partsDeadline is when a part gives up on the others. Those cannot come while the sink is down.
func (l *lane) partsDeadline(job *queue.Job) time.Time {
	upSince, down := l.health.state()
	if down != nil {
		upSince = time.Now()
	}
	return later(job.Due, upSince).Add(l.policy.JoinWithin)
}

func goAlone(next *queue.Job) step {
	next.Alone = true
	return move(next, queue.Waiting, "goes alone", "the other parts did not come in time")
}
