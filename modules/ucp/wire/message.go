package wire

import (
	"encoding/hex"
	"strings"
)

// The indexes of the fields of operations 51 to 53, by the standard's names.
const (
	AdC  = 0  // the recipient
	OAdC = 1  // the sender
	NRq  = 3  // 1 asks for receipts
	NT   = 5  // which: 1 delivered, 2 failed, 4 buffered
	VP   = 12 // the end of the validity
	RPID = 13 // the protocol id
	SCTS = 14 // when the carrier took the message
	Dst  = 15 // 0 delivered, 1 buffered, 2 failed
	Rsn  = 16 // the reason for that
	MT   = 18 // 2 digits, 3 GSM in hex, 4 octets in hex
	NB   = 19 // the number of bits, for 4
	Msg  = 20
	MCLs = 24 // the message class
	OTOA = 28 // the sender's type
	XSer = 30 // extra services

	MessageFields = 33
)

// The values of OTOA.
const (
	FromInternational = "1139"
	FromName          = "5039"
)

// The types of extra service.
const (
	ServiceHeader = 0x01
	ServiceCoding = 0x02
)

// TimeLayout is that of VP. It has no zone.
const TimeLayout = "0201061504"

// Hex writes bytes as a field.
func Hex[S string | []byte](data S) string { return strings.ToUpper(hex.EncodeToString([]byte(data))) }

// Service returns one item of XSer. Its data has at most 255 bytes.
func Service(kind byte, data []byte) string {
	return Hex(append([]byte{kind, byte(len(data))}, data...))
}

// ParseServices returns the items of XSer by their type.
func ParseServices(field string) (map[byte][]byte, error) {
	rest, err := hex.DecodeString(field)
	services := map[byte][]byte{}
	for err == nil && len(rest) > 0 {
		if len(rest) < 2 || len(rest) < 2+int(rest[1]) {
			return nil, BadSyntax
		}
		end := 2 + int(rest[1])
		services[rest[0]], rest = rest[2:end], rest[end:]
	}
	return services, err
}

// Login returns the fields of operation 60 that open a session.
func Login(account, password string) []string {
	return []string{account, "6", "5", "1", Hex(password), "", "0100", "", "", "", "", ""}
}

// Alert returns the fields of operation 31, as a keep-alive.
func Alert(account string) []string { return []string{account, "0539"} }
