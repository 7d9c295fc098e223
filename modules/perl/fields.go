package perl

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/sms"
)

// EMG's values of CHARCODE.
var charcodes = [...]string{weir.GSM: "1", weir.ASCII: "3", weir.Latin1: "3", weir.UCS2: "4", weir.Binary: "2"}

// envelope returns the fields of $request->{qe} that are not options, in pairs.
func envelope(call *weir.Call) ([]string, error) {
	m, number := call.Message, func(n uint8) string { return strconv.Itoa(int(n)) }
	fields := append(make([]string, 0, 48),
		"ID", m.ID.String(), "CONNECTOR", m.Source, "USERNAME", m.Client.User, "REMOTEIP", m.Client.IP(),
		"SOURCEADDR", m.From, "DESTADDR", m.To[0].Address,
		"PRIORITY", number(m.Priority), "MESSAGELEN", strconv.FormatInt(m.Content.Size(), 10), "MSGTYPE", "1")
	if call.Hook == weir.AfterDLR {
		fields[len(fields)-1] = "5"
	}
	if m.SMS == nil {
		return fields, nil
	}
	var receipts uint8
	if m.SMS.WantReceipt {
		receipts = 1
	}
	if m.To[0].Notify&weir.OnProgress != 0 {
		receipts += 2
	}
	if m.SMS.Header != "" {
		fields = append(fields, "UDH", string(sms.AppendHeader(nil, m.SMS.Header)))
	}
	data, err := sms.Data(m)
	return append(fields,
		"SOURCEADDRTON", number(m.SMS.FromType.TON), "SOURCEADDRNPI", number(m.SMS.FromType.NPI),
		"DESTADDRTON", number(m.To[0].Type.TON), "DESTADDRNPI", number(m.To[0].Type.NPI),
		"MESSAGE", string(data), "CHARCODE", charcodes[min(m.SMS.Alphabet, weir.Binary)], "DLR", number(receipts)), err
}

// takeBack applies the fields that a plugin has returned. Those that were not in the envelope are the options.
func takeBack(m *weir.Message, sent, returned []string) (err error) {
	clear(m.Options)
	for pair := range slices.Chunk(returned, 2) {
		at := 0
		for at < len(sent) && sent[at] != pair[0] {
			at += 2
		}
		if at == len(sent) {
			m.Options[pair[0]] = pair[1]
		} else if sent[at+1] != pair[1] && err == nil {
			err = change(m, pair[0], pair[1])
		}
	}
	return err
}

func change(m *weir.Message, name, value string) error {
	var octet *uint8
	if m.SMS != nil {
		m.SMS = new(*m.SMS)
	}
	switch name {
	case "SOURCEADDR":
		m.From = value
		return nil
	case "DESTADDR":
		m.To[0].Address = value
		return nil
	case "PRIORITY":
		octet = &m.Priority
	case "SOURCEADDRTON":
		octet = &m.SMS.FromType.TON
	case "SOURCEADDRNPI":
		octet = &m.SMS.FromType.NPI
	case "DESTADDRTON":
		octet = &m.To[0].Type.TON
	case "DESTADDRNPI":
		octet = &m.To[0].Type.NPI
	default:
		return fmt.Errorf("the plugin changed %s; only the addresses, their types and the priority can be", name)
	}
	n, err := strconv.ParseUint(value, 10, 8)
	if err != nil {
		return fmt.Errorf("the plugin set %s to %.20q, which is not a number up to 255", name, value)
	}
	*octet = uint8(n)
	return nil
}

// result is $request->{result}: 0, or else the peer's code, or 1.
func result(o *weir.Outcome) string {
	switch {
	case o == nil:
		return ""
	case o.Err == nil:
		return "0"
	}
	return strconv.Itoa(max(o.Err.Code, 1))
}
