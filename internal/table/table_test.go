package table

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func load(dir, text string) (*Table[string], error) {
	path := filepath.Join(dir, "t")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		return nil, err
	}
	return Load(path, func(_ string, cells []string) (string, error) { return strings.Join(cells, "/"), nil })
}

func TestATableAsPeopleSaveIt(t *testing.T) {
	for _, text := range []string{
		"46\t001\n4670\tb c\n", "Prices for 2027\n46*,001\n+46 70,b c\n", "\uFEFF46,001\r\n\r\n+4670,\"b c\"", "Networks\nprefix;network;\n46 ; 001;\n;;\n4670;b c;\n", "sep=|\r46|001\r4670|b c",
		"# a, b\n46   001\n4670  \"b c\"\n", "\xff\xfe4\x006\x00\t\x00\t\x000\x000\x001\x00\n\x004\x006\x007\x000\x00\t\x00b\x00 \x00c\x00",
	} {
		table, err := load(t.TempDir(), text)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		short, _ := table.LongestPrefix("+4671")
		long, _ := table.LongestPrefix("46701")
		if _, found := table.LongestPrefix("4"); short != "001" || long != "b c" || found {
			t.Errorf("%q gave %q and %q", text, short, long)
		}
	}
	for text, want := range map[string]string{"46\ta\n47\n": "t:2: a row needs", "4.67012E+11,a\n": "rounded", "# empty\n": "no row", "prefix,network\n": "no row", "4.670\ta\n": "reformatted", "4\x006\x00": "not text"} {
		if _, err := load(t.TempDir(), text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestTheLongestPrefixWins(t *testing.T) {
	dir, digits := t.TempDir(), rapid.StringMatching(`[01]{1,6}`)
	rapid.Check(t, func(t *rapid.T) {
		number, text, want := digits.Draw(t, "number"), "", ""
		for _, key := range rapid.SliceOfN(digits, 1, 30).Draw(t, "keys") {
			if text += key + "\t" + key + "\n"; strings.HasPrefix(number, key) && len(key) > len(want) {
				want = key
			}
		}
		table, err := load(dir, text)
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := table.LongestPrefix(number); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func FuzzRows(f *testing.F) {
	f.Add("a,\"b\"\"\",\n\"\n1;2\t3")
	f.Fuzz(func(t *testing.T, text string) {
		for line, cells := range (File{Text: text}).Rows() {
			if len(cells) == 0 || cells[len(cells)-1] == "" {
				t.Fatalf("line %d has the cells %q", line, cells)
			}
		}
	})
}
