package kannel

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"github.com/weir/weir/modules/smpp/wire"
)

// TLV declares a name that meta-data may use, as Kannel's group smpp-tlv does.
type TLV struct {
	Tag    int    `key:"tag" required:"true" min:"1" max:"65535" doc:"Such as 0x1400."`
	Type   string `key:"type" default:"octetstring" oneof:"octetstring nulterminated integer" doc:"How the value is written."`
	Length int    `key:"length" default:"4" min:"1" max:"8" doc:"The octets of an integer."`
}

// tlvs reads the declared names of the group smpp in ?group?name=value&name=value?group?…
func tlvs(metaData string, declared map[string]TLV) (string, error) {
	var all wire.TLVs
	parts := strings.Split(metaData, "?")
	for i := 1; i+1 < len(parts); i += 2 {
		for pair := range strings.SplitSeq(parts[i+1], "&") {
			name, value, _ := strings.Cut(pair, "=")
			if t, known := declared[unescape(name)]; known && strings.EqualFold(parts[i], "smpp") {
				tlv, err := t.with(unescape(value))
				if all += tlv; err != nil {
					return "", fmt.Errorf("%s: %w", name, err)
				} else if len(all) > mostTLVs {
					return "", fmt.Errorf("more than %d bytes of TLVs", mostTLVs)
				}
			}
		}
	}
	return string(all), nil
}

// mostTLVs leaves room in a PDU for the longest text.
const mostTLVs = 4096

func (t TLV) with(value string) (wire.TLVs, error) {
	switch t.Type {
	case "nulterminated":
		value += "\x00"
	case "integer":
		n, err := strconv.ParseUint(value, 10, 8*t.Length)
		if err != nil {
			return "", fmt.Errorf("%.40q is not a number of %d octets", value, t.Length)
		}
		value = string(binary.BigEndian.AppendUint64(nil, n)[8-t.Length:])
	}
	return wire.TLV(wire.Tag(t.Tag), value), nil
}
