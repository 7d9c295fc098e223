package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/weir/weir/internal/weirtest"
	"github.com/weir/weir/test/rig"
)

func swaks(t *testing.T, server string, args ...string) string {
	t.Helper()
	args = append([]string{"--server", server, "--helo", "client.test", "--from", "from@example.com"}, args...)
	output, err := exec.CommandContext(t.Context(), needProgram(t, "swaks"), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("swaks: %v\n%s", err, output)
	}
	return string(output)
}

func startPostfix(t *testing.T, listen, nextHop string, settings ...string) *rig.Process {
	t.Helper()
	weirtest.Need(t, rig.HavePostfix())
	postfix, err := rig.StartPostfix(t.Context(), openDir(t), listen, nextHop, settings...)
	weirtest.Must(t, err)
	t.Cleanup(func() {
		if _ = postfix.Stop(syscall.SIGTERM); t.Failed() {
			t.Log(postfix.Log())
		}
	})
	return postfix
}

func TestSwaks(t *testing.T) {
	t.Parallel()
	dir, starttls, implicit, lmtp := t.TempDir(), rig.FreeAddress(), rig.FreeAddress(), rig.FreeAddress()
	weirtest.Certificate(t, dir)
	startWeir(t, dir, `
sources:
  starttls: &mail {type: smtp, listen: %q, to: box, users: {app: {password: secret}}, tls: {cert: cert.pem, key: key.pem, mode: required}}
  implicit: {<<: *mail, listen: %q, tls: {cert: cert.pem, key: key.pem, mode: implicit}}
  lmtp: {type: lmtp, listen: %q, to: box}
sinks: {box: {type: file, path: box}}`, starttls, implicit, lmtp)
	login := []string{"--auth-user", "app", "--auth-password", "secret", "--to", "a@example.net"}
	swaks(t, starttls, append(login, "--tls", "--auth", "PLAIN", "--pipeline")...)
	swaks(t, implicit, append(login, "--tls-on-connect", "--auth", "LOGIN")...)
	if dialogue := swaks(t, lmtp, "--protocol", "LMTP", "--to", "a@example.net,b@example.net"); strings.Count(dialogue, "queued as") != 2 {
		t.Errorf("LMTP did not answer each recipient:\n%s", dialogue)
	}
	if all := strings.Join(awaitFiles(t, filepath.Join(dir, "box/new/*"), 3), ""); strings.Count(all, "with ESMTPSA") != 2 {
		t.Errorf("the mails are:\n%s", all)
	}
}

// Mail goes through Postfix, weir, a second Postfix over TLS, and back to weir over LMTP.
func TestPostfixOnBothSides(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	weirtest.Certificate(t, dir)
	before, in, after, last := rig.FreeAddress(), rig.FreeAddress(), rig.FreeAddress(), rig.FreeAddress()
	const noFolding = "smtp_line_length_limit = 0\nlmtp_line_length_limit = 0"
	startPostfix(t, before, in, noFolding, "smtp_send_xforward_command = yes", "smtp_tls_security_level = encrypt")
	second := startPostfix(t, after, last, noFolding, "default_transport = lmtp:inet:"+last,
		"smtpd_tls_security_level = encrypt", "smtpd_tls_chain_files = "+filepath.Join(dir, "key.pem")+","+filepath.Join(dir, "cert.pem"),
		"smtpd_authorized_xforward_hosts = 127.0.0.1", "smtpd_recipient_restrictions = check_recipient_access inline:{nobody@example.net=REJECT}")
	startWeir(t, dir, `
sources:
  in: {type: smtp, listen: %q, xforward: [127.0.0.1], tls: {cert: cert.pem, key: key.pem}, to: out}
  last: {type: lmtp, listen: %q, to: box}
sinks:
  out: {type: smtp, address: %q, ca: cert.pem, xforward: true}
  box: {type: file, path: box}`, in, last, after)

	body := "\r\n.dot\r\n" + strings.Repeat("long ", 1000) + "\r\nnaïve\r\n"
	data := filepath.Join(dir, "data.eml")
	weirtest.Must(t, os.WriteFile(data, []byte("Subject: through\r\n"+body), 0o600))
	swaks(t, before, "--to", "a@example.net,nobody@example.net", "--data", "@"+data)

	mails := awaitFiles(t, filepath.Join(dir, "box/new/*"), 2)
	slices.Sort(mails)
	weirtest.Contains(t, mails[0], "Return-Path: <>\r\nDelivered-To: from@example.com", "Final-Recipient: rfc822; nobody@example.net", "554 5.7.1")
	weirtest.Contains(t, mails[1], "Delivered-To: a@example.net\r\nReceived:", "(Postfix) with ESMTPS", body)
	if strings.Count(mails[1], "from client.test") != 2 {
		t.Errorf("XFORWARD did not name the first client:\n%.2000s", mails[1])
	}
	weirtest.Contains(t, second.Log(), "orig_client=")
}
