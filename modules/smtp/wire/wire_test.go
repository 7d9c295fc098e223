package wire

import (
	"net/netip"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/weir/weir"
)

var everything = Extensions{"8BITMIME": nil, "SMTPUTF8": nil, "DSN": nil, "XFORWARD": strings.Fields(XforwardAttributes)}

func TestPathsAsClientsWriteThem(t *testing.T) {
	for argument, want := range map[string]string{
		"FROM:<a@b.test>": "a@b.test", "from: <a@b.test> size=1": "a@b.test", "FROM:a@b.test": "a@b.test", "FROM:<>": "",
		`FROM:<"a> b"@b.test>`: `"a> b"@b.test`, "FROM:<@x,@y:a@b.test>": "a@b.test", "FROM:<a@[IPv6:::1]> AUTH=<>": "a@[IPv6:::1]",
	} {
		if m, err := ParseMail(argument); err != nil || m.From != want {
			t.Errorf("%s gave %q, %v", argument, m.From, err)
		}
	}
	for _, argument := range []string{"", "FROM:", "TO:<a@b>", "FROM:<a@b", "FROM:<a b@c>", "FROM:<a@b> SIZE=-1", "FROM:<a@b> ENVID=+0D", "FROM:<a@b> BODY=BINARYMIME"} {
		if _, err := ParseMail(argument); err == nil {
			t.Errorf("%q was accepted", argument)
		}
	}
}

// What is accepted must go out again as one line that means the same.
func FuzzCommands(f *testing.F) {
	for _, seed := range []string{"<a@b> SIZE=1 RET=FULL ENVID=x+20y SMTPUTF8", `<"\"@"@b> NOTIFY=SUCCESS,DELAY ORCPT=rfc822;a`, "<@a:@b:c>", "a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, path string) {
		argumentOf := func(command string) string {
			if strings.ContainsAny(command, "\r\n\x00") {
				t.Fatalf("%q is not one line", command)
			}
			_, argument := SplitCommand(command)
			return argument
		}
		if m, err := ParseMail("FROM:" + path); err == nil {
			again, err := ParseMail(argumentOf(MailCommand(&weir.Message{From: m.From, Mail: m.MailParams}, everything)))
			if m.Size = 0; err != nil || again != m {
				t.Errorf("%+v came back as %+v, %v", m, again, err)
			}
		}
		if to, err := ParseRcpt("TO:" + path); err == nil {
			if again, err := ParseRcpt(argumentOf(RcptCommand(to, everything))); err != nil || again != to {
				t.Errorf("%+v came back as %+v, %v", to, again, err)
			}
		}
		if client, err := ParseXforward(path, weir.Client{}); err == nil {
			for _, command := range XforwardCommands(client, everything) {
				argumentOf(command)
			}
		}
	})
}

func FuzzReply(f *testing.F) {
	f.Add("550-5.1.1 no\r\n550 5.1.1 such user\r\n")
	f.Add("250-host\n250-AUTH=PLAIN\n250")
	f.Fuzz(func(t *testing.T, text string) {
		var reply Reply
		for line := range strings.Lines(text) {
			if last, err := reply.Add(line); err != nil {
				return
			} else if last {
				ParseExtensions(reply)
				if words := reply.Err("peer").Reply() + reply.String(); strings.ContainsAny(words, "\r\n") || len(words) > 3*longestText {
					t.Errorf("%q is not one short line", words)
				}
				return
			}
		}
	})
}

func TestXforwardSurvivesTheTrip(t *testing.T) {
	name := rapid.StringMatching(`[ -Z]{0,80}`)
	rapid.Check(t, func(t *rapid.T) {
		addr := netip.MustParseAddr(rapid.SampledFrom([]string{"192.0.2.1", "2001:db8::a"}).Draw(t, "addr"))
		sent := weir.Client{Addr: netip.AddrPortFrom(addr, rapid.Uint16().Draw(t, "port")), Name: name.Draw(t, "name"), Helo: name.Draw(t, "helo"), Protocol: name.Draw(t, "proto")}
		var got weir.Client
		for _, command := range XforwardCommands(sent, everything) {
			var err error
			if got, err = ParseXforward(strings.TrimPrefix(command, "XFORWARD "), got); err != nil || len(command) > 510 {
				t.Fatalf("%s: %v", command, err)
			}
		}
		if got != sent {
			t.Errorf("got %+v, want %+v", got, sent)
		}
	})
}
