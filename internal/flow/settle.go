package flow

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/weir/weir/internal/retry"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/queue"
)

// step is a job's successor, and whether its recipients have just met their end.
type step struct {
	*queue.Job
	ended bool
	// interim is the kind of news that the step is before any end, if it is news.
	interim weir.Notify
	// hook is the one that is told of the step, if any is.
	hook weir.Hook
}

func (s step) last() queue.Event { return s.Story[len(s.Story)-1] }

// storyLength bounds a job's story. The first event always stays.
const storyLength = 24

func successor(job *queue.Job) *queue.Job {
	next := *job
	next.Story = slices.Clip(next.Story)
	return &next
}

// move puts a successor in a state from now on, and adds to its story.
func move(job *queue.Job, state queue.State, what, detail string) step {
	job.State, job.Due = state, time.Now()
	if len(job.Story) >= storyLength {
		job.Story = slices.Concat(job.Story[:1], job.Story[2:])
	}
	job.Story = append(job.Story, queue.Event{At: job.Due, What: what, Detail: detail})
	return step{Job: job}
}

// makeDue has a successor tried now, or when its sender has scheduled it.
func makeDue(job *queue.Job, what, detail string) step {
	s := move(job, queue.Waiting, what, detail)
	if job.Notice == nil {
		s.Due = later(s.Due, job.Message.NotBefore)
	}
	return s
}

// end gives a successor its final status. Only what a sink gave up on goes to the failed list.
func end(job *queue.Job, status weir.Status) step {
	state, what := queue.Done, string(status)
	if status == weir.Failed || status == weir.Expired {
		state = queue.Failed
	} else if status == weir.Delivered && job.Notice != nil {
		what = "heard"
	}
	job.Status = status
	return step{Job: move(job, state, what, job.Results[0].Text()).Job, ended: true}
}

// fate is what the recipients of one successor have in common.
type fate struct {
	failed, awaited bool
	class           weir.Class
	peerID          string
	line            *retry.Line
}

func (l *lane) fateOf(result weir.Result) fate {
	switch {
	case awaitsReceipt(result):
		return fate{awaited: true, peerID: result.PeerID}
	case result.Err != nil:
		return fate{failed: true, class: result.Err.Class, line: l.policy.Retry.Find(result.Err)}
	}
	return fate{}
}

// split turns an attempt's results into successors.
func (l *lane) split(job *queue.Job, results []weir.Result) []step {
	var fates []fate
	var groups []*queue.Job
	for i, result := range results {
		f, to := l.fateOf(result), job.Message.To[i]
		if result.Resume != "" {
			to.Resume = result.Resume
		}
		n := slices.Index(fates, f)
		if n < 0 {
			next := successor(job)
			next.Message.To, next.Results = nil, nil
			n, fates, groups = len(fates), append(fates, f), append(groups, next)
		}
		groups[n].Message.To = append(groups[n].Message.To, to)
		groups[n].Results = append(groups[n].Results, result)
		if job.Notice != nil && len(results) > 1 {
			groups[n].Notice = withOutcome(groups[n].Notice, len(groups[n].Results)-1, job.Notice, i)
		}
	}
	steps := make([]step, len(groups))
	for n, next := range groups {
		if steps[n] = l.follow(next, fates[n]); !fates[n].failed {
			steps[n].interim = weir.OnHandover
		}
		if next.Attempts > job.Attempts {
			steps[n].hook = weir.AfterSend
		}
	}
	return steps
}

// withOutcome returns the first so many outcomes of a notice, and one of another, so that each stays with its recipient.
func withOutcome(n *queue.Notice, keep int, from *queue.Notice, i int) *queue.Notice {
	if keep == 0 {
		n = &queue.Notice{Hook: from.Hook, Sink: from.Sink, At: from.At}
	}
	n.Statuses, n.Results = append(n.Statuses, from.Statuses[i]), append(n.Results, from.Results[i])
	return n
}

func (l *lane) follow(next *queue.Job, f fate) step {
	if f.failed && f.class == weir.Unavailable && l.sink != nil {
		return step{Job: next}
	}
	if f.failed && f.class == weir.Busy {
		return l.deferBy(next, next.Results[0].Err.Delay, next.Results[0].Text())
	}
	next.Attempts++
	line := cmp.Or(f.line, &retry.Line{})
	switch {
	case f.awaited:
		next.Awaits, next.Key = queue.ItsReceipt, receiptKey(f.peerID)
		return move(next, queue.Awaiting, "sent", next.Results[0].Text())
	case !f.failed:
		return end(next, weir.Delivered)
	case f.line == nil && (f.class == weir.Permanent || reached(next, next.Results[0].Err.Attempts)), reached(next, line.Attempts):
		return end(next, weir.Failed)
	case reached(next, l.policy.MaxAttempts):
		return end(next, weir.Expired)
	}
	wait := cmp.Or(line.Hold, l.policy.backoff(next.Attempts))
	for _, result := range next.Results {
		wait = max(wait, result.Err.Delay)
	}
	return l.deferBy(next, wait, fmt.Sprintf("attempt %d: %s", next.Attempts, next.Results[0].Text()))
}

func (l *lane) deferBy(next *queue.Job, wait time.Duration, why string) step {
	s := move(next, queue.Waiting, "deferred", why)
	s.Due = earlier(s.Due.Add(wait), l.deadline(next))
	return s
}

// reached reports whether a job has had its most attempts, of which zero is no limit.
func reached(job *queue.Job, most int) bool { return most > 0 && job.Attempts >= most }

// lapse settles a leased job whose deadline has passed.
func (l *lane) lapse(job *queue.Job) error {
	next := successor(job)
	switch {
	case job.State == queue.Failed:
		return l.flow.settle(job, move(next, queue.Done, "removed", "from the failed list, by age"))
	case job.State == queue.Awaiting && job.Awaits == queue.OtherParts:
		return l.flow.settle(job, goAlone(next))
	case job.State == queue.Awaiting && job.Awaits == queue.ItsDelivery:
		return l.flow.lapseStray(job)
	}
	// The last attempt's error says most, if there was one.
	why := &weir.Error{Text: "not delivered in time"}
	if _, down := l.health.state(); job.State == queue.Awaiting {
		why.Text = "no receipt came in time"
	} else if down != nil {
		why.Text, why.Cause = "the next hop could not be reached in time", down
	}
	if len(next.Results) == 0 {
		next.Results = forAll(len(next.Message.To), weir.Result{Err: why})
	} else if next.Results[0].Err == nil {
		next.Results = forAll(len(next.Message.To), weir.Result{Err: why, PeerID: next.Results[0].PeerID})
	}
	return l.flow.settle(job, end(next, weir.Expired))
}

// settle replaces a leased job by its successors and by the notices that they owe the source.
func (f *Flow) settle(job *queue.Job, steps ...step) error {
	return f.replace(job, steps, f.store.Settle)
}

// settleSoon is settle for steps that a crash may undo, since no peer has been told of them.
func (f *Flow) settleSoon(job *queue.Job, steps ...step) error {
	return f.replace(job, steps, f.store.SettleSoon)
}

func (f *Flow) replace(job *queue.Job, steps []step, write func(context.Context, *queue.Job, ...*queue.Job) error) error {
	// What a peer has been told is recorded even during a shutdown.
	ctx := context.Background()
	successors := make([]*queue.Job, 0, 2*len(steps))
	for _, s := range steps {
		var err error
		if successors, err = f.appendNotices(ctx, append(successors, s.Job), job, s); err != nil {
			f.store.Release(job)
			return err
		}
		successors, s.Silent = f.appendHookNotices(successors, s), s.Silent || s.ended
	}
	if err := write(ctx, job, successors...); err != nil {
		return err
	}
	f.noteDeadlines(successors)
	for _, s := range steps {
		f.record(job, s)
	}
	return nil
}

// record counts and logs a step.
func (f *Flow) record(before *queue.Job, s step) {
	event := s.last()
	if event == before.Story[len(before.Story)-1] {
		return
	}
	level := slog.LevelInfo
	if l := f.lanes[s.Queue]; l != nil {
		switch {
		case s.ended && s.Status == weir.Delivered:
			if l.delivered.Add(1); s.Notice != nil {
				level = slog.LevelDebug
			}
		case s.ended && s.State == queue.Failed:
			l.failed.Add(1)
			level = slog.LevelWarn
		case event.What == routed:
			level = slog.LevelDebug
		case s.State == queue.Waiting && s.Attempts > before.Attempts:
			l.deferred.Add(1)
		}
	}
	f.logMessage(level, event.At, event.What, s.Message.ID,
		slog.String("queue", cmp.Or(event.Where, s.Queue)), slog.String("to", addresses(&s.Message)), slog.String("detail", event.Detail))
}
