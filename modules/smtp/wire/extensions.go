package wire

import (
	"strconv"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/mail"
)

// Extensions are those that a server offers in its reply to EHLO, with their parameters.
type Extensions map[string][]string

// ParseExtensions reads the reply to EHLO or LHLO.
func ParseExtensions(reply Reply) Extensions {
	offered := Extensions{}
	for _, line := range reply.Lines[1:] {
		// Some servers still write AUTH=PLAIN.
		if words := strings.Fields(strings.ToUpper(strings.Replace(line, "=", " ", 1))); len(words) > 0 {
			offered[words[0]] = append(offered[words[0]], words[1:]...)
		}
	}
	return offered
}

// Has reports whether an extension is offered.
func (e Extensions) Has(name string) bool {
	_, ok := e[name]
	return ok
}

// MailCommand returns the MAIL command for a message, with the parameters that the server takes.
func MailCommand(m *weir.Message, offered Extensions) string {
	command := "MAIL FROM:<" + m.From + ">"
	if offered.Has("SIZE") {
		command += " SIZE=" + strconv.FormatInt(m.Content.Size(), 10)
	}
	if m.Mail.EightBit && offered.Has("8BITMIME") {
		command += " BODY=8BITMIME"
	}
	if m.Mail.UTF8 && offered.Has("SMTPUTF8") {
		command += " SMTPUTF8"
	}
	if m.Mail.Return != "" && offered.Has("DSN") {
		command += " RET=" + m.Mail.Return
	}
	if m.Mail.EnvelopeID != "" && offered.Has("DSN") {
		command += " ENVID=" + mail.EncodeXtext(m.Mail.EnvelopeID)
	}
	return command
}

// RcptCommand returns the RCPT command for a recipient, with the parameters that the server takes.
func RcptCommand(to weir.Recipient, offered Extensions) string {
	command := "RCPT TO:<" + to.Address + ">"
	if to.DSN.Notify != "" && offered.Has("DSN") {
		command += " NOTIFY=" + to.DSN.Notify
	}
	if to.DSN.Original != "" && offered.Has("DSN") {
		command += " ORCPT=" + to.DSN.Original
	}
	return command
}
