package smpp

import (
	"cmp"
	"fmt"
	"math/big"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/sms"
	"github.com/weir/weir/internal/sms/link"
	"github.com/weir/weir/internal/words"
	"github.com/weir/weir/modules/smpp/wire"
)

func isReceipt(w *wire.Message) bool {
	return w.ESMClass&wire.ESMType == wire.ESMReceipt || w.ESMClass&wire.ESMType == wire.ESMIntermediate
}

// idBases are those of the id in a response and in a receipt. They are zero if the two are alike.
type idBases struct{ response, receipt int }

var receiptIDs = map[string]idBases{"hex_to_decimal": {16, 10}, "decimal_to_hex": {10, 16}}

// longestID is above the standard's 64, and bounds the work of a conversion.
const longestID = 200

// readReceipt returns the ids that a carrier's receipt may be for, and what it says. TLVs count before the text.
func readReceipt(w *wire.Message, bases idBases) (ids []string, report weir.SMSReport) {
	report.Text = w.UserData()
	if sms.AlphabetOf(w.Coding, weir.GSM) == weir.UCS2 {
		decoded, _ := sms.Decode([]byte(report.Text), weir.UCS2)
		// Many carriers repeat the message's coding above a text in ASCII.
		if strings.Contains(decoded, ":") {
			report.Text = decoded
		}
	}
	text := wire.ParseReceiptText(report.Text)
	tagged, _ := w.TLVs.Get(wire.TagReceiptedID)
	tagged, _, _ = strings.Cut(tagged, "\x00")

	report.State, report.Code = uint8(receiptState(w, text)), text.Code
	if code, _ := w.TLVs.Get(wire.TagNetworkError); len(code) == 3 && report.Code == "" {
		report.Code = fmt.Sprintf("%03d", int(code[1])<<8|int(code[2]))
	}
	report.TLVs = string(w.TLVs.Edit(func(tag wire.Tag, value string) (string, bool) {
		return value, tag != wire.TagReceiptedID && tag != wire.TagMessageState && tag != wire.TagPayload
	}))
	return bases.candidates(tagged, text.ID), report
}

func receiptState(w *wire.Message, text wire.ReceiptText) sms.State {
	if tagged, _ := w.TLVs.Get(wire.TagMessageState); len(tagged) == 1 && sms.State(tagged[0]).IsValid() {
		return sms.State(tagged[0])
	}
	switch state := sms.ParseState(text.State); {
	case state != 0:
		return state
	case w.ESMClass&wire.ESMType == wire.ESMIntermediate:
		return sms.Enroute
	case text.State == "" && strings.TrimLeft(text.Delivered, "0") == "1":
		return sms.Delivered
	}
	return sms.Unknown
}

// distinctive is the digits from which an id is unlikely to be another message's in the other base.
const distinctive = 8

// candidates returns what the response may have called a message, the likeliest first.
func (b idBases) candidates(tagged, written string) (ids []string) {
	add := func(id string, isSecondGuess bool) {
		risky := isSecondGuess && ids != nil && len(strings.TrimLeft(id, "0")) < distinctive
		if id != "" && len(id) <= longestID && !risky && !containsID(ids, id) {
			ids = append(ids, id)
		}
	}
	// Where the two differ, the TLV has the response's form.
	if written != "" && !containsID([]string{written}, tagged) {
		add(tagged, false)
	}
	id := cmp.Or(written, tagged)
	if b.receipt != 0 && len(id) <= longestID {
		if n, ok := new(big.Int).SetString(id, b.receipt); ok {
			add(n.Text(b.response), false)
		}
	}
	add(id, true)
	return ids
}

func containsID(ids []string, id string) bool {
	for _, other := range ids {
		if strings.EqualFold(strings.TrimLeft(other, "0"), strings.TrimLeft(id, "0")) {
			return true
		}
	}
	return false
}

// newReceipt tells a customer an outcome, under weir's own id.
func (e *encoder) newReceipt(m *weir.Message, o weir.Outcome) link.Frame {
	state := sms.StateOf(o)
	text := wire.ReceiptText{ID: m.ID.String(), Delivered: "000", State: state.String(), Code: "000"}
	w := &wire.Message{
		From: wire.Address{Type: o.Recipient.Type, Text: o.Recipient.Address}, To: []wire.Address{{Type: m.SMS.FromType, Text: m.From}},
		ESMClass: wire.ESMReceipt,
		TLVs:     wire.TLV(wire.TagReceiptedID, text.ID+"\x00") + wire.TLV(wire.TagMessageState, string([]byte{byte(state)})),
	}
	if o.Status == weir.Pending {
		w.ESMClass = wire.ESMIntermediate
	}
	if o.Status == weir.Delivered {
		text.Delivered = "001"
	}
	if o.Report != nil {
		text.Code, w.TLVs = cmp.Or(words.Printable(o.Report.Code, 20), text.Code), w.TLVs+wire.TLVs(o.Report.TLVs)
	} else if o.Err != nil {
		text.Code = fmt.Sprintf("%03d", o.Err.Code)
	}
	if w.Short = text.Format(m.Received, o.At, excerpt(m)); e.Packed {
		w.Short = string(sms.Pack([]byte(w.Short), ""))
	}
	return e.frame(w)
}

// excerpt is the start of the text, as far as it reads the same in every alphabet and cannot pass for a field.
func excerpt(m *weir.Message) string {
	const longest = 20
	text, _ := sms.Text(m) // a binary message has none
	text = text[:min(len(text), longest)]
	if end := strings.IndexFunc(text, func(r rune) bool { return r < ' ' || r > 'z' || strings.ContainsRune(":$@[\\]^_`", r) }); end >= 0 {
		return text[:end]
	}
	return text
}
