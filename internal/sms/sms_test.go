package sms

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/weir/weir"
)

func message(text string, usual weir.Alphabet) *weir.Message {
	data, alphabet := EncodeOrWiden(text, usual)
	return &weir.Message{To: []weir.Recipient{{}}, Content: weir.Bytes(data), SMS: &weir.SMSParams{Alphabet: alphabet, Coding: CodingOf(alphabet)}}
}

func ref() uint8 { return 7 }

func TestWhereTextIsSplit(t *testing.T) {
	a := func(n int) string { return strings.Repeat("a", n) }
	for text, want := range map[string][]int{
		a(160): {160}, a(161): {153, 8}, a(158) + `\`: {160}, a(159) + `\`: {153, 8}, a(152) + "€" + a(9): {152, 11},
		a(68) + "🌊": {140}, a(69) + "🌊": {134, 8}, a(66) + "🌊" + a(9): {132, 22},
	} {
		segments, err := Dialect{Long: UDH}.Segments(message(text, weir.GSM), ref)
		var got []int
		for _, s := range segments {
			got = append(got, len(s.Data))
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%q has parts of %v bytes, %v; want %v", text, got, err, want)
		}
	}
	if _, err := (Dialect{Long: UDH}).Segments(message(a(153*maxParts+1), weir.GSM), ref); weir.Classify(err).Class != weir.Permanent {
		t.Errorf("too many parts gave %v", err)
	}
}

func TestNoCharacterIsLostBetweenAnyTwoPeers(t *testing.T) {
	alphabets := rapid.SampledFrom([]weir.Alphabet{weir.GSM, weir.ASCII, weir.Latin1})
	rapid.Check(t, func(t *rapid.T) {
		letters := rapid.SampledFrom([]string{"a@", "a{€", "aé`", "aΔ", "aж🌊"}).Draw(t, "letters")
		text := rapid.StringOfN(rapid.RuneFrom([]rune(letters)), 0, 700, -1).Draw(t, "text") + strings.Repeat("a", rapid.IntRange(0, 400).Draw(t, "more"))
		d := Dialect{Usual: alphabets.Draw(t, "to"), Packed: rapid.Bool().Draw(t, "packed"), Long: UDH}
		m := message(text, alphabets.Draw(t, "from"))
		m.SMS.Header = rapid.SampledFrom([]string{"", "\x05\x04\x0b\x84\x23\xf0"}).Draw(t, "header")
		segments, err := d.Segments(m, ref)
		if err != nil {
			t.Fatal(err)
		}
		var parts []*weir.Message
		for _, s := range segments {
			part := message("", weir.GSM)
			d.Read(part, s.Coding, s.Header, s.Data)
			// Each part must stand alone, and fit once a carrier has made septets of it.
			alone, err := Text(part)
			bits := 8 * len(s.Data)
			if septets, ok := Encode(alone, weir.GSM); ok && s.Coding == CodingDefault {
				bits = 7 * len(septets)
			} else if s.Coding == CodingDefault {
				bits = 7 * len(s.Data)
			}
			if parts = append(parts, part); err != nil || 8*headerSize(s.Header)+bits > 8*userDataSize {
				t.Fatalf("a part has %d bits: %v", bits, err)
			}
		}
		whole, err := Whole{}.Join(parts)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := Text(whole); got != text || whole.SMS.Header != m.SMS.Header {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func TestJoiningMendsCutCharactersAndMixedAlphabets(t *testing.T) {
	raw := func(data string, alphabet weir.Alphabet) *weir.Message {
		return &weir.Message{To: []weir.Recipient{{}}, Content: weir.Bytes(data), SMS: &weir.SMSParams{Alphabet: alphabet}}
	}
	whole, err := Whole{}.Join([]*weir.Message{raw("a\x1b", weir.GSM), raw("\x65", weir.GSM), raw("\xd8\x3c", weir.UCS2), raw("\xdf\x0a", weir.UCS2)})
	if err != nil {
		t.Fatal(err)
	}
	if text, err := Text(whole); text != "a€🌊" {
		t.Errorf("got %q, %v", text, err)
	}
}

func TestTheGSMTable(t *testing.T) {
	got, _ := Encode("@$_Ç¤¡§¿à\f^{}\\[~]|€", weir.GSM)
	if want := "\x00\x02\x11\x09\x24\x40\x5f\x60\x7f\x1b\x0a\x1b\x14\x1b\x28\x1b\x29\x1b\x2f\x1b\x3c\x1b\x3d\x1b\x3e\x1b\x40\x1b\x65"; string(got) != want || len(gsmBasic) != 128 {
		t.Errorf("got %q", got)
	}
	for _, text := range []string{"`", "\x1b", "\t", "ç"} {
		if _, ok := Encode(text, weir.GSM); ok {
			t.Errorf("%q was encoded", text)
		}
	}
}

func TestNumbersAndSenders(t *testing.T) {
	for text, want := range map[string]string{"+1 555-0100": "1 15550100", "4000": "2 4000", " Bakery ": "5 Bakery", "24-7": "5 24-7", "": "", "a\x00b": "", "+": ""} {
		address, numberType, err := ParseSender(text)
		if got := string('0'+numberType.TON) + " " + address; err == nil && got != want || err != nil && want != "" {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
}

func FuzzUserData(f *testing.F) {
	f.Add([]byte("\x05\x00\x03\x2a\x02\x01hello\x1b\x65"), uint8(0))
	f.Add([]byte("\x06\x08\x04\x01\x02\x02\x02\xd8\x3c\xdf\x0a"), uint8(8))
	f.Fuzz(func(t *testing.T, userData []byte, coding uint8) {
		header, data, err := CutHeader(userData)
		if err != nil {
			return
		}
		m := message("", weir.GSM)
		Dialect{Usual: weir.Alphabet(len(data) % 3), Packed: len(data)%2 == 0}.Read(m, coding, header, data)
		if text, err := Text(m); err == nil {
			if again, _ := Encode(text, m.SMS.Alphabet); !utf8.ValidString(text) || !bytes.Equal(again, m.Content.(weir.Bytes)) {
				t.Fatalf("%q is not what was sent", text)
			}
		}
		for _, form := range []Form{UDH, SAR, Payload} {
			if segments, err := (Dialect{Long: form, Packed: true}).Segments(m, ref); err == nil && len(segments) == 0 {
				t.Fatal("there is nothing to send")
			}
		}
	})
}
