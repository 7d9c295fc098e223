package smpp

import (
	"fmt"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/sms"
	"github.com/weir/weir/internal/sms/link"
	"github.com/weir/weir/modules/smpp/wire"
)

// encoder writes messages for one peer.
type encoder struct {
	sms.Dialect
	command wire.Command
	// noTLVs is for a peer that is older than 3.4.
	noTLVs bool
	// fromType and toType, if set, replace the types of numbers.
	fromType, toType *NumberType
	// optionTags are the options that go out as TLVs.
	optionTags map[string]int
}

// NumberType is a section that sets the type of a number.
type NumberType struct {
	TON int `key:"ton" required:"true" min:"0" max:"255" doc:"0 is unknown, 1 international, 2 national."`
	NPI int `key:"npi" default:"1" min:"0" max:"255" doc:"1 is E.164."`
}

func address(text string, own weir.NumberType, forced *NumberType) wire.Address {
	if forced != nil && sms.IsDigits(text) {
		own = weir.NumberType{TON: uint8(forced.TON), NPI: uint8(forced.NPI)}
	}
	return wire.Address{Type: own, Text: text}
}

// encode is a [link.Encoder].
func (e *encoder) encode(m *weir.Message, newRef func() uint8) ([]link.Frame, error) {
	segments, err := e.Segments(m, newRef)
	if err != nil {
		return nil, err
	}
	frames := make([]link.Frame, len(segments))
	for i, segment := range segments {
		w := e.envelope(m)
		if err := e.fill(w, m, segment); err != nil {
			return nil, sms.Unsendable(err)
		}
		if len(segments) > 1 {
			w.ReplaceIfPresent = 0 // or each part would replace the one before
		}
		if i == 0 && m.SMS.WantReceipt && e.command == wire.SubmitSM {
			// Successes are asked for even if the sender wants only failures, or no success would ever end.
			if w.Registered = wire.RegisteredFinal; m.To[0].Notify&weir.OnProgress != 0 {
				w.Registered |= wire.RegisteredIntermediate
			}
		}
		frames[i] = e.frame(w)
	}
	return frames, nil
}

func (e *encoder) frame(w *wire.Message) link.Frame {
	if e.noTLVs {
		w.TLVs = ""
	}
	return func(dst []byte, sequence uint32) []byte { return w.AppendTo(dst, e.command, sequence) }
}

func (e *encoder) envelope(m *weir.Message) *wire.Message {
	w := &wire.Message{
		ServiceType: m.SMS.ServiceType, ESMClass: m.SMS.ESMClass, ProtocolID: m.SMS.ProtocolID, Priority: m.Priority,
		From: address(m.From, m.SMS.FromType, e.fromType), To: []wire.Address{address(m.To[0].Address, m.To[0].Type, e.toType)},
	}
	// A schedule is not passed on: the message has waited in the queue, where it could be cancelled.
	if e.command == wire.SubmitSM {
		w.Validity, w.ReplaceIfPresent, w.DefaultMsgID = wire.FormatTime(m.Expires), m.SMS.ReplaceIfPresent, m.SMS.DefaultMsgID
	}
	return w
}

// fill sets what depends on the segment: the user data, and the TLVs that carry it or place it.
func (e *encoder) fill(w *wire.Message, m *weir.Message, s sms.Segment) error {
	userData := string(sms.AppendHeader(nil, s.Header)) + string(s.Data)
	if w.Coding, w.TLVs = s.Coding, wire.TLVs(m.SMS.TLVs); s.Header != "" {
		w.ESMClass |= wire.ESMHeader
	}
	_, cameAsPayload := w.TLVs.Get(wire.TagPayload)
	asPayload := len(userData) > wire.MaxShort || e.Long == sms.Payload && (s.Oversize || cameAsPayload)
	staleSAR := !s.Untouched || m.Part == (weir.Part{}) && sarPart(w.TLVs) != (weir.Part{})
	if staleSAR || cameAsPayload {
		w.TLVs = w.TLVs.Edit(func(tag wire.Tag, value string) (string, bool) {
			isSAR := tag == wire.TagSARRef || tag == wire.TagSARTotal || tag == wire.TagSARIndex
			return value, (!isSAR || !staleSAR) && (tag != wire.TagPayload || asPayload)
		})
	}
	for name, number := range e.optionTags {
		if value, set := m.Options[name]; set {
			own := wire.Tag(number)
			w.TLVs = w.TLVs.Edit(func(tag wire.Tag, value string) (string, bool) { return value, tag != own }) + wire.TLV(own, value)
		}
	}
	if p := s.SAR; p != (weir.Part{}) {
		w.TLVs += wire.TLV(wire.TagSARRef, string([]byte{byte(p.Ref >> 8), byte(p.Ref)})) +
			wire.TLV(wire.TagSARTotal, string([]byte{byte(p.Total)})) + wire.TLV(wire.TagSARIndex, string([]byte{byte(p.Index)}))
	}
	switch {
	case !asPayload:
		w.Short = userData
	case e.noTLVs || len(userData) > wire.MaxValue:
		return fmt.Errorf("%d bytes are more than the peer takes in one PDU", len(userData))
	default:
		w.TLVs = withPayload(w.TLVs, userData)
	}
	return nil
}
