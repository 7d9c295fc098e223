package wire

import "iter"

// Tag names an optional parameter (5.3.2).
type Tag uint16

// The tags that weir reads or writes. All others pass unread.
const (
	TagReceiptedID      Tag = 0x001e
	TagSARRef           Tag = 0x020c
	TagSARTotal         Tag = 0x020e
	TagSARIndex         Tag = 0x020f
	TagInterfaceVersion Tag = 0x0210
	TagNetworkError     Tag = 0x0423
	TagPayload          Tag = 0x0424
	TagMessageState     Tag = 0x0427
)

const (
	tlvHead = 4
	// MaxValue is the longest value of a TLV.
	MaxValue = 0xffff
)

// TLVs are the optional parameters of a PDU as they stand in it, so that order, repeats and empty values are kept.
type TLVs string

// TLV returns one parameter.
func TLV(tag Tag, value string) TLVs {
	return TLVs(string([]byte{byte(tag >> 8), byte(tag), byte(len(value) >> 8), byte(len(value))}) + value)
}

func uint16At(s string) int { return int(s[0])<<8 | int(s[1]) }

// All yields each parameter, up to the first that is cut short.
func (t TLVs) All() iter.Seq2[Tag, string] {
	return func(yield func(Tag, string) bool) {
		for rest := string(t); len(rest) >= tlvHead; {
			end := tlvHead + uint16At(rest[2:])
			if end > len(rest) || !yield(Tag(uint16At(rest)), rest[tlvHead:end]) {
				return
			}
			rest = rest[end:]
		}
	}
}

// Get returns the first value of a tag.
func (t TLVs) Get(want Tag) (string, bool) {
	for tag, value := range t.All() {
		if tag == want {
			return value, true
		}
	}
	return "", false
}

// Edit returns the parameters with the values that change gives, and without those for which it says false.
func (t TLVs) Edit(change func(tag Tag, value string) (string, bool)) TLVs {
	var edited []byte
	for tag, value := range t.All() {
		if value, keep := change(tag, value); keep {
			edited = append(edited, TLV(tag, value)...)
		}
	}
	return TLVs(edited)
}

// split separates the whole parameters from what follows them.
func (t TLVs) split() (whole TLVs, damaged string) {
	size := 0
	for _, value := range t.All() {
		size += tlvHead + len(value)
	}
	return t[:size], string(t[size:])
}
