package smpp

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/sms"
	"github.com/weir/weir/internal/weirtest"
	"github.com/weir/weir/modules/smpp/simulator"
	"github.com/weir/weir/modules/smpp/wire"
)

func TestWhoMayBind(t *testing.T) {
	g := newGateway(t, keys{})
	first := g.bind("florist", wire.BindTransmitter)
	for bind, want := range map[wire.Bind]error{
		{SystemID: "bakery", Password: "rye4321", Version: wire.Version33}: nil,
		{SystemID: "bakery", Password: "rye4321", Version: 0x50}:           nil,
		{SystemID: "bakery", Password: "wrong"}:                            wire.BadPassword,
		credentials("nobody"):                                              wire.BadPassword,
		credentials("abroad"):                                              wire.BadPassword,
		credentials("florist"):                                             wire.BindFailed,
	} {
		if _, err := weirtest.Bind(t, g.dial(), wire.BindTransceiver, bind); !errors.Is(err, want) {
			t.Errorf("%+v got %v, want %v", bind, err, want)
		}
	}
	weirtest.Equal(t, "a second bind", first.Ask(wire.BindTransmitter, credentials("bakery").Body()).Status, wire.AlreadyBound)
	weirtest.Equal(t, "unbind", first.Ask(wire.Unbind, "").Command, wire.Unbind.Response())
	weirtest.Receive(t, first.Responses)
	receiver := g.bind("florist", wire.BindReceiver)
	weirtest.Equal(t, "a receiver's submit", receiver.Exchange(receiver.Conn, wire.SubmitSM, text("x")).Status, wire.WrongBindState)

	unbound := simulator.NewConn(g.dial())
	unbound.SendMessage(wire.SubmitSM, new(text("x")))
	response, err := unbound.Next()
	weirtest.Must(t, err)
	weirtest.Equal(t, "a submit before the bind", response.Status, wire.WrongBindState)
}

func TestTLSOnBothSides(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	trust := weirtest.Certificate(t, dir)
	const source = `sources: {in: {type: smpp, listen: "127.0.0.1:0", tls: {cert: cert.pem, key: key.pem}, users: {bakery: {password: rye4321}}, to: out}}`
	far := weirtest.Start(t, dir, source+"\ndata: far\nsinks: {out: {type: capture}}")
	near := weirtest.Start(t, dir, source+fmt.Sprintf(`
sinks: {out: {type: smpp, address: %q, username: bakery, password: rye4321, ca: cert.pem}}`, far.Address("in")))
	conn, err := tls.Dial("tcp", near.Address("in"), trust)
	weirtest.Must(t, err)
	c, err := weirtest.Bind(t, conn, wire.BindTransceiver, credentials("bakery"))
	weirtest.Must(t, err)
	id := c.Submit(registered(1))
	weirtest.Equal(t, "the text", far.Next("out").Text, "Your order is ready")
	wantReceipt(t, c, id, "DELIVRD")
}

func TestSubmitsThatAreRefused(t *testing.T) {
	_, c := start(t, keys{})
	for want, change := range map[wire.Status]func(*wire.Message){
		wire.BadSource:      func(m *wire.Message) { m.From.Text = strings.Repeat("1", 21) },
		wire.BadDestination: func(m *wire.Message) { m.To = []wire.Address{{}} },
		wire.BadPriority:    func(m *wire.Message) { m.Priority = 4 },
		wire.BadESMClass:    func(m *wire.Message) { m.ESMClass = wire.ESMHeader },
		wire.BadSchedule:    func(m *wire.Message) { m.Schedule = "tomorrow" },
		wire.BadValidity:    func(m *wire.Message) { m.Schedule, m.Validity = "000001000000000R", "000000010000000R" },
		wire.BadTLVs:        func(m *wire.Message) { m.TLVs = "\x14\x00\x00\x09short" },
	} {
		weirtest.Equal(t, "the status", c.Exchange(c.Conn, wire.SubmitSM, with(text("x"), change)).Status, want)
	}
}

func TestAMalformedPDUHarmsNoOtherConnection(t *testing.T) {
	g, c := start(t, keys{})
	for _, junk := range []string{"\x00\x00\x00\x08\x00\x00\x00\x04", "\x00\x01\x11\x71" + strings.Repeat("\x00", 12), "GET / HTTP/1.1\r\n\r\n"} {
		conn := g.dial()
		_, err := io.WriteString(conn, junk)
		weirtest.Must(t, errors.Join(err, conn.SetDeadline(time.Now().Add(weirtest.Patience))))
		answer, err := io.ReadAll(conn)
		if err != nil || len(answer) != 16 || string(answer[4:12]) != "\x80\x00\x00\x00\x00\x00\x00\x02" {
			t.Errorf("%q got %q, %v", junk, answer, err)
		}
	}
	for command, want := range map[wire.Command]wire.Status{0x77: wire.BadCommand, wire.SubmitSM: wire.BadCommandLength, wire.QuerySM: wire.BadCommandLength} {
		response := c.Ask(command, "cut")
		weirtest.Equal(t, "the answer", response, wire.PDU{Command: wire.GenericNack, Status: want, Sequence: response.Sequence})
	}
	c.Submit(text("still here"))
	weirtest.Equal(t, "the text", g.carrier.Next().Take("1").Short, "still here")
}

func TestQueueLimitsHaveTheirStatuses(t *testing.T) {
	for limit, want := range map[string]wire.Status{"soft_limit": wire.Throttled, "hard_limit": wire.QueueFull} {
		t.Run(limit, func(t *testing.T) {
			c := newGateway(t, keys{general: "queue: {" + limit + ": 3}"}).bind("bakery", wire.BindTransmitter)
			for range 5 {
				c.SendMessage(wire.SubmitSM, new(text("x")))
			}
			weirtest.Must(t, c.Flush())
			for _, want := range []wire.Status{wire.OK, wire.OK, wire.OK, want, want} {
				weirtest.Equal(t, "the status", weirtest.Receive(t, c.Responses).Status, want)
			}
		})
	}
}

func TestDataSMAndSubmitMulti(t *testing.T) {
	g, c := start(t, keys{})
	const from = "\x00\x05\x00Bakery\x00"
	response := c.Ask(wire.DataSM, from+"\x01\x01999001\x00\x00\x00\x00"+string(wire.TLV(wire.TagPayload, "data")))
	weirtest.Equal(t, "the response", response.Command, wire.DataSM.Response())
	weirtest.Equal(t, "the text", g.carrier.Next().Take("1").Short, "data")

	const rest = "\x00\x00\x00\x00\x00\x01\x00\x00\x00\x04many"
	response = c.Ask(wire.SubmitMulti, from+"\x02\x01\x01\x01111\x00\x01\x02\x01222\x00"+rest)
	id, got := wire.ResponseID(response), map[wire.Address]bool{}
	weirtest.Equal(t, "the response", response.Body, id+"\x00\x00")
	for _, carrierID := range []string{"a", "b"} {
		m := g.carrier.Next().Take(carrierID)
		g.carrier.Report(m, carrierID, "DELIVRD")
		weirtest.Equal(t, "the receipt's sender", wantReceipt(t, c, id, "DELIVRD").From, m.To[0])
		got[m.To[0]] = m.Short == "many"
	}
	if !got[wire.Address{Type: sms.International, Text: "111"}] || !got[wire.Address{Type: sms.National, Text: "222"}] {
		t.Errorf("the carrier got %v", got)
	}
	weirtest.Equal(t, "a list", c.Ask(wire.SubmitMulti, from+"\x01\x02staff\x00"+rest).Status, wire.BadListName)
}

func TestQueryAndCancel(t *testing.T) {
	g := newGateway(t, keys{})
	c, other := g.bind("bakery", wire.BindTransceiver), g.bind("florist", wire.BindTransmitter)
	state := func(id string) sms.State {
		body := c.Ask(wire.QuerySM, id+"\x00\x00\x00\x00").Body
		return sms.State(body[len(body)-2])
	}
	cancel := func(c *weirtest.Customer, id, to string) wire.Status {
		return c.Ask(wire.CancelSM, "\x00"+id+"\x00\x05\x00Bakery\x00\x01\x01"+to+"\x00").Status
	}
	byID, kept := c.Submit(registered(1)), c.Submit(text("kept"))
	byAddress := c.Submit(with(text("x"), func(m *wire.Message) { m.To = []wire.Address{{Text: "555"}} }))
	weirtest.Equal(t, "queued", state(byID), sms.Enroute)
	weirtest.Equal(t, "another's query", other.Ask(wire.QuerySM, byID+"\x00\x00\x00\x00").Status, wire.BadMessageID)
	weirtest.Equal(t, "another's cancel", cancel(other, byID, ""), wire.BadMessageID)
	weirtest.Equal(t, "another's cancel by address", cancel(other, "", "555"), wire.CancelFailed)
	weirtest.Equal(t, "cancel", cancel(c, byID, ""), wire.OK)
	weirtest.Equal(t, "cancel by address", cancel(c, "", "555"), wire.OK)
	wantReceipt(t, c, byID, "DELETED")
	weirtest.Equal(t, "cancelled", state(byAddress), sms.Deleted)

	weirtest.Equal(t, "the text", g.carrier.Start().Next().Take("1").Short, "kept")
	weirtest.Eventually(t, "the carrier has it", func() bool { return state(kept) == sms.Accepted })
	weirtest.Equal(t, "a late cancel", cancel(c, kept, ""), wire.CancelFailed)
	g.carrier.Quiet(moment)
}

func TestASilentCustomerIsAskedAndThenDropped(t *testing.T) {
	g := newGateway(t, keys{source: "keep_alive: 300ms"})
	answering, conn := g.bind("bakery", wire.BindTransceiver), g.dial()
	weirtest.Must(t, simulator.NewConn(conn).Bind(wire.BindTransceiver, credentials("bakery")))
	weirtest.Must(t, conn.SetDeadline(time.Now().Add(weirtest.Patience)))
	heard, err := io.ReadAll(conn)
	if err != nil || !strings.Contains(string(heard), "\x00\x00\x00\x10\x00\x00\x00\x15") {
		t.Errorf("got %q, %v", heard, err)
	}
	answering.Submit(text("still bound"))
}
