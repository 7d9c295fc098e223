package retry

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func read(t *testing.T, text string) (Scheme, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "scheme")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return ReadEMG(path)
}

func TestEMGsFormat(t *testing.T) {
	for text, want := range map[string]string{
		"M* 1 2 3 10 45 1 # busy\nL* 2 2 3 10 5 4\n4 0x0B 0 0 0 0 0\n* * 0 0 0 60 1": "[{1 45s 0} {11 0s 1} {0 1m0s 0}]",
		"Retries\r\ncommand,error,a,b,c,hold,flags\r\nm*,1,2,3,10,45,1\r\n":          "[{1 45s 0}]",
		"M* 1 2 3 10 45 1\nM* 2 45\n":                                                "scheme:2: a line has seven columns", "M* 1 2 3 10 soon 1": "scheme:1: the hold delay", "hello": "no line",
	} {
		if scheme, err := read(t, text); !strings.Contains(fmt.Sprint(scheme, err), want) {
			t.Errorf("%q gave %v, %v", text, scheme, err)
		}
	}
}

func FuzzLine(f *testing.F) {
	f.Add("M* 1 2 3 10 45 1 # busy")
	f.Fuzz(func(t *testing.T, text string) {
		if line, err := readLine(strings.Fields(text)); err == nil && line.Hold < 0 {
			t.Fatalf("the hold is %v", line.Hold)
		}
	})
}
