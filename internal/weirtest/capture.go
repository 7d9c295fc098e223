package weirtest

import (
	"bytes"
	"context"
	"strings"
	"sync"

	"github.com/weir/weir"
)

// The sink type capture keeps each message for [Daemon.Next]. It refuses
// addresses that begin with "refuse", and defers those that begin with "defer".
func init() {
	weir.RegisterSink(weir.Type[struct{}, weir.Sink]{
		Name: "capture", Kinds: []weir.Kind{weir.Mail, weir.SMS, weir.Report},
		New: func(_ *struct{}, env weir.Env) (weir.Sink, error) { return captureOf(env.DataDir, env.Name), nil },
	})
}

// Captured is a message, with its content as text.
type Captured struct {
	weir.Message
	Text string
}

type capture chan Captured

var captures sync.Map

func captureOf(dataDir, name string) capture {
	c, _ := captures.LoadOrStore([2]string{dataDir, name}, make(capture, 1000))
	return c.(capture)
}

// Next waits for a capture sink's next message.
func (d *Daemon) Next(sink string) Captured {
	d.t.Helper()
	return Receive(d.t, captureOf(d.DataDir, sink))
}

func (capture) Run(context.Context, weir.Feedback) {}

func (capture) Concurrency() int { return 1 }

func (capture) Probe(context.Context) error { return nil }

func (c capture) Deliver(ctx context.Context, m *weir.Message) ([]weir.Result, error) {
	var content bytes.Buffer
	if err := weir.WriteContent(&content, m.Content); err != nil {
		return nil, err
	}
	taken, results := Captured{*m, content.String()}, make([]weir.Result, len(m.To))
	taken.To, taken.Content = nil, weir.Bytes(content.Bytes())
	for i, to := range m.To {
		switch {
		case strings.HasPrefix(to.Address, "refuse"):
			results[i].Err = &weir.Error{Class: weir.Permanent, Code: 550, Status: "5.1.1", Text: "No such user", Protocol: "smtp"}
		case strings.HasPrefix(to.Address, "defer"):
			results[i].Err = &weir.Error{Code: 450, Status: "4.2.2", Text: "Mailbox full", Protocol: "smtp"}
		default:
			taken.To = append(taken.To, to)
		}
	}
	if taken.To == nil {
		return results, nil
	}
	select {
	case c <- taken:
		return results, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
