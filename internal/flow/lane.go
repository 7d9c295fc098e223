package flow

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/queue"
)

// handler makes one attempt at a job, as [weir.Sink.Deliver] does.
type handler func(context.Context, *queue.Job) ([]weir.Result, error)

// lane is one queue and its workers.
type lane struct {
	flow    *Flow
	name    string
	policy  Policy
	handle  handler
	sink    weir.Sink // nil for a queue of outcomes
	health  health
	watches map[queue.State]*deadlineWatch

	// Workers are hired as the load asks for them, so that an idle sink costs one.
	mu                      sync.Mutex
	workers, idle, capacity int

	inFlight, delivered, deferred, failed atomic.Int64
}

func (f *Flow) addLane(name string, policy Policy, capacity int, handle handler) *lane {
	l := &lane{flow: f, name: name, policy: policy, capacity: capacity, handle: handle, watches: newDeadlineWatches()}
	l.health.init()
	f.lanes[name] = l
	return l
}

// hire starts a worker, unless one is idle or there are enough.
func (l *lane) hire() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.idle == 0 && l.workers < l.capacity {
		l.workers++
		l.idle++
		l.flow.working.Go(l.work)
	}
}

func (l *lane) addIdle(n int) {
	l.mu.Lock()
	l.idle += n
	l.mu.Unlock()
}

func (l *lane) work() {
	ctx, store := l.flow.claiming.ctx, l.flow.store
	for l.health.waitUntilUp(ctx) {
		job, err := store.Claim(ctx, l.name)
		if err == nil && !l.health.isUp() {
			store.Release(job)
			continue
		}
		if err == nil {
			l.addIdle(-1)
			l.hire()
			err = l.process(job)
			l.addIdle(1)
		}
		if errors.Is(err, queue.ErrClosed) {
			return
		}
		if err != nil && ctx.Err() == nil {
			l.flow.log.Error("the queue failed", "queue", l.name, "error", err)
			pause(ctx, time.Second)
		}
	}
}

// process makes one attempt at a leased job and ends the lease.
func (l *lane) process(job *queue.Job) error {
	if !time.Now().Before(l.deadline(job)) {
		return l.lapse(job)
	}
	l.inFlight.Add(1)
	defer l.inFlight.Add(-1)
	results := l.attempt(job)

	untried := 0
	for i, result := range results {
		if err := result.Err; err != nil && err.Class == weir.Unavailable && l.sink != nil {
			l.noteDown(err)
			untried++
		} else if err != nil && err.Class != weir.Permanent && l.flow.working.ctx.Err() != nil {
			// Cut short by the shutdown, which is no fault of the message.
			results[i].Err = errShutdown
			untried++
		}
	}
	if untried == len(results) {
		l.flow.store.Release(job)
		return nil
	}
	l.health.noteProgress()
	return l.flow.settle(job, l.split(job, results)...)
}

var errShutdown = &weir.Error{Class: weir.Unavailable, Text: "interrupted by a shutdown"}

// attempt returns one result for each recipient, whatever the handler does.
func (l *lane) attempt(job *queue.Job) (results []weir.Result) {
	recipients := len(job.Message.To)
	defer func() {
		if cause := recover(); cause != nil {
			l.flow.log.Error("a module panicked", "queue", l.name, "id", job.Message.ID, "panic", cause, "stack", string(debug.Stack()))
			results = forAll(recipients, weir.Result{Err: weir.Classify(fmt.Errorf("panic: %v", cause))})
		}
	}()
	results, err := l.handle(l.flow.working.ctx, job)
	if err == nil && results != nil && len(results) != recipients {
		err = fmt.Errorf("the sink gave %d results for %d recipients", len(results), recipients)
	}
	if err != nil || results == nil {
		return forAll(recipients, weir.Result{Err: weir.Classify(err)})
	}
	return results
}

func forAll(recipients int, result weir.Result) []weir.Result {
	return slices.Repeat([]weir.Result{result}, recipients)
}

// Resolve implements [weir.Receipts].
func (l *lane) Resolve(ctx context.Context, receipt string, result weir.Result) error {
	if receipt == "" {
		return weir.ErrNotFound
	}
	for job, err := range l.flow.store.Scan(ctx, queue.Filter{Queue: l.name, States: []queue.State{queue.Awaiting}, Receipt: receipt}) {
		if err == nil {
			err = l.flow.store.Seize(ctx, job)
		}
		if isTaken(err) {
			continue
		} else if err != nil {
			return err
		}
		next, status := successor(job), weir.Delivered
		if result.Err != nil {
			status = weir.Failed
		}
		next.Results = forAll(len(next.Message.To), result)
		return l.flow.settle(job, end(next, status))
	}
	return weir.ErrNotFound
}

// isTaken reports whether a Seize failed because someone else came first.
func isTaken(err error) bool { return errors.Is(err, queue.ErrLeased) || errors.Is(err, queue.ErrGone) }
