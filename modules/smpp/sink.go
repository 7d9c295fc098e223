package smpp

import (
	"fmt"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/sms"
	"github.com/weir/weir/internal/sms/link"
	"github.com/weir/weir/modules/smpp/wire"
)

// SinkSettings configure the sink.
type SinkSettings struct {
	link.Settings
	SystemType string `key:"system_type" doc:"The system_type of the bind, if the carrier asks for one."`
	Mode       string `key:"mode" oneof:"transceiver separate transmitter" doc:"With separate, each bind that sends has another that receives. The default is transceiver, and separate for version 3.3."`
	Version    string `key:"version" default:"3.4" oneof:"3.3 3.4" doc:"The carrier's version of SMPP. With 3.3 it gets no TLVs."`
	ReceiptIDs string `key:"receipt_ids" default:"same" oneof:"same hex_to_decimal decimal_to_hex" doc:"How the id in a response turns into that in a receipt."`
	Alphabets
	LongMessages string         `key:"long_messages" default:"udh" oneof:"udh sar payload" doc:"How the carrier takes a long message: in parts with a header, in parts with TLVs, or whole in message_payload."`
	FromType     *NumberType    `key:"from_type" doc:"The type of every sender that is a number, in place of its own."`
	ToType       *NumberType    `key:"to_type" doc:"The same for every recipient."`
	TLVs         map[string]int `key:"tlvs" doc:"The options that the carrier gets, each with the tag of its TLV. All others stay inside weir."`
}

type sink struct {
	*link.Carrier
	*encoder
	settings  *SinkSettings
	overrides link.Overrides
}

var _ interface {
	weir.OrderedSink
	weir.JoiningSink
} = (*sink)(nil)

// NewSink builds the sink.
func NewSink(settings *SinkSettings, env weir.Env) (_ weir.Sink, err error) {
	s := &sink{settings: settings, encoder: &encoder{
		Dialect: settings.dialect(settings.LongMessages), command: wire.SubmitSM,
		noTLVs: settings.Version == "3.3", fromType: settings.FromType, toType: settings.ToType, optionTags: settings.TLVs,
	}}
	switch {
	case strings.Contains(settings.Username+settings.Password.Reveal()+settings.SystemType, "\x00"):
		return nil, weir.BadKey("username", "the user name, password and system type cannot have a NUL")
	case s.noTLVs && s.Long != sms.UDH:
		return nil, weir.BadKey("long_messages", "%s needs TLVs, which version 3.3 does not have", s.Long)
	case s.noTLVs && settings.Mode == "":
		settings.Mode = "separate"
	}
	for name, tag := range settings.TLVs {
		if tag < 1 || tag > 0xffff {
			return nil, weir.BadKey("tlvs."+name, "a tag is from 0x0001 to 0xffff")
		}
	}
	if s.overrides, err = link.ParseOverrides(settings.Statuses, 16); err != nil {
		return nil, err
	}
	driver := link.Driver{Protocol: protocol, Encode: s.encode, Links: settings.Binds, Serve: s.serve}
	if settings.Mode == "separate" {
		driver.Links *= 2
	}
	s.Carrier, err = link.NewCarrier(&settings.Settings, driver, env.Log)
	return s, err
}

func (s *sink) bindCommand(number int) wire.Command {
	switch {
	case number >= s.settings.Binds:
		return wire.BindReceiver
	case s.settings.Mode == "separate" || s.settings.Mode == "transmitter":
		return wire.BindTransmitter
	}
	return wire.BindTransceiver
}

func (s *sink) serve(session *link.Session, number int) error {
	command := s.bindCommand(number)
	bind := wire.Bind{SystemID: s.settings.Username, Password: s.settings.Password.Reveal(), SystemType: s.settings.SystemType, Version: wire.Version34}
	if s.noTLVs {
		bind.Version = wire.Version33
	}
	session.Request(frameOf(wire.PDU{Command: command, Body: bind.Body()}))
	bound := false
	return converse(session.Link, func(p wire.PDU) error {
		switch {
		case p.Command == wire.DeliverSM || p.Command == wire.DataSM:
			s.receive(session, p)
		case !p.Command.IsResponse():
			nack(session.Link, p, wire.BadCommand)
		case bound:
			session.Answered(p.Sequence, answerOf(p, s.overrides))
		case p.Status == wire.BadPassword || p.Status == wire.BadSystemID:
			return fmt.Errorf("%w: %w", link.ErrLoginRefused, p.Status)
		case p.Status != wire.OK || p.Command != command.Response():
			return fmt.Errorf("the carrier did not take the bind: %w", p.Status)
		default:
			bound = true
			session.LoggedIn(command != wire.BindReceiver)
		}
		return nil
	})
}

// receive takes a receipt or a mobile-originated message. It forgives what it
// can, since a carrier that is refused for good drops the message.
func (s *sink) receive(session *link.Session, p wire.PDU) {
	w, status := wire.ParseMessage(p)
	if status != wire.OK {
		session.Log.Warn("the carrier sent a damaged PDU", "error", status)
		nack(session.Link, p, status)
		return
	}
	acknowledge := func(err error) {
		response := wire.Accept(p, "")
		if err != nil {
			response.Status = wire.TemporaryError
		}
		reply(session.Link, response)
	}
	if !isReceipt(&w) {
		m, _ := decode(&w, s.Dialect, session.Client)
		session.Submit(m, acknowledge)
	} else if ids, report := readReceipt(&w, receiptIDs[s.settings.ReceiptIDs]); ids != nil {
		session.Resolve(sms.NewReceipt(ids, report, s.settings.Address.Host(), protocol.Name), acknowledge)
	} else {
		session.Log.Warn("the carrier sent a receipt without an id", "from", w.From.Text)
		acknowledge(nil)
	}
}
