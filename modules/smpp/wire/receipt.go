package wire

import (
	"strings"
	"time"
)

// ReceiptText holds the fields of a receipt's text (appendix B), which carriers write in many ways.
type ReceiptText struct {
	ID, Delivered, State, Code string
}

// ParseReceiptText reads the fields that are there, in any order and letter case.
func ParseReceiptText(text string) (r ReceiptText) {
	// awaited is the field whose colon had a space after it.
	var awaited *string
	for word := range strings.FieldsFuncSeq(text, func(c rune) bool { return c <= ' ' }) {
		name, value, isField := strings.Cut(word, ":")
		if !isField {
			if awaited != nil {
				*awaited, awaited = word, nil
			}
			continue
		}
		var field *string
		switch strings.ToLower(name) {
		case "id":
			field = &r.ID
		case "dlvrd":
			field = &r.Delivered
		case "stat":
			field = &r.State
		case "err":
			field = &r.Code
		case "text":
			// The rest is the sender's own, and must not be read as fields.
			return r
		}
		if awaited = nil; field != nil && *field == "" {
			if *field = value; value == "" {
				awaited = field
			}
		}
	}
	return r
}

// Format writes the text in the standard's form, with dates in UTC.
func (r ReceiptText) Format(submitted, done time.Time, excerpt string) string {
	const layout = "0601021504"
	return "id:" + r.ID + " sub:001 dlvrd:" + r.Delivered + " submit date:" + submitted.UTC().Format(layout) +
		" done date:" + done.UTC().Format(layout) + " stat:" + r.State + " err:" + r.Code + " text:" + excerpt
}
