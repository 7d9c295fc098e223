package flow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/queue"
)

const noticeWorkers = 64

// returnPolicy is for what goes back to a source: outcomes, and messages for its accounts.
var returnPolicy = Policy{MinBackoff: time.Second, MaxBackoff: 5 * time.Minute, ExpireAfter: 5 * 24 * time.Hour, JoinWithin: 5 * time.Minute}

// appendNotices appends the jobs that tell the source of a step, in the order in which it is to hear them.
func (f *Flow) appendNotices(ctx context.Context, jobs []*queue.Job, leased *queue.Job, s step) ([]*queue.Job, error) {
	if s.Silent || !slices.ContainsFunc(s.Message.To, func(to weir.Recipient) bool { return to.Notify != 0 }) {
		return jobs, nil
	}
	at := s.last().At
	// Of several sinks, only those that hand over to a carrier have news before the end.
	if s.interim != 0 && (s.Branches == 1 || s.Results[0].Handover == weir.Awaited || s.Results[0].Handover == weir.Unconfirmed) {
		before := len(jobs)
		jobs = f.appendNotice(jobs, s.Job, at, func(i int) (weir.Notify, weir.Status, weir.Result) { return s.interim, weir.Pending, s.Results[i] })
		at = at.Add(time.Duration(len(jobs)-before) * time.Microsecond)
	}
	if !s.ended {
		return jobs, nil
	}
	verdicts := slices.Repeat([]verdict{tellOwn}, len(s.Message.To))
	if s.Branches > 1 {
		if err := f.store.Tally(ctx, leased, func(note []byte) []byte { return tally(note, s.Job, verdicts) }); err != nil {
			return nil, err
		}
	}
	return f.appendNotice(jobs, s.Job, at, func(i int) (weir.Notify, weir.Status, weir.Result) {
		switch {
		case verdicts[i] == tellNothing:
			return 0, "", weir.Result{}
		case verdicts[i] == tellOthersFailure:
			return weir.OnFailure, weir.Failed, weir.Result{Err: errOtherSink}
		case verdicts[i] == tellOthersDelivery:
			return weir.OnDelivery, weir.Delivered, weir.Result{Handover: weir.Relayed}
		case s.Status == weir.Delivered:
			return weir.OnDelivery, s.Status, s.Results[i]
		}
		return weir.OnFailure, s.Status, s.Results[i]
	}), nil
}

var errOtherSink = &weir.Error{Class: weir.Permanent, Text: "one of the message's sinks could not deliver it"}

// appendNotice appends a job for those recipients who asked for the kind of news that there is for them, if any did.
func (f *Flow) appendNotice(jobs []*queue.Job, about *queue.Job, at time.Time, news func(recipient int) (weir.Notify, weir.Status, weir.Result)) []*queue.Job {
	notice := queue.Notice{Sink: about.Queue, At: at}
	var recipients []weir.Recipient
	for i, to := range about.Message.To {
		if kind, status, result := news(i); to.Notify&kind != 0 {
			recipients = append(recipients, to)
			notice.Statuses, notice.Results = append(notice.Statuses, status), append(notice.Results, result)
		}
	}
	if recipients == nil {
		return jobs
	}
	return append(jobs, noticeJob(about, recipients, f.outcomesQueue(&about.Message), notice))
}

func noticeJob(about *queue.Job, recipients []weir.Recipient, queueName string, notice queue.Notice) *queue.Job {
	job := &queue.Job{
		Message: about.Message, Queue: queueName, State: queue.Waiting, Status: weir.Pending,
		Due: notice.At, Since: notice.At, Silent: true, Notice: &notice,
		Story: []queue.Event{{At: notice.At, What: "outcome", Detail: string(notice.Statuses[0]) + " at " + about.Queue}},
	}
	job.Message.To = recipients
	return job
}

func (f *Flow) outcomesQueue(m *weir.Message) string {
	if own := f.lanes[queue.Outcomes(AccountName(m.Source, m.Client.User))]; own != nil {
		return own.name
	}
	return queue.Outcomes(m.Source)
}

// tell is the handler of a source's queue of outcomes.
func (in *Intake) tell(ctx context.Context, job *queue.Job) ([]weir.Result, error) {
	m, notice := &job.Message, job.Notice
	reply, err := in.source.Hear(ctx, m, job.Outcomes())
	if err != nil || reply == nil {
		return nil, err
	}
	// A crash between this and the notice's own end must not send the reply twice.
	reply.Once = weir.Once{Key: fmt.Sprintf("\x00reply %s %d %s", m.ID, m.To[0].Index, notice.Sink), For: time.Hour}
	jobs, err := in.appendJobs(nil, reply, nil, in.replyTo, queue.Event{At: time.Now(), What: "accepted", Detail: "in reply to " + m.ID.String()})
	if err == nil {
		err = in.store(ctx, jobs)
	}
	if err == nil {
		in.logAccepted(reply)
	} else if first, repeat := errors.AsType[*weir.DuplicateError](err); repeat {
		reply.ID, err = first.ID, nil
	}
	return forAll(len(m.To), weir.Result{Reply: "the source replied with " + reply.ID.String()}), err
}
