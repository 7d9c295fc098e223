package flow

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/queue"
)

// Intake implements [weir.Intake] for one source.
type Intake struct {
	flow        *Flow
	name        string
	source      weir.Source
	to, replyTo []string

	accepted, refused atomic.Int64
}

var _ weir.Intake = (*Intake)(nil)

// Admit implements [weir.Intake].
func (in *Intake) Admit(client weir.Client, size int64) error {
	return in.countRefusal(in.flow.limiter.check(client, size, len(in.to), false))
}

// Spool implements [weir.Intake].
func (in *Intake) Spool() *weir.Spool { return weir.NewSpool(in.flow.options.SpoolDir) }

// Submit implements [weir.Intake].
func (in *Intake) Submit(ctx context.Context, m *weir.Message) error {
	if err := in.flow.limiter.check(m.Client, m.Content.Size(), len(in.to), true); err != nil {
		return in.countRefusal(err)
	}
	defer in.flow.limiter.done(len(in.to))
	err := in.enqueue(ctx, m, in.to, "")
	if _, repeat := errors.AsType[*weir.DuplicateError](err); err != nil && !repeat {
		in.flow.log.Error("could not store a message", "source", in.name, "error", err)
	}
	return err
}

func (in *Intake) countRefusal(err error) error {
	if err != nil {
		in.refused.Add(1)
	}
	return err
}

func (in *Intake) enqueue(ctx context.Context, m *weir.Message, targets []string, detail string) error {
	if len(m.To) == 0 || len(targets) == 0 {
		return &weir.Error{Class: weir.Permanent, Text: "the message has nowhere to go"}
	}
	now := time.Now()
	if m.ID.IsZero() {
		m.ID = weir.NewID()
	}
	m.Source, m.Received = in.name, now
	for i := range m.To {
		m.To[i].Index = i
	}
	due := later(now, m.NotBefore)
	story := []queue.Event{{At: now, What: "accepted", Detail: detail}}
	jobs := make([]*queue.Job, len(targets))
	for i, target := range targets {
		jobs[i] = &queue.Job{
			Message: *m, Queue: target, State: queue.Waiting, Status: weir.Pending,
			Due: due, Since: due, Branch: i, Branches: len(targets), Story: story,
		}
	}
	if err := in.flow.store.Add(ctx, jobs...); err != nil {
		return err
	}
	in.flow.noteDeadlines(jobs)
	in.accepted.Add(1)
	in.flow.log.LogAttrs(ctx, slog.LevelInfo, "accepted", slog.String("id", m.ID.String()), slog.String("source", in.name),
		slog.String("client", clientName(m.Client)), slog.String("from", m.From),
		slog.Int("recipients", len(m.To)), slog.Int64("size", m.Content.Size()))
	return nil
}

// Lookup implements [weir.Intake].
func (in *Intake) Lookup(ctx context.Context, id weir.ID) (*weir.Message, []weir.Outcome, error) {
	if id.IsZero() {
		return nil, nil, weir.ErrNotFound
	}
	var m *weir.Message
	var merged outcomeMerger
	for job, err := range in.flow.store.Scan(ctx, queue.Filter{ID: id}) {
		if err != nil {
			return nil, nil, err
		}
		if job.Notice == nil && job.Message.Source == in.name {
			m = &job.Message
			merged.add(job)
		}
	}
	if m == nil {
		return nil, nil, weir.ErrNotFound
	}
	m.To, m.Content = nil, nil
	return m, merged.outcomes(), nil
}

// clientName tells clients apart: by login, or else by address.
func clientName(client weir.Client) string {
	if client.User != "" || !client.Addr.IsValid() {
		return client.User
	}
	return client.Addr.Addr().String()
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// addresses joins a job's recipients for a log line, whose length it bounds.
func addresses(m *weir.Message) string {
	const shown = 20
	if len(m.To) > shown {
		return strings.Join(m.Addresses()[:shown], ",") + ",..."
	}
	return strings.Join(m.Addresses(), ",")
}
