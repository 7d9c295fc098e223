package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/weir/weir/internal/flow"
	"github.com/weir/weir/test/rig"
)

// routed is a router between the gateway's customers and its sinks north and south. The zero value is none.
type routed struct {
	keys string
	// files are written beside the configuration, and so are the examples.
	files map[string][]byte
}

func (r routed) start(binary, dir string, g gateway) (*rig.Weir, error) {
	if r.keys == "" {
		return rig.StartWeir(binary, dir, g.config())
	}
	err := os.CopyFS(dir, os.DirFS("examples"))
	for name, content := range r.files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	if err != nil {
		return nil, fmt.Errorf("%w; run this from the repository's top", err)
	}
	return rig.StartWeir(binary, dir, fmt.Sprintf(`sources:
  customers: {type: smpp, listen: %q, users: {%s: {password: %s}}, to: [router]}
routers:
  router: {%s}
sinks:
  north: &sink {type: smpp, address: %q, username: weir, window: 500, error_after: 1s}
  carrier-north: *sink
  south: {type: smpp, address: %q, username: weir, window: 500}
`, g.smpp, rig.SMSUser, rig.SMSPassword, r.keys, g.carrier, cmp.Or(g.second, g.carrier)))
}

// prefixTable has prefixes of 8 to 12 digits among the numbers that are sent to.
func prefixTable(rows int) []byte {
	table, seen := []byte(numberPrefix+"\tnorth\n"), map[string]bool{}
	for len(seen) < rows-1 {
		if prefix := randomNumber()[:8+rand.N(5)]; !seen[prefix] {
			seen[prefix], table = true, fmt.Appendf(table, "%s\tnorth\t0.0%d\n", prefix, rand.N(100))
		}
	}
	return table
}

func (b *bench) routers(ctx context.Context) error {
	if err := rig.HaveKannel(); err != nil {
		return err
	}
	through := func(name string, messages int, r routed) contender {
		load := smsLoad{messages: messages, send: sendSMPP(0), router: r}
		return contender{name, func(ctx context.Context, dir string) (sample, error) { return load.throughWeir(ctx, dir, b.weir) }}
	}
	err := b.compare(ctx, "SMPP to SMPP through a router",
		through("no router", 250_000, routed{}),
		through("rules, 500,000 prefixes", 200_000, routed{"type: rules, rules: [{table: prefixes}]", map[string][]byte{"prefixes": prefixTable(500_000)}}),
		through("route.star", 200_000, routed{keys: "type: starlark, script: route.star"}),
		through("the Perl sample", 60_000, routed{keys: "type: perl, script: emg/netlookup.pl, config: hlr.tsv, workers: 4"}),
		contender{"Kannel, sendsms", smsLoad{messages: 40_000, send: sendHTTP}.throughKannel})
	if err != nil {
		return err
	}
	return errors.Join(b.slowLookUps(ctx), b.compare(ctx, "Re-routing "+strconv.Itoa(rerouted)+" messages, to the last arrival", contender{"weir", b.reroute}))
}

const rerouted = 100_000

// reroute fills the queue of a sink in error, and is timed from the moment that the other is up.
func (b *bench) reroute(ctx context.Context, dir string) (s sample, err error) {
	g := newGateway()
	g.second = rig.FreeAddress()
	daemon, err := routed{keys: "type: rules, rules: [{route: [north, south]}]"}.start(b.weir, dir, g)
	if err != nil {
		return s, err
	}
	defer func() { err = errors.Join(err, daemon.Stop(syscall.SIGTERM)) }()
	queueIs := func(name, state string, waiting int) error {
		return daemon.Await(func() error {
			status, err := daemon.Status(ctx)
			if !slices.ContainsFunc(status.Queues, func(q flow.QueueStatus) bool { return q.Name == name && q.State == state && q.Waiting >= waiting }) {
				return errors.Join(err, fmt.Errorf("%s is not %s", name, state))
			}
			return nil
		})
	}
	if err := errors.Join(queueIs("north", "error", 0), sendSMPP(0)(ctx, g, rerouted), queueIs("north", "error", rerouted)); err != nil {
		return s, err
	}
	arrived, stop, err := startCarrier(g.second, rerouted, 0)
	if err != nil {
		return s, err
	}
	defer stop()
	wait := smsLoad{messages: rerouted, send: func(context.Context, gateway, int) error { return nil }}
	if err := queueIs("south", "up", 0); err != nil {
		return s, err
	}
	return wait.measure(ctx, g, arrived, daemon.CPU)
}
