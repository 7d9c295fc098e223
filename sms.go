package weir

// SMSParams are what an SMS has beside its addresses and its content, which is
// the user data after any header. They never change, so messages may share them.
type SMSParams struct {
	FromType NumberType
	// Alphabet says how the content reads. Coding is SMPP's data_coding, which may also hold a message class.
	Alphabet Alphabet
	Coding   uint8
	// Header holds the elements of the user data header, without its length octet.
	Header string
	// TLVs are SMPP's optional parameters as they came. A message_payload keeps
	// its place among them, empty: its value is the content.
	TLVs string
	// WantReceipt makes the carrier's receipt the outcome, in place of its acceptance.
	WantReceipt bool

	// These are SMPP's fields of the same names. ESMClass lacks the bit that announces a header.
	ServiceType                                          string
	ESMClass, ProtocolID, ReplaceIfPresent, DefaultMsgID uint8
}

// NumberType says how an SMS address reads: SMPP's type of number and numbering plan.
type NumberType struct{ TON, NPI uint8 }

// Alphabet says how the content of an SMS stands for text.
type Alphabet uint8

// The alphabets. The values are stored.
const (
	// GSM is GSM 03.38, one septet to a byte.
	GSM Alphabet = iota
	ASCII
	Latin1
	// UCS2 is UTF-16, big-endian.
	UCS2
	// Binary is anything else.
	Binary
)

// SMSReport is a carrier's receipt in its own terms, for a source that passes those on.
type SMSReport struct {
	// State is SMPP's message_state.
	State uint8
	// Code is the carrier's error code, and Text the whole of what it wrote.
	Code, Text string
	// TLVs are those of the receipt, but for its id and state.
	TLVs string
}
