package smpp

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/weir/weir/internal/flow"
	"github.com/weir/weir/internal/weirtest"
	"github.com/weir/weir/modules/smpp/wire"
)

func submitNumbered(c *weirtest.Customer, count int) {
	for n := range count {
		c.Submit(text(strconv.Itoa(n)))
	}
}

func TestAWindowOfSubmitsKeepsItsOrder(t *testing.T) {
	g, c := start(t, keys{sink: "window: 50"})
	for n := range 500 {
		c.SendMessage(wire.SubmitSM, new(text(strconv.Itoa(n))))
	}
	weirtest.Must(t, c.Flush())
	for n := range 500 {
		weirtest.Equal(t, "the text", g.carrier.Next().Take("1").Short, strconv.Itoa(n))
	}
}

func TestEachBindHasItsWindow(t *testing.T) {
	g := newGateway(t, keys{sink: "binds: 2, window: 3, mode: separate"})
	g.carrier.Start()
	binds := map[wire.Command]int{}
	for range 4 {
		binds[weirtest.Receive(t, g.carrier.Binds)]++
	}
	weirtest.Equal(t, "the binds", fmt.Sprint(binds), "map[1:2 2:2]")
	submitNumbered(g.bind("bakery", wire.BindTransmitter), 7)
	var open []weirtest.Arrival
	for range 6 {
		open = append(open, g.carrier.Next())
	}
	g.carrier.Quiet(moment)
	for _, m := range open {
		m.Take("1")
	}
	g.carrier.Next().Take("1")
}

func TestTheRateIsCapped(t *testing.T) {
	const rate = 20
	g, c := start(t, keys{sink: "binds: 2, rate: 20"})
	submitNumbered(c, 2*rate)
	var times []time.Time
	for range 2 * rate {
		times = append(times, g.carrier.Next().Take("1").At)
	}
	// The clock is read at arrival, which a busy machine may delay for the first.
	if took := times[2*rate-1].Sub(times[0]); took < 1500*time.Millisecond {
		t.Errorf("%d messages took %v", 2*rate, took)
	}
}

func TestPriorityScheduleAndValidity(t *testing.T) {
	g := newGateway(t, keys{})
	c, began := g.bind("bakery", wire.BindTransceiver), time.Now()
	c.Submit(with(text("scheduled"), func(m *wire.Message) { m.Schedule, m.Validity = "000000000003000R", "000000010000000R" }))
	expiring := c.Submit(with(registered(1), func(m *wire.Message) { m.Validity = wire.FormatTime(began.Add(moment)) }))
	c.Submit(text("low"))
	c.Submit(with(text("high"), func(m *wire.Message) { m.Priority = 3 }))
	wantReceipt(t, c, expiring, "EXPIRED")
	g.carrier.Start()
	high := g.carrier.Next().Take("1")
	weirtest.Equal(t, "the first", fmt.Sprint(high.Short, high.Priority), "high3")
	weirtest.Equal(t, "the second", g.carrier.Next().Take("2").Short, "low")
	last := g.carrier.Next().Take("3")
	validity, _ := wire.ParseTime(last.Validity, time.Time{})
	if last.At.Sub(began) < 3*time.Second || last.Schedule != "" || validity.Sub(began.Add(time.Hour)).Abs() > time.Second {
		t.Errorf("after %v came %+v", last.At.Sub(began), last.Message)
	}
}

func TestWhatFollowsEachStatus(t *testing.T) {
	g, c := start(t, keys{sink: "statuses: {0x400-0x4ff: fail, 0x401: retry, 0x61: retry_few}"})
	for status, attempts := range map[wire.Status]int{wire.BadDestination: 1, 0xc2: 1, 0x51: 1, 0x402: 1, wire.SubmitFailed: 4, wire.BadSchedule: 4} {
		id := c.Submit(registered(2))
		for range attempts {
			g.carrier.Next().Refuse(status)
		}
		weirtest.Contains(t, wantReceipt(t, c, id, "REJECTD").Short, fmt.Sprintf("err:%03d ", int(status)))
	}
	for _, status := range []wire.Status{wire.SystemError, wire.TemporaryError, 0x401} {
		c.Submit(registered(0))
		for range 5 {
			g.carrier.Next().Refuse(status)
		}
		g.carrier.Next().Take("1")
	}
	g.carrier.Quiet(moment)
}

func TestAFaultOfTheLinkKeepsTheMessage(t *testing.T) {
	g, c := start(t, keys{sink: "max_attempts: 1"})
	c.Submit(text("kept"))
	first := g.carrier.Next()
	first.Refuse(wire.WrongBindState)
	if again := g.carrier.Next().Take("1"); again.Conn == first.Conn || again.Short != "kept" {
		t.Errorf("got %+v", again)
	}
}

func TestAfterThrottlingTheLinkPausesAndTheRefusedGoFirst(t *testing.T) {
	for _, status := range []wire.Status{wire.Throttled, wire.QueueFull} {
		t.Run(status.Error(), func(t *testing.T) {
			g, c := start(t, keys{sink: "window: 3, max_attempts: 1"})
			submitNumbered(c, 6)
			zero, one, two := g.carrier.Next(), g.carrier.Next(), g.carrier.Next()
			refused := time.Now()
			one.Refuse(status)
			zero.Refuse(status)
			two.Take("1")
			for _, want := range []string{"0", "1", "3", "4", "5"} {
				m := g.carrier.Next().Take("1")
				if m.Short != want || m.At.Sub(refused) < time.Second {
					t.Errorf("%q came after %v, want %q", m.Short, m.At.Sub(refused), want)
				}
			}
		})
	}
}

func TestMessagesWaitWhileTheCarrierIsDown(t *testing.T) {
	g := newGateway(t, keys{sink: "max_attempts: 1"})
	submitNumbered(g.bind("bakery", wire.BindTransmitter), 3)
	time.Sleep(3 * moment)
	g.awaitEntries(3, "error=refused")
	for _, e := range g.entries("all") {
		if e.Attempts != 0 || len(e.Story) != 1 {
			t.Errorf("a waiting message has the story %+v", e.Story)
		}
	}
	g.carrier.Start()
	for n := range 3 {
		weirtest.Equal(t, "the text", g.carrier.Next().Take("1").Short, strconv.Itoa(n))
	}
}

func TestASlowCarrierGetsNoDuplicates(t *testing.T) {
	g, c := start(t, keys{sink: "keep_alive: 400ms"})
	c.Submit(text("once"))
	m := g.carrier.Next()
	g.carrier.Quiet(2 * time.Second)
	m.Take("1")
	g.awaitEntries(0, "all")
	g.carrier.Quiet(moment)
}

func TestOnlyWhatWasUnansweredIsSentAgain(t *testing.T) {
	for name, sink := range map[string]string{"a break": "", "a timeout": "timeout: 2s"} {
		t.Run(name, func(t *testing.T) {
			g, c := start(t, keys{sink: sink})
			submitNumbered(c, 2)
			lost := g.carrier.Next()
			g.carrier.Next().Take("1")
			if g.awaitEntries(1, "all"); sink == "" {
				weirtest.Must(t, lost.Conn.Close())
			}
			again := g.carrier.Next()
			weirtest.Contains(t, g.entries("all")[0].To[0].Result, "the link broke before the answer")
			if again.Take("2"); again.Short != "0" || again.Conn == lost.Conn {
				t.Errorf("got %+v", again)
			}
			g.carrier.Quiet(moment)
		})
	}
}

func TestARecipientWithNoRoomDoesNotBlockTheOthers(t *testing.T) {
	g, c := start(t, keys{sink: "window: 2, max_attempts: 1"})
	submitNumbered(c, 5)
	c.Submit(with(text("other"), func(m *wire.Message) { m.To = []wire.Address{{Text: "555"}} }))
	m := g.carrier.Next()
	for ; m.Short != "other"; m = g.carrier.Next() {
		m.Refuse(wire.QueueFull)
	}
	m.Take("1")
	g.awaitEntries(5, "state=waiting", "error=queue full")
}

func TestACarrierThatAnswersSlowlyKeepsItsLink(t *testing.T) {
	g, c := start(t, keys{sink: "window: 50, timeout: 1s"})
	submitNumbered(c, 20)
	for range 20 {
		time.Sleep(100 * time.Millisecond)
		g.carrier.Next().Take("1")
	}
	g.awaitEntries(0, "all")
	weirtest.Equal(t, "the binds", len(g.carrier.Binds), 1)
}

func TestRetryingLeavesAScheduleAlone(t *testing.T) {
	g, c := start(t, keys{})
	c.Submit(with(text("tomorrow"), func(m *wire.Message) { m.Schedule = "000001000000000R" }))
	_, err := g.Apply(t.Context(), flow.Retry, []string{"all"})
	weirtest.Must(t, err)
	g.carrier.Quiet(moment)
}
