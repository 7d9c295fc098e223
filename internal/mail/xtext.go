package mail

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
)

// EncodeXtext writes text so that it is one word of an SMTP command (RFC 3461, 4).
func EncodeXtext(text string) string {
	var b strings.Builder
	for _, c := range []byte(text) {
		if c < '!' || c > '~' || c == '+' || c == '=' {
			fmt.Fprintf(&b, "+%02X", c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}

// DecodeXtext undoes [EncodeXtext].
func DecodeXtext(xtext string) (string, error) {
	var b strings.Builder
	for {
		plain, rest, escaped := strings.Cut(xtext, "+")
		if b.WriteString(plain); !escaped {
			return b.String(), nil
		}
		c, err := hex.DecodeString(rest[:min(2, len(rest))])
		if err != nil || len(c) != 1 {
			return "", errors.New("a plus sign must be followed by two hexadecimal digits")
		}
		b.WriteByte(c[0])
		xtext = rest[2:]
	}
}
