// Package sms holds what all SMS protocols share: alphabets, headers, long
// messages, numbers and the states of a receipt. It does no I/O.
//
// Nothing here replaces or drops a character. What cannot be kept is an error.
package sms

import (
	"encoding/binary"
	"errors"
	"fmt"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/weir/weir"
)

const escape = 0x1b

// The default alphabet and its extension, from 3GPP TS 23.038, 6.2.1.
var (
	gsmBasic = []rune("@£$¥èéùìòÇ\nØø\rÅåΔ_ΦΓΛΩΠΨΣΘΞ\x1bÆæßÉ !\"#¤%&'()*+,-./0123456789:;<=>?" +
		"¡ABCDEFGHIJKLMNOPQRSTUVWXYZÄÖÑÜ§¿abcdefghijklmnopqrstuvwxyzäöñüà")
	gsmExtended = map[byte]rune{0x0a: '\f', 0x14: '^', 0x28: '{', 0x29: '}', 0x2f: '\\', 0x3c: '[', 0x3d: '~', 0x3e: ']', 0x40: '|', 0x65: '€'}
)

// gsmOf holds the septets for each character up to the highest that has any.
var gsmOf = func() []string {
	table := make([]string, '€'+1)
	for septet, r := range gsmBasic {
		table[r] = string([]byte{byte(septet)})
	}
	for septet, r := range gsmExtended {
		table[r] = string([]byte{escape, septet})
	}
	table[escape] = ""
	return table
}()

// Encode returns valid UTF-8 in an alphabet, or false if that lacks one of its characters.
func Encode(text string, alphabet weir.Alphabet) ([]byte, bool) {
	data := make([]byte, 0, len(text))
	for _, r := range text {
		switch {
		case alphabet == weir.GSM && int(r) < len(gsmOf) && gsmOf[r] != "":
			data = append(data, gsmOf[r]...)
		case alphabet == weir.ASCII && r < 0x80, alphabet == weir.Latin1 && r < 0x100:
			data = append(data, byte(r))
		case alphabet == weir.UCS2:
			for _, unit := range utf16.AppendRune(make([]uint16, 0, 2), r) {
				data = binary.BigEndian.AppendUint16(data, unit)
			}
		default:
			return nil, false
		}
	}
	return data, true
}

// EncodeOrWiden is [Encode], and turns to UCS-2 if the alphabet will not do.
func EncodeOrWiden(text string, alphabet weir.Alphabet) ([]byte, weir.Alphabet) {
	if data, ok := Encode(text, alphabet); ok {
		return data, alphabet
	}
	data, _ := Encode(text, weir.UCS2) // has every character
	return data, weir.UCS2
}

// Decode returns the text that data stands for.
func Decode(data []byte, alphabet weir.Alphabet) (string, error) {
	if alphabet >= weir.Binary {
		return "", errors.New("the message is binary")
	}
	text := make([]byte, 0, len(data))
	for at := 0; at < len(data); {
		r, size := character(data[at:], alphabet)
		if r < 0 {
			return "", fmt.Errorf("byte %d of the text (%#02x) is not %s", at+1, data[at], alphabetNames[alphabet])
		}
		text, at = utf8.AppendRune(text, r), at+size
	}
	return string(text), nil
}

var alphabetNames = map[weir.Alphabet]string{weir.GSM: "GSM 03.38", weir.ASCII: "ASCII", weir.UCS2: "UCS-2"}

// character returns the first character of data, or -1, and the bytes that must stay together for it.
func character(data []byte, alphabet weir.Alphabet) (r rune, size int) {
	switch first := data[0]; {
	case alphabet == weir.UCS2:
		return wideCharacter(data)
	case alphabet == weir.Latin1, alphabet == weir.ASCII && first < 0x80:
		return rune(first), 1
	case alphabet != weir.GSM || first >= 0x80 || first == escape && len(data) == 1:
		return -1, 1
	case first != escape:
		return gsmBasic[first], 1
	}
	if r, ok := gsmExtended[data[1]]; ok {
		return r, 2
	}
	return -1, 2
}

func wideCharacter(data []byte) (r rune, size int) {
	if len(data) < 2 {
		return -1, 1
	}
	if r = rune(binary.BigEndian.Uint16(data)); !utf16.IsSurrogate(r) {
		return r, 2
	}
	if len(data) >= 4 {
		if r = utf16.DecodeRune(r, rune(binary.BigEndian.Uint16(data[2:]))); r != utf8.RuneError {
			return r, 4
		}
	}
	return -1, 2
}
