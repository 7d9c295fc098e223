package wire

import (
	"bufio"
	"errors"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func read(stream string) (Frame, error) {
	return Read(bufio.NewReaderSize(strings.NewReader(stream), MaxSize))
}

func TestAFrameSurvivesTheWire(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := Frame{
			rapid.IntRange(0, LastTRN).Draw(t, "trn"), rapid.Bool().Draw(t, "result"), rapid.IntRange(0, 99).Draw(t, "op"),
			rapid.SliceOfN(rapid.StringMatching(`[0-9A-F:]{0,9}`), 1, MessageFields).Draw(t, "fields"),
		}
		if got, err := read("\r\n" + string(want.AppendTo(nil))); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

func TestDamagedFrames(t *testing.T) {
	for text, want := range map[string]error{
		"01/00026/O/31/4000/0539/BC": BadChecksum, "01/00035/O/31/4000/0539/BB": BadSyntax, "hello": ErrNoFrame, strings.Repeat("0", MaxSize): ErrNoFrame,
	} {
		if _, err := read("\x02" + text + "\x03"); !errors.Is(err, want) {
			t.Errorf("%.40q gave %v", text, err)
		}
	}
}

func FuzzFrame(f *testing.F) {
	f.Add("\x0201/00026/O/31/4000/0539/BB\x03")
	f.Add("020108")
	f.Fuzz(func(t *testing.T, stream string) {
		_, _ = ParseServices(stream)
		frame, err := read(stream)
		if err != nil {
			return
		}
		_, _, _ = frame.Result()
		if _, err := read(string(frame.Ack().AppendTo(nil))); err != nil {
			t.Fatalf("the result of %+v cannot be read: %v", frame, err)
		}
	})
}
