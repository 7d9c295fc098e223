package wire

import (
	"strings"

	"github.com/weir/weir"
)

// Address is a number or a name, and its type.
type Address struct {
	Type weir.NumberType
	Text string
}

// fields reads a body from the front. Past its end all is zero, and status says so.
type fields struct {
	rest   string
	status Status
}

func (f *fields) fail(status Status) {
	if f.rest = ""; f.status == OK {
		f.status = status
	}
}

func (f *fields) take(n int, ifShort Status) string {
	if n > len(f.rest) {
		f.fail(ifShort)
		return ""
	}
	taken := f.rest[:n]
	f.rest = f.rest[n:]
	return taken
}

func (f *fields) octet() uint8 {
	if taken := f.take(1, BadCommandLength); taken != "" {
		return taken[0]
	}
	return 0
}

func (f *fields) text() string {
	text, rest, ended := strings.Cut(f.rest, "\x00")
	if f.rest = rest; !ended {
		f.fail(BadCommandLength)
	}
	return text
}

func (f *fields) address() Address {
	return Address{weir.NumberType{TON: f.octet(), NPI: f.octet()}, f.text()}
}

// appendText appends a C-Octet String. Whoever makes one sees to it that it has no NUL.
func appendText(dst []byte, text string) []byte { return append(append(dst, text...), 0) }

func appendAddress(dst []byte, a Address) []byte {
	return appendText(append(dst, a.Type.TON, a.Type.NPI), a.Text)
}
