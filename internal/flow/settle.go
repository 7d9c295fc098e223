package flow

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/queue"
)

// step is a job's successor, and whether its recipients have just met their end.
type step struct {
	*queue.Job
	ended bool
	// interim is the kind of news that the step is before any end, if it is news.
	interim weir.Notify
}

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
}

// split turns an attempt's results into successors.
func (l *lane) split(job *queue.Job, results []weir.Result) []step {
	var fates []fate
	var groups []*queue.Job
	for i, result := range results {
		var f fate
		to := job.Message.To[i]
		if awaitsReceipt(result) {
			f = fate{awaited: true, peerID: result.PeerID}
		} else if result.Err != nil {
			f = fate{failed: true, class: result.Err.Class}
		}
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
	}
	steps := make([]step, len(groups))
	for n, next := range groups {
		if steps[n] = l.follow(next, fates[n]); !fates[n].failed {
			steps[n].interim = weir.OnHandover
		}
	}
	return steps
}

func (l *lane) follow(next *queue.Job, f fate) step {
	if f.failed && f.class == weir.Unavailable && l.sink != nil {
		return step{Job: next}
	}
	next.Attempts++
	switch {
	case f.awaited:
		next.Awaits, next.Key = queue.ItsReceipt, receiptKey(f.peerID)
		return move(next, queue.Awaiting, "sent", next.Results[0].Text())
	case !f.failed:
		return end(next, weir.Delivered)
	case f.class == weir.Permanent, next.Attempts >= next.Results[0].Err.Attempts && next.Results[0].Err.Attempts > 0:
		return end(next, weir.Failed)
	case next.Attempts >= l.policy.MaxAttempts && l.policy.MaxAttempts > 0:
		return end(next, weir.Expired)
	}
	wait := l.policy.backoff(next.Attempts)
	for _, result := range next.Results {
		wait = max(wait, result.Err.Delay)
	}
	s := move(next, queue.Waiting, "deferred", fmt.Sprintf("attempt %d: %s", next.Attempts, next.Results[0].Text()))
	if s.Due = s.Due.Add(wait); s.Due.After(l.deadline(next)) {
		s.Due = l.deadline(next)
	}
	return s
}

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
	// What a peer has been told is recorded even during a shutdown.
	ctx := context.Background()
	successors := make([]*queue.Job, 0, 2*len(steps))
	for _, s := range steps {
		var err error
		if successors, err = f.appendNotices(ctx, append(successors, s.Job), job, s); err != nil {
			f.store.Release(job)
			return err
		}
		s.Silent = s.Silent || s.ended
	}
	if err := f.store.Settle(ctx, job, successors...); err != nil {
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
	event := s.Story[len(s.Story)-1]
	if event.At.Equal(before.Story[len(before.Story)-1].At) {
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
		case s.State == queue.Waiting && s.Attempts > before.Attempts:
			l.deferred.Add(1)
		}
	}
	f.logMessage(level, event.At, event.What, s.Message.ID,
		slog.String("queue", s.Queue), slog.String("to", addresses(&s.Message)), slog.String("detail", event.Detail))
}
