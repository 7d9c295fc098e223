package test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/weir/weir/internal/weirtest"
	"github.com/weir/weir/test/rig"
)

// TestScripts runs scripts/*.txtar. Beside testscript's own commands they have:
//
//	await PATTERN PROGRAM ARG...   run a program until its output matches
//	capture NAME PATTERN           set a variable to the pattern's group in the last output
//	expand FILE                    fill in the variables in a file, such as $ADDR1 to $ADDR4
//	example NAME FILE...           copy an example to weir.yaml, and the files that it needs
//	freeports FILE PORT...         replace the ports in a file by those of $ADDR1, $ADDR2...
func TestScripts(t *testing.T) {
	examples, err := filepath.Abs("../examples")
	weirtest.Must(t, err)
	testscript.Run(t, testscript.Params{
		Dir: "scripts",
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", filepath.Dir(binary)+":"+env.Getenv("PATH"))
			for n := 1; n <= 4; n++ {
				env.Setenv(fmt.Sprint("ADDR", n), rig.FreeAddress())
			}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"await": await,
			"capture": func(ts *testscript.TestScript, _ bool, args []string) {
				match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
				if match == nil {
					ts.Fatalf("no match")
				}
				ts.Setenv(args[0], match[1])
			},
			"expand": func(ts *testscript.TestScript, _ bool, args []string) {
				write(ts, args[0], os.Expand(ts.ReadFile(args[0]), ts.Getenv))
			},
			"example": func(ts *testscript.TestScript, _ bool, args []string) {
				write(ts, "weir.yaml", ts.ReadFile(filepath.Join(examples, args[0])))
				for _, file := range args[1:] {
					write(ts, file, ts.ReadFile(filepath.Join(examples, file)))
				}
			},
			"freeports": func(ts *testscript.TestScript, _ bool, args []string) {
				for i, port := range args[1:] {
					write(ts, args[0], strings.ReplaceAll(ts.ReadFile(args[0]), "127.0.0.1:"+port, ts.Getenv(fmt.Sprint("ADDR", i+1))))
				}
			},
		},
	})
}

func write(ts *testscript.TestScript, file, text string) {
	ts.Check(os.WriteFile(ts.MkAbs(file), []byte(text), 0o600))
}

func await(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	for deadline := time.Now().Add(weirtest.Patience); ; time.Sleep(50 * time.Millisecond) {
		if ts.Exec(args[1], args[2:]...) == nil && pattern.MatchString(ts.ReadFile("stdout")) {
			return
		} else if time.Now().After(deadline) {
			ts.Fatalf("gave up waiting")
		}
	}
}
