// Package kannel reads the requests of Kannel's sendsms API and fills in the
// escapes of its URLs, as its User's Guide (1.4.5) and its source describe them.
package kannel

import (
	"cmp"
	"encoding/hex"
	"errors"
	"mime"
	"net/http"
	"strconv"
	"strings"
)

// Request holds the parameters of sendsms. The tags are their places in the XML form.
type Request struct {
	User     string   `xml:"submit>from>user"`
	Username string   `xml:"submit>from>username"`
	Pass     string   `xml:"submit>from>pass"`
	Password string   `xml:"submit>from>password"`
	Account  string   `xml:"submit>from>account"`
	Binfo    string   `xml:"submit>from>binfo"`
	From     string   `xml:"submit>oa>number"`
	To       []string `xml:"submit>da>number"`
	Text     string   `xml:"submit>ud"`
	UDH      string   `xml:"submit>udh"`
	Charset  string   `xml:"-"`
	SMSC     string   `xml:"submit>smsc"`
	Coding   string   `xml:"submit>dcs>coding"`
	MClass   string   `xml:"submit>dcs>mclass"`
	MWI      string   `xml:"submit>dcs>mwi"`
	Compress string   `xml:"submit>dcs>compress"`
	AltDCS   string   `xml:"submit>dcs>alt-dcs"`
	PID      string   `xml:"submit>pid"`
	RPI      string   `xml:"submit>rpi"`
	Validity string   `xml:"submit>vp>delay"`
	Deferred string   `xml:"submit>timing>delay"`
	Priority string   `xml:"submit>priority"`
	MetaData string   `xml:"submit>meta-data"`
	DLRMask  string   `xml:"submit>statusrequest>dlr-mask"`
	DLRURL   string   `xml:"submit>statusrequest>dlr-url"`
}

// Login returns the user and the password, each of which has two names.
func (r *Request) Login() (user, password string) {
	return cmp.Or(r.Username, r.User), cmp.Or(r.Password, r.Pass)
}

var fields = map[string]func(*Request) *string{
	"user": func(r *Request) *string { return &r.User }, "username": func(r *Request) *string { return &r.Username },
	"pass": func(r *Request) *string { return &r.Pass }, "password": func(r *Request) *string { return &r.Password },
	"account": func(r *Request) *string { return &r.Account }, "binfo": func(r *Request) *string { return &r.Binfo },
	"from": func(r *Request) *string { return &r.From }, "text": func(r *Request) *string { return &r.Text },
	"udh": func(r *Request) *string { return &r.UDH }, "charset": func(r *Request) *string { return &r.Charset },
	"smsc": func(r *Request) *string { return &r.SMSC }, "coding": func(r *Request) *string { return &r.Coding },
	"mclass": func(r *Request) *string { return &r.MClass }, "mwi": func(r *Request) *string { return &r.MWI },
	"compress": func(r *Request) *string { return &r.Compress }, "alt-dcs": func(r *Request) *string { return &r.AltDCS },
	"pid": func(r *Request) *string { return &r.PID }, "rpi": func(r *Request) *string { return &r.RPI },
	"validity": func(r *Request) *string { return &r.Validity }, "deferred": func(r *Request) *string { return &r.Deferred },
	"priority": func(r *Request) *string { return &r.Priority }, "meta-data": func(r *Request) *string { return &r.MetaData },
	"dlr-mask": func(r *Request) *string { return &r.DLRMask }, "dlrmask": func(r *Request) *string { return &r.DLRMask },
	"dlr-url": func(r *Request) *string { return &r.DLRURL }, "dlrurl": func(r *Request) *string { return &r.DLRURL },
}

// set ignores the names that it does not know, as Kannel does.
func (r *Request) set(name, value string) {
	if name = strings.ToLower(name); name == "to" {
		r.To = append(r.To, value)
	} else if field := fields[name]; field != nil {
		*field(r) = value
	}
}

// ReadQuery takes parameters from a query or a form.
func (r *Request) ReadQuery(query string) {
	for pair := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(pair, "=")
		r.set(unescape(name), unescape(value))
	}
}

// unescape is not net/url's, because Kannel's clients rely on a stray % or ; being text.
func unescape(text string) string {
	if !strings.ContainsAny(text, "%+") {
		return text
	}
	plain := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '+' {
			c = ' '
		} else if c == '%' && i+2 < len(text) {
			if n, err := strconv.ParseUint(text[i+1:i+3], 16, 8); err == nil {
				c, i = byte(n), i+2
			}
		}
		plain = append(plain, c)
	}
	return string(plain)
}

func hexOrEscaped(text string) string {
	if raw, err := hex.DecodeString(text); err == nil {
		return string(raw)
	}
	return unescape(text)
}

// ErrContentType is Kannel's answer to a body that it cannot read.
var ErrContentType = errors.New("Invalid content-type") //nolint:staticcheck // its words

// ReadPost takes parameters from the X-Kannel fields of a POST, and from its body.
func (r *Request) ReadPost(header http.Header, body []byte) error {
	for name, values := range header {
		name, isOurs := strings.CutPrefix(name, "X-Kannel-")
		for i := 0; isOurs && i < len(values); i++ {
			if name == "Udh" {
				r.UDH = hexOrEscaped(values[i])
			} else {
				r.set(name, values[i])
			}
		}
	}
	if len(body) == 0 {
		return nil
	}
	mediaType, parameters, _ := mime.ParseMediaType(header.Get("Content-Type")) // one that is damaged is empty
	switch mediaType {
	case "application/x-www-form-urlencoded":
		r.ReadQuery(string(body))
	case "text/plain":
		r.Text, r.Coding, r.Charset = string(body), cmp.Or(r.Coding, "0"), cmp.Or(parameters["charset"], r.Charset)
	case "application/octet-stream":
		r.Text, r.Coding = string(body), cmp.Or(r.Coding, "1")
	case "text/xml", "application/xml":
		return r.readXML(body)
	default:
		return ErrContentType
	}
	return nil
}
