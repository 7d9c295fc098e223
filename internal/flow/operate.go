package flow

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/queue"
)

// Action is something that an operator does to queued jobs.
type Action string

// The operator's actions.
const (
	Hold    Action = "hold"
	Release Action = "release"
	Retry   Action = "retry"
	Drop    Action = "drop"
)

const byOperator = "by the operator"

var actions = map[Action]struct {
	appliesTo []queue.State
	change    func(next *queue.Job) step
}{
	Hold:    {[]queue.State{queue.Waiting}, hold},
	Release: {[]queue.State{queue.Held}, release},
	Retry:   {[]queue.State{queue.Waiting, queue.Failed}, retry},
	Drop:    {queue.Live, drop},
}

// Apply does an action to every selected job that it applies to.
func (f *Flow) Apply(ctx context.Context, name Action, selector Selector) (Effect, error) {
	action, ok := actions[name]
	if !ok {
		return Effect{}, fmt.Errorf("there is no action %q", name)
	}
	skipped, queues := map[queue.State]int{}, map[string]bool{}
	chosen := func(job *queue.Job) bool {
		// The sender of a failed message has been told so; a broad retry must not send it after all.
		unasked := name == Retry && job.State == queue.Failed && !selector.asksForFailed()
		if unasked || !slices.Contains(action.appliesTo, job.State) {
			skipped[job.State]++
			return false
		}
		queues[job.Queue] = true
		return true
	}
	effect, err := f.changeEach(ctx, f.selected(ctx, selector, queue.Live), chosen, func(job *queue.Job) error {
		return f.settle(job, action.change(successor(job)))
	})
	effect.Skipped = skipped
	for queueName := range queues {
		if l := f.lanes[queueName]; l != nil && name == Retry && !l.health.isUp() {
			nudge(l.health.hurry)
		}
	}
	return effect, err
}

func hold(next *queue.Job) step { return move(next, queue.Held, "held", byOperator) }

func release(next *queue.Job) step {
	// Time on hold does not count towards expiry.
	next.Since = next.Since.Add(max(0, time.Since(later(next.Due, next.Since))))
	s := move(next, queue.Waiting, "released", byOperator)
	s.Due = later(s.Due, next.Message.NotBefore)
	return s
}

func retry(next *queue.Job) step {
	if next.State == queue.Failed {
		next.Status, next.Since, next.Attempts, next.Results = weir.Pending, time.Now(), 0, nil
		next.Joined, next.Alone, next.Message.To = false, false, slices.Clone(next.Message.To)
		for i := range next.Message.To {
			next.Message.To[i].Resume = ""
		}
	}
	return move(next, queue.Waiting, "retried", byOperator)
}

var errDropped = &weir.Error{Class: weir.Permanent, Text: "dropped " + byOperator}

func drop(next *queue.Job) step {
	if next.State == queue.Failed {
		return move(next, queue.Done, "removed", "from the failed list, "+byOperator)
	}
	return cancel(next, errDropped)
}

func cancel(next *queue.Job, why *weir.Error) step {
	next.Results = forAll(len(next.Message.To), weir.Result{Err: why})
	return end(next, weir.Cancelled)
}
