package mail

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	netmail "net/mail"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"

	gomail "github.com/emersion/go-message/mail"

	"github.com/weir/weir"
)

// Draft is a mail to be made from its parts, or from Raw. Addresses may have display names.
type Draft struct {
	From        string            `json:"from"`
	To          List              `json:"to"`
	Cc          List              `json:"cc"`
	Bcc         List              `json:"bcc"`
	Subject     string            `json:"subject"`
	Text        string            `json:"text"`
	HTML        string            `json:"html"`
	Headers     map[string]string `json:"headers"`
	Attachments []Attachment      `json:"attachments"`
	// Raw or RawBase64 is a whole message. From, To, Cc and Bcc are then only its envelope.
	Raw       string `json:"raw"`
	RawBase64 []byte `json:"raw_base64"`
}

// Attachment is a file in a [Draft].
type Attachment struct {
	Filename    string `json:"filename"`
	ContentType string `json:"content_type"`
	Content     []byte `json:"content_base64"`
}

// List is a JSON list of strings that may be written as one string.
type List []string

// UnmarshalJSON implements [json.Unmarshaler].
func (l *List) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*l = List{""}
		return json.Unmarshal(data, &(*l)[0])
	}
	return json.Unmarshal(data, (*[]string)(l))
}

func (d *Draft) isRaw() bool { return d.Raw != "" || len(d.RawBase64) > 0 }

// Envelope checks the draft and returns its message, still without content.
func (d *Draft) Envelope() (*weir.Message, error) {
	if err := d.checkParts(); err != nil {
		return nil, err
	}
	m := &weir.Message{ID: weir.NewID(), Kind: weir.Mail}
	if d.From == "<>" && !d.isRaw() {
		return nil, errors.New("from: the null sender <> goes only with a raw message")
	} else if d.From != "<>" {
		from, err := parseAddresses("from", List{d.From})
		if err != nil {
			return nil, err
		}
		if len(from) != 1 {
			return nil, errors.New("from: give one address")
		}
		m.From = envelopeForm(from[0])
	}
	seen := map[string]bool{}
	for _, field := range d.recipientFields() {
		addresses, err := parseAddresses(field.name, field.list)
		if err != nil {
			return nil, err
		}
		for _, parsed := range addresses {
			if address := envelopeForm(parsed); !seen[address] {
				seen[address], m.To = true, append(m.To, weir.Recipient{Address: address, Notify: Notify(m.From, "")})
			}
		}
	}
	if len(m.To) == 0 {
		return nil, errors.New("to: give at least one recipient")
	}
	m.Mail.UTF8 = !HasASCIIEnvelope(m)
	m.Mail.EightBit = m.Mail.UTF8 || !IsASCII(d.Raw) || slices.ContainsFunc(d.RawBase64, func(c byte) bool { return c > 0x7f })
	return m, nil
}

type addressField struct {
	name string
	list List
}

func (d *Draft) recipientFields() []addressField {
	return []addressField{{"to", d.To}, {"cc", d.Cc}, {"bcc", d.Bcc}}
}

// ownFields are made from other parts of a draft, so cannot be among its headers.
var ownFields = []string{"from", "to", "cc", "bcc", "subject", "mime-version", "content-type", "content-transfer-encoding"}

func (d *Draft) checkParts() error {
	composed := d.Subject+d.Text+d.HTML != "" || len(d.Headers)+len(d.Attachments) > 0
	switch {
	case d.isRaw() && composed || d.Raw != "" && len(d.RawBase64) > 0:
		return errors.New("raw: a whole message goes with no subject, text, html, headers, attachments or second raw")
	case !d.isRaw() && !composed:
		return errors.New("text: the mail is empty; give a subject, text, html, attachments or raw")
	case strings.ContainsFunc(d.Subject, breaksHeader):
		return errors.New("subject: has a line break or other control character")
	}
	for name, value := range d.Headers {
		if name == "" || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || r == ':' }) || strings.ContainsFunc(value, breaksHeader) {
			return fmt.Errorf("headers: %.80q is not a field's name, or its value has a control character", name)
		}
		if slices.Contains(ownFields, strings.ToLower(name)) {
			return fmt.Errorf("headers: %s is made from the other keys", name)
		}
	}
	for _, a := range d.Attachments {
		if a.Content == nil {
			return fmt.Errorf("attachments: %.80q has no content_base64", a.Filename)
		}
		if mediaType, _, err := mime.ParseMediaType(a.contentType()); err != nil || !strings.Contains(mediaType, "/") || strings.HasPrefix(mediaType, "multipart/") {
			return fmt.Errorf("attachments: %.80q is not a file's content type", a.ContentType)
		}
	}
	return nil
}

func breaksHeader(r rune) bool { return unicode.IsControl(r) && r != '\t' }

func (a Attachment) contentType() string {
	return cmp.Or(a.ContentType, mime.TypeByExtension(path.Ext(a.Filename)), "application/octet-stream")
}

func parseAddresses(field string, list List) ([]*netmail.Address, error) {
	var all []*netmail.Address
	for _, text := range list {
		if strings.TrimSpace(text) == "" {
			continue
		}
		addresses, err := netmail.ParseAddressList(text)
		for _, address := range addresses {
			err = cmp.Or(err, CheckAddress(envelopeForm(address)))
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %.80q is not an address such as name@example.com (%s)", field, text, strings.TrimPrefix(err.Error(), "mail: "))
		}
		all = append(all, addresses...)
	}
	return all, nil
}

// envelopeForm restores the quotes that parsing takes from a local part.
func envelopeForm(a *netmail.Address) string {
	bracketed := (&netmail.Address{Address: a.Address}).String()
	return bracketed[1 : len(bracketed)-1]
}

// Compose writes the content of a draft that Envelope has passed.
func (d *Draft) Compose(to io.Writer, id weir.ID, hostname string) error {
	w := &Lines{To: to}
	var err error
	if d.isRaw() {
		// An editor's byte order mark would spoil the first field's name.
		_, err = w.Write(bytes.TrimPrefix(append(d.RawBase64, d.Raw...), []byte("\uFEFF")))
	} else {
		err = d.body().write(w, d.header(id, hostname).Header.Header)
	}
	return errors.Join(err, w.Close())
}

var addressFields = []string{"reply-to", "sender", "disposition-notification-to", "mail-followup-to", "resent-from", "resent-to"}

func (d *Draft) header(id weir.ID, hostname string) gomail.Header {
	var h gomail.Header
	h.Set("MIME-Version", "1.0")
	h.SetMessageID(id.String() + "@" + hostname)
	h.SetDate(time.Now())
	for _, name := range slices.Sorted(maps.Keys(d.Headers)) {
		// Only the names of addresses may be encoded (RFC 2047, 5).
		if addresses, err := netmail.ParseAddressList(d.Headers[name]); err == nil && slices.Contains(addressFields, strings.ToLower(name)) {
			h.SetAddressList(name, addresses)
		} else {
			h.SetText(name, d.Headers[name])
		}
	}
	h.SetSubject(d.Subject)
	for _, field := range []addressField{{"cc", d.Cc}, {"to", d.To}, {"from", List{d.From}}} {
		addresses, _ := parseAddresses(field.name, field.list) // checked by Envelope
		h.SetAddressList(field.name, addresses)
	}
	return h
}
