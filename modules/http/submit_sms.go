package http

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/sms"
	"github.com/weir/weir/internal/words"
)

// smsKeys are those of a submission that only an SMS has.
type smsKeys struct {
	Data        []byte    `json:"data_base64"`
	Header      []byte    `json:"udh_base64"`
	Flash       bool      `json:"flash"`
	Priority    uint8     `json:"priority"`
	SendAt      time.Time `json:"send_at"`
	ValidFor    string    `json:"valid_for"`
	Receipt     bool      `json:"receipt"`
	CallbackURL string    `json:"callback_url"`
}

func (s *source) newSMS(request *submission) (_ *weir.Message, err error) {
	m := &weir.Message{
		ID: weir.NewID(), Kind: weir.SMS, Priority: request.Priority, NotBefore: request.SendAt,
		SMS: &weir.SMSParams{WantReceipt: request.Receipt || request.CallbackURL != ""},
	}
	if m.From, m.SMS.FromType, err = sms.ParseSender(cmp.Or(request.From, s.DefaultSender)); err != nil {
		return nil, fmt.Errorf("from: %w", err)
	}
	if m.Priority > weir.MaxPriority {
		return nil, fmt.Errorf("priority: must be from 0 to %d", weir.MaxPriority)
	}
	if err := cmp.Or(request.smsRecipients(m), request.smsContent(m), request.smsExpiry(m)); err != nil {
		return nil, err
	}
	if request.CallbackURL != "" {
		if err := s.callbacks.set(m, callback{url: request.CallbackURL}); err != nil {
			return nil, fmt.Errorf("callback_url: %w", err)
		}
	}
	return m, s.checkSMS(m)
}

func (request *submission) smsRecipients(m *weir.Message) (err error) {
	if m.To, err = sms.ParseRecipients(request.To); err != nil {
		return fmt.Errorf("to: %w", err)
	}
	for i := 0; i < len(m.To) && request.CallbackURL != ""; i++ {
		m.To[i].Notify = weir.OnDelivery | weir.OnFailure
	}
	if m.To == nil {
		return errors.New("to: give at least one recipient")
	}
	return nil
}

func (request *submission) smsContent(m *weir.Message) (err error) {
	data, p := request.Data, m.SMS
	if (request.Text == "") == (len(data) == 0) {
		return errors.New("text: give either text or data_base64")
	} else if p.Alphabet = weir.Binary; request.Text != "" {
		data, p.Alphabet = sms.EncodeOrWiden(request.Text, weir.GSM)
	}
	if m.Content, p.Coding = weir.Bytes(data), sms.CodingOf(p.Alphabet); request.Flash {
		p.Coding = sms.WithClass(p.Coding, 0)
	}
	if len(request.Header) > 0 {
		if p.Header, err = sms.ParseHeader(request.Header); err != nil {
			return fmt.Errorf("udh_base64: %w", err)
		}
		m.Part = sms.PartIn(p.Header)
	}
	return nil
}

func (request *submission) smsExpiry(m *weir.Message) error {
	if request.ValidFor == "" {
		return nil
	}
	validity, err := words.ParseDuration(request.ValidFor)
	if err != nil {
		return fmt.Errorf("valid_for: %w", err)
	}
	m.Expires = slices.MaxFunc([]time.Time{time.Now(), m.NotBefore}, time.Time.Compare).Add(validity)
	return nil
}

// isSMS tells a submission's kind. Without the key, no mail address means an SMS.
func (request *submission) isSMS() bool {
	if request.Kind != "" {
		return request.Kind == weir.SMS
	}
	return len(request.To) > 0 && !strings.Contains(strings.Join(slices.Concat(request.To, request.Cc, request.Bcc), ""), "@") &&
		strings.ContainsAny(request.To[0], "0123456789")
}

// checkSMS applies the source's limits.
func (s *source) checkSMS(m *weir.Message) error {
	data, _ := m.Content.(weir.Bytes)
	parts, err := sms.CountParts(m.SMS, data)
	switch {
	case len(m.To) > s.MaxRecipients:
		return fmt.Errorf("to: more than the limit of %d recipients", s.MaxRecipients)
	case err != nil || parts > s.MaxParts:
		return fmt.Errorf("text: does not fit into the limit of %d parts", s.MaxParts)
	case parts > 1 && m.Part != weir.Part{}:
		return errors.New("text: its header makes it one part, and it does not fit into one SMS")
	}
	return nil
}
