package smtp

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/weirtest"
)

const (
	plainGreeting = "> 220 peer\n= EHLO weir.test\n> 250 peer\n"
	pipelining    = "> 220 peer\n= EHLO weir.test\n> 250-peer\n> 250 PIPELINING\n"
	takeOne       = "< MAIL\n> 250 ok\n< RCPT\n> 250 ok\n= DATA\n> 354 go\ndata\n> 250 taken\n"
	offerTLS      = "> 220 peer\n< EHLO\n> 250-peer\n> 250 STARTTLS\n= STARTTLS\n> 220 go\ntls\n"
)

// nextHop plays one script for each connection, and then stops listening. It returns a sink for itself.
func nextHop(t *testing.T, protocol Protocol, adjust func(*SinkSettings, weir.Path), scripts ...string) weir.Sink {
	t.Helper()
	dir := t.TempDir()
	certificate := weirtest.Certificate(t, dir)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	weirtest.Must(t, err)
	var playing sync.WaitGroup
	playing.Go(func() {
		defer listener.Close()
		for n, script := range scripts {
			conn, err := listener.Accept()
			if err != nil {
				t.Errorf("connection %d was never made", n)
				return
			}
			if n == len(scripts)-1 {
				_ = listener.Close()
			}
			playing.Go(func() {
				defer conn.Close()
				d := newDialogue(conn)
				d.encrypt = func(conn net.Conn) *tls.Conn { return tls.Server(conn, certificate) }
				if err := d.play(script); err != nil {
					t.Errorf("connection %d: %v", n, err)
				}
			})
		}
	})
	settings := config.Defaults[SinkSettings]()
	if settings.Address = (weir.Address{Network: "tcp", Addr: listener.Addr().String()}); adjust != nil {
		adjust(settings, weir.Path(filepath.Join(dir, "cert.pem")))
	}
	sink, err := protocol.NewSink(settings, weir.Env{Hostname: "weir.test"})
	weirtest.Must(t, err)
	playing.Go(func() { sink.Run(t.Context(), nil) })
	t.Cleanup(func() {
		_ = listener.Close()
		playing.Wait()
	})
	return sink
}

func mailTo(to ...string) *weir.Message {
	m := &weir.Message{From: "from@example.com", Content: weir.Bytes("Subject: x\r\n\r\n.dot\r\n")}
	for _, local := range to {
		m.To = append(m.To, weir.Recipient{Address: local + "@example.net"})
	}
	return m
}

// deliver sums each result up in a word.
func deliver(ctx context.Context, sink weir.Sink, m *weir.Message) string {
	results, err := sink.Deliver(ctx, m)
	if err != nil {
		results = []weir.Result{{Err: weir.Classify(err)}}
	}
	var words []string
	for _, result := range results {
		if words = append(words, "ok"); result.Err != nil {
			words[len(words)-1] = fmt.Sprint([]string{"temporary", "permanent", "down"}[result.Err.Class], result.Err.Code)
		}
	}
	return strings.Join(words, " ")
}

func TestDeliveries(t *testing.T) {
	trust := func(s *SinkSettings, ca weir.Path) { s.CA = ca }
	logIn := func(s *SinkSettings, _ weir.Path) { s.Username, s.Password = "app", "secret" }
	utf8Mail := mailTo("ø")
	utf8Mail.Mail.UTF8 = true
	injection := mailTo("a@example.net>\r\nRCPT TO:<b")

	for name, c := range map[string]struct {
		protocol Protocol
		adjust   func(*SinkSettings, weir.Path)
		scripts  []string
		m        *weir.Message
		want     string
	}{
		"the envelope is pipelined, and recipients fail alone": {m: mailTo("a", "b", "c"), want: "ok permanent550 temporary450", scripts: []string{pipelining + `= MAIL FROM:<from@example.com>
			= RCPT TO:<a@example.net>
			< RCPT
			< RCPT
			= DATA
			> 250 ok
			> 250 ok
			> 550 5.1.1 who?
			> 450 later
			> 354 go
			= Subject: x
			=
			= ..dot
			= .
			> 250 taken`}},
		"a refused sender fails everyone": {m: mailTo("a", "b"), want: "permanent553 permanent553", scripts: []string{
			plainGreeting + "< MAIL\n> 553 no\n= RSET\n> 250 ok"}},
		"a missing login is not the mail's fault": {want: "temporary530", scripts: []string{plainGreeting + "< MAIL\n> 530 log in\n= RSET\n> 250 ok"}},
		"a refusal after the data":                {want: "permanent554", scripts: []string{plainGreeting + strings.Replace(takeOne, "250 taken", "554 spam", 1)}},
		"a limit on recipients makes a second transaction": {m: mailTo("a", "b"), want: "ok ok", scripts: []string{
			plainGreeting + strings.Replace(takeOne, "= DATA", "< RCPT\n> 452 too many\n= DATA", 1) + strings.Replace(takeOne, "< RCPT", "= RCPT TO:<b@example.net>", 1)}},
		"LMTP answers each recipient": {protocol: LMTP, m: mailTo("a", "b"), want: "ok temporary452", scripts: []string{
			"> 220 peer\n< LHLO\n> 250 peer\n" + strings.Replace(takeOne, "= DATA", "< RCPT\n> 250 ok\n= DATA", 1) + "> 452 over quota"}},
		"an old server gets HELO":                    {want: "ok", scripts: []string{"> 220 peer\n< EHLO\n> 500 what?\n< HELO\n> 250 peer\n" + takeOne}},
		"a refusing greeting is a sink that is down": {want: "down554", scripts: []string{"> 554 go away"}},
		"another protocol is a sink that is down":    {want: "down0", scripts: []string{"> SSH-2.0"}},
		"a peer that dies uses no attempt":           {want: "down0", scripts: []string{plainGreeting + "< MAIL"}},
		"a mail that kills its connection uses one":  {want: "temporary0", scripts: []string{plainGreeting + "< MAIL", plainGreeting}},
		"STARTTLS":                            {adjust: trust, want: "ok", scripts: []string{offerTLS + "< EHLO\n> 250 peer\n" + takeOne}},
		"implicit TLS":                        {adjust: func(s *SinkSettings, ca weir.Path) { s.CA, s.TLS = ca, "implicit" }, want: "ok", scripts: []string{"tls\n" + plainGreeting + takeOne}},
		"no mail without the required TLS":    {adjust: trust, want: "down0", scripts: []string{plainGreeting + "closed"}},
		"no mail to an unknown certificate":   {adjust: func(s *SinkSettings, _ weir.Path) { s.TLS = "required" }, want: "down0", scripts: []string{offerTLS + "closed"}},
		"no mail to another name":             {adjust: func(s *SinkSettings, ca weir.Path) { s.CA, s.ServerName = ca, "other.test" }, want: "down0", scripts: []string{offerTLS + "closed"}},
		"AUTH PLAIN":                          {adjust: logIn, want: "ok", scripts: []string{"> 220\n< EHLO\n> 250-peer\n> 250 AUTH LOGIN PLAIN\n= AUTH PLAIN AGFwcABzZWNyZXQ=\n> 235 ok\n" + takeOne}},
		"AUTH LOGIN, with the wrong password": {adjust: logIn, want: "down535", scripts: []string{"> 220\n< EHLO\n> 250-peer\n> 250 AUTH=LOGIN\n= AUTH LOGIN\n> 334\n= YXBw\n> 334\n= c2VjcmV0\n> 535 no"}},
		"SMTPUTF8 is needed and missing":      {m: utf8Mail, want: "permanent0", scripts: []string{plainGreeting + "= QUIT"}},
		"an address cannot become a command":  {m: injection, want: "permanent0"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if c.m == nil {
				c.m = mailTo("a")
			}
			if c.protocol == "" {
				c.protocol = SMTP
			}
			if got := deliver(t.Context(), nextHop(t, c.protocol, c.adjust, c.scripts...), c.m); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestConnectionsAreReusedAndAStaleOneIsReplaced(t *testing.T) {
	sink := nextHop(t, SMTP, nil, plainGreeting+takeOne+takeOne+"> 421 idle for too long", plainGreeting+takeOne+"= QUIT")
	for n := range 3 {
		if got := deliver(t.Context(), sink, mailTo("a")); got != "ok" {
			t.Errorf("mail %d: %s", n, got)
		}
	}
}

func TestAPeerThatLimitsConnectionsIsNotDown(t *testing.T) {
	settings := config.Defaults[SinkSettings]()
	settings.Address = weir.Address{Network: "tcp", Addr: serve(t, "max_connections: 2").Address("in")}
	sink, err := SMTP.NewSink(settings, weir.Env{Hostname: "weir.test"})
	weirtest.Must(t, err)
	var senders sync.WaitGroup
	for range 50 {
		senders.Go(func() {
			if got := deliver(t.Context(), sink, mailTo("a")); got != "ok" {
				t.Error(got)
			}
		})
	}
	senders.Wait()
}
