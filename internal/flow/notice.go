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

var noticePolicy = Policy{MinBackoff: time.Second, MaxBackoff: 5 * time.Minute, ExpireAfter: 5 * 24 * time.Hour}

// noticeQueue names a source's queue of outcomes. No sink's name has a slash.
func noticeQueue(source string) string { return "outcomes/" + source }

// notice returns the job that tells the source of an ended job, or nil if there is nothing to tell.
func (f *Flow) notice(ctx context.Context, leased, ended *queue.Job) (*queue.Job, error) {
	if !slices.ContainsFunc(ended.Message.To, func(to weir.Recipient) bool { return to.Notify != 0 }) {
		return nil, nil
	}
	verdicts := slices.Repeat([]verdict{tellOwn}, len(ended.Message.To))
	if ended.Branches > 1 {
		if err := f.store.Tally(ctx, leased, func(note []byte) []byte { return tally(note, ended, verdicts) }); err != nil {
			return nil, err
		}
	}
	notice := &queue.Notice{Sink: ended.Queue, At: ended.Due}
	var recipients []weir.Recipient
	for i, to := range ended.Message.To {
		status, result := ended.Status, ended.Results[i]
		if verdicts[i] == tellOthersFailure {
			status, result = weir.Failed, weir.Result{Err: errOtherSink}
		}
		if verdicts[i] != tellNothing && to.Notify&wanted(status) != 0 {
			recipients = append(recipients, to)
			notice.Statuses, notice.Results = append(notice.Statuses, status), append(notice.Results, result)
		}
	}
	if recipients == nil {
		return nil, nil
	}
	job := &queue.Job{Message: ended.Message, Queue: noticeQueue(ended.Message.Source), Status: weir.Pending, Silent: true, Notice: notice}
	job.Message.To, job.Since = recipients, notice.At
	return move(job, queue.Waiting, "outcome", fmt.Sprintf("%s at %s", ended.Status, ended.Queue)).Job, nil
}

var errOtherSink = &weir.Error{Class: weir.Permanent, Text: "one of the message's sinks could not deliver it"}

func wanted(status weir.Status) weir.Notify {
	if status == weir.Delivered {
		return weir.OnDelivery
	}
	return weir.OnFailure
}

// tell is the handler of a source's queue of outcomes.
func (in *Intake) tell(ctx context.Context, job *queue.Job) ([]weir.Result, error) {
	m, notice := &job.Message, job.Notice
	outcomes := make([]weir.Outcome, len(m.To))
	for i, to := range m.To {
		outcomes[i] = weir.Outcome{Recipient: to, Status: notice.Statuses[i], Sink: notice.Sink, At: notice.At, Result: notice.Results[i]}
	}
	reply, err := in.source.Hear(ctx, m, outcomes)
	if err != nil || reply == nil {
		return nil, err
	}
	// A crash between this and the notice's own end must not send the reply twice.
	reply.Once = weir.Once{Key: fmt.Sprintf("\x00reply %s %d %s", m.ID, m.To[0].Index, notice.Sink), For: time.Hour}
	err = in.enqueue(ctx, reply, in.replyTo, "in reply to "+m.ID.String())
	if first, repeat := errors.AsType[*weir.DuplicateError](err); repeat {
		reply.ID, err = first.ID, nil
	}
	return forAll(len(m.To), weir.Result{Reply: "the source replied with " + reply.ID.String()}), err
}
