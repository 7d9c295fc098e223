package sms

import (
	"bytes"
	"errors"

	"github.com/weir/weir"
)

// Data returns a message's user data after the header. The caller must not change it.
func Data(m *weir.Message) ([]byte, error) {
	if data, ok := m.Content.(weir.Bytes); ok {
		return data, nil
	}
	var data bytes.Buffer
	err := weir.WriteContent(&data, m.Content)
	return data.Bytes(), err
}

// Text returns what a message says. If that cannot be told, the error is permanent.
func Text(m *weir.Message) (string, error) {
	data, err := Data(m)
	if err != nil {
		return "", err
	}
	if m.SMS.Alphabet == weir.GSM && hasNationalTable(m.SMS.Header) {
		return "", Unsendable(errors.New("the text uses a national language table, which cannot be converted"))
	}
	text, err := Decode(data, m.SMS.Alphabet)
	if err != nil {
		return "", Unsendable(err)
	}
	return text, nil
}

// Unsendable makes a fault of the message itself a permanent error.
func Unsendable(fault error) error { return &weir.Error{Class: weir.Permanent, Text: fault.Error()} }

// Whole makes a sink a [weir.JoiningSink] that takes no parts.
type Whole struct{}

// NeedsWhole implements [weir.JoiningSink].
func (Whole) NeedsWhole(*weir.Message) bool { return true }

// Join implements [weir.JoiningSink]. The envelope and the header are the first part's.
func (Whole) Join(parts []*weir.Message) (*weir.Message, error) {
	whole, params := *parts[0], *parts[0].SMS
	params.Header = withoutPart(params.Header)
	whole.Part, whole.SMS, whole.To = weir.Part{}, &params, []weir.Recipient{whole.To[0]}
	// Bytes are joined before they are read, since senders do cut characters in two.
	var runs []*weir.Message
	for _, part := range parts {
		data, err := Data(part)
		if err != nil {
			return nil, err
		}
		if len(runs) == 0 || runs[len(runs)-1].SMS.Alphabet != part.SMS.Alphabet {
			runs = append(runs, &weir.Message{SMS: part.SMS, Content: weir.Bytes(nil)})
		}
		run := runs[len(runs)-1]
		run.Content = append(run.Content.(weir.Bytes), data...)
		params.WantReceipt = params.WantReceipt || part.SMS.WantReceipt
		whole.To[0].Notify |= part.To[0].Notify
	}
	if whole.Content = runs[0].Content; len(runs) == 1 {
		return &whole, nil
	}
	var wide weir.Bytes
	for _, run := range runs {
		text, err := Text(run)
		if err != nil {
			return nil, err
		}
		data, _ := EncodeOrWiden(text, weir.UCS2)
		wide = append(wide, data...)
	}
	whole.Content, params.Alphabet, params.Coding = wide, weir.UCS2, CodingUCS2
	return &whole, nil
}
