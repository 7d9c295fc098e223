package sms

import (
	"errors"
	"iter"

	"github.com/weir/weir"
)

// The elements of a user data header that matter here (TS 23.040, 9.2.3.24).
const (
	elementPart         = 0x00
	elementWidePart     = 0x08
	elementSingleShift  = 0x24
	elementLockingShift = 0x25
)

// CutHeader takes the header from the front of user data, and returns its elements.
func CutHeader(userData []byte) (header string, rest []byte, _ error) {
	if len(userData) == 0 || int(userData[0]) >= len(userData) {
		return "", nil, errors.New("the user data header is longer than the message")
	}
	end := 1 + int(userData[0])
	return string(userData[1:end]), userData[end:], nil
}

// ParseHeader returns the elements of a header that stands alone.
func ParseHeader(raw []byte) (string, error) {
	header, rest, err := CutHeader(raw)
	if err != nil || len(rest) > 0 {
		return "", errors.New("its first byte must count the others")
	}
	return header, nil
}

// AppendHeader appends a header with its length, or nothing if it is empty.
func AppendHeader(dst []byte, header string) []byte {
	if header == "" {
		return dst
	}
	return append(append(dst, byte(len(header))), header...)
}

func headerSize(header string) int { return len(header) + min(len(header), 1) }

// elements yields each element whole: id, length and data. The last may be cut short.
func elements(header string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for header != "" {
			size := len(header)
			if size >= 2 {
				size = min(size, 2+int(header[1]))
			}
			if !yield(header[:size]) {
				return
			}
			header = header[size:]
		}
	}
}

// PartIn returns the place that a header gives its message, or zero.
func PartIn(header string) (part weir.Part) {
	for e := range elements(header) {
		if len(e) == 5 && e[0] == elementPart {
			part = NewPart(int(e[2]), e[4], e[3])
		} else if len(e) == 6 && e[0] == elementWidePart {
			part = NewPart(int(e[2])<<8|int(e[3]), e[5], e[4])
		}
	}
	return part
}

// NewPart returns zero for numbers that a handset would ignore, and for the only part.
func NewPart(ref int, index, total uint8) weir.Part {
	if total < 2 || index < 1 || index > total {
		return weir.Part{}
	}
	return weir.Part{Ref: ref, Index: int(index), Total: int(total)}
}

func withoutPart(header string) (rest string) {
	for e := range elements(header) {
		if e[0] != elementPart && e[0] != elementWidePart {
			rest += e
		}
	}
	return rest
}

func partElement(p weir.Part) string {
	return string([]byte{elementPart, 3, byte(p.Ref), byte(p.Total), byte(p.Index)})
}

func hasNationalTable(header string) bool {
	for e := range elements(header) {
		if e[0] == elementSingleShift || e[0] == elementLockingShift {
			return true
		}
	}
	return false
}
