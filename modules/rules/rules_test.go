package rules

import (
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/weirtest"
)

func build(t *testing.T, rules, table string) *weirtest.Router {
	t.Helper()
	r, err := weirtest.NewRouter(t, "type: rules, to: c, rules: ["+rules+"]", map[string]string{"t": table})
	weirtest.Must(t, err)
	return r
}

func TestConditions(t *testing.T) {
	for condition, want := range map[string]string{
		"kind: SMS": "ac", "source: [other, in]": "aa", "user: florist": "cc", "from: shop": "ac", "from_prefix: sh": "aa", "from_domain: example.com": "ca",
		"to: '+4670'": "ac", "to_prefix: [+46, x]": "ac", "to_prefix: 467000": "cc", "to_domain: .Example.net": "ca", "to_domain: example.net": "cc",
		"keyword: BREAD": "ac", "options: {network: '00101'}": "aa", "options: {network: '101'}": "cc", "kind: sms, user: florist": "cc",
	} {
		r, got := build(t, "{route: a, "+condition+"}", ""), ""
		for _, to := range []string{"4670", "bob@mail.example.net"} {
			call := r.NewCall(to)
			call.Message.Options["network"] = "00101"
			got += r.Route(call)
		}
		weirtest.Equal(t, condition, got, want)
	}
}

func TestTheChoiceAmongThoseThatAreUp(t *testing.T) {
	const table = "prefix;route;cost\n46;c\n4670;a;0,05\n4670;B;0,02\n+46701;a\n46701;b\n"
	for _, c := range []struct {
		rule, to   string
		down, left []string
		want       string
	}{
		{"route: [a, b]", "1", nil, nil, "a"}, {"route: [a, b]", "1", []string{"a"}, nil, "b"}, {"route: [a, b]", "1", []string{"a", "b"}, nil, "a"},
		{"route: [a, b]", "1", nil, []string{"a"}, "b"}, {"route: [a, b]", "1", []string{"b"}, []string{"a"}, "a"},
		{"route: [a, b, c], costs: [3, 1.5, 2]", "1", nil, nil, "b"}, {"route: [a, b, c], costs: [3, 1.5, 2]", "1", []string{"b"}, nil, "c"},
		{"route: [a, b], weights: [0, 1]", "1", nil, nil, "b"}, {"route: [a, b], weights: [0, 1]", "1", []string{"b"}, nil, "a"},
		{"table: t", "46709", nil, nil, "b"}, {"table: t", "+46709", []string{"b"}, nil, "a"}, {"table: t", "467012", nil, nil, "a"},
		{"table: t}, {refuse: no way", "47", nil, nil, "refused: no way"},
	} {
		r := build(t, "{"+c.rule+"}", table)
		call := r.NewCall(c.to)
		r.Down, call.Left = c.down, c.left
		weirtest.Equal(t, c.rule+" for "+c.to, r.Route(call), c.want)
	}
}

func TestTheColumnsOfATable(t *testing.T) {
	for _, table := range []string{"46\ta\t\t0\n46\tb\t\t9\n", "prefix,route,weight\n46,a,0\n46,b,9\n", "46,a\n46,b,5\n"} {
		r := build(t, "{table: t}", table)
		weirtest.Equal(t, table, r.Route(r.NewCall("46")), "b")
	}
}

func TestALaterPartGoesByTheKeywordOfTheFirst(t *testing.T) {
	r := build(t, "{keyword: cake, route: a}", "")
	call := r.NewCall("4000")
	call.Message.Part, call.Message.Received = weir.Part{Index: 2, Total: 2}, time.Now()
	weirtest.Contains(t, r.Route(call), "waiting for the first part")
	call.Message.Options["keyword"] = "CAKE"
	weirtest.Equal(t, "the route", r.Route(call), "a")
}

func TestWeightsShareTheMessages(t *testing.T) {
	r, got := build(t, "{route: [a, b, c], weights: [3, 1, 9], costs: [1, 1, 2]}", ""), map[string]int{}
	for range 4000 {
		got[r.Route(r.NewCall("1"))]++
	}
	// That is seven standard deviations either way.
	if got["a"] < 2800 || got["a"] > 3200 || got["c"] != 0 {
		t.Errorf("got %v", got)
	}
}

func TestBadRulesSayWhy(t *testing.T) {
	for rule, want := range map[string]string{
		"user: x": "rules[0]: a rule needs one of", "route: aa": `unknown target "aa"`, "route: [a, b], costs: 1": "costs: give one for each",
		"route: r": "routing cycle", "table: t": `t:2: unknown route "north"`, "route: a, kind: fax": "kind",
	} {
		_, err := weirtest.NewRouter(t, "type: rules, rules: [{"+rule+"}]", map[string]string{"t": "46\ta\n47\tnorth\n"})
		weirtest.Contains(t, fmt.Sprint(err), want)
	}
}
