package flow

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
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
	if stale, err := l.hasLeftOver(ctx, parts, key); stale || err != nil {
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

// hasLeftOver reports whether the earliest of a full set of parts repeats one of
// the last message with this key, which the rest do not: a peer sent it twice.
func (l *lane) hasLeftOver(ctx context.Context, parts []*queue.Job, key string) (bool, error) {
	name := l.name + " " + key
	last, err := l.flow.store.Note(ctx, name)
	var sums []byte
	earliest := 0
	for i, part := range parts {
		sum := crc32.NewIEEE()
		err = cmp.Or(err, weir.WriteContent(sum, part.Message.Content))
		sums = sum.Sum(sums)
		if part.Message.Received.Before(parts[earliest].Message.Received) {
			earliest = i
		}
	}
	if err != nil {
		return false, err
	}
	// A message may well begin as the last did, so the first part is never suspect.
	at := earliest * crc32.Size
	if earliest > 0 && len(last) == len(sums) && last != string(sums) && last[at:][:crc32.Size] == string(sums[at:][:crc32.Size]) {
		return true, nil
	}
	return false, l.flow.store.SetNote(ctx, name, string(sums), time.Now().Add(2*l.policy.JoinWithin))
}

// partsDeadline is when a part gives up on the others. Those cannot come while
// the sink is down, nor before its queue has got to those that came in time.
func (l *lane) partsDeadline(job *queue.Job) time.Time {
	upSince, down := l.health.state()
	if down != nil {
		upSince = time.Now()
	}
	deadline := later(job.Due, upSince).Add(l.policy.JoinWithin)
	if l.reached.Load() < job.Since.Add(l.policy.JoinWithin).UnixMicro() {
		return later(deadline, time.Now().Add(time.Second))
	}
	return deadline
}

func goAlone(next *queue.Job) step {
	next.Alone = true
	return move(next, queue.Waiting, "goes alone", "the other parts did not come in time")
}
