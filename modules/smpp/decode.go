package smpp

import (
	"github.com/weir/weir"
	"github.com/weir/weir/internal/sms"
	"github.com/weir/weir/modules/smpp/wire"
)

// Alphabets are the keys that say how a peer writes text.
type Alphabets struct {
	Alphabet string `key:"alphabet" default:"gsm" oneof:"gsm gsm_packed latin1 ascii" doc:"What data_coding 0 means to the peer. With gsm each septet has an octet."`
	Latin1   bool   `key:"latin1" default:"true" doc:"The peer takes data_coding 1 (ASCII) and 3 (Latin-1). If not, such text is converted."`
}

var alphabets = map[string]weir.Alphabet{"gsm": weir.GSM, "gsm_packed": weir.GSM, "latin1": weir.Latin1, "ascii": weir.ASCII}

func (a Alphabets) dialect(longMessages string) sms.Dialect {
	return sms.Dialect{Usual: alphabets[a.Alphabet], Packed: a.Alphabet == "gsm_packed", TakesLatin1: a.Latin1, Long: sms.Form(longMessages)}
}

// decode makes a message of what both directions have. If the header is
// damaged it says so, and the message has all the user data as binary.
func decode(w *wire.Message, dialect sms.Dialect, client weir.Client) (_ *weir.Message, damaged error) {
	m := &weir.Message{
		ID: weir.NewID(), Kind: weir.SMS, Client: client, From: w.From.Text, To: make([]weir.Recipient, len(w.To)),
		Priority: min(w.Priority, weir.MaxPriority),
		SMS: &weir.SMSParams{
			FromType: w.From.Type, ServiceType: w.ServiceType, TLVs: string(w.TLVs), ESMClass: w.ESMClass &^ wire.ESMHeader,
			ProtocolID: w.ProtocolID, ReplaceIfPresent: w.ReplaceIfPresent, DefaultMsgID: w.DefaultMsgID,
		},
	}
	for i, to := range w.To {
		m.To[i] = weir.Recipient{Address: to.Text, Type: to.Type}
	}
	if _, has := w.TLVs.Get(wire.TagPayload); has {
		m.SMS.TLVs = string(withPayload(w.TLVs, ""))
	}
	coding, header, data := w.Coding, "", []byte(w.UserData())
	if w.ESMClass&wire.ESMHeader != 0 {
		var rest []byte
		if header, rest, damaged = sms.CutHeader(data); damaged == nil {
			data = rest
		} else {
			coding = sms.CodingBinary
		}
	}
	if dialect.Read(m, coding, header, data); m.Part == (weir.Part{}) {
		m.Part = sarPart(w.TLVs)
	}
	return m, damaged
}

// withPayload sets the first message_payload, where it stands or else at the end.
func withPayload(tlvs wire.TLVs, payload string) wire.TLVs {
	set := false
	tlvs = tlvs.Edit(func(tag wire.Tag, value string) (string, bool) {
		if tag == wire.TagPayload && !set {
			value, set = payload, true
		}
		return value, true
	})
	if !set {
		tlvs += wire.TLV(wire.TagPayload, payload)
	}
	return tlvs
}

func sarPart(tlvs wire.TLVs) weir.Part {
	number := func(tag wire.Tag) (n int) {
		// Peers do not agree on the widths.
		value, _ := tlvs.Get(tag)
		for _, octet := range []byte(value) {
			n = (n<<8 | int(octet)) & 0xffff
		}
		return n
	}
	return sms.NewPart(number(wire.TagSARRef), uint8(number(wire.TagSARIndex)), uint8(number(wire.TagSARTotal)))
}
