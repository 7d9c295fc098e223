package wire

import (
	"bufio"
	"bytes"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func reader(stream []byte) *bufio.Reader { return bufio.NewReaderSize(bytes.NewReader(stream), 64) }

func TestAMessageSurvivesTheWire(t *testing.T) {
	word, octet := rapid.StringMatching(`[^\x00]{0,5}`), rapid.Uint8()
	rapid.Check(t, func(t *rapid.T) {
		want := Message{
			ServiceType: word.Draw(t, "service"), From: Address{Text: word.Draw(t, "from")}, To: []Address{{Text: word.Draw(t, "to")}},
			ESMClass: octet.Draw(t, "class"), Coding: octet.Draw(t, "coding"), Validity: word.Draw(t, "validity"),
			Short: string(rapid.SliceOfN(octet, 0, MaxShort).Draw(t, "short")),
		}
		for _, tag := range rapid.SliceOf(rapid.Uint16()).Draw(t, "tags") {
			want.TLVs += TLV(Tag(tag), word.Draw(t, "value"))
		}
		p, err := Read(reader(want.AppendTo(nil, SubmitSM, 7)))
		if got, status := ParseMessage(p); err != nil || status != OK || p.Sequence != 7 || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v, %v", got, status, err)
		}
	})
}

func FuzzPDU(f *testing.F) {
	f.Add((&Message{To: []Address{{Text: "1"}}, Short: "hello", TLVs: TLV(TagPayload, "x")}).AppendTo(nil, SubmitSM, 1))
	f.Add(PDU{Command: SubmitMulti, Body: "\x00\x00\x00\x00\x02\x01\x00\x00a\x00\x02list\x00"}.AppendTo(nil))
	f.Add(PDU{Command: BindReceiver, Body: Bind{"user", "secret", "", Version34}.Body()}.AppendTo(nil))
	f.Fuzz(func(t *testing.T, stream []byte) {
		p, err := Read(reader(stream))
		if err != nil {
			return
		}
		if !bytes.HasPrefix(stream, p.AppendTo(nil)) {
			t.Fatalf("%+v is not what was read", p)
		}
		_, _ = ParseBind(p.Body)
		_, _ = ParseCancel(p.Body)
		_, _ = ParseQuery(p.Body)
		if m, status := ParseMessage(p); status == OK && p.Command == SubmitSM && string(m.AppendTo(nil, SubmitSM, 1)[headerSize:])+m.Junk != p.Body {
			t.Fatalf("%+v is not what was read", m)
		}
	})
}

func TestTimes(t *testing.T) {
	now := time.Date(2027, 1, 31, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"": "", "000000000000000R": "", "000001023000000R": "270201143000000+", "010000000090000R": "280131120130000+",
		"270201120000508+": "270201100000500+", "270201120000020-": "270201170000000+", "990000000000000R": "991231235959000+",
		"271301120000000+": "bad", "270201120000099+": "bad", "2702011200": "bad", "270201120000000Z": "bad", "27020112000 000+": "bad",
	} {
		parsed, ok := ParseTime(text, now)
		if got := FormatTime(parsed); ok && got != want || !ok && want != "bad" {
			t.Errorf("%q gave %q, %v; want %q", text, got, ok, want)
		}
	}
}

func TestAnyFractionIsOneDigitOfTenths(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		moment := time.Unix(rapid.Int64Range(1e9, 4e9).Draw(t, "s"), rapid.Int64Range(0, 1e9-1).Draw(t, "ns"))
		if parsed, ok := ParseTime(FormatTime(moment), time.Time{}); !ok || !parsed.Equal(moment.Truncate(time.Second/10)) {
			t.Fatalf("%v became %s", moment, FormatTime(moment))
		}
	})
}

func FuzzTime(f *testing.F) {
	f.Add("270201120000508+")
	f.Add("000001023000000R")
	f.Fuzz(func(t *testing.T, text string) {
		if parsed, ok := ParseTime(text, time.Now()); ok && !parsed.IsZero() && len(FormatTime(parsed)) != 16 {
			t.Fatalf("%q became %q", text, FormatTime(parsed))
		}
	})
}

func TestReceiptTexts(t *testing.T) {
	for text, want := range map[string]ReceiptText{
		"id:1a sub:001 dlvrd:001 submit date:2701041200 done date:2701041201 stat:DELIVRD err:000 text:id:9": {"1a", "001", "DELIVRD", "000"},
		"Stat:UNDELIV ID: ab err: Text:":      {"ab", "", "UNDELIV", ""},
		"id: sub:001 stat:DELIVRD\x00":        {"", "", "DELIVRD", ""},
		"msgid:5 id:6 id:7 text:stat:DELIVRD": {ID: "6"},
	} {
		if got := ParseReceiptText(text); got != want {
			t.Errorf("%q gave %+v", text, got)
		}
	}
}

func FuzzReceiptText(f *testing.F) {
	f.Add("id:1 stat:DELIVRD text:x")
	f.Fuzz(func(t *testing.T, excerpt string) {
		ParseReceiptText(excerpt)
		want := ReceiptText{"7", "000", "UNDELIV", ""}
		if got := ParseReceiptText(want.Format(time.Now(), time.Now(), excerpt)); got != want {
			t.Fatalf("the excerpt changed the fields to %+v", got)
		}
	})
}
