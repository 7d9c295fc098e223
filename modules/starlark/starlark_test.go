package starlark

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/weirtest"
)

func build(t *testing.T, keys, script string) (*weirtest.Router, error) {
	t.Helper()
	return weirtest.NewRouter(t, "type: starlark, script: s.star, "+keys, map[string]string{"s.star": script, "t.csv": "4670,00101,x\n46,00102,y\n"})
}

// routing returns a router whose route has one line, and may use the globals t and c.
func routing(t *testing.T, keys, line string) *weirtest.Router {
	t.Helper()
	r, err := build(t, keys, "t = table('t.csv'); c = cache(0.5)\ndef route(msg):\n    "+line+"\n")
	weirtest.Must(t, err)
	return r
}

func TestWhatAScriptSeesAndReturns(t *testing.T) {
	for line, want := range map[string]string{
		"return ' '.join([msg.kind, msg.source, msg.user, msg.sender, msg.to, msg.text, str(msg.size), str(len(msg.id))])": "sms in bakery Shop 46701 Bread @ noon 12 26",
		"return t.longest_prefix(msg.to) + t.get('46') + t.get('4', '-')":                                                  "0010100102-",
		"return str([is_up('a'), is_up('b')]) + config['key'] + json.encode(msg.left)":                                     "[True, False]k[]",
		"return 7": "code 7", "refuse('barred')": "refused: barred",
		"return msg.too":                           "s.star:3: message has no .too field or method (did you mean .to?)",
		"return is_up('north')":                    `s.star:3: is_up: there is no sink "north"`,
		"return True":                              "s.star:2: returned a bool",
		"msg.options['n'] = 101":                   `the option "n" has a int`,
		"msg.options['n'] = 'x' * 70000":           "larger than the limit",
		"config['x'] = 'y'":                        "frozen",
		"while msg: len(msg.to)":                   "s.star:3: too many steps",
		"table('t.csv')":                           "outside the hooks",
		"msg.to = 'me'":                            "not a number",
		"msg.to = '+1 555'; return msg.to":         "1555",
		"return c.get('k', lambda key: key + 'v')": "kv",
	} {
		r := routing(t, "config: {key: k}", line)
		r.Down = []string{"b"}
		weirtest.Contains(t, r.Route(r.NewCall("46701")), want)
	}
}

func TestOptionsAreKeptWhateverTheHookDoesNext(t *testing.T) {
	r := routing(t, "", "msg.options['network'] = '00101'; msg.options.pop('old'); fail(msg.subject)")
	call := r.NewCall("bob@example.net")
	call.Message.Options["old"] = "x"
	weirtest.Contains(t, r.Route(call), "s.star:3: fail: Bread")
	weirtest.Equal(t, "the options", fmt.Sprint(call.Message.Options), "map[network:00101]")
}

func TestTimeIsBoundedToo(t *testing.T) {
	r := routing(t, "timeout: 50ms, max_steps: 2000000000", "while msg: len(msg.to)")
	weirtest.Contains(t, r.Route(r.NewCall("1")), "route: timed out after 50ms: s.star:3")
}

func TestAHookThatWasStoppedLeavesNothingBehind(t *testing.T) {
	r := routing(t, "max_steps: 5000, to: a", "while msg.to == 'loop': len(msg.to)")
	for range 3 {
		weirtest.Contains(t, r.Route(r.NewCall("loop")), "too many steps")
		weirtest.Equal(t, "the route", r.Route(r.NewCall("1")), "a")
	}
}

func TestBadScriptsAreCaughtAsTheyLoad(t *testing.T) {
	for script, want := range map[string]string{
		"def route(msg):\n  return (": "s.star:2", "x = 1": "defines none of the hooks", "def after_send(msg): return": "function of msg and result",
		"def route(msg): return nope": "s.star:1:24: undefined: nope", "x = http.get('http://127.0.0.1:1/')": "s.star:1: http.get can only be used inside a hook",
		"x = table('t.csv', column=9)": "t.csv:1: there is no value in column 9",
	} {
		_, err := build(t, "", script)
		weirtest.Contains(t, fmt.Sprint(err), want)
	}
}

func TestAResultIsTold(t *testing.T) {
	r, err := build(t, "", "def after_send(msg, result): fail(result.sink, result.ok, result.code, result.text)")
	weirtest.Must(t, err)
	call := r.NewCall("1")
	call.Hook, call.Outcome = weir.AfterSend, &weir.Outcome{Sink: "a", Result: weir.Result{Err: &weir.Error{Code: 11, Text: "no"}}}
	_, err = r.Ask(t.Context(), call)
	weirtest.Contains(t, fmt.Sprint(err), "a False 11 11 no")
}

func TestHTTPLookUpsAndTheCache(t *testing.T) {
	var asked atomic.Int32
	hlr := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		time.Sleep(200 * time.Millisecond)
		body, _ := io.ReadAll(r.Body)
		_, _ = fmt.Fprintf(w, `{"network": %q}`, r.Method+r.URL.RequestURI()+r.Header.Get("X-Key")+string(body)) //nolint:gosec // an echo
	}))
	defer hlr.Close()
	keys := fmt.Sprintf("workers: 50, config: {url: %q}", hlr.URL)
	r := routing(t, keys, `return c.get(msg.to, lambda to: json.decode(http.get(config["url"], params={"n": to}).body))["network"]`)
	var callers sync.WaitGroup
	for range 30 {
		callers.Go(func() { weirtest.Equal(t, "the route", r.Route(r.NewCall("1&2")), "GET/?n=1%262") })
	}
	callers.Wait()
	weirtest.Equal(t, "look-ups", asked.Load(), 1)
	time.Sleep(600 * time.Millisecond)
	r.Route(r.NewCall("1&2"))
	weirtest.Equal(t, "look-ups after the expiry", asked.Load(), 2)

	for line, want := range map[string]string{
		`return http.post(config["url"] + "/" + http.quote("a/b"), headers={"X-Key": "k"}, body="x").body`: "POST/a%2Fbkx",
		`return str(http.get(config["url"], timeout=0.01, optional=True))`:                                 "None",
		`http.get(config["url"], timeout=0.01)`:                                                            "s.star:3: http.get: context deadline exceeded",
	} {
		r := routing(t, keys, line)
		weirtest.Contains(t, r.Route(r.NewCall("1")), want)
	}
}

func TestDNSLookUps(t *testing.T) {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	weirtest.Must(t, err)
	defer conn.Close()
	records := map[string]string{"1.enum.test.": `NAPTR 10 100 "u" "E2U+pstn:tel" "!^.*$!tel:+1;mcc=001!" .`, "txt.test.": `TXT "a" "b"`}
	server := &dns.Server{PacketConn: conn, Handler: dns.HandlerFunc(func(w dns.ResponseWriter, question *dns.Msg) {
		name, answer := question.Question[0].Name, new(dns.Msg).SetRcode(question, dns.RcodeNameError)
		if record, err := dns.NewRR(name + " " + records[name]); records[name] != "" && err == nil {
			answer.Rcode, answer.Answer = dns.RcodeSuccess, []dns.RR{record}
		}
		if name != "silent.test." {
			_ = w.WriteMsg(answer)
		}
	})}
	go func() { _ = server.ActivateAndServe() }()
	for args, want := range map[string]string{
		"'1.enum.test', 'naptr'": "tel:+1;mcc=001!", "'txt.test', 'TXT'": `["ab"]`, "'none.test'": "[]", "'silent.test', timeout=0.05": "i/o timeout",
	} {
		r := routing(t, "dns_server: '"+conn.LocalAddr().String()+"'", "return str(dns.lookup("+args+"))")
		weirtest.Contains(t, r.Route(r.NewCall("1")), want)
	}
}
