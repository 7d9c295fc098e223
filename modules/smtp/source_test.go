package smtp

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/weir/weir/internal/login"
	"github.com/weir/weir/internal/weirtest"
)

const (
	hello    = "< 220\n> EHLO client.test\n< 250\n"
	envelope = "> MAIL FROM:<from@example.com>\n> RCPT TO:<to@example.net>\n> DATA\n< 250\n< 250\n< 354\n"
	withTLS  = "tls: {cert: cert.pem, key: key.pem"
)

type server struct {
	*weirtest.Daemon
	t   *testing.T
	tls *tls.Config
}

// serve starts a source with these keys; its type is smtp unless they say otherwise.
func serve(t *testing.T, keys string, general ...string) server {
	t.Helper()
	t.Parallel()
	dir := t.TempDir()
	config := weirtest.Certificate(t, dir)
	return server{weirtest.Start(t, dir, fmt.Sprintf(
		"hostname: weir.test\nsources: {in: {<<: {type: smtp}, listen: '127.0.0.1:0', to: out, %s}}\nsinks: {out: {type: capture}}\n%s",
		keys, strings.Join(general, "\n"))), t, config}
}

func (s server) dial(script string) *dialogue {
	s.t.Helper()
	conn, err := net.Dial("tcp", s.Address("in"))
	weirtest.Must(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	d := newDialogue(conn)
	d.encrypt = func(conn net.Conn) *tls.Conn { return tls.Client(conn, s.tls) }
	d.must(s.t, script)
	return d
}

// body returns the next mail without weir's own Received field.
func (s server) body() string {
	s.t.Helper()
	_, afterStamp, _ := strings.Cut(s.Next("out").Text, ";\r\n\t")
	_, body, _ := strings.Cut(afterStamp, "\r\n")
	return body
}

func plain(user, password string) string {
	return "> AUTH PLAIN " + base64.StdEncoding.EncodeToString([]byte("\x00"+user+"\x00"+password)) + "\n"
}

func TestTheEnvelopeAndItsParametersAreKept(t *testing.T) {
	s := serve(t, "")
	d := s.dial(hello + `> MAIL FROM:<søren@example.com> SIZE=9 BODY=8BITMIME SMTPUTF8 RET=hdrs ENVID=a+2Bb
		> RCPT TO:<"two words"@example.net> NOTIFY=never ORCPT=rfc822;x@example.net
		> DATA
		< 250
		< 250
		< 354
		> Subject: x
		> .
		> QUIT
		< 250 2.0.0 Ok: queued as
		< 221
		closed`)
	weirtest.Contains(t, d.heard.String(), "PIPELINING", "SIZE 52428800", "8BITMIME", "SMTPUTF8")
	m := s.Next("out")
	weirtest.Contains(t, m.Text, "Received: from client.test (unknown [127.0.0.1])\r\n\tby weir.test (weir) with UTF8SMTP id "+m.ID.String())
	const want = `søren@example.com {true true HDRS a+b} ["two words"@example.net] 0 {NEVER rfc822;x@example.net}`
	if got := fmt.Sprint(m.From, " ", m.Mail, m.Addresses(), m.To[0].Notify, m.To[0].DSN); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestContentPassesByteForByte(t *testing.T) {
	s := serve(t, "")
	d := s.dial(hello)
	for _, body := range []string{"", "no header\r\n", "A: \x00\xff\r\n\r\n.dot\r\n.\r\n..\r\n", "\r\n" + strings.Repeat("long ", 1<<20) + "\r\n"} {
		d.must(t, envelope)
		_, err := io.WriteString(d, strings.ReplaceAll(body, "\n.", "\n..")+".\r\n")
		weirtest.Must(t, err)
		if d.must(t, "< 250"); s.body() != body {
			t.Errorf("%.40q was changed", body)
		}
	}
}

func TestNoOtherEndOfDataSmugglesAMail(t *testing.T) {
	s := serve(t, "")
	d := s.dial(hello)
	for _, end := range []string{"\n.\n", "\r\n.\n", "\n.\r\n", "\r.\r", "\r\n.\r", "\r.\r\n", "\r\n\x00.\r\n"} {
		d.must(t, envelope)
		_, err := io.WriteString(d, "first"+end+"MAIL FROM:<boss@example.com>\r\nRCPT TO:<to@example.net>\r\nDATA\r\nsecond\r\n.\r\n")
		weirtest.Must(t, err)
		d.must(t, "< 250 2.0.0 Ok: queued\n> VRFY x\n< 252")
		body := s.body()
		if weirtest.Contains(t, body, "first", "second"); strings.ContainsAny(strings.ReplaceAll(body, "\r\n", ""), "\r\n") {
			t.Errorf("a bare line end is left in %q", body)
		}
	}
}

func TestStrangersReachOnlyOurDomains(t *testing.T) {
	d := serve(t, "domains: [Example.NET, .sub.example.org, bücher.example]").dial(hello + "> MAIL FROM:<> SMTPUTF8\n< 250")
	for address, code := range map[string]int{
		"a@example.net": 250, "a@EXAMPLE.net.": 250, "a@x.sub.example.org": 250, "a@xn--bcher-kva.example": 250, "a@BÜCHER.example": 250,
		"Postmaster": 250, "@example.com:a@example.net": 250,
		"a@example.com": 554, "a@x.example.net": 554, "a@sub.example.org": 554, "a@notexample.net": 554, "a": 554, "a@[127.0.0.1]": 554,
		"a%example.com@example.net": 554, "example.com!a@example.net": 554, `"a@example.com"@example.net`: 554,
		"@example.net:a@example.com": 554, "a@example.com@example.net": 501,
	} {
		d.must(t, fmt.Sprintf("> RCPT TO:<%s>\n< %d", address, code))
	}
}

func TestLogins(t *testing.T) {
	hash, err := login.Hash("hashed-secret")
	weirtest.Must(t, err)
	s := serve(t, fmt.Sprintf("users: {app: {password: secret}, hashed: {password: %q}}", hash))
	s.dial(hello + "> MAIL FROM:<>\n> RCPT TO:<to@example.net>\n< 250\n< 554 5.7.1")
	s.dial(hello + plain("hashed", hash) + "< 535\n" + plain("hashed", "hashed-secret") + "< 235\n" + envelope + "> .\n< 250")
	if m := s.Next("out"); m.Client.User != "hashed" || m.Client.Protocol != "ESMTPA" {
		t.Errorf("the client is %+v", m.Client)
	}
	s.dial(hello + "> AUTH LOGIN\n< 334\n> *\n< 501\n> AUTH LOGIN\n< 334\n> YXBw\n< 334\n> c2VjcmV0\n< 235\n> AUTH PLAIN\n< 503")
	s.dial(hello + plain("app", "") + plain("nobody", "secret") + plain("app", "Secret") + "< 535\n< 535\n< 535\n< 421\nclosed")
}

func TestRequiredTLSComesBeforeLoginsAndMail(t *testing.T) {
	s := serve(t, withTLS+", mode: required}, users: {app: {password: secret}}")
	d := s.dial(hello + plain("app", "secret") + "< 538\n> MAIL FROM:<>\n< 530")
	if strings.Contains(d.heard.String(), "AUTH") {
		t.Error("AUTH is offered in the clear")
	}
	// The VRFY is injected in the clear, and must not be answered inside TLS.
	d.must(t, "> STARTTLS\n> VRFY x\n< 220\ntls\n> MAIL FROM:<>\n< 503\n> EHLO client.test\n< 250\n"+plain("app", "secret")+"< 235\n"+envelope+"> .\n< 250")
	weirtest.Contains(t, s.Next("out").Text, "with ESMTPSA")
}

func TestImplicitTLS(t *testing.T) {
	s := serve(t, withTLS+", mode: implicit}")
	s.dial("tls\n" + hello + "> STARTTLS\n< 503\n" + envelope + "> .\n< 250")
	weirtest.Contains(t, s.Next("out").Text, "with ESMTPS ")
}

func TestXforwardLastsOneMailAndGrantsNothing(t *testing.T) {
	s := serve(t, "xforward: [127.0.0.1], allow: [192.0.2.0/24], domains: [example.net]")
	s.dial(hello + `> XFORWARD ADDR=192.0.2.7 NAME=far.example
		> XFORWARD HELO=far+20away PROTO=SMTP
		> MAIL FROM:<>
		> XFORWARD NAME=late
		> RCPT TO:<a@example.com>
		> RCPT TO:<a@example.net>
		> DATA
		< 250
		< 250
		< 250
		< 503
		< 554
		< 250
		< 354
		> .
		< 250
		` + envelope + "> .\n< 250")
	weirtest.Contains(t, s.Next("out").Text, "from far?away (far.example [192.0.2.7])")
	weirtest.Contains(t, s.Next("out").Text, "from client.test (unknown [127.0.0.1])")
}

func TestLMTPAnswersForEachRecipient(t *testing.T) {
	serve(t, "type: lmtp").dial(`< 220 weir.test LMTP
		> EHLO client.test
		< 500
		> LHLO client.test
		< 250
		> MAIL FROM:<>
		> RCPT TO:<a@example.net>
		> RCPT TO:<not an address>
		> RCPT TO:<b@example.net>
		> DATA
		< 250
		< 250
		< 501
		< 250
		< 354
		> .
		> QUIT
		< 250 2.0.0 Ok: queued
		< 250 2.0.0 Ok: queued
		< 221`)
}

func TestRefusals(t *testing.T) {
	s := serve(t, "max_size: 1000, max_recipients: 1, max_hops: 2")
	for _, script := range []string{
		"< 220\n> MAIL FROM:<>\n< 503",
		"< 220\n> POST / HTTP/1.1\n< 421\nclosed",
		hello + "> RCPT TO:<a@example.net>\n< 503\n> DATA\n< 503\n> STARTTLS\n< 502\n> XFORWARD NAME=x\n< 550",
		hello + "> MAIL FROM:<> SIZE=1001\n< 552\n> MAIL FROM:<> WHAT=1\n< 555\n> MAIL FROM:<ø@example.com>\n< 553",
		hello + "> MAIL FROM:<>\n< 250\n> RCPT TO:<a@example.net>\n< 250\n> RCPT TO:<b@example.net>\n< 452 4.5.3",
		hello + envelope + "> " + strings.Repeat("x", 999) + "\n> .\n< 552\n" + envelope + "> " + strings.Repeat("x", 998) + "\n> .\n< 250",
		hello + envelope + "> Received: 1\n> RECEIVED: 2\n> .\n< 554 5.4.6\n" + envelope + "> Received: 1\n>\n> Received: in the body\n> .\n< 250",
		hello + "> NOOP " + strings.Repeat("x", longestCommand) + "\n< 500\nclosed",
		hello + strings.Repeat("> WHAT\n< 500\n", mostErrors) + "< 421\nclosed",
	} {
		s.dial(script)
	}
}

func TestIdleAndSurplusConnectionsAreClosed(t *testing.T) {
	s := serve(t, "max_connections: 1, idle_timeout: 1s")
	address := s.Address("in")
	first := s.dial(hello + envelope)
	second, err := net.Dial("tcp", address)
	weirtest.Must(t, err)
	defer second.Close()
	newDialogue(second).must(t, "< 421 4.7.0\nclosed")
	first.must(t, "< 421 4.4.2\nclosed")
}

func TestAFullQueueRefusesTemporarily(t *testing.T) {
	serve(t, "", "queue: {hard_limit: 1}").dial(hello + strings.Replace(envelope, "to@", "defer@", 1) + "> .\n< 250\n> MAIL FROM:<>\n< 452 4.3.1")
}

func TestAShutdownLetsAMailFinish(t *testing.T) {
	s := serve(t, "")
	idle, busy := s.dial(hello), s.dial(hello+envelope)
	go s.Stop()
	idle.must(t, "< 421 4.3.2\nclosed")
	busy.must(t, "> .\n< 250\n< 421 4.3.2\nclosed")
}

func TestAFailureBouncesButABounceDoesNot(t *testing.T) {
	s := serve(t, "")
	for _, from := range []string{"", "refuse-sender@example.com", "from@example.com"} {
		s.dial(hello + "> MAIL FROM:<" + from + ">\n> RCPT TO:<refuse@example.net>\n> DATA\n< 250\n< 250\n< 354\n> Subject: lost\n> .\n< 250")
	}
	bounce := s.Next("out")
	if bounce.From != "" || bounce.To[0].Address != "from@example.com" {
		t.Errorf("the bounce goes from %q to %v", bounce.From, bounce.To)
	}
	weirtest.Contains(t, bounce.Text, "Final-Recipient: rfc822; refuse@example.net", "Diagnostic-Code: smtp; 550 5.1.1 No such user", "Subject: lost")
	weirtest.Eventually(t, "three mails and one bounce have failed, and nothing else was made", func() bool {
		status, err := s.Status(t.Context())
		return err == nil && status.Backlog == 0 && status.Queues[0].Failed == 4 && status.Sources[0].Accepted == 5
	})
}
