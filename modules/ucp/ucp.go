// Package ucp is the sink for UCP/EMI.
package ucp

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // for hosts without a zone database

	"github.com/weir/weir"
	"github.com/weir/weir/internal/sms"
	"github.com/weir/weir/internal/sms/link"
	"github.com/weir/weir/internal/words"
	"github.com/weir/weir/modules/ucp/wire"
)

func init() {
	kinds := []weir.Kind{weir.SMS}
	weir.RegisterSink(weir.Type[Settings, weir.Sink]{Name: "ucp", Summary: "Logs in to a carrier over UCP/EMI.", Kinds: kinds, Back: kinds, New: New})
}

// Settings configure the sink.
type Settings struct {
	link.Settings
	TimeZone string `key:"time_zone" default:"Local" doc:"The carrier's time zone, such as Europe/Stockholm, for validity periods. Local is this machine's."`
	Prefix   string `key:"international_prefix" default:"'00'" doc:"What stands before an international recipient, as UCP has no plus."`
}

type sink struct {
	*link.Carrier
	sms.Dialect
	settings  *Settings
	zone      *time.Location
	overrides link.Overrides
}

var _ interface {
	weir.OrderedSink
	weir.JoiningSink
} = (*sink)(nil)

const protocolName = "ucp"

// New builds the sink.
func New(settings *Settings, env weir.Env) (_ weir.Sink, err error) {
	s := &sink{Dialect: sms.Dialect{Usual: weir.GSM, Long: sms.UDH}, settings: settings}
	switch {
	case settings.Window > wire.LastTRN:
		return nil, weir.BadKey("window", "must be at most %d, as UCP has 100 transaction numbers and the keep-alive needs one", wire.LastTRN)
	case settings.Username != strings.ReplaceAll(words.Printable(settings.Username, 100), "/", ""):
		return nil, weir.BadKey("username", "must be printable ASCII without a slash")
	case settings.Prefix != "" && !sms.IsDigits(settings.Prefix):
		return nil, weir.BadKey("international_prefix", "must be digits, or empty")
	}
	if s.zone, err = time.LoadLocation(settings.TimeZone); err != nil {
		return nil, weir.BadKey("time_zone", "%w", err)
	}
	if s.overrides, err = link.ParseOverrides(settings.Statuses, 10); err != nil {
		return nil, err
	}
	protocol := link.Protocol{Name: protocolName, LastSequence: wire.LastTRN, Ping: operation(wire.OpAlert, wire.Alert(cmp.Or(settings.Username, "0")))}
	s.Carrier, err = link.NewCarrier(&settings.Settings, link.Driver{Protocol: protocol, Encode: s.encode, Links: settings.Binds, Serve: s.serve}, env.Log)
	return s, err
}

func operation(op int, fields []string) link.Frame {
	return func(dst []byte, trn uint32) []byte {
		return wire.Frame{TRN: int(trn), Op: op, Fields: fields}.AppendTo(dst)
	}
}

func reply(session *link.Session, result wire.Frame) {
	session.Reply(0, func(dst []byte, _ uint32) []byte { return result.AppendTo(dst) })
}

func (s *sink) serve(session *link.Session, _ int) error {
	// A carrier that knows its customers by their address takes no login.
	loggedIn := s.settings.Username == ""
	if loggedIn {
		session.LoggedIn(true)
	} else {
		session.Request(operation(wire.OpLogin, wire.Login(s.settings.Username, s.settings.Password.Reveal())))
	}
	r := bufio.NewReaderSize(session, wire.MaxSize)
	for {
		f, err := wire.Read(r)
		code, damaged := errors.AsType[wire.Code](err)
		switch {
		case damaged && !f.IsResult:
			reply(session, f.Nack(code))
		case err != nil:
			return err
		case !f.IsResult:
			s.receive(session, f)
		case f.Op == wire.OpSubmit:
			session.Answered(uint32(f.TRN), s.answerOf(f))
		case f.Op == wire.OpLogin && !loggedIn:
			if ok, code, _ := f.Result(); !ok && code == wire.BadLogin {
				return fmt.Errorf("%w: %w", link.ErrLoginRefused, code)
			} else if !ok {
				return fmt.Errorf("the carrier did not take the login: %w", code)
			}
			loggedIn = true
			session.LoggedIn(true)
		}
	}
}

func (s *sink) answerOf(result wire.Frame) link.Answer {
	ok, code, text := result.Result()
	if ok {
		return link.Answer{ID: strings.TrimSpace(text)}
	}
	usual := link.RetryFew
	switch code {
	case wire.NotAllowed:
		usual = link.Pause
	case wire.BadChecksum:
		usual = link.Retry
	case wire.BadLogin:
		usual = link.Rebind
	case wire.BadSyntax, wire.Unsupported, wire.Barred, wire.BadAddress, wire.BadTime, wire.BadType, wire.TooLong:
		usual = link.Fail
	}
	return link.Answer{
		Reaction: s.overrides.Reaction(uint32(code), usual), Code: int(code),
		Text: strings.TrimSpace(code.Error() + " " + strings.TrimSpace(words.Printable(text, 200))),
	}
}
