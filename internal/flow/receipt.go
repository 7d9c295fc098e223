package flow

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/clock"
	"github.com/weir/weir/internal/queue"
	"github.com/weir/weir/internal/turns"
)

// receipts matches a sink's receipts with its deliveries. The awaiting jobs are
// the map from the peer's ids to messages. A receipt that finds none is stored
// as a stray, and a delivery looks for strays once it is stored. Each does so in
// the turn of its key, so they cannot miss each other.
type receipts struct {
	turns  turns.Line[string]
	strays atomic.Int64
	shortcuts
}

const (
	// responseLead is how long a receipt waits for its response before it is stored.
	responseLead = 5 * time.Millisecond
	// sameMoment is how close two deliveries are whose peer makes ids from its clock.
	sameMoment = 2 * time.Second
)

// receiptKey is the same for ids that differ only in case and leading zeros.
func receiptKey(id string) string { return "#" + strings.TrimLeft(strings.ToLower(id), "0") }

func awaitsReceipt(r weir.Result) bool { return r.Err == nil && r.Handover == weir.Awaited }

// awaitedKeys come sorted, so that taking their turns cannot deadlock.
func awaitedKeys(results []weir.Result) (keys []string) {
	for _, result := range results {
		if awaitsReceipt(result) {
			keys = append(keys, receiptKey(result.PeerID))
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// heardReceipt is a receipt and when it came. It cannot be for a later message, whatever its id.
type heardReceipt struct {
	weir.Receipt
	at time.Time
	// isStored is set if a delivery has taken the receipt and stored it.
	isStored bool
}

// expectReceipt follows the storing of a job, in the turn of its key.
func (l *lane) expectReceipt(job *queue.Job) error {
	if job.State != queue.Awaiting || job.Awaits != queue.ItsReceipt {
		return nil
	}
	l.receipts.remember(job)
	return l.adoptStrays(job.Key)
}

// resolve implements [weir.Feedback.Resolve].
func (l *lane) resolve(ctx context.Context, receipt weir.Receipt) error {
	r := heardReceipt{Receipt: receipt, at: time.Now()}
	if len(r.IDs) == 0 {
		return errors.New("a receipt has no id")
	}
	if found, err := l.matchPromptly(ctx, &r); found || err != nil {
		return err
	}
	clock.Sleep(ctx, responseLead)
	if found, err := l.match(ctx, r.IDs[1:], r); found || err != nil {
		return err
	}
	for _, id := range r.IDs {
		if found, err := l.applyOrKeep(ctx, id, r); found || err != nil {
			return err
		}
	}
	return nil
}

func (l *lane) applyOrKeep(ctx context.Context, id string, r heardReceipt) (found bool, err error) {
	defer l.receipts.turns.Take(receiptKey(id)).Wait().End()
	if found, err = l.apply(ctx, id, r); found || err != nil {
		return found, err
	}
	return false, l.keepStray(ctx, id, r)
}

// matchPromptly is the first try, under the likeliest id.
func (l *lane) matchPromptly(ctx context.Context, r *heardReceipt) (bool, error) {
	id := r.IDs[0]
	offered := r.Status != weir.Pending && l.receipts.offer(id, r)
	defer l.receipts.turns.Take(receiptKey(id)).Wait().End()
	if offered && l.receipts.takeOffer(id, r) == nil && r.isStored {
		return true, nil
	}
	return l.apply(ctx, id, *r)
}

// settleWithReceipt spares a write if the receipt is on the heels of the response. It runs in the turn of the key.
func (l *lane) settleWithReceipt(job *queue.Job, sent step) (done bool, err error) {
	if sent.State != queue.Awaiting || sent.Awaits != queue.ItsReceipt || len(sent.Message.To) > 1 ||
		sent.Message.To[0].Notify&(weir.OnHandover|weir.OnProgress) != 0 || l.flow.watchers(job, weir.AfterSend) != nil {
		return false, nil
	}
	runtime.Gosched()
	r := l.receipts.takeOffer(sent.Results[0].PeerID, nil)
	if r == nil || r.at.Before(job.Message.Received) {
		return false, nil
	}
	err = l.flow.settle(job, r.stepFor(sent.Job))
	r.isStored = err == nil
	return true, err
}

func (l *lane) match(ctx context.Context, ids []string, r heardReceipt) (found bool, err error) {
	for i := 0; i < len(ids) && !found && err == nil; i++ {
		turn := l.receipts.turns.Take(receiptKey(ids[i])).Wait()
		found, err = l.apply(ctx, ids[i], r)
		turn.End()
	}
	return found, err
}

// apply settles what awaits a receipt under one id, in the turn of its key.
func (l *lane) apply(ctx context.Context, id string, r heardReceipt) (found bool, err error) {
	if job := l.receipts.recall(id); job != nil {
		if found, err = l.applyTo(ctx, job, r); found || err != nil {
			return found, err
		}
	}
	candidates, err := l.awaiting(ctx, l.name, receiptKey(id))
	for _, job := range chooseDelivery(candidates, id, r.Status) {
		applied, failure := l.applyTo(ctx, job, r)
		found, err = found || applied, errors.Join(err, failure)
	}
	return found, err
}

// chooseDelivery picks from jobs with one key, oldest first. It returns several only if they were sent as one.
func chooseDelivery(jobs []*queue.Job, id string, status weir.Status) []*queue.Job {
	inexact := func(j *queue.Job) bool { return j.Results[0].PeerID != id }
	if exact := slices.DeleteFunc(slices.Clone(jobs), inexact); len(exact) > 0 {
		jobs = exact
	} else if len(jobs) == 0 {
		return nil
	}
	// A peer that uses an id again has forgotten the old one, unless both are of the same moment.
	latest := jobs[len(jobs)-1].Due
	jobs = slices.DeleteFunc(jobs, func(j *queue.Job) bool { return latest.Sub(j.Due) > sameMoment })
	// Those are reported on in the order in which they left, and each is held up once before any is twice.
	slices.SortFunc(jobs, func(a, b *queue.Job) int { return bytes.Compare(a.Message.ID[:], b.Message.ID[:]) })
	chosen := jobs[max(0, slices.IndexFunc(jobs, func(j *queue.Job) bool { return status != weir.Pending || j.Results[0].Report == nil }))]
	return slices.DeleteFunc(jobs, func(j *queue.Job) bool {
		return j != chosen && (!j.Joined || !chosen.Joined || partsKey(&j.Message) != partsKey(&chosen.Message))
	})
}

func (l *lane) applyTo(ctx context.Context, job *queue.Job, r heardReceipt) (bool, error) {
	if r.at.Before(job.Message.Received) {
		return false, nil
	}
	if err := l.flow.store.Seize(ctx, job); isTaken(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, l.flow.settle(job, r.stepFor(successor(job)))
}

func (r heardReceipt) stepFor(next *queue.Job) (s step) {
	if r.Result.PeerID = next.Results[0].PeerID; r.Status == weir.Pending {
		r.Result.Handover = weir.Awaited
	}
	if next.Results = forAll(len(next.Message.To), r.Result); r.Status != weir.Pending {
		s = end(next, r.Status)
	} else {
		sent := next.Due
		s = move(next, queue.Awaiting, "on its way", r.Result.Text())
		s.interim, s.Due = weir.OnProgress, sent
	}
	s.hook = weir.AfterDLR
	return s
}

// awaiting returns a queue's jobs with one key, oldest first.
func (l *lane) awaiting(ctx context.Context, queueName, key string) (jobs []*queue.Job, _ error) {
	for job, err := range l.flow.store.Scan(ctx, queue.Filter{Queue: queueName, States: []queue.State{queue.Awaiting}, Key: key}) {
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, job)
	}
	slices.SortStableFunc(jobs, func(a, b *queue.Job) int { return a.Due.Compare(b.Due) })
	return jobs, nil
}

// isTaken reports whether a Seize failed because someone else came first.
func isTaken(err error) bool { return errors.Is(err, queue.ErrLeased) || errors.Is(err, queue.ErrGone) }
