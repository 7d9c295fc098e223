package sms

// fillBits is how many bits bring the septets after a header to a septet's boundary (TS 23.040, 9.2.3.24).
func fillBits(header string) int { return (7 - headerSize(header)*8%7) % 7 }

// Pack puts septets side by side, to follow a header.
func Pack(septets []byte, header string) []byte {
	// Seven spare bits would read as @, so they hold a CR. A CR of the text's
	// own in that place is doubled, or it would be taken for one (TS 23.038, 6.1.2.3.1).
	bits := fillBits(header) + 7*len(septets)
	if n := len(septets); n > 0 && (bits%8 == 1 || bits%8 == 0 && septets[n-1] == '\r') {
		septets, bits = append(septets[:n:n], '\r'), bits+7
	}
	packed := make([]byte, (bits+7)/8+1)
	for i, septet := range septets {
		at := fillBits(header) + 7*i
		shifted := uint16(septet&0x7f) << (at % 8)
		packed[at/8] |= byte(shifted)
		packed[at/8+1] |= byte(shifted >> 8)
	}
	return packed[:len(packed)-1]
}

// Unpack undoes [Pack].
func Unpack(packed []byte, header string) []byte {
	septets := make([]byte, 0, len(packed)*8/7)
	at := fillBits(header)
	for ; at+7 <= 8*len(packed); at += 7 {
		pair := uint16(packed[at/8])
		if at/8+1 < len(packed) {
			pair |= uint16(packed[at/8+1]) << 8
		}
		septets = append(septets, byte(pair>>(at%8))&0x7f)
	}
	if n := len(septets); n > 0 && at%8 == 0 && septets[n-1] == '\r' {
		return septets[:n-1]
	}
	return septets
}
