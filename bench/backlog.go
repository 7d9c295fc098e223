package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir"
	"github.com/weir/weir/test/rig"
)

// backlogRun describes a queue that fills while its next hop is down.
type backlogRun struct {
	title, config string
	fill          func(context.Context) error
	startNextHop  func(dir string) (stop func(), err error)
}

// backlog fills a queue, kills and restarts the daemon, and drains the queue.
func (b *bench) backlog(ctx context.Context, run backlogRun) error {
	fmt.Printf("\nA backlog of %s %s\n", humanize.Comma(int64(b.queued)), run.title)
	dir, err := b.scratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	daemon, err := rig.StartWeir(b.weir, dir, run.config)
	if err != nil {
		return err
	}
	defer daemon.Kill()
	filling, err := timed(b.queued, daemon.CPU, func() error { return run.fill(ctx) })
	if err != nil {
		return err
	}
	if err := printPhase("filling", filling, daemon); err != nil {
		return err
	}

	daemon.Kill()
	began := time.Now()
	if daemon, err = rig.StartWeir(b.weir, dir, run.config); err != nil {
		return err
	}
	defer daemon.Kill()
	fmt.Printf("  ready %v after SIGKILL and a restart\n", time.Since(began).Round(time.Millisecond))

	stop, err := run.startNextHop(dir)
	if err != nil {
		return err
	}
	defer stop()
	if err := daemon.AwaitSinks(); err != nil {
		return err
	}
	draining, err := timed(b.queued, daemon.CPU, func() error { return b.watchDrain(ctx, daemon) })
	if err != nil {
		return err
	}
	if err := printPhase("draining", draining, daemon); err != nil {
		return err
	}
	const settling = 10 * time.Second
	time.Sleep(settling)
	fmt.Printf("  %s on disk %v later, the trace included\n", diskUsed(daemon.DataDir), settling)
	return daemon.Stop(syscall.SIGTERM)
}

func printPhase(name string, s sample, daemon *rig.Weir) error {
	peak, err := daemon.PeakMemory()
	fmt.Printf("  %s: %.0f messages/s, %.1f µs of CPU each, at most %s resident, then %s on disk\n",
		name, s.rate(), s.cost(), humanize.IBytes(peak), diskUsed(daemon.DataDir))
	return err
}

func diskUsed(dir string) (total weir.Size) {
	// A file that vanishes meanwhile takes no space.
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			total += weir.Size(info.Size())
		}
		return nil
	})
	return total
}

// watchDrain prints the rate for each tenth of the backlog.
func (b *bench) watchDrain(ctx context.Context, daemon *rig.Weir) error {
	fmt.Print("  messages/s in each tenth of the drain:")
	defer fmt.Println()
	for left, since := b.queued, time.Now(); left > 0; time.Sleep(50 * time.Millisecond) {
		status, err := daemon.Status(ctx)
		if err != nil {
			return err
		}
		if (status.Backlog*10+b.queued-1)/b.queued < (left*10+b.queued-1)/b.queued {
			fmt.Printf(" %.0f", float64(left-status.Backlog)/time.Since(since).Seconds())
			left, since = status.Backlog, time.Now()
		}
	}
	return nil
}

// inParallel calls do for each number below count, from several workers.
func inParallel(ctx context.Context, workers, count int, do func(ctx context.Context, n int) error) error {
	var next atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range workers {
		group.Go(func() error {
			for n := int(next.Add(1)) - 1; n < count; n = int(next.Add(1)) - 1 {
				if err := do(ctx, n); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
