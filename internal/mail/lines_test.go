package mail

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var lineEnds = regexp.MustCompile("\r\n|\r|\n")

func normalised(text string) string {
	return lineEnds.ReplaceAllStringFunc(text, func(end string) string {
		if end == "\r" {
			return " "
		}
		return "\r\n"
	})
}

func through(dots Dots, text string, chunk int) (out string, consumed int, ended bool) {
	var b strings.Builder
	lines := Lines{To: &b, Dots: dots}
	for piece := range slices.Chunk([]byte(text), chunk) {
		n, _ := lines.Write(piece)
		consumed += n
	}
	if dots != Unstuff {
		_ = lines.Close()
	}
	return b.String(), consumed, lines.Ended()
}

// checkLines compares [Lines] with the rules applied to the whole text at once.
func checkLines(t interface{ Errorf(string, ...any) }, text string, chunk int) {
	end := strings.Index("\r\n"+text+"\r\n.\r\n", "\r\n.\r\n")
	data := (text + "\r\n")[:end]
	want := normalised(strings.ReplaceAll("\r\n"+data, "\r\n.", "\r\n")[2:])
	if got, consumed, ended := through(Unstuff, text+"\r\n.\r\nNOOP", chunk); got != want || consumed != end+3 || !ended {
		t.Errorf("taking in %q gave %q after %d bytes, want %q after %d", text, got, consumed, want, end+3)
	}

	kept, _, _ := through(KeepDots, text+"\r\n", chunk)
	if want := normalised(text + "\r\n"); kept != want {
		t.Errorf("normalising %q gave %q, want %q", text, kept, want)
	}
	stuffed, _, _ := through(Stuff, text+"\r\n", chunk)
	if back, consumed, _ := through(Unstuff, stuffed+".\r\n", chunk); back != kept || consumed != len(stuffed)+3 {
		t.Errorf("%q went out as %q and came back as %q", text, stuffed, back)
	}
}

func TestLinesFollowTheRulesInAnyChunks(t *testing.T) {
	pieces := rapid.SliceOf(rapid.SampledFrom([]string{"\r", "\n", "\r\n", ".", "x"}))
	rapid.Check(t, func(t *rapid.T) {
		checkLines(t, strings.Join(pieces.Draw(t, "text"), ""), rapid.IntRange(1, 20).Draw(t, "chunk"))
	})
}

func FuzzLines(f *testing.F) {
	f.Add("a\n.\r\n..\r.\r\r\n", uint8(2))
	f.Fuzz(func(t *testing.T, text string, chunk uint8) { checkLines(t, text, int(chunk)+1) })
}
