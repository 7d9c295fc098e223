package flow

import (
	"context"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/queue"
	"github.com/weir/weir/internal/routing"
)

// screen runs before_receive in the routers among a source's targets, and enters their refusals in errs.
// A hook that fails refuses nothing. One time-out covers all the messages, as their sender waits.
func (in *Intake) screen(ctx context.Context, messages []*weir.Message, errs []error) {
	for _, target := range in.to {
		r := in.flow.lanes[target].router
		if r == nil || !r.Has(weir.BeforeReceive) {
			continue
		}
		bounded, cancel := context.WithTimeout(ctx, r.Timeout)
		for i, m := range messages {
			if errs[i] == nil {
				errs[i] = in.screenOne(bounded, r, m)
			}
		}
		cancel()
	}
}

func (in *Intake) screenOne(ctx context.Context, r *router, m *weir.Message) error {
	in.stamp(m, time.Now())
	for i := range m.To {
		call := weir.Call{Hook: weir.BeforeReceive, Message: routing.For(m, i), IsUp: in.flow.isUp}
		verdict, err := r.Ask(ctx, &call)
		if err != nil {
			in.flow.log.Warn("a hook failed, and the message is taken", "router", r.Name, "id", m.ID, "error", r.failure(err).Cause)
			return nil
		} else if verdict.Code != 0 || verdict.Refusal != "" {
			return refusal(verdict)
		}
		changed := call.Message
		m.From, m.To[i], m.Options, m.Priority, m.SMS = changed.From, changed.To[0], changed.Options, changed.Priority, changed.SMS
	}
	return nil
}

// watchers returns the routers that a job has passed and that have a hook.
func (f *Flow) watchers(job *queue.Job, hook weir.Hook) (names []string) {
	for _, name := range job.Via {
		if l := f.lanes[name]; l != nil && l.router != nil && l.router.Has(hook) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// appendHookNotices appends the jobs that tell routers of an attempt or a receipt.
func (f *Flow) appendHookNotices(jobs []*queue.Job, s step) []*queue.Job {
	if s.hook == "" {
		return jobs
	}
	for _, name := range f.watchers(s.Job, s.hook) {
		notice := queue.Notice{Hook: s.hook, Sink: s.Queue, At: s.last().At, Statuses: slices.Repeat([]weir.Status{s.Status}, len(s.Results)), Results: s.Results}
		jobs = append(jobs, noticeJob(s.Job, s.Message.To, queue.Outcomes(name), notice))
	}
	return jobs
}

// tellRouter is the handler of a router's queue of outcomes.
func (f *Flow) tellRouter(ctx context.Context, r *router, job *queue.Job) []weir.Result {
	results := make([]weir.Result, len(job.Message.To))
	for i, outcome := range job.Outcomes() {
		call := weir.Call{Hook: job.Notice.Hook, Message: routing.For(&job.Message, i), Outcome: &outcome, IsUp: f.isUp}
		if _, err := r.Ask(ctx, &call); err != nil {
			results[i].Err = r.failure(err)
		} else {
			results[i].Reply = string(call.Hook)
		}
	}
	return results
}
