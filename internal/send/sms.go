package send

import (
	"context"
	"errors"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/sms"
	"github.com/weir/weir/internal/sms/link"
	"github.com/weir/weir/modules/smpp"
)

// Text is an SMS for one recipient.
type Text struct {
	From    string `json:"from"`
	To      string `json:"to"`
	Text    string `json:"text"`
	Receipt bool   `json:"receipt"`
}

// Message checks the text and returns its message.
func (t Text) Message() (*weir.Message, error) {
	m := &weir.Message{Kind: weir.SMS, To: make([]weir.Recipient, 1), SMS: &weir.SMSParams{WantReceipt: t.Receipt}}
	var badFrom, badTo error
	m.From, m.SMS.FromType, badFrom = sms.ParseSender(t.From)
	m.To[0].Address, m.To[0].Type, badTo = sms.ParseNumber(t.To)
	data, alphabet := sms.EncodeOrWiden(t.Text, weir.GSM)
	m.Content, m.SMS.Alphabet, m.SMS.Coding = weir.Bytes(data), alphabet, sms.CodingOf(alphabet)
	if t.Text != strings.ToValidUTF8(t.Text, "") {
		return nil, errors.New("the text is not UTF-8")
	}
	return m, errors.Join(badFrom, badTo)
}

// SMS sends a text over SMPP or the JSON API, and returns weir's id for it.
func (s Server) SMS(ctx context.Context, text Text) (id string, _ error) {
	m, err := text.Message()
	if err != nil {
		return "", err
	} else if strings.HasPrefix(s.URL, "http") {
		return Post(ctx, s, text)
	}
	sink, err := s.smsSink()
	if err != nil {
		return "", err
	}
	var bound sync.WaitGroup
	defer bound.Wait()
	ctx, unbind := context.WithCancel(ctx)
	defer unbind()
	bound.Go(func() { sink.Run(ctx, deaf{}) })
	if err := sink.Probe(ctx); err != nil {
		return "", err
	}
	results, err := sink.Deliver(ctx, m)
	if err != nil {
		return "", err
	} else if results[0].Err != nil {
		return "", errors.New(results[0].Err.Text)
	}
	return results[0].PeerID, nil
}

func (s Server) smsSink() (weir.Sink, error) {
	target, err := url.Parse(s.URL)
	if err != nil {
		return nil, err
	}
	settings := config.Defaults[smpp.SinkSettings]()
	settings.Address, settings.Username, settings.Password, settings.Client = address(target), s.User, weir.Secret(s.Password), s.TLS
	// A bind that receives would take the user's receipts away from the user.
	settings.Mode, settings.LongMessages, settings.TLS = "transmitter", string(sms.Payload), "none"
	settings.Statuses = map[string]link.Reaction{"0x1-0xffffffff": link.Fail}
	if settings.Alphabet = s.Alphabet; strings.HasPrefix(target.Scheme, "smpps") {
		settings.TLS = "implicit"
	}
	return smpp.NewSink(settings, weir.Env{Log: slog.New(slog.DiscardHandler)})
}

// deaf is the [weir.Feedback] of a bind that only transmits.
type deaf struct{}

func (deaf) Recheck() {}

func (deaf) Resolve(context.Context, weir.Receipt) error { return errors.ErrUnsupported }

func (deaf) SubmitAll(_ context.Context, messages []*weir.Message) []error {
	return slices.Repeat([]error{errors.ErrUnsupported}, len(messages))
}
