package smpp

import (
	"strings"
	"testing"

	"github.com/weir/weir/internal/weirtest"
	"github.com/weir/weir/modules/smpp/simulator"
	"github.com/weir/weir/modules/smpp/wire"
)

func TestReceiptIDs(t *testing.T) {
	const uuid = "0b2f6c1e-77aa-4c1d-9e55-00000000abcd"
	for setting, pairs := range map[string][][2]string{
		"same":           {{uuid, strings.ToUpper(uuid)}, {"00ab", "AB"}, {"10", "10"}, {"16", "16"}},
		"hex_to_decimal": {{"39f99dd5", "0972660181"}, {"a", "10"}, {"10", "16"}, {uuid, uuid}, {"123456789", "123456789"}, {"ffffffffffffffffff", "4722366482869645213695"}},
		"decimal_to_hex": {{"0972660181", "39F99DD5"}, {"16", "10"}, {"10", "a"}},
	} {
		t.Run(setting, func(t *testing.T) {
			g, c := start(t, keys{sink: "receipt_ids: " + setting})
			var ids []string
			var sent weirtest.Arrival
			for _, pair := range pairs {
				ids, sent = append(ids, c.Submit(registered(1))), g.carrier.Next().Take(pair[0])
			}
			g.awaitEntries(len(pairs), "state=awaiting")
			for i, pair := range pairs {
				g.carrier.Report(sent, pair[1], "DELIVRD")
				wantReceipt(t, c, ids[i], "DELIVRD")
			}
		})
	}
}

func TestAnInterimReceiptAndThenAFinalOne(t *testing.T) {
	g, c := start(t, keys{})
	for flags, states := range map[uint8][]string{0x11: {"ACCEPTD", "DELIVRD"}, 0x01: {"DELIVRD"}} {
		id := c.Submit(registered(flags))
		m := g.carrier.Next()
		weirtest.Equal(t, "registered_delivery", m.Registered, flags)
		m.Conn.Send(wire.Accept(m.PDU, "7"))
		m.Conn.SendMessage(wire.DeliverSM, simulator.Receipt(&m.Message, "7", "ACCEPTD"))
		m.Conn.SendMessage(wire.DeliverSM, simulator.Receipt(&m.Message, "7", "DELIVRD"))
		weirtest.Must(t, m.Conn.Flush())
		for _, state := range states {
			wantReceipt(t, c, id, state)
		}
		g.awaitEntries(0, "all")
	}
}

func TestACustomerGetsTheReceiptsThatItAskedFor(t *testing.T) {
	g, c := start(t, keys{})
	for _, step := range []struct {
		flags uint8
		state string
		told  bool
	}{{2, "DELIVRD", false}, {0, "UNDELIV", false}, {2, "UNDELIV", true}, {1, "DELIVRD", true}, {1, "EXPIRED", true}, {1, "REJECTD", true}} {
		id := c.Submit(registered(step.flags))
		if g.carrier.Report(g.carrier.Next().Take(id), id, step.state); step.told {
			r := wantReceipt(t, c, id, step.state)
			weirtest.Equal(t, "the addresses", [2]wire.Address{r.From, r.To[0]}, [2]wire.Address{text("").To[0], text("").From})
			weirtest.Contains(t, r.Short, " text:Your order is ready")
		}
	}
	c.Quiet(moment)
}

func TestOddReceiptsAreTakenAndVendorTLVsPassedOn(t *testing.T) {
	g, c := start(t, keys{})
	vendor := wire.TLV(0x1403, "00101") + wire.TLV(0x1403, "") + wire.TLV(wire.TagNetworkError, "\x03\x00\x22")
	for _, step := range []struct {
		short, want string
		tlvs        wire.TLVs
	}{
		{"", "stat:UNDELIV err:034", wire.TLV(wire.TagReceiptedID, "7\x00") + wire.TLV(wire.TagMessageState, "\x05")},
		{"id:8 stat:UNDELIV", "stat:DELIVRD", wire.TLV(wire.TagReceiptedID, "7") + wire.TLV(wire.TagMessageState, "\x02")},
		{"ID:7 Stat:delivered Err:", "stat:DELIVRD", wire.TLV(wire.TagMessageState, "odd")},
		{"id:7 sub: submit date:20270104120000 stat:EXPIRED err:9 Text:stat:DELIVRD", "stat:EXPIRED err:9 ", ""},
	} {
		c.Submit(registered(1))
		m := g.carrier.Next().Take("7")
		g.carrier.Deliver(m.Conn, wire.Message{To: m.To, ESMClass: wire.ESMReceipt, Short: "no id at all"})
		g.carrier.Deliver(m.Conn, wire.Message{To: m.To, ESMClass: wire.ESMReceipt, Short: step.short, TLVs: step.tlvs + vendor + "\x14"})
		r := c.Next().Take("")
		weirtest.Contains(t, r.Short+string(r.TLVs), step.want, string(vendor))
	}
}

func TestAReceiptBeforeItsResponse(t *testing.T) {
	g, c := start(t, keys{})
	id := c.Submit(registered(1))
	m := g.carrier.Next()
	g.carrier.Report(m, "early", "DELIVRD")
	c.Quiet(moment)
	m.Take("early")
	wantReceipt(t, c, id, "DELIVRD")
	g.awaitEntries(0, "all")
}

func TestReceiptsWaitOnDiskForTheirOwnAccount(t *testing.T) {
	g := newGateway(t, keys{general: "queue: {hard_limit: 1}"})
	g.carrier.Start()
	id := g.bind("bakery", wire.BindTransmitter).Submit(registered(1))
	m := g.carrier.Next().Take("1")
	g.awaitEntries(1, "state=awaiting")
	weirtest.Receive(t, g.carrier.Conns)
	g.CutPower(func() {})
	m.Conn = weirtest.Receive(t, g.carrier.Conns)
	g.carrier.Report(m, "1", "DELIVRD")
	g.CutPower(func() {})

	florist := g.bind("florist", wire.BindTransceiver)
	own := florist.Submit(registered(1))
	g.carrier.Report(g.carrier.Next().Take("2"), "2", "DELIVRD")
	wantReceipt(t, florist, own, "DELIVRD")

	// One that is refused, or not answered, comes again.
	first := g.bind("bakery", wire.BindReceiver)
	first.Next().Refuse(wire.TemporaryError)
	weirtest.Must(t, first.Next().Conn.Close())
	wantReceipt(t, g.bind("bakery", wire.BindReceiver), id, "DELIVRD")
	g.awaitEntries(0, "all")
}

func TestAnOldCustomerGetsNoTLVs(t *testing.T) {
	g := newGateway(t, keys{})
	c, err := weirtest.Bind(t, g.dial(), wire.BindTransceiver, wire.Bind{SystemID: "bakery", Password: "rye4321", Version: wire.Version33})
	weirtest.Must(t, err)
	id := c.Submit(registered(1))
	g.carrier.Report(g.carrier.Start().Next().Take("1"), "1", "DELIVRD")
	r := c.Next().Take("")
	weirtest.Equal(t, "the TLVs", r.TLVs, "")
	weirtest.Contains(t, r.Short, "id:"+id)
}

func TestARepeatedReceiptDoesNotSettleAnotherMessage(t *testing.T) {
	g, c := start(t, keys{sink: "receipt_ids: hex_to_decimal"})
	first, second := c.Submit(registered(1)), c.Submit(registered(1))
	m := g.carrier.Next().Take("10")
	g.carrier.Next().Take("16")
	g.awaitEntries(2, "state=awaiting")
	g.carrier.Report(m, "16", "UNDELIV")
	g.carrier.Report(m, "16", "UNDELIV")
	wantReceipt(t, c, first, "UNDELIV")
	g.carrier.Report(m, "22", "DELIVRD")
	wantReceipt(t, c, second, "DELIVRD")
}
