// Package flow moves messages from sources through queues to sinks, and
// outcomes back. It knows no protocol.
//
// The rules:
//   - A message becomes one job for each target of its source.
//   - An attempt splits a job by what became of each recipient, so that nobody
//     is sent a message again because of someone else.
//   - A job's end and the notice of it to the source are stored together.
//   - While a sink is down nothing is claimed from its queue, so waiting costs
//     neither attempts nor writes.
package flow

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/queue"
)

// Options configure a [Flow].
type Options struct {
	// SoftLimit and HardLimit bound the backlog. Zero means no limit.
	SoftLimit, HardLimit int
	// KeepFailed is how long a failed job can be sent again.
	KeepFailed time.Duration
	SpoolDir   string
	Log        *slog.Logger
}

// Flow joins sources and sinks over one store.
type Flow struct {
	store   queue.Store
	options Options
	log     *slog.Logger
	limiter limiter

	// The maps do not change after Start.
	lanes   map[string]*lane
	intakes map[string]*Intake

	// A stop ends these three in turn: new work, then work under way, then the sinks.
	claiming, working, running stage
}

// stage is a set of goroutines that end together.
type stage struct {
	ctx    context.Context
	cancel context.CancelFunc
	sync.WaitGroup
}

// New returns a flow with no sources or sinks.
func New(store queue.Store, options Options) *Flow {
	f := &Flow{
		store: store, options: options, log: options.Log,
		limiter: limiter{store: store, soft: options.SoftLimit, hard: options.HardLimit, log: options.Log},
		lanes:   map[string]*lane{}, intakes: map[string]*Intake{},
	}
	for _, s := range []*stage{&f.claiming, &f.working, &f.running} {
		s.ctx, s.cancel = context.WithCancel(context.Background())
	}
	return f
}

// AddSink gives a sink its queue and workers. Call it before Start.
func (f *Flow) AddSink(name string, sink weir.Sink, policy Policy) {
	deliver := func(ctx context.Context, job *queue.Job) ([]weir.Result, error) {
		return sink.Deliver(ctx, &job.Message)
	}
	l := f.addLane(name, policy, sink.Concurrency(), deliver)
	l.sink = sink
	l.health.markDown(errNotProbed)
}

// AddSource returns the intake for a source, and gives it a queue of outcomes.
// Its messages go to the sinks in to, and those it makes from outcomes to the
// sinks in replyTo. Call it before Start.
func (f *Flow) AddSource(name string, source weir.Source, to, replyTo []string) *Intake {
	in := &Intake{flow: f, name: name, source: source, to: to, replyTo: replyTo}
	f.intakes[name] = in
	f.addLane(noticeQueue(name), noticePolicy, noticeWorkers, in.tell)
	return in
}

// Start sets the workers going. The sources must have been started, as they may now hear outcomes.
func (f *Flow) Start() {
	for _, l := range f.lanes {
		if l.sink != nil {
			f.running.Go(func() { l.sink.Run(f.running.ctx, l) })
			f.claiming.Go(l.watch)
		}
		l.hire()
	}
	f.claiming.Go(f.sweep)
}

// abandonAfter is how long a module gets to return once its context has ended.
const abandonAfter = time.Second

// Stop lets deliveries finish until ctx ends, and then puts back the rest.
func (f *Flow) Stop(ctx context.Context) {
	f.claiming.cancel()
	select {
	case <-f.working.done():
	case <-ctx.Done():
	}
	for _, s := range []*stage{&f.working, &f.claiming, &f.running} {
		s.cancel()
		select {
		case <-s.done():
		case <-time.After(abandonAfter):
			f.log.Warn("a module ignores the request to stop; its work stays queued")
		}
	}
}

func (s *stage) done() <-chan struct{} {
	done := make(chan struct{})
	go func() {
		s.Wait()
		close(done)
	}()
	return done
}

// pause waits, and reports whether the time passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
