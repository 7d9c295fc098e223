package kannel

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/sms"
)

// The errors here begin with Kannel's words, which clients may look for.
var (
	errNoReceiver = errors.New("Missing receiver number, rejected")          //nolint:staticcheck // see above
	errNoSender   = errors.New("Sender missing and no global set, rejected") //nolint:staticcheck // see above
)

func misformed(field string, why error) error {
	return fmt.Errorf("%s field misformed, rejected: %w", field, why)
}

// unset is Kannel's value for a number that is left out.
const unset = -1

// numbers reads numeric parameters, and keeps the first error.
type numbers struct{ err error }

func (n *numbers) read(field, text string, most int) int {
	if text = strings.TrimSpace(text); text == "" {
		return unset
	}
	value, err := strconv.Atoi(text)
	if err != nil || value < unset || value > most {
		n.err = cmp.Or(n.err, misformed(field, fmt.Errorf("%.20q is not a number up to %d", text, most)))
		return unset
	}
	return value
}

const (
	mostMinutes = 10 * 366 * 24 * 60
	replyPath   = 0x80
)

// Message returns the SMS that a request asks for, and the events that its DLRURL is to be told.
func (r *Request) Message(now time.Time, declared map[string]TLV) (_ *weir.Message, _ Event, err error) {
	m := &weir.Message{ID: weir.NewID(), Kind: weir.SMS, Prefer: weir.Target(r.SMSC), SMS: &weir.SMSParams{ServiceType: r.Binfo}}
	if err := cmp.Or(r.address(m), r.content(m)); err != nil {
		return nil, 0, err
	}
	if m.SMS.TLVs, err = tlvs(r.MetaData, declared); err != nil {
		return nil, 0, misformed("Meta-Data", err)
	}
	if len(r.Binfo) > 64 || strings.ContainsRune(r.Binfo, 0) {
		return nil, 0, misformed("BInfo", errors.New("it has a NUL, or more than 64 bytes"))
	}
	var n numbers
	m.Priority, m.SMS.ProtocolID = uint8(max(0, n.read("Priority", r.Priority, weir.MaxPriority))), uint8(max(0, n.read("PID", r.PID, 255)))
	if n.read("RPI", r.RPI, 2) > 0 {
		m.SMS.ESMClass = replyPath
	}
	if minutes := n.read("Deferred", r.Deferred, mostMinutes); minutes > 0 {
		m.NotBefore = now.Add(time.Duration(minutes) * time.Minute)
	}
	if minutes := n.read("Validity", r.Validity, mostMinutes); minutes > 0 {
		if m.Expires = now.Add(time.Duration(minutes) * time.Minute); !m.Expires.After(m.NotBefore) {
			return nil, 0, misformed("Validity", errors.New("it ends before the deferred time"))
		}
	}
	if r.SMSC != "" || r.Account != "" || r.MetaData != "" {
		m.Options = map[string]string{"smsc": r.SMSC, "account": r.Account, "meta-data": r.MetaData}
		maps.DeleteFunc(m.Options, func(_, value string) bool { return value == "" })
	}
	mask := Event(max(0, n.read("DLR-Mask", r.DLRMask, 127))) & allEvents
	if r.DLRURL == "" {
		mask = 0
	}
	mask.request(m)
	return m, mask, n.err
}

func (r *Request) address(m *weir.Message) (err error) {
	if m.To, err = sms.ParseRecipients(strings.Fields(strings.Join(r.To, " "))); err != nil {
		return misformed("Receiver", err)
	}
	if m.To == nil {
		return errNoReceiver
	} else if strings.TrimSpace(r.From) == "" {
		return errNoSender
	}
	if m.From, m.SMS.FromType, err = sms.ParseSender(r.From); err != nil {
		return misformed("Sender", err)
	}
	return nil
}

// codings are by the parameter coding.
var codings = []weir.Alphabet{weir.GSM, weir.Binary, weir.UCS2}

func (r *Request) content(m *weir.Message) (err error) {
	var n numbers
	coding, p := n.read("Coding", r.Coding, len(codings)-1), m.SMS
	if r.UDH != "" {
		if p.Header, err = sms.ParseHeader([]byte(r.UDH)); err != nil {
			return misformed("UDH", err)
		}
		if m.Part = sms.PartIn(p.Header); coding == unset {
			coding = slices.Index(codings, weir.Binary)
		}
	}
	data := []byte(r.Text)
	if p.Alphabet = codings[max(0, coding)]; p.Alphabet != weir.Binary {
		text, err := r.text(p.Alphabet)
		if err != nil {
			return fmt.Errorf("Charset or body misformed, rejected: %w", err) //nolint:staticcheck // Kannel's words
		}
		data, p.Alphabet = sms.EncodeOrWiden(text, p.Alphabet)
	}
	m.Content, p.Coding = weir.Bytes(data), sms.CodingOf(p.Alphabet)

	n.read("Compress", r.Compress, 0)
	class, waiting, alternative := n.read("MClass", r.MClass, 3), n.read("MWI", r.MWI, 7), n.read("Alt-DCS", r.AltDCS, 1)
	switch {
	case waiting != unset && p.Alphabet == weir.Binary:
		return misformed("MWI", errors.New("it does not go with a binary message"))
	case waiting != unset:
		p.Coding = waitingCoding(uint8(waiting), p.Alphabet, len(data) > 0)
	case class != unset:
		p.Coding = sms.WithClass(p.Coding, uint8(class))
	case alternative == 1 && p.Alphabet != weir.UCS2:
		p.Coding = sms.WithClass(p.Coding, 1)
	}
	return n.err
}

// waitingCoding turns one of four indicators on (0 to 3) or off (4 to 7), by TS 23.038, 4.
func waitingCoding(mwi uint8, alphabet weir.Alphabet, hasText bool) uint8 {
	const discard, store, storeUCS2, active = 0xc0, 0xd0, 0xe0, 0x08
	indicator := mwi & 3
	if mwi < 4 {
		indicator |= active
	}
	switch {
	case alphabet == weir.UCS2:
		return storeUCS2 | indicator
	case hasText && mwi < 4:
		return store | indicator
	}
	return discard | indicator
}

// text returns the parameter text as UTF-8.
func (r *Request) text(alphabet weir.Alphabet) (string, error) {
	switch name := strings.ToLower(r.Charset); {
	case name == "" && alphabet == weir.UCS2, slices.Contains([]string{"ucs-2", "ucs2", "ucs-2be", "utf-16be", "utf-16"}, name) && !strings.HasPrefix(r.Text, "\xff\xfe"):
		return sms.Decode([]byte(strings.TrimPrefix(r.Text, "\xfe\xff")), weir.UCS2)
	case name == "" || name == "utf-8" || name == "utf8":
		if !utf8.ValidString(r.Text) {
			return "", errors.New("the text is not UTF-8; name its charset")
		}
		return strings.TrimPrefix(r.Text, "\uFEFF"), nil
	}
	encoding, err := htmlindex.Get(r.Charset)
	if err != nil {
		return "", fmt.Errorf("the charset %.40q is not known", r.Charset)
	}
	// The decoder marks what it cannot read in this way, and gives no error.
	text, err := encoding.NewDecoder().String(r.Text)
	if err != nil || strings.ContainsRune(text, utf8.RuneError) {
		return "", fmt.Errorf("the text is not %s", r.Charset)
	}
	return strings.TrimPrefix(text, "\uFEFF"), nil
}
