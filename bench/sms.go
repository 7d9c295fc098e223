package main

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/weir/weir/modules/smpp/wire"
	"github.com/weir/weir/test/rig"
)

// gateway is the addresses of one run.
type gateway struct{ smpp, http, carrier, second string }

func newGateway() gateway {
	return gateway{smpp: rig.FreeAddress(), http: rig.FreeAddress(), carrier: rig.FreeAddress()}
}

// config is examples/sms-gateway.yaml on free ports, so the log has its lines for each message.
func (g gateway) config() string {
	return fmt.Sprintf(`sources:
  customers: {type: smpp, listen: %q, users: &users {%s: {password: %s}}, to: [north]}
  web: {type: http, listen: %q, users: *users, to: [north]}
sinks:
  north: {type: smpp, address: %q, username: weir, window: 500}
`, g.smpp, rig.SMSUser, rig.SMSPassword, g.http, g.carrier)
}

// smsLoad is a number of texts and the way that they are sent.
type smsLoad struct {
	messages int
	// receiptDelay is how long after its response a receipt comes.
	receiptDelay time.Duration
	send         func(ctx context.Context, g gateway, messages int) error
	router       routed
}

func (b *bench) sms(ctx context.Context) error {
	if err := rig.HaveKannel(); err != nil {
		return err
	}
	through := func(l smsLoad) func(context.Context, string) (sample, error) {
		return func(ctx context.Context, dir string) (sample, error) { return l.throughWeir(ctx, dir, b.weir) }
	}
	return b.compare(ctx, fmt.Sprintf("SMS of 100 characters: %d HTTP connections, or %d binds with a window of %d", httpConnections, binds, bindWindow),
		contender{"Kannel, sendsms", smsLoad{messages: 40_000, send: sendHTTP}.throughKannel},
		contender{"weir, sendsms", through(smsLoad{messages: 150_000, send: sendHTTP})},
		contender{"weir, SMPP", through(smsLoad{messages: 300_000, send: sendSMPP(0)})},
		contender{"  with receipts at once", through(smsLoad{messages: 150_000, send: sendSMPP(wire.RegisteredFinal)})},
		contender{"  with receipts 100 ms later", through(smsLoad{messages: 100_000, receiptDelay: 100 * time.Millisecond, send: sendSMPP(wire.RegisteredFinal)})})
}

// measure is timed to the last arrival at the carrier, and to the last receipt if there are any.
func (l smsLoad) measure(ctx context.Context, g gateway, arrived <-chan struct{}, cpu func() time.Duration) (sample, error) {
	return timed(l.messages, cpu, func() error {
		if err := l.send(ctx, g, l.messages); err != nil {
			return err
		}
		select {
		case <-arrived:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

func (l smsLoad) throughKannel(ctx context.Context, dir string) (sample, error) {
	g := newGateway()
	arrived, stop, err := startCarrier(g.carrier, l.messages, l.receiptDelay)
	if err != nil {
		return sample{}, err
	}
	defer stop()
	kannel, err := rig.StartKannel(dir, g.http, g.carrier, "")
	if err != nil {
		return sample{}, err
	}
	defer kannel.Kill()
	return l.measure(ctx, g, arrived, kannel.CPU)
}

func (l smsLoad) throughWeir(ctx context.Context, dir, binary string) (s sample, _ error) {
	g := newGateway()
	arrived, stop, err := startCarrier(g.carrier, l.messages, l.receiptDelay)
	if err != nil {
		return s, err
	}
	defer stop()
	daemon, err := l.router.start(binary, dir, g)
	if err != nil {
		return s, err
	}
	if err = daemon.AwaitSinks(); err == nil {
		s, err = l.measure(ctx, g, arrived, daemon.CPU)
	}
	return s, errors.Join(err, daemon.Stop(syscall.SIGTERM))
}

func (b *bench) smsBacklog(ctx context.Context) error {
	g := newGateway()
	return b.backlog(ctx, backlogRun{
		title: "SMS of 100 characters", config: g.config(),
		fill: func(ctx context.Context) error { return sendSMPP(0)(ctx, g, b.queued) },
		startNextHop: func(string) (func(), error) {
			_, stop, err := startCarrier(g.carrier, b.queued, 0)
			return stop, err
		},
	})
}
