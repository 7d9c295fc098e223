package ucp

import (
	"encoding/hex"
	"errors"
	"strconv"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/sms"
	"github.com/weir/weir/internal/sms/link"
	"github.com/weir/weir/modules/ucp/wire"
)

// receive answers an operation of the carrier's.
func (s *sink) receive(session *link.Session, f wire.Frame) {
	acknowledge := func(err error) {
		if err != nil {
			reply(session, f.Nack(wire.NotAllowed))
		} else {
			reply(session, f.Ack())
		}
	}
	switch f.Op {
	case wire.OpAlert:
		acknowledge(nil)
	case wire.OpNotify:
		session.Resolve(s.receipt(f), acknowledge)
	case wire.OpDeliver:
		m, err := s.message(f)
		if err != nil {
			session.Log.Warn("the carrier sent a damaged message", "error", err)
			reply(session, f.Nack(wire.BadSyntax))
			return
		}
		m.Client = session.Client
		session.Submit(m, acknowledge)
	default:
		reply(session, f.Nack(wire.Unsupported))
	}
}

var states = map[string]sms.State{"0": sms.Delivered, "1": sms.Enroute, "2": sms.Undeliverable}

func (s *sink) receipt(f wire.Frame) weir.Receipt {
	state, known := states[f.Field(wire.Dst)]
	if !known {
		state = sms.Unknown
	}
	septets, _ := hex.DecodeString(f.Field(wire.Msg)) // the text is only for people
	text, _ := sms.Decode(septets, weir.GSM)
	// The id is the recipient and the time, which the result of the submit gave as AdC:SCTS.
	id := f.Field(wire.OAdC) + ":" + f.Field(wire.SCTS)
	report := weir.SMSReport{State: uint8(state), Code: f.Field(wire.Rsn), Text: text}
	return sms.NewReceipt([]string{id}, report, s.settings.Address.Host(), protocolName)
}

func (s *sink) message(f wire.Frame) (*weir.Message, error) {
	m := &weir.Message{Kind: weir.SMS, To: []weir.Recipient{{Address: f.Field(wire.AdC)}}, SMS: new(weir.SMSParams)}
	services, badServices := wire.ParseServices(f.Field(wire.XSer))
	data, badData := hex.DecodeString(f.Field(wire.Msg))
	var coding uint8
	switch f.Field(wire.MT) {
	case "2":
		data, badData = []byte(f.Field(wire.Msg)), nil
	case "4":
		coding = sms.CodingBinary
	}
	if scheme := services[wire.ServiceCoding]; len(scheme) == 1 {
		// Below 0x10 the class bits mean nothing here, and would mean an alphabet in SMPP.
		if coding = scheme[0]; coding < 0x10 {
			coding &= 0x0c
		}
	}
	var header string
	var badHeader, badSender error
	if raw := services[wire.ServiceHeader]; raw != nil {
		header, _, badHeader = sms.CutHeader(raw)
	}
	m.From, m.SMS.FromType, badSender = s.origin(f)
	if err := errors.Join(badServices, badData, badHeader, badSender); err != nil {
		return nil, err
	}
	if strings.ContainsRune(m.From+m.To[0].Address, 0) {
		return nil, errors.New("an address has a NUL")
	}
	protocolID, _ := strconv.ParseUint(f.Field(wire.RPID), 10, 8) // zero if it has none
	m.SMS.ProtocolID = uint8(protocolID)
	// Text that comes as octets is as it was on the air: packed.
	sms.Dialect{Usual: weir.GSM, Packed: f.Field(wire.MT) == "4"}.Read(m, coding, header, data)
	return m, nil
}

func (s *sink) origin(f wire.Frame) (string, weir.NumberType, error) {
	from := f.Field(wire.OAdC)
	switch number, prefixed := strings.CutPrefix(from, s.settings.Prefix); {
	case f.Field(wire.OTOA) == wire.FromName:
		raw, err := hex.DecodeString(from)
		if err != nil || len(raw) == 0 {
			return "", sms.Alphanumeric, errors.New("the sender's name is not hex")
		}
		septets := sms.Unpack(append(raw[1:], 0), "")
		name, err := sms.Decode(septets[:min(len(septets), int(raw[0])*4/7)], weir.GSM)
		return name, sms.Alphanumeric, err
	case prefixed && s.settings.Prefix != "":
		return number, sms.International, nil
	case f.Field(wire.OTOA) == wire.FromInternational:
		return from, sms.International, nil
	}
	return from, weir.NumberType{NPI: 1}, nil
}
