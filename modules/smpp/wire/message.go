package wire

import "strings"

// Message is the body of submit_sm, deliver_sm, data_sm or submit_multi (4.4 to 4.7).
type Message struct {
	ServiceType string
	From        Address
	// To has one address, except in submit_multi.
	To                                                 []Address
	ESMClass, ProtocolID, Priority                     uint8
	Schedule, Validity                                 string
	Registered, ReplaceIfPresent, Coding, DefaultMsgID uint8
	Short                                              string
	TLVs                                               TLVs
	// Junk is what followed the last whole TLV. It is never written.
	Junk string
}

// The bits of esm_class (5.2.12) and registered_delivery (5.2.17).
const (
	ESMType         = 0x3c
	ESMReceipt      = 0x04
	ESMIntermediate = 0x20
	ESMHeader       = 0x40

	RegisteredFinal        = 0x01
	RegisteredFailure      = 0x02
	RegisteredIntermediate = 0x10
)

// MaxShort is the longest short_message.
const MaxShort = 254

// ParseMessage reads the body of a PDU that carries one.
func ParseMessage(p PDU) (Message, Status) {
	f := fields{rest: p.Body}
	m := Message{ServiceType: f.text(), From: f.address()}
	if p.Command == SubmitMulti {
		m.To = f.destinations()
	} else {
		m.To = []Address{f.address()}
	}
	if m.ESMClass = f.octet(); p.Command == DataSM {
		m.Registered, m.Coding = f.octet(), f.octet()
	} else {
		m.ProtocolID, m.Priority, m.Schedule, m.Validity = f.octet(), f.octet(), f.text(), f.text()
		m.Registered, m.ReplaceIfPresent, m.Coding, m.DefaultMsgID = f.octet(), f.octet(), f.octet(), f.octet()
		m.Short = f.take(int(f.octet()), BadMessageLength)
	}
	m.TLVs, m.Junk = TLVs(f.rest).split()
	if len(m.Junk) >= 2 && Tag(uint16At(m.Junk)) == TagPayload {
		f.fail(BadTLVs)
	}
	return m, f.status
}

func (f *fields) destinations() []Address {
	const isAddress = 1
	list := make([]Address, f.octet())
	if len(list) == 0 {
		f.fail(BadDestinations)
	}
	for i := range list {
		if f.octet() != isAddress {
			f.fail(BadListName)
		}
		list[i] = f.address()
	}
	return list
}

// UserData returns the short_message or the message_payload. If a peer fills both, nothing of either is lost.
func (m *Message) UserData() string {
	payload, _ := m.TLVs.Get(TagPayload)
	if strings.HasPrefix(payload, m.Short) {
		return payload
	}
	return m.Short + payload
}

// AppendTo appends the message as a submit_sm or deliver_sm.
func (m *Message) AppendTo(dst []byte, command Command, sequence uint32) []byte {
	start := len(dst)
	dst = appendText(begin(dst, command, OK, sequence), m.ServiceType)
	dst = appendAddress(appendAddress(dst, m.From), m.To[0])
	dst = append(dst, m.ESMClass, m.ProtocolID, m.Priority)
	dst = appendText(appendText(dst, m.Schedule), m.Validity)
	dst = append(dst, m.Registered, m.ReplaceIfPresent, m.Coding, m.DefaultMsgID, byte(len(m.Short)))
	return finish(append(append(dst, m.Short...), m.TLVs...), start)
}

// Accept returns the response that takes the message of a request under an id.
func Accept(request PDU, id string) PDU {
	end := "\x00"
	if request.Command == SubmitMulti {
		end = "\x00\x00" // and no destination failed
	}
	return PDU{request.Command.Response(), OK, request.Sequence, id + end}
}

// ResponseID returns the id in a response, also if that lacks its NUL or has no body.
func ResponseID(p PDU) string {
	id, _, _ := strings.Cut(p.Body, "\x00")
	return id
}
