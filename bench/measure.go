package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// longestRun ends a run in which a message went missing.
const longestRun = 5 * time.Minute

// sample is one timed run.
type sample struct {
	messages  int
	wall, cpu time.Duration
}

func (s sample) rate() float64 { return float64(s.messages) / s.wall.Seconds() }

// cost is the CPU time of the program under test, in microseconds a message.
func (s sample) cost() float64 { return float64(s.cpu.Microseconds()) / float64(s.messages) }

// contender is one way of moving messages. It gets an empty folder.
type contender struct {
	name string
	run  func(ctx context.Context, dir string) (sample, error)
}

// compare runs the contenders in turns, so that noise falls on all alike, and
// prints each one's median beside that of the first.
func (b *bench) compare(ctx context.Context, title string, contenders ...contender) error {
	samples := make([][]sample, len(contenders))
	for range b.runs {
		for i, c := range contenders {
			s, err := b.once(ctx, c)
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			samples[i] = append(samples[i], s)
		}
	}
	fmt.Printf("\n%s\n  %-28s %10s %17s %7s %12s %9s\n", title, "", "messages/s", "range", "ratio", "CPU µs each", "CPU ratio")
	for i, c := range contenders {
		rate, cost := median(samples[i], sample.rate), median(samples[i], sample.cost)
		byRate := func(a, b sample) int { return cmp.Compare(a.rate(), b.rate()) }
		spread := fmt.Sprintf("%.0f-%.0f", slices.MinFunc(samples[i], byRate).rate(), slices.MaxFunc(samples[i], byRate).rate())
		fmt.Printf("  %-28s %10.0f %17s %6.1fx", c.name, rate, spread, rate/median(samples[0], sample.rate))
		if cost > 0 {
			fmt.Printf(" %12.1f %8.1fx", cost, median(samples[0], sample.cost)/cost)
		}
		fmt.Println()
	}
	return nil
}

func (b *bench) once(ctx context.Context, c contender) (sample, error) {
	dir, err := b.scratch()
	if err != nil {
		return sample{}, err
	}
	// One run's unwritten data must not slow the next one's syncs.
	defer syscall.Sync()
	defer os.RemoveAll(dir)
	ctx, cancel := context.WithTimeout(ctx, longestRun)
	defer cancel()
	return c.run(ctx, dir)
}

func median(samples []sample, of func(sample) float64) float64 {
	values := make([]float64, len(samples))
	for i, s := range samples {
		values[i] = of(s)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// timed measures work, and the CPU time that a program uses meanwhile.
func timed(messages int, cpu func() time.Duration, work func() error) (sample, error) {
	used, began := cpu(), time.Now()
	err := work()
	wall := time.Since(began)
	return sample{messages, wall, cpu() - used}, err
}

func noCPU() time.Duration { return 0 }

func syncTime(dir string) (time.Duration, error) {
	const syncs = 500
	f, err := os.Create(filepath.Join(dir, "sync"))
	if err != nil {
		return 0, err
	}
	defer f.Close()
	began := time.Now()
	for i := 0; i < syncs && err == nil; i++ {
		_, err = f.Write(make([]byte, 4096))
		err = errors.Join(err, f.Sync())
	}
	return (time.Since(began) / syncs).Round(time.Microsecond), err
}
