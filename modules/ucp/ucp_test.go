package ucp

import (
	"bufio"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/sms"
	"github.com/weir/weir/internal/weirtest"
	_ "github.com/weir/weir/modules/smpp"
	smpp "github.com/weir/weir/modules/smpp/wire"
	"github.com/weir/weir/modules/ucp/wire"
)

// carrier is a fake, since no UCP server can be installed. The frames that stand here whole were exchanged with Kannel.
type carrier struct {
	*testing.T
	conn     net.Conn
	r        *bufio.Reader
	daemon   *weirtest.Daemon
	customer *weirtest.Customer
}

func start(t *testing.T, keys string) *carrier {
	t.Helper()
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	weirtest.Must(t, err)
	defer listener.Close()
	c := &carrier{T: t, daemon: weirtest.Start(t, t.TempDir(), fmt.Sprintf(`
shutdown_timeout: 100ms
sources: {in: {type: smpp, listen: "127.0.0.1:0", users: {bakery: {password: rye4321}}, to: emi}}
sinks:
  emi: {type: ucp, address: %q, username: "4000", password: secret, time_zone: Europe/Stockholm, to: inbox, %s}
  inbox: {type: capture}`, listener.Addr(), keys))}
	c.conn, err = listener.Accept()
	weirtest.Must(t, err)
	t.Cleanup(func() { _ = c.conn.Close() })
	weirtest.Must(t, c.conn.SetDeadline(time.Now().Add(weirtest.Patience)))
	c.r = bufio.NewReaderSize(c.conn, wire.MaxSize)
	c.expect("00/00051/O/60/4000/6/5/1/736563726574//0100//////99")
	c.say("00/00019/R/60/A//6D")

	conn, err := net.Dial("tcp", c.daemon.Address("in"))
	weirtest.Must(t, err)
	c.customer, err = weirtest.Bind(t, conn, smpp.BindTransceiver, smpp.Bind{SystemID: "bakery", Password: "rye4321", Version: smpp.Version34})
	weirtest.Must(t, err)
	return c
}

func (c *carrier) next() wire.Frame {
	c.Helper()
	f, err := wire.Read(c.r)
	weirtest.Must(c, err)
	return f
}

func (c *carrier) expect(frame string) {
	c.Helper()
	weirtest.Equal(c, "the frame", string(c.next().AppendTo(nil)), "\x02"+frame+"\x03")
}

func (c *carrier) say(frame string) {
	c.Helper()
	_, err := c.conn.Write([]byte("\x02" + frame + "\x03"))
	weirtest.Must(c, err)
}

func (c *carrier) send(f wire.Frame) { c.say(strings.Trim(string(f.AppendTo(nil)), "\x02\x03")) }

func text(to, short string) smpp.Message {
	return smpp.Message{From: smpp.Address{Text: "100"}, To: []smpp.Address{{Text: to}}, Short: short}
}

func TestTheExchangeThatKannelHas(t *testing.T) {
	c := start(t, "")
	for range 2 {
		c.customer.Submit(text("1", "to use up a number"))
		c.send(c.next().Ack())
	}
	m := text("999001", "hello")
	m.Registered = 0x11
	id := c.customer.Submit(m)
	c.expect("03/00071/O/51/999001/100//1//7/////////////3//68656C6C6F/////////////8A")
	c.say("03/00039/R/51/A//999001:020127120000/66")

	m = text("999002", "\x04\x16")
	m.From, m.Coding = smpp.Address{Type: sms.Alphanumeric, Text: "Shop"}, sms.CodingUCS2
	c.customer.Submit(m)
	c.expect("04/00085/O/51/999002/0753F41B0E/////////////////4/0016/0416////1////5039//020108///42")

	c.say("07/00091/O/53/100/999001/////////////020127120000/0/000/020127120005/3//6F6B/////////////3A")
	c.expect("07/00020/R/53/A///9D")
	weirtest.Contains(t, c.customer.Next().Take("").Short, "id:"+id, "stat:DELIVRD")
}

func TestTheLinkIsKeptAlive(t *testing.T) {
	c := start(t, "keep_alive: 500ms")
	c.expect("01/00026/O/31/4000/0539/BB")
	c.say("01/00026/O/31/4000/0539/BB")
	c.expect("01/00019/R/31/A//6C")
}

func TestALongMessageWithAValidity(t *testing.T) {
	c := start(t, "")
	m := text("999001", strings.Repeat("a", 161))
	m.To[0].Type, m.From.Type, m.Validity = sms.International, sms.International, "900701120030000+"
	c.customer.Submit(m)
	for index, size := range []int{153, 8} {
		f := c.next()
		got := fmt.Sprint(f.Fields[wire.AdC], " ", f.Fields[wire.OTOA], " ", f.Fields[wire.VP], " ", f.Fields[wire.XSer][:10], " ", f.Fields[wire.XSer][12:], " ", len(f.Fields[wire.Msg])/2)
		weirtest.Equal(t, "the part", got, fmt.Sprintf("00999001 1139 0107901401 0106050003 020%d %d", index+1, size))
		c.send(f.Ack())
	}
}

func TestRefusalsAndASlowCarrier(t *testing.T) {
	c := start(t, "keep_alive: 400ms")
	m := text("999001", "once")
	m.Registered = 1
	c.customer.Submit(m)
	var submits []wire.Frame
	serve := func(period time.Duration) {
		for until := time.Now().Add(period); time.Now().Before(until); {
			if f := c.next(); f.Op == wire.OpAlert {
				c.send(f.Ack())
			} else {
				submits = append(submits, f)
			}
		}
	}
	serve(1500 * time.Millisecond)
	weirtest.Equal(t, "submits while the reply is late", len(submits), 1)
	c.send(submits[0].Nack(wire.NotAllowed))
	for len(submits) < 2 {
		serve(time.Millisecond)
	}
	c.send(submits[1].Nack(wire.BadAddress))
	weirtest.Contains(t, c.customer.Next().Take("").Short, "stat:REJECTD err:006")
}

func TestMobileOriginatedMessages(t *testing.T) {
	c := start(t, "")
	for _, step := range []struct{ from, fromType, kind, data, services, want string }{
		{"00999001", "", "3", "0011", "", "+999001 @_"},
		{"0753F41B0E", wire.FromName, "4", "0416", "020108", "Shop Ж"},
		{"0D31D98C56B3DD00", wire.FromName, "2", "123", "", "1234567 123"},
	} {
		fields := make([]string, wire.MessageFields)
		fields[wire.AdC], fields[wire.OAdC], fields[wire.OTOA], fields[wire.MT], fields[wire.Msg], fields[wire.XSer] = "4000", step.from, step.fromType, step.kind, step.data, step.services
		c.send(wire.Frame{TRN: 9, Op: wire.OpDeliver, Fields: fields})
		weirtest.Equal(t, "the result", c.next().Field(0), "A")
		m := c.daemon.Next("inbox")
		said, err := sms.Text(&m.Message)
		weirtest.Must(t, err)
		weirtest.Equal(t, "the message", fmt.Sprint(m.Kind, " ", sms.Display(m.From, m.SMS.FromType), " ", said), string(weir.SMS)+" "+step.want)
	}
	c.say("01/00026/O/31/4000/0539/00")
	weirtest.Equal(t, "the result of a bad checksum", strings.Join(c.next().Fields, "/"), "N/01/")
}

func TestReceiptsWithOneIDAreMatchedInOrder(t *testing.T) {
	c := start(t, "")
	m := text("999001", "twin")
	m.Registered = 0x11
	ids := []string{c.customer.Submit(m), c.customer.Submit(m)}
	// The later one is answered first, so it is also stored first.
	for _, f := range slices.Backward([]wire.Frame{c.next(), c.next()}) {
		c.send(wire.Frame{TRN: f.TRN, IsResult: true, Op: wire.OpSubmit, Fields: []string{"A", "", "999001:020127120000"}})
	}
	weirtest.Eventually(t, "both await their receipts", func() bool {
		status, err := c.daemon.Status(t.Context())
		return err == nil && status.Queues[0].Awaiting == 2 && status.Backlog == 0
	})
	for i, step := range [][2]string{{"1", "ENROUTE"}, {"1", "ENROUTE"}, {"2", "UNDELIV"}, {"0", "DELIVRD"}} {
		fields := make([]string, wire.MessageFields)
		fields[wire.OAdC], fields[wire.SCTS], fields[wire.Dst] = "999001", "020127120000", step[0]
		c.send(wire.Frame{TRN: i, Op: wire.OpNotify, Fields: fields})
		weirtest.Contains(t, c.customer.Next().Take("").Short, "id:"+ids[i%2], "stat:"+step[1])
	}
}
