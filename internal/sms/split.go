package sms

import (
	"fmt"

	"github.com/weir/weir"
)

// body is user data without its header.
type body struct {
	coding   uint8
	alphabet weir.Alphabet
	data     []byte
}

// inSeptets reports whether the text travels as GSM septets, if need be after the carrier has converted it.
func (b body) inSeptets() bool { return b.alphabet <= weir.Latin1 && b.coding != CodingLatin1 }

// room is what an SMS holds beside a header of so many octets, in septets or in octets.
func (b body) room(header int) int {
	if b.inSeptets() {
		return (userDataSize - header) * 8 / 7
	}
	return userDataSize - header
}

// take returns how many bytes of data fit into the room, without cutting a character.
func (b body) take(data []byte, room int) (taken int) {
	for taken < len(data) {
		r, size := character(data[taken:], b.alphabet)
		cost := size
		if b.inSeptets() && r >= 0 {
			cost = max(size, len(gsmOf[r]))
		}
		if room -= cost; room < 0 {
			break
		}
		taken += size
	}
	return taken
}

func (b body) fits(header string) bool {
	if b.coding == CodingLatin1 && header == "" {
		// Carriers that take Latin-1 take 160 characters of it, as they send it on in septets.
		b.coding = CodingDefault
	}
	room := b.room(headerSize(header))
	if b.alphabet == weir.GSM {
		return len(b.data) <= room
	}
	return room >= 0 && b.take(b.data, room) == len(b.data)
}

// split cuts the data into pieces that each fit beside the header and their place.
func (b body) split(header string, form Form) (pieces [][]byte, _ error) {
	size := headerSize(header + partElement(weir.Part{}))
	if form == SAR {
		size++ // the carrier may make a header with a wide reference
	}
	for data := b.data; len(data) > 0 || pieces == nil; {
		n := b.take(data, b.room(size))
		if n == 0 || len(pieces) == maxParts {
			return nil, fmt.Errorf("the message does not fit into %d parts", maxParts)
		}
		pieces, data = append(pieces, data[:n]), data[n:]
	}
	return pieces, nil
}

// CountParts returns how many SMS a message takes with a header in each.
func CountParts(p *weir.SMSParams, data []byte) (int, error) {
	b := body{p.Coding, p.Alphabet, data}
	if b.fits(p.Header) {
		return 1, nil
	}
	pieces, err := b.split(withoutPart(p.Header), UDH)
	return len(pieces), err
}
