package perl

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/child"
)

//go:embed host.pl
var host string

// loadTimeout bounds compiling the plugin and its create_config.
const loadTimeout = time.Minute

// pool hands each exchange to a process that is free.
type pool struct {
	instances int
	command   child.Command
	exchanges chan exchange

	functions atomic.Pointer[[]string]
	hasLoaded atomic.Bool
	// broken is set while no process is ready and the last could not load the plugin.
	ready  atomic.Int32
	broken atomic.Pointer[error]
}

type exchange struct {
	request []string
	timeout time.Duration
	answer  chan answer
}

type answer struct {
	texts []string
	err   error
}

func newPool(instances int, functions []string, command child.Command) *pool {
	p := &pool{instances: instances, command: command, exchanges: make(chan exchange)}
	p.functions.Store(&functions)
	return p
}

func (p *pool) defines(function string) bool { return slices.Contains(*p.functions.Load(), function) }

func (p *pool) Run(ctx context.Context) {
	var running sync.WaitGroup
	for range p.instances {
		running.Go(func() {
			child.Supervise(ctx, p.command, func(process *child.Process) error { return p.serve(ctx, process) })
		})
	}
	running.Wait()
}

func (p *pool) serve(ctx context.Context, process *child.Process) error {
	r := bufio.NewReader(process.Out)
	if err := p.load(process, r); err != nil {
		p.broken.Store(&err)
		return err
	}
	p.ready.Add(1)
	defer p.ready.Add(-1)
	var frame []byte
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-process.Exited:
			return errEnded
		case e := <-p.exchanges:
			// The time is the process's own, whatever the caller has spent waiting for it.
			deadline := time.Now().Add(e.timeout)
			var a answer
			frame = appendFrame(frame[:0], e.request)
			if a.err = errors.Join(process.In.SetDeadline(deadline), process.Out.SetDeadline(deadline)); a.err == nil {
				_, a.err = process.In.Write(frame)
			}
			if a.err == nil {
				a.texts, a.err = readFrame(r)
			}
			a.err = explain(a.err)
			if e.answer <- a; a.err != nil {
				return a.err
			}
		}
	}
}

var errEnded = errors.New("the perl process ended")

func explain(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return errors.New("the plugin did not return in time")
	} else if errors.Is(err, io.EOF) {
		return errEnded
	}
	return err
}

func (p *pool) load(process *child.Process, r *bufio.Reader) error {
	_ = process.Out.SetDeadline(time.Now().Add(loadTimeout)) // reading fails if this does
	functions, err := readFrame(r)
	if err = explain(err); err == nil && len(functions) == 2 && functions[0] == "!" {
		err = errors.New(strings.TrimSpace(functions[1]))
	}
	if err != nil {
		return fmt.Errorf("loading the plugin: %w", err)
	}
	p.functions.Store(&functions)
	p.hasLoaded.Store(true)
	p.broken.Store(nil)
	return nil
}

// brokenCheck is how often a caller that waits for a process looks whether any can come.
const brokenCheck = 50 * time.Millisecond

func (p *pool) exchange(ctx context.Context, request []string, timeout time.Duration) ([]string, error) {
	e := exchange{request, timeout, make(chan answer, 1)}
	for sent := false; !sent; {
		if broken := p.broken.Load(); broken != nil && p.ready.Load() == 0 {
			return nil, *broken
		}
		var again <-chan time.Time
		if p.ready.Load() == 0 {
			again = time.After(brokenCheck)
		}
		select {
		case p.exchanges <- e:
			sent = true
		case <-again:
		case <-ctx.Done():
			return nil, errors.New("no perl process was free")
		}
	}
	select {
	case a := <-e.answer:
		return a.texts, a.err
	case <-ctx.Done():
		return nil, explain(os.ErrDeadlineExceeded)
	}
}
