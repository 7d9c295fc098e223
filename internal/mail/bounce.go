package mail

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/words"
)

// Mail above these sizes is returned as its header alone: without RET, and with RET=FULL.
const (
	returnedByDefault = 64 << 10
	returnedAtMost    = 1 << 20
)

// Notify returns the outcomes to ask for, given the sender and a recipient's
// NOTIFY parameter. The null sender asks for none, so a bounce never bounces.
func Notify(from, parameter string) weir.Notify {
	var notify weir.Notify
	if from != "" && (parameter == "" || strings.Contains(parameter, "FAILURE")) {
		notify |= weir.OnFailure
	}
	if from != "" && strings.Contains(parameter, "SUCCESS") {
		notify |= weir.OnDelivery
	}
	return notify
}

// Bounce returns the delivery status notification (RFC 3464) that the outcomes
// call for, or nil. Mail that the operator dropped makes none: it is often spam,
// and its sender forged.
func Bounce(m *weir.Message, outcomes []weir.Outcome, hostname string) (*weir.Message, error) {
	outcomes = slices.DeleteFunc(slices.Clone(outcomes), func(o weir.Outcome) bool {
		return o.Status == weir.Cancelled || o.Status == weir.Delivered && o.Handover == weir.Delegated
	})
	if m.From == "" || len(outcomes) == 0 {
		return nil, nil
	}
	r := report{original: m, outcomes: outcomes, hostname: hostname, id: weir.NewID()}
	r.failed = slices.ContainsFunc(outcomes, func(o weir.Outcome) bool { return o.Status != weir.Delivered })
	if err := r.write(); err != nil {
		return nil, err
	}
	return &weir.Message{
		ID: r.id, Kind: weir.Mail, To: []weir.Recipient{{Address: m.From}}, Content: weir.Bytes(r.Bytes()),
		Mail: weir.MailParams{EightBit: !IsASCII(r.String()), UTF8: !IsASCII(m.From)},
	}, nil
}

type report struct {
	bytes.Buffer
	original *weir.Message
	outcomes []weir.Outcome
	hostname string
	id       weir.ID
	failed   bool
}

func (r *report) line(format string, args ...any) { fmt.Fprintf(r, format+"\r\n", args...) }

func (r *report) write() error {
	returned, returnedType, err := r.returned()
	if err != nil {
		return err
	}
	// RFC 6533 has types of its own for reports that hold UTF-8 addresses.
	statusType, subject := "delivery-status", "Your mail was delivered"
	if !HasASCIIEnvelope(r.original) {
		statusType = "global-delivery-status"
	}
	if r.failed {
		subject = "Undelivered mail returned to sender"
	}
	boundary := "report-" + rand.Text()
	r.line("From: Mail Delivery System <MAILER-DAEMON@%s>", r.hostname)
	r.line("To: <%s>", r.original.From)
	r.line("Subject: %s", subject)
	r.line("Date: %s", time.Now().Format(time.RFC1123Z))
	r.line("Message-ID: <%s@%s>", r.id, r.hostname)
	r.line("Auto-Submitted: auto-replied")
	r.line("MIME-Version: 1.0")
	r.line("Content-Type: multipart/report; report-type=%s;\r\n\tboundary=\"%s\"", statusType, boundary)
	for _, part := range []struct{ contentType, body string }{
		{"text/plain; charset=utf-8", r.explanation()}, {"message/" + statusType, r.status()}, {returnedType, returned},
	} {
		r.line("\r\n--%s\r\nContent-Type: %s", boundary, part.contentType)
		if !IsASCII(part.body) {
			r.line("Content-Transfer-Encoding: 8bit")
		}
		r.WriteString("\r\n" + part.body)
	}
	r.line("\r\n--%s--", boundary)
	return nil
}

// returned gives the third part: the mail, or its header (RFC 3461, 4.3).
func (r *report) returned() (body, contentType string, err error) {
	m := r.original
	header, err := Header(m.Content)
	if err != nil {
		return "", "", err
	}
	wholeType, headerType := "message/rfc822", "text/rfc822-headers"
	if m.Mail.UTF8 && !IsASCII(string(header)) {
		wholeType, headerType = "message/global", "message/global-headers"
	}
	limit := map[string]int64{"": returnedByDefault, "FULL": returnedAtMost}[m.Mail.Return]
	if !r.failed || m.Content.Size() > limit {
		return string(header), headerType, nil
	}
	var whole strings.Builder
	err = weir.WriteContent(&whole, m.Content)
	return whole.String(), wholeType, err
}

func (r *report) explanation() string {
	var text report
	text.line("This is the mail system at %s.", r.hostname)
	if r.failed {
		text.line("\r\nYour mail could not be delivered to the recipients below, and will not be\r\ntried again.")
	} else {
		text.line("\r\nYour mail was delivered or passed on to the recipients below, as you asked\r\nto be told.")
	}
	for _, o := range r.outcomes {
		text.line("\r\n<%s>", o.Recipient.Address)
		if o.Status == weir.Expired {
			text.line("    The time for delivery ran out.")
		}
		if o.Err != nil && o.Err.Reply() != "" {
			text.line("    %s", words.Printable(o.Err.Reply(), longestDiagnostic))
		}
	}
	return text.String()
}

// longestDiagnostic keeps a peer's words within one legal line.
const longestDiagnostic = 900

func (r *report) status() string {
	var fields report
	m := r.original
	if m.Mail.EnvelopeID != "" {
		fields.line("Original-Envelope-Id: %s", words.Printable(m.Mail.EnvelopeID, longestDiagnostic))
	}
	fields.line("Reporting-MTA: dns; %s", r.hostname)
	fields.line("X-Weir-Id: %s", m.ID)
	fields.line("Arrival-Date: %s", m.Received.Format(time.RFC1123Z))
	for _, o := range r.outcomes {
		fields.line("")
		if original, err := DecodeXtext(o.Recipient.DSN.Original); err == nil && original != "" {
			fields.line("Original-Recipient: %s", words.Printable(original, longestDiagnostic))
		}
		addressType := "rfc822"
		if !IsASCII(o.Recipient.Address) {
			addressType = "utf-8"
		}
		action, status := actionAndStatus(o)
		fields.line("Final-Recipient: %s; %s", addressType, o.Recipient.Address)
		fields.line("Action: %s\r\nStatus: %s", action, status)
		if o.Err != nil && o.Err.Peer != "" {
			fields.line("Remote-MTA: dns; %s", words.Printable(o.Err.Peer, 255))
		}
		if o.Err != nil && o.Err.Reply() != "" {
			diagnosticType := "x-" + cmp.Or(o.Err.Protocol, "weir")
			if o.Err.Protocol == "smtp" {
				diagnosticType = "smtp"
			}
			fields.line("Diagnostic-Code: %s; %s", diagnosticType, words.Printable(o.Err.Reply(), longestDiagnostic))
		}
		fields.line("Last-Attempt-Date: %s", o.At.Format(time.RFC1123Z))
	}
	return fields.String()
}

func actionAndStatus(o weir.Outcome) (action, status string) {
	switch {
	case o.Status == weir.Expired:
		return "failed", "4.4.7"
	case o.Status != weir.Delivered:
		return "failed", cmp.Or(o.Err.Status, "5.0.0")
	case o.Handover == weir.Relayed:
		return "relayed", "2.0.0"
	}
	return "delivered", "2.0.0"
}
