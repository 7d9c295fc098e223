package ucp

import (
	"fmt"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/sms"
	"github.com/weir/weir/internal/sms/link"
	"github.com/weir/weir/modules/ucp/wire"
)

const (
	// longestService is what the length octet of an item of XSer can say.
	longestService = 255
)

// encode is a [link.Encoder].
func (s *sink) encode(m *weir.Message, newRef func() uint8) ([]link.Frame, error) {
	envelope, err := s.envelope(m)
	if err != nil {
		return nil, sms.Unsendable(err)
	}
	segments, err := s.Segments(m, newRef)
	if err != nil {
		return nil, err
	}
	frames := make([]link.Frame, len(segments))
	for i, segment := range segments {
		fields := envelope
		if err := fill(&fields, segment); err != nil {
			return nil, sms.Unsendable(err)
		}
		if i == 0 && m.SMS.WantReceipt {
			if fields[wire.NRq], fields[wire.NT] = "1", "3"; m.To[0].Notify&weir.OnProgress != 0 {
				fields[wire.NT] = "7"
			}
		}
		frames[i] = operation(wire.OpSubmit, fields[:])
	}
	return frames, nil
}

func (s *sink) envelope(m *weir.Message) (fields [wire.MessageFields]string, err error) {
	to := sms.Display(m.To[0].Address, m.To[0].Type)
	if number, international := strings.CutPrefix(to, "+"); !sms.IsDigits(number) {
		return fields, fmt.Errorf("UCP needs a number, and the recipient is %q", to)
	} else if international {
		to = s.settings.Prefix + number
	}
	fields[wire.AdC] = to
	if fields[wire.OAdC], fields[wire.OTOA], err = sender(m); err != nil {
		return fields, err
	}
	if !m.Expires.IsZero() {
		// Rounded up, as the minute that has begun would be in the past.
		fields[wire.VP] = m.Expires.Add(time.Minute - 1).In(s.zone).Format(wire.TimeLayout)
	}
	if m.SMS.ProtocolID != 0 {
		fields[wire.RPID] = fmt.Sprintf("%04d", m.SMS.ProtocolID)
	}
	return fields, nil
}

func sender(m *weir.Message) (address, addressType string, _ error) {
	from := sms.Display(m.From, m.SMS.FromType)
	if number, international := strings.CutPrefix(from, "+"); international && sms.IsDigits(number) {
		return number, wire.FromInternational, nil
	} else if from == "" || sms.IsDigits(from) && m.SMS.FromType.TON != sms.Alphanumeric.TON {
		return from, "", nil
	}
	septets, ok := sms.Encode(from, weir.GSM)
	if !ok || len(septets) > sms.LongestName {
		return "", "", fmt.Errorf("UCP needs a name of up to %d GSM characters, and the sender is %q", sms.LongestName, from)
	}
	// The first octet counts the half-octets in use, so spare bits need no filler.
	packed := sms.Pack(append(septets, 0, 0), "")[:(7*len(septets)+7)/8]
	return wire.Hex(append([]byte{byte((7*len(septets) + 3) / 4)}, packed...)), wire.FromName, nil
}

func fill(fields *[wire.MessageFields]string, segment sms.Segment) error {
	if len(segment.Header) >= longestService {
		return fmt.Errorf("a header of %d bytes is too long for UCP", len(segment.Header))
	} else if segment.Header != "" {
		fields[wire.XSer] = wire.Service(wire.ServiceHeader, sms.AppendHeader(nil, segment.Header))
	}
	// SMPP has two values for binary, and the scheme of the air interface only the second.
	const otherBinary = 2
	if segment.Coding == otherBinary {
		segment.Coding = sms.CodingBinary
	} else if segment.Coding < 0x10 && segment.Coding != sms.CodingOf(sms.AlphabetOf(segment.Coding, weir.GSM)) {
		return fmt.Errorf("UCP has no counterpart to data_coding %d", segment.Coding)
	}
	if segment.Coding != sms.CodingDefault {
		fields[wire.XSer] += wire.Service(wire.ServiceCoding, []byte{segment.Coding})
	}
	if fields[wire.MT], fields[wire.Msg] = "3", wire.Hex(segment.Data); sms.AlphabetOf(segment.Coding, weir.GSM) != weir.GSM {
		fields[wire.MT], fields[wire.NB] = "4", fmt.Sprintf("%04d", 8*len(segment.Data))
		// Octets need a message class. Unless the coding has one, it is the usual: the handset's own store.
		if segment.Coding < 0x10 {
			fields[wire.MCLs] = "1"
		}
	}
	return nil
}
