package smpp

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/sms"
	"github.com/weir/weir/internal/weirtest"
	"github.com/weir/weir/modules/smpp/wire"
)

func TestWhatBothSidesAgreeOnIsUntouched(t *testing.T) {
	const tlvs = "\x14\x01\x00\x01b" + "\x14\x00\x00\x00" + "\x14\x01\x00\x0500101"
	sar := wire.TLV(wire.TagSARIndex, "\x02") + tlvs + wire.TLV(wire.TagSARRef, "\x01\x02") + wire.TLV(wire.TagSARTotal, "\x03")
	for form, messages := range map[string][]wire.Message{
		"udh": {
			with(text("\x00\x1b\x65\xff"), func(m *wire.Message) {
				m.TLVs, m.ServiceType, m.ProtocolID, m.ESMClass, m.ReplaceIfPresent = tlvs, "CMT", 0x41, 0x83, 1
			}),
			with(text("\xd8\x3d"), func(m *wire.Message) { m.Coding = 0x18 }),
			with(text(strings.Repeat("\xe9", 160)), func(m *wire.Message) { m.Coding = 3 }),
			part(2, 3, "the others never come"), text(""),
		},
		"sar":     {with(text("part"), func(m *wire.Message) { m.TLVs = sar })},
		"payload": {with(text(""), func(m *wire.Message) { m.TLVs = tlvs + wire.TLV(wire.TagPayload, strings.Repeat("x", 65535)) + tlvs })},
	} {
		t.Run(form, func(t *testing.T) {
			g, c := start(t, keys{sink: "long_messages: " + form})
			for _, m := range messages {
				c.Submit(m)
				weirtest.Equal(t, "the body", g.carrier.Next().Take("1").PDU.Body, string(m.AppendTo(nil, wire.SubmitSM, 1)[16:]))
			}
		})
	}
}

func TestAlphabetsAreConverted(t *testing.T) {
	for _, c := range []struct {
		keys                 keys
		coding, wantedCoding uint8
		short, want          string
	}{
		{keys{source: "alphabet: latin1"}, 0, 0, "@\xe9_[", "\x00\x05\x11\x1b\x3c"},
		{keys{source: "alphabet: latin1"}, 0, 8, "`\xe7", "\x00`\x00\xe7"},
		{keys{sink: "alphabet: latin1"}, 0, 0, "\x00\x05", "@\xe9"},
		{keys{sink: "alphabet: latin1"}, 0, 8, "\x1b\x65", "\x20\xac"},
		{keys{sink: "alphabet: latin1"}, 0xf0, 0xf0, "\x00", "\x00"},
		{keys{sink: "latin1: false"}, 3, 0, "\xe5$", "\x0f\x02"},
		{keys{sink: "alphabet: gsm_packed"}, 0, 0, "hellohello", "\xe8\x32\x9b\xfd\x46\x97\xd9\xec\x37"},
		{keys{source: "alphabet: gsm_packed"}, 0, 0, "\x31\xd9\x8c\x56\xb3\xdd\x1a", "1234567"},
	} {
		t.Run(fmt.Sprint(c.keys), func(t *testing.T) {
			g, customer := start(t, c.keys)
			customer.Submit(with(text(c.short), func(m *wire.Message) { m.Coding = c.coding }))
			m := g.carrier.Next().Take("1")
			weirtest.Equal(t, "the text", fmt.Sprintf("%d %q", m.Coding, m.Short), fmt.Sprintf("%d %q", c.wantedCoding, c.want))
		})
	}
}

func TestTextThatCannotBeConvertedFails(t *testing.T) {
	g, c := start(t, keys{sink: "alphabet: latin1"})
	wantReceipt(t, c, c.Submit(with(registered(1), func(m *wire.Message) { m.Short = "caf\xe9" })), "REJECTD")
	weirtest.Contains(t, g.entries("state=failed")[0].Why, "byte 4 of the text (0xe9) is not GSM")
}

func payload(data string) wire.Message {
	return with(text(""), func(m *wire.Message) { m.TLVs = wire.TLV(0x1400, "v") + wire.TLV(wire.TagPayload, data) })
}

func TestEveryPartHasTheValidityAndTheFirstTheReceipt(t *testing.T) {
	for form, size := range map[string]int{"udh": 153, "sar": 152} {
		t.Run(form, func(t *testing.T) {
			g, c := start(t, keys{sink: "long_messages: " + form})
			whole := strings.Repeat("0123456789", 40)
			id := c.Submit(with(payload(whole), func(m *wire.Message) { m.Validity, m.Registered = "991231235959904+", 1 }))
			var first weirtest.Arrival
			for i := range 3 {
				m := g.carrier.Next()
				if i == 1 {
					// A part that is refused for now must not bring back those before it.
					m.Refuse(wire.SystemError)
					m = g.carrier.Next()
				}
				if i == 0 {
					first = m
				}
				got, _ := decode(new(m.Take(fmt.Sprint("p", i)).Message), sms.Dialect{}, weir.Client{})
				head, _ := decode(&first.Message, sms.Dialect{}, weir.Client{})
				weirtest.Equal(t, "the place", got.Part, weir.Part{Ref: head.Part.Ref, Index: i + 1, Total: 3})
				weirtest.Equal(t, "the text", string(got.Content.(weir.Bytes)), whole[i*size:min(len(whole), (i+1)*size)])
				weirtest.Equal(t, "the validity", m.Validity, "991231225959900+")
				weirtest.Equal(t, "asks for a receipt", m.Registered == 1, i == 0)
				weirtest.Contains(t, string(m.TLVs), string(wire.TLV(0x1400, "v")))
			}
			g.carrier.Report(first, "p0", "DELIVRD")
			wantReceipt(t, c, id, "DELIVRD")
		})
	}
}

func TestPartsAreJoinedForACarrierThatTakesThemWhole(t *testing.T) {
	g, c := start(t, keys{sink: "long_messages: payload"})
	ids := map[string]bool{}
	for _, index := range []byte{2, 1} {
		ids[c.Submit(with(part(index, 2, strings.Repeat(fmt.Sprint(index), 153)), func(m *wire.Message) { m.Registered = 1 }))] = true
	}
	m := g.carrier.Next().Take("whole")
	weirtest.Equal(t, "the payload", fmt.Sprint(m.ESMClass, m.Short, m.TLVs), fmt.Sprint(0, "", wire.TLV(wire.TagPayload, strings.Repeat("1", 153)+strings.Repeat("2", 153))))
	g.carrier.Report(m, "whole", "DELIVRD")
	for range 2 {
		delete(ids, wire.ParseReceiptText(c.Next().Take("").Short).ID)
	}
	weirtest.Equal(t, "parts without a receipt", len(ids), 0)
}

func TestPartsInTLVsBecomeOneWithoutThem(t *testing.T) {
	g, c := start(t, keys{})
	for _, index := range []string{"\x01", "\x02"} {
		c.Submit(with(text("ab"), func(m *wire.Message) {
			m.TLVs = wire.TLV(wire.TagSARRef, "\x00\x07") + wire.TLV(wire.TagSARTotal, "\x02") + wire.TLV(wire.TagSARIndex, index)
		}))
	}
	m := g.carrier.Next().Take("1")
	weirtest.Equal(t, "the message", m.Short+string(m.TLVs), "abab")
}

func TestMobileOriginatedMessagesArriveWhole(t *testing.T) {
	g := newGateway(t, keys{sink: "to: [customers/bakery, files]"})
	conn := weirtest.Receive(t, g.carrier.Start().Conns)
	for _, index := range []byte{1, 5, 3, 2, 4} {
		g.carrier.Deliver(conn, part(index, 5, strings.Repeat(fmt.Sprint(index), 40)))
	}
	whole := ""
	for index := range 5 {
		whole += strings.Repeat(fmt.Sprint(index+1), 40)
	}
	c := g.bind("bakery", wire.BindReceiver)
	weirtest.Equal(t, "the text", new(c.Next().Take("").Message).UserData(), whole)

	g.carrier.Deliver(conn, payload("only in the payload"))
	weirtest.Equal(t, "the text", new(c.Next().Take("").Message).UserData(), "only in the payload")
	g.carrier.Deliver(conn, with(text("\x09odd"), func(m *wire.Message) {
		m.ESMClass, m.Priority, m.Validity, m.TLVs = wire.ESMHeader, 9, "?", "\x02\x0e\x00\x03abc"
	}))
	weirtest.Equal(t, "the bytes", c.Next().Take("").Short, "\x09odd")

	g.awaitEntries(0, "all")
	lines, err := os.ReadFile(filepath.Join(g.dir, "files", "sms.jsonl"))
	weirtest.Must(t, err)
	weirtest.Equal(t, "the lines", strings.Count(string(lines), "\n"), 3)
	weirtest.Contains(t, string(lines), `"source":"north"`, `"to":["+999001"],"text":"`+whole+`"`, `"text":"only in the payload"`)
}

func TestAMobileOriginatedMessageWithNowhereToGoStaysWithTheCarrier(t *testing.T) {
	g, _ := start(t, keys{})
	weirtest.Equal(t, "the status", g.carrier.Exchange(weirtest.Receive(t, g.carrier.Conns), wire.DeliverSM, text("x")).Status, wire.TemporaryError)
}

func TestAPartWhoseOthersNeverComeIsNotLost(t *testing.T) {
	g, c := start(t, keys{sink: "long_messages: sar, join_within: 100ms"})
	c.Submit(part(2, 3, "alone"))
	m := g.carrier.Next().Take("1")
	weirtest.Equal(t, "the part", fmt.Sprint(m.Short, sarPart(m.TLVs)), "alone{42 2 3}")
}

func TestAPartThatCameTwiceIsNotJoinedToTheNextMessage(t *testing.T) {
	g, c := start(t, keys{sink: "long_messages: payload"})
	for _, name := range []string{"A1", "A2", "A2", "B1", "B2"} {
		c.Submit(part(name[1]-'0', 2, name))
	}
	weirtest.Equal(t, "the first", g.carrier.Next().Take("1").Short, "A1A2")
	weirtest.Equal(t, "the second", g.carrier.Next().Take("2").Short, "B1B2")
}

func TestAPartWaitsForOneThatIsBehindABacklog(t *testing.T) {
	g := newGateway(t, keys{sink: "long_messages: payload, join_within: 1s, rate: 10"})
	c := g.bind("bakery", wire.BindTransmitter)
	c.Submit(part(1, 2, "A1"))
	submitNumbered(c, 25)
	c.Submit(part(2, 2, "A2"))
	g.carrier.Start()
	for range 25 {
		g.carrier.Next().Take("1")
	}
	weirtest.Equal(t, "the last", g.carrier.Next().Take("1").Short, "A1A2")
}
