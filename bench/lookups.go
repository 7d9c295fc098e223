package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"time"

	"github.com/weir/weir/internal/sms"
	"github.com/weir/weir/modules/smpp/simulator"
	"github.com/weir/weir/modules/smpp/wire"
	"github.com/weir/weir/test/rig"
)

const (
	lookUpTime = 200 * time.Millisecond
	// steadyRate is that of the client whose reply times are taken.
	steadyRate = 1000
)

const lookUpScript = `def before_send(msg):
    msg.options["network"] = http.get(config["hlr"], params={"number": msg.to}).body

def route(msg):
    return "north"
`

// slowLookUps routes by a service that takes its time over each message.
func (b *bench) slowLookUps(ctx context.Context) error {
	hlr := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(lookUpTime)
		_, _ = io.WriteString(w, "00101") // weir sees a broken connection
	}))
	defer hlr.Close()
	slow := routed{fmt.Sprintf("type: starlark, script: slow.star, workers: 2000, config: {hlr: %q}", hlr.URL), map[string][]byte{"slow.star": []byte(lookUpScript)}}
	load := smsLoad{messages: 80_000, send: sendSMPP(0), router: slow}
	err := b.compare(ctx, fmt.Sprintf("A look-up of %v for each message, with 2,000 workers", lookUpTime),
		contender{"weir", func(ctx context.Context, dir string) (sample, error) { return load.throughWeir(ctx, dir, b.weir) }})

	var p99 [2][]time.Duration
	for run := 0; run < 2*b.runs && err == nil; run++ {
		steady := smsLoad{messages: 5 * steadyRate, router: []routed{{}, slow}[run%2], send: func(ctx context.Context, g gateway, messages int) error {
			times, err := replyTimes(ctx, g, messages)
			p99[run%2] = append(p99[run%2], percentile(times, 99))
			return err
		}}
		_, err = b.once(ctx, contender{run: func(ctx context.Context, dir string) (sample, error) { return steady.throughWeir(ctx, dir, b.weir) }})
	}
	if err == nil {
		without, with := percentile(p99[0], 50), percentile(p99[1], 50)
		fmt.Printf("  the client's p99 reply time at %d messages/s: %v with no router %v, and %v with this one %v, %.2fx\n",
			steadyRate, without, p99[0], with, p99[1], float64(with)/float64(without))
	}
	return err
}

func percentile(times []time.Duration, percent int) time.Duration {
	if slices.Sort(times); len(times) == 0 {
		return 0
	}
	return times[len(times)*percent/100]
}

// replyTimes submits one message at a time, at random moments. Even gaps would
// keep the sync of one message's delivery out of the next one's way, and only without a router.
func replyTimes(ctx context.Context, g gateway, messages int) (times []time.Duration, _ error) {
	err := eachConnection(ctx, g.smpp, 1, messages, func(conn net.Conn, share int) error {
		c, due := simulator.NewConn(conn), time.Now()
		err := c.Bind(wire.BindTransmitter, wire.Bind{SystemID: rig.SMSUser, Password: rig.SMSPassword, Version: wire.Version34})
		for n := 0; n < share && err == nil; n++ {
			due = due.Add(time.Duration(rand.ExpFloat64() * float64(time.Second/steadyRate)))
			time.Sleep(time.Until(due))
			sent := time.Now()
			c.SendMessage(wire.SubmitSM, &wire.Message{To: []wire.Address{{Type: sms.International, Text: randomNumber()}}, Short: randomText()})
			_, err = c.Next()
			times = append(times, time.Since(sent).Round(time.Microsecond))
		}
		return err
	})
	return times, err
}
