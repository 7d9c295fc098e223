package flow

import (
	"context"
	"errors"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/queue"
)

// keepRoutes is how long a decision waits for another part. References repeat, so it must end.
const keepRoutes = 10 * time.Minute

// routePart follows the decision that another part has had, or else has one made for all. It runs in the turn of the parts.
func (l *lane) routePart(job *queue.Job) error {
	ctx, store, m := context.Background(), l.flow.store, &job.Message
	name := l.name + " " + partsKey(m)
	note, err := store.Note(ctx, name)
	if err != nil {
		store.Release(job)
		return err
	}
	d, unknown := queue.DecodeDecision(note)
	if unknown != nil || !l.follows(job, d) {
		fresh, failed := l.decide(job, 0)
		if failed != nil && l.flow.working.ctx.Err() != nil {
			store.Release(job)
			return nil
		} else if failed != nil {
			return l.flow.settleSoon(job, l.carryOut(job, 0, fresh, failed))
		}
		// Stored times are microseconds, and each decision must be later than the one before.
		fresh.At = later(time.Now(), job.Decided.Add(time.Microsecond)).Truncate(time.Microsecond)
		fresh.Followers, d = make([]weir.ID, m.Part.Total), &fresh
	}
	s := l.carryOut(job, 0, *d, nil)
	if d.Followers[m.Part.Index-1] = m.ID; d.Verdict.Code != 0 {
		d.Until = s.Due
	}
	err = store.SetNote(ctx, name, d.Encode(), later(d.Until, time.Now()).Add(keepRoutes))
	return errors.Join(err, l.flow.settleSoon(job, s))
}

// follows is false for a part that has had the decision and is back for another,
// and for one whose place is taken: that begins a new message with the same reference.
func (l *lane) follows(job *queue.Job, d *queue.Decision) bool {
	m := &job.Message
	if len(d.Followers) != m.Part.Total || !d.At.After(job.Decided) {
		return false
	}
	follower := d.Followers[m.Part.Index-1]
	isRouted := d.Verdict.Code == 0 && d.Verdict.Refusal == ""
	return (follower.IsZero() || follower == m.ID) && (!isRouted || l.flow.checkRoute(job, d.Verdict.Route) == nil)
}
