// Package wire parses the commands and replies of SMTP and LMTP. It does no I/O.
package wire

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/mail"
)

// ErrUnknownParameter is wrapped by the error for a parameter that was not offered.
var ErrUnknownParameter = errors.New("unknown parameter")

// SplitCommand returns a line's verb, in upper case, and the rest.
func SplitCommand(line string) (verb, argument string) {
	verb, argument, _ = strings.Cut(strings.TrimRight(line, " \t\r\n"), " ")
	return strings.ToUpper(verb), strings.TrimLeft(argument, " ")
}

// Mail is the argument of a MAIL command.
type Mail struct {
	From string
	Size int64
	weir.MailParams
}

// ParseMail reads "FROM:<address> parameters".
func ParseMail(argument string) (m Mail, err error) {
	var parameters string
	if m.From, parameters, err = cutPath(argument, "FROM:"); err == nil && m.From != "" {
		err = mail.CheckAddress(m.From)
	}
	if err != nil {
		return m, err
	}
	err = eachParameter(parameters, m.set)
	return m, err
}

func (m *Mail) set(name, value string) (known, valid bool) {
	upper := strings.ToUpper(value)
	switch name {
	case "SIZE":
		size, err := strconv.ParseUint(value, 10, 63)
		m.Size = int64(size)
		return true, err == nil
	case "BODY":
		m.EightBit = upper == "8BITMIME"
		return true, m.EightBit || upper == "7BIT"
	case "SMTPUTF8":
		m.UTF8 = true
		return true, value == ""
	case "RET":
		m.Return = upper
		return true, upper == "FULL" || upper == "HDRS"
	case "ENVID":
		m.EnvelopeID, valid = decodePrintable(value)
		return true, valid && len(m.EnvelopeID) <= 100
	}
	// AUTH= vouches for an identity. RFC 4954, 5 lets a server not believe it.
	return name == "AUTH", true
}

// ParseRcpt reads "TO:<address> parameters".
func ParseRcpt(argument string) (to weir.Recipient, err error) {
	var parameters string
	if to.Address, parameters, err = cutPath(argument, "TO:"); err == nil {
		err = mail.CheckAddress(to.Address)
	}
	if err != nil {
		return to, err
	}
	err = eachParameter(parameters, func(name, value string) (known, valid bool) {
		switch name {
		case "NOTIFY":
			to.DSN.Notify = strings.ToUpper(value)
			return true, to.DSN.Notify == "NEVER" || !slices.ContainsFunc(strings.Split(to.DSN.Notify, ","), notACondition)
		case "ORCPT":
			to.DSN.Original = value
			decoded, valid := decodePrintable(value)
			return true, valid && strings.Contains(decoded, ";") && len(value) <= 1000
		}
		return false, false
	})
	return to, err
}

func notACondition(word string) bool {
	return word != "SUCCESS" && word != "FAILURE" && word != "DELAY"
}

func decodePrintable(xtext string) (string, bool) {
	text, err := mail.DecodeXtext(xtext)
	return text, err == nil && text != "" && !strings.ContainsFunc(text, unicode.IsControl)
}

// cutPath allows a space after the colon and missing brackets, as real clients need.
func cutPath(argument, keyword string) (address, parameters string, err error) {
	if len(argument) <= len(keyword) || !strings.EqualFold(argument[:len(keyword)], keyword) {
		return "", "", fmt.Errorf("expected %s<address>", keyword)
	}
	path, bracketed := strings.CutPrefix(strings.TrimLeft(argument[len(keyword):], " "), "<")
	if !bracketed {
		address, parameters, _ = strings.Cut(path, " ")
		return address, parameters, nil
	}
	// A source route is to be ignored (RFC 5321, 3.3).
	if route, rest, ok := strings.Cut(path, ":"); ok && strings.HasPrefix(route, "@") && !strings.ContainsAny(route, `>"`) && !strings.HasPrefix(rest, ">") {
		path = rest
	}
	for i, quoted := 0, false; i < len(path); i++ {
		switch c := path[i]; {
		case c == '\\' && quoted:
			i++
		case c == '"':
			quoted = !quoted
		case c == '>' && !quoted:
			return path[:i], path[i+1:], nil
		}
	}
	return "", "", errors.New("the address has no closing bracket")
}

func eachParameter(parameters string, set func(name, value string) (known, valid bool)) error {
	for parameter := range strings.FieldsSeq(parameters) {
		name, value, _ := strings.Cut(parameter, "=")
		name = strings.ToUpper(name)
		if known, valid := set(name, value); !known {
			return fmt.Errorf("%w %.40s", ErrUnknownParameter, name)
		} else if !valid {
			return fmt.Errorf("bad value for %s", name)
		}
	}
	return nil
}
