package sms

import (
	"errors"
	"fmt"

	"github.com/weir/weir"
)

// Form is a way to carry a long message.
type Form string

// The forms.
const (
	// UDH and SAR are parts that say their place in the header, or in TLVs.
	UDH Form = "udh"
	SAR Form = "sar"
	// Payload is the whole message at once.
	Payload Form = "payload"
)

// Dialect is how one peer takes text. It makes a sink a [weir.JoiningSink].
type Dialect struct {
	Whole
	// Usual is the alphabet of data_coding 0. Packed says that GSM has eight septets in seven octets.
	Usual  weir.Alphabet
	Packed bool
	// TakesLatin1 says that the peer knows data_coding 1 and 3.
	TakesLatin1 bool
	Long        Form
}

// Segment is what one request carries.
type Segment struct {
	Coding uint8
	Header string
	Data   []byte
	// SAR is set if the place must go into TLVs. Untouched says that the message's own TLVs give it, if any do.
	SAR       weir.Part
	Untouched bool
	// Oversize says that this is more than one SMS holds.
	Oversize bool
}

const (
	// userDataSize is the octets of one SMS, and maxParts the most that a header can count.
	userDataSize = 140
	maxParts     = 255
)

// Read fills in a message's content, and what its coding and header say.
func (d Dialect) Read(m *weir.Message, coding uint8, header string, data []byte) {
	m.SMS.Coding, m.SMS.Alphabet, m.SMS.Header = coding, AlphabetOf(coding, d.Usual), header
	if d.Packed && m.SMS.Alphabet == weir.GSM {
		data = Unpack(data, header)
	}
	m.Content, m.Part = weir.Bytes(data), PartIn(header)
}

func (d Dialect) takes(p *weir.SMSParams) bool {
	if p.Coding == CodingASCII || p.Coding == CodingLatin1 {
		return d.TakesLatin1
	}
	return p.Alphabet == AlphabetOf(p.Coding, d.Usual)
}

// NeedsWhole implements [weir.JoiningSink]. A part that is converted may outgrow
// its SMS, so parts pass one by one only if nothing about them changes.
func (d Dialect) NeedsWhole(part *weir.Message) bool {
	came := SAR
	if PartIn(part.SMS.Header) != (weir.Part{}) {
		came = UDH
	}
	return came != d.Long || !d.takes(part.SMS)
}

// Segments returns a message as the peer takes it. If it must be split, newRef names the parts.
func (d Dialect) Segments(m *weir.Message, newRef func() uint8) ([]Segment, error) {
	b, err := d.convert(m)
	if err != nil {
		return nil, err
	}
	segments, err := d.cut(m, b, newRef)
	if err != nil {
		return nil, Unsendable(err)
	}
	for i := 0; i < len(segments) && d.Packed && b.alphabet == weir.GSM; i++ {
		if _, err := Decode(segments[i].Data, weir.ASCII); err != nil {
			return nil, Unsendable(errors.New("the text has a byte that is not a septet, so it cannot be packed"))
		}
		segments[i].Data = Pack(segments[i].Data, segments[i].Header)
	}
	return segments, nil
}

func (d Dialect) convert(m *weir.Message) (b body, err error) {
	if d.takes(m.SMS) {
		b = body{coding: m.SMS.Coding, alphabet: m.SMS.Alphabet}
		b.data, err = Data(m)
		return b, err
	}
	text, err := Text(m)
	b.data, b.alphabet = EncodeOrWiden(text, d.Usual)
	b.coding = CodingOf(b.alphabet)
	return b, err
}

func (d Dialect) cut(m *weir.Message, b body, newRef func() uint8) ([]Segment, error) {
	whole := Segment{Coding: b.coding, Header: m.SMS.Header, Data: b.data}
	switch isPart := m.Part != (weir.Part{}); {
	case isPart && !d.NeedsWhole(m), !isPart && b.fits(whole.Header):
		whole.Untouched = true
		return []Segment{whole}, nil
	case isPart:
		// The others did not come. If they do later, the handset can still join them.
		whole.Header = withoutPart(whole.Header)
		if whole.Oversize = !b.fits(whole.Header + partElement(m.Part)); whole.Oversize && d.Long != Payload {
			return nil, fmt.Errorf("part %d of %d came alone, and is too long once converted", m.Part.Index, m.Part.Total)
		}
		return []Segment{d.place(whole, m.Part)}, nil
	case d.Long == Payload:
		whole.Oversize = true
		return []Segment{whole}, nil
	}
	whole.Header = withoutPart(whole.Header)
	pieces, err := b.split(whole.Header, d.Long)
	if err != nil {
		return nil, err
	}
	segments, ref := make([]Segment, len(pieces)), int(newRef())
	for i, piece := range pieces {
		whole.Data = piece
		segments[i] = d.place(whole, weir.Part{Ref: ref, Index: i + 1, Total: len(pieces)})
	}
	return segments, nil
}

func (d Dialect) place(s Segment, part weir.Part) Segment {
	if d.Long == SAR {
		s.SAR = part
	} else {
		s.Header = partElement(part) + s.Header
	}
	return s
}
