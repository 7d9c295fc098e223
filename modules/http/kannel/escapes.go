package kannel

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/sms"
)

// Facts are what the escapes in a URL stand for.
type Facts struct {
	m *weir.Message
	// handset is the number that a message came from, or that a receipt is about. Service is the other end.
	handset, service string
	connector        string
	at               time.Time
	body             string
	alphabet         weir.Alphabet
	event            Event
	peerID           string
}

// OfOutcome returns the facts for a dlr-url.
func OfOutcome(m *weir.Message, o weir.Outcome, event Event) Facts {
	return Facts{
		m: m, handset: sms.Display(o.Recipient.Address, o.Recipient.Type), service: sms.Display(m.From, m.SMS.FromType),
		connector: o.Sink, at: o.At, body: reply(event, o), event: event, peerID: o.PeerID,
	}
}

// OfMessage returns the facts for a get-url. Text is given as UTF-8, but UCS-2 only with recode set.
func OfMessage(m *weir.Message, recode bool) (Facts, error) {
	f := Facts{
		m: m, handset: sms.Display(m.From, m.SMS.FromType), service: sms.Display(m.To[0].Address, m.To[0].Type),
		connector: m.Source, at: m.Received,
	}
	if alphabet := m.SMS.Alphabet; alphabet == weir.Binary || alphabet == weir.UCS2 && !recode {
		data, err := sms.Data(m)
		f.body, f.alphabet = string(data), alphabet
		return f, err
	}
	var err error
	f.body, err = sms.Text(m)
	return f, err
}

// Expand fills in a pattern. Each value is escaped, so it can never add a parameter. An unknown escape stays.
func (f Facts) Expand(pattern string) string {
	// Only text has words: in other bodies a byte that looks like a space is none.
	words := []string{f.body}
	if f.alphabet == weir.GSM {
		words = strings.Fields(f.body)
	}
	keyword, rest := words[:min(1, len(words))], words[min(1, len(words)):]
	var filled strings.Builder
	for {
		before, after, _ := strings.Cut(pattern, "%")
		if after == "" {
			return filled.String() + pattern
		}
		value, known := "", true
		switch after[0] {
		case 'a':
			value = strings.Join(words, " ")
		case 'k':
			value = strings.Join(keyword, "")
		case 'r':
			value = strings.Join(rest, " ")
		case 's', 'S':
			value, rest = strings.Join(rest[:min(1, len(rest))], ""), rest[min(1, len(rest)):]
		default:
			value, known = f.value(after[0])
		}
		switch filled.WriteString(before); {
		case known:
			filled.WriteString(url.QueryEscape(value))
		case after[0] == '%':
			filled.WriteByte('%')
		default:
			filled.WriteString("%" + after[:1])
		}
		pattern = after[1:]
	}
}

var charsets = map[weir.Alphabet]string{weir.GSM: "UTF-8", weir.Binary: "8-BIT", weir.UCS2: "UTF-16BE"}

func (f Facts) value(escape byte) (_ string, known bool) {
	switch escape {
	case 'A', 'b':
		return f.body, true
	case 'B':
		return f.m.SMS.ServiceType, true
	case 'c':
		return strconv.Itoa(slices.Index(codings, f.alphabet)), true
	case 'C':
		return charsets[f.alphabet], true
	case 'd':
		return strconv.Itoa(int(f.event)), true
	case 'D':
		return f.m.Options["meta-data"], true
	case 'F':
		return f.peerID, true
	case 'i':
		return f.connector, true
	case 'I':
		return f.m.ID.String(), true
	case 'n':
		return f.m.Client.User, true
	case 'o':
		return f.m.Options["account"], true
	case 'O':
		return fmt.Sprintf("%02d", f.m.SMS.Coding), true
	case 'p':
		return f.handset, true
	case 'P':
		return f.service, true
	case 'q':
		return withPlus(f.handset), true
	case 'Q':
		return withPlus(f.service), true
	case 't':
		return f.at.UTC().Format(time.DateTime), true
	case 'T':
		return strconv.FormatInt(f.at.Unix(), 10), true
	case 'u':
		return string(sms.AppendHeader(nil, f.m.SMS.Header)), true
	}
	// Kannel has these too, but weir has nothing to put there.
	return "", strings.IndexByte("fmMRvV", escape) >= 0
}

func withPlus(number string) string {
	if rest, ok := strings.CutPrefix(number, "00"); ok {
		return "+" + rest
	}
	return number
}
