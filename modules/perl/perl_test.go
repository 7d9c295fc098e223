package perl

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/weirtest"
)

func build(t *testing.T, keys, plugin string) *weirtest.Router {
	t.Helper()
	_, err := exec.LookPath("perl")
	weirtest.Need(t, err)
	r, err := weirtest.NewRouter(t, "type: perl, script: p.pl, "+keys, map[string]string{"p.pl": plugin})
	weirtest.Must(t, err)
	return r
}

// withRoute returns a plugin that has neither `use strict` nor a final true value, like the vendor's example.
func withRoute(body string) string {
	return "sub create_config { return qq{$_[0]/$_[1]} }\nsub route { ($request, $response) = @_; $qe = $request->{qe};\n" + body + "; return 0 }\n"
}

func TestWhatAPluginSeesAndReturns(t *testing.T) {
	for body, want := range map[string]string{
		`$response->{route} = join ' ', $request->{config}, @$qe{qw(CONNECTOR USERNAME SOURCEADDR DESTADDR MESSAGE CHARCODE)}`: "r/cfg in bakery Shop 4670 Bread \x00 noon 1",
		`print "noise\n"; <STDIN>; $, = $\ = 'x'; $response->{route} = "\x{416}"`:                                              "Ж",
		`$qe->{ROUTE} = 'b'`: "b", `1`: "c", `return 3`: "code 3", `return 'north'`: `returned "north", which is not a whole number`,
		`die "no HLR"`: "no HLR at ", `$qe->{MESSAGE} = 'x'`: "the plugin changed MESSAGE", `$qe->{DESTADDR} = "1\0"`: "an address must be text",
	} {
		r := build(t, "instances: 1, config: cfg, to: c", withRoute(body))
		weirtest.Contains(t, r.Route(r.NewCall("4670")), want)
	}
}

func TestChangesAreKeptWhateverThePluginDoesNext(t *testing.T) {
	r := build(t, "", withRoute(`@$qe{qw(0x2101 old DESTADDR DESTADDRTON)} = ('00101', undef, 46701, 1); die`))
	call := r.NewCall("0701")
	m := call.Message
	m.Options["old"], m.Options["kept"] = "x", "\xff\x00"
	weirtest.Contains(t, r.Route(call), "p.pl line 3")
	weirtest.Equal(t, "the message", fmt.Sprint(m.Options, m.To[0].Address, m.To[0].Type), "map[0x2101:00101 kept:\xff\x00]46701{1 0}")
}

func TestAHungOrDeadProcessIsReplacedAlone(t *testing.T) {
	r := build(t, "instances: 2, timeout: 2s", withRoute(`
		if ($qe->{DESTADDR} eq 'hang') { open my $f, '>', $qe->{file}; print $f fork || sleep 600; close $f; sleep 600 }
		exit if $qe->{DESTADDR} eq 'exit'; $response->{route} = $$`))
	pids := func() (seen []string) {
		weirtest.Eventually(t, "both answer", func() bool {
			if pid := r.Route(r.NewCall("1")); !slices.Contains(seen, pid) && !strings.Contains(pid, " ") {
				seen = append(seen, pid)
			}
			return len(seen) == 2
		})
		return seen
	}
	file := t.TempDir() + "/grandchild"
	for to, want := range map[string]string{"hang": "did not return in time", "exit": "process ended"} {
		before, call := pids(), r.NewCall(to)
		call.Message.Options["file"] = file
		weirtest.Contains(t, r.Route(call), want)
		if after := pids(); slices.Contains(before, after[0]) == slices.Contains(before, after[1]) {
			t.Errorf("the processes were %v, and are %v", before, after)
		}
	}
	grandchild, err := os.ReadFile(file)
	weirtest.Must(t, err)
	weirtest.Eventually(t, "the hung one's child has gone", func() bool {
		stat, err := os.ReadFile("/proc/" + string(grandchild) + "/stat")
		return err != nil || bytes.Contains(stat, []byte(") Z "))
	})
}

func TestAPluginThatCannotLoadSaysWhyAndLetsNothingPast(t *testing.T) {
	for plugin, want := range map[string]string{"\nsub other { ( }": "p.pl line 2", "sub create_config { die qq{no table\\n} }": "loading the plugin: no table"} {
		r := build(t, "to: c, timeout: 1m", plugin)
		weirtest.Contains(t, r.Route(r.NewCall("1")), want)
	}
}

func TestWaitingForAProcessIsNoTimeOut(t *testing.T) {
	r := build(t, "instances: 1, workers: 50, timeout: 1s", withRoute(`select undef, undef, undef, 0.1; $response->{route} = 'a'`))
	var callers sync.WaitGroup
	for range 15 {
		callers.Go(func() { weirtest.Equal(t, "the route", r.Route(r.NewCall("1")), "a") })
	}
	callers.Wait()
}

func TestTheResultOfASendIsTold(t *testing.T) {
	r := build(t, "hooks: after_send, to: c", `sub after_send { die "result $_[0]{result}\n" } sub route { die }`)
	call := r.NewCall("1")
	weirtest.Equal(t, "the route", r.Route(call), "c")
	call.Hook, call.Outcome = weir.AfterSend, &weir.Outcome{Result: weir.Result{Err: &weir.Error{Code: 69}}}
	_, err := r.Ask(t.Context(), call)
	weirtest.Equal(t, "the error", fmt.Sprint(err), "after_send: result 69")
}

func FuzzFrame(f *testing.F) {
	f.Add(appendFrame(nil, []string{"", "0", "north"}))
	f.Fuzz(func(t *testing.T, stream []byte) {
		if texts, err := readFrame(bufio.NewReader(bytes.NewReader(stream))); err == nil && !bytes.HasPrefix(stream, appendFrame(nil, texts)) {
			t.Fatalf("%q is not what was read", texts)
		}
	})
}
