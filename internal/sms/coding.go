package sms

import "github.com/weir/weir"

// The plain values of data_coding.
const (
	CodingDefault = 0
	CodingASCII   = 1
	CodingLatin1  = 3
	CodingBinary  = 4
	CodingUCS2    = 8
)

// AlphabetOf reads SMPP's data_coding, which from 0x10 on is the scheme of
// TS 23.038, 4. What 0 stands for is the peer's choice, and given as usual.
func AlphabetOf(coding uint8, usual weir.Alphabet) weir.Alphabet {
	const compressed = 0x20
	general := coding >= 0x10 && coding < 0x80 && coding&compressed == 0
	switch group := coding >> 4; {
	case coding == CodingDefault:
		return usual
	case coding == CodingASCII:
		return weir.ASCII
	case coding == CodingLatin1:
		return weir.Latin1
	case coding == CodingUCS2, general && coding&0x0c == CodingUCS2, group == 0xe:
		return weir.UCS2
	case general && coding&0x0c == 0, group == 0xc, group == 0xd, group == 0xf && coding&CodingBinary == 0:
		return weir.GSM
	}
	return weir.Binary
}

// CodingOf returns the plain data_coding for UCS-2 or binary, and 0 for the rest.
func CodingOf(alphabet weir.Alphabet) uint8 {
	switch alphabet {
	case weir.UCS2:
		return CodingUCS2
	case weir.Binary:
		return CodingBinary
	default:
		return CodingDefault
	}
}

// WithClass adds a message class, such as 0 for a flash message, to a plain data_coding.
func WithClass(coding, class uint8) uint8 {
	if coding == CodingUCS2 {
		return 0x10 | coding | class
	}
	// More carriers take this group than the general one, which SMPP calls reserved.
	return 0xf0 | coding | class
}
