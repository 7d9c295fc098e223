// Package mail holds what every module that handles mail needs: addresses, line
// ends, headers, composing and bounces.
package mail

import (
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weir/weir"
)

// longestAddress is twice RFC 5321's 256, which forwarding schemes exceed.
const longestAddress = 512

// CheckAddress says what is wrong with an envelope address, if anything. One
// that passes is safe between the angle brackets of a command or header. The
// domain may be missing, and dots in the local part may stand anywhere.
func CheckAddress(address string) error {
	local, domain, hasDomain := SplitAddress(address)
	switch {
	case len(address) > longestAddress:
		return errors.New("the address is longer than 512 bytes")
	case !utf8.ValidString(address) || strings.ContainsFunc(address, unicode.IsControl):
		return errors.New("the address has a control character, or is not UTF-8")
	case local == "":
		return errors.New("the address has no local part")
	case !isQuoted(local) && strings.ContainsAny(local, ` ()<>[]:;@\,"`):
		return errors.New("the address has a special character outside quotes")
	case hasDomain && !isDomain(domain):
		return errors.New("the address has a malformed domain")
	}
	return nil
}

// SplitAddress cuts an address at its last unquoted @.
func SplitAddress(address string) (local, domain string, hasDomain bool) {
	at := strings.LastIndexByte(address, '@')
	if at < 0 || strings.HasSuffix(address, `"`) {
		return address, "", false
	}
	return address[:at], address[at+1:], true
}

func isQuoted(local string) bool {
	if local[0] != '"' {
		return false
	}
	for i := 1; i < len(local); i++ {
		switch local[i] {
		case '\\':
			i++
		case '"':
			return i == len(local)-1
		}
	}
	return false
}

func isDomain(domain string) bool {
	if literal, ok := strings.CutPrefix(domain, "["); ok {
		literal, ok = strings.CutSuffix(literal, "]")
		return ok && literal != "" && strings.Trim(literal, "0123456789abcdefABCDEF.:IPvV") == ""
	}
	for label := range strings.SplitSeq(strings.TrimSuffix(domain, "."), ".") {
		if label == "" || strings.ContainsFunc(label, notInLabel) {
			return false
		}
	}
	return true
}

func notInLabel(r rune) bool {
	return r < utf8.RuneSelf && r != '-' && r != '_' && (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z')
}

// IsASCII reports whether text can be sent without SMTPUTF8.
func IsASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

// HasASCIIEnvelope reports whether all of a message's addresses are ASCII.
func HasASCIIEnvelope(m *weir.Message) bool {
	return IsASCII(m.From) && !slices.ContainsFunc(m.To, func(to weir.Recipient) bool { return !IsASCII(to.Address) })
}
