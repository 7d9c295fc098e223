package http

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/weir/weir/internal/weirtest"
)

type api struct {
	*weirtest.Daemon
	t    *testing.T
	http *http.Client
	base string
}

func serve(t *testing.T, keys string, general ...string) *api {
	t.Helper()
	t.Parallel()
	dir := t.TempDir()
	a := &api{t: t, http: &http.Client{Transport: &http.Transport{TLSClientConfig: weirtest.Certificate(t, dir)}}}
	a.Daemon = weirtest.Start(t, dir, fmt.Sprintf(`
sources: {in: {type: http, listen: "127.0.0.1:0", users: {app: {password: secret}, other: {password: secret}}, to: out, %s}}
sinks: {out: {type: capture}}
%s`, keys, strings.Join(general, "\n")))
	t.Cleanup(a.http.CloseIdleConnections)
	if a.base = "http://"; strings.Contains(keys, "tls:") {
		a.base = "https://"
	}
	return a
}

// call returns the status, the Retry-After field if any, and the body.
func (a *api) call(user, request, body string, fields ...string) string {
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(a.t.Context(), method, a.base+a.Address("in")+path, strings.NewReader(body))
	weirtest.Must(a.t, err)
	if user != "" {
		r.SetBasicAuth(user, "secret")
	}
	for _, field := range fields {
		name, value, _ := strings.Cut(field, ": ")
		r.Header.Set(name, value)
	}
	response, err := a.http.Do(r)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	weirtest.Must(a.t, err)
	return strings.TrimSpace(fmt.Sprint(response.StatusCode, " ", response.Header.Get("Retry-After"))) + " " + string(text)
}

const post = "POST /v1/messages"

func mailTo(to string) string {
	return `{"from": "app@example.com", "to": "` + to + `", "subject": "Hello", "text": "Text"}`
}

func (a *api) submit(user, body string, fields ...string) (given receipt) {
	answer := a.call(user, post, body, fields...)
	if text, ok := strings.CutPrefix(answer, "202 "); !ok || json.Unmarshal([]byte(text), &given) != nil {
		a.t.Errorf("the answer was %s", answer)
	}
	return given
}

func TestSubmitAndAskForTheState(t *testing.T) {
	a := serve(t, "tls: {cert: cert.pem, key: key.pem}")
	id := a.submit("app", "\uFEFF"+mailTo("a@example.net, refuse@example.net, defer@example.net")).ID
	weirtest.Contains(t, a.Next("out").Text, "with HTTPS id "+id.String(), "Subject: Hello")
	weirtest.Contains(t, a.Next("out").Text, "Final-Recipient: rfc822; refuse@example.net")

	var state messageState
	get := "GET /v1/messages/" + id.String()
	weirtest.Must(t, json.Unmarshal([]byte(strings.TrimPrefix(a.call("app", get, ""), "200 ")), &state))
	got := string(state.Status)
	for _, to := range state.Recipients {
		got += fmt.Sprintf(", %s %s", to.Status, to.Error)
	}
	if want := "pending, delivered , failed 550 5.1.1 No such user, pending 450 4.2.2 Mailbox full"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	weirtest.Contains(t, a.call("other", get, ""), "404 ")
}

func TestAnIdempotencyKeyMakesOneMessage(t *testing.T) {
	a := serve(t, "")
	key, body := []string{"Idempotency-Key: order-7"}, mailTo("a@example.net")
	receipts := make([]receipt, 20)
	var clients sync.WaitGroup
	for i := range receipts {
		clients.Go(func() { receipts[i] = a.submit("app", body, key...) })
	}
	clients.Wait()
	a.CutPower(func() {})
	firsts := 0
	for _, r := range append(receipts, a.submit("app", body, key...)) {
		if r.ID != receipts[0].ID {
			t.Errorf("got both %s and %s", r.ID, receipts[0].ID)
		} else if !r.Duplicate {
			firsts++
		}
	}
	if firsts != 1 || a.submit("other", body, key...).Duplicate {
		t.Errorf("%d were taken for the first, or users share keys", firsts)
	}
	weirtest.Contains(t, a.call("app", post, mailTo("b@example.net"), key...), "422 ")
}

func TestRefusals(t *testing.T) {
	a := serve(t, "max_size: 1000, max_recipients: 1")
	good := mailTo("a@example.net")
	for want, got := range map[string]string{
		`401 {"error":"wrong or missing`: a.call("", post, good),
		`401 {"error":"wrong`:            a.call("nobody", post, good),
		"403 ":                           a.call("app", post, good, "Sec-Fetch-Site: cross-site"),
		"405 ":                           a.call("app", "GET /v1/messages", ""),
		"not a message id":               a.call("app", "GET /v1/messages/7", ""),
		"413 ":                           a.call("app", post, strings.Repeat(" ", 1001)),
		"limit of 1 recipients":          a.call("app", post, mailTo("a@example.net, b@example.net")),
		`did you mean \"subject\"`:       a.call("app", post, strings.Replace(good, "subject", "subjcet", 1)),
		"text: cannot be a JSON number":  a.call("app", post, `{"text": 1}`),
		"one JSON object":                a.call("app", post, good+good),
		"not UTF-8":                      a.call("app", post, strings.Replace(good, "Text", "\xe9", 1)),
	} {
		weirtest.Contains(t, got, want)
	}
}

func TestAFullQueueSaysWhenToComeBack(t *testing.T) {
	a := serve(t, "", "queue: {hard_limit: 1}")
	a.submit("app", mailTo("defer@example.net"))
	weirtest.Contains(t, a.call("app", post, mailTo("a@example.net")), "503 60 ")
}

func TestALongQueueThrottles(t *testing.T) {
	a := serve(t, "", "queue: {soft_limit: 1}")
	weirtest.Eventually(t, "a submit is throttled", func() bool {
		return strings.HasPrefix(a.call("app", post, mailTo("defer@example.net")), "429 1 ")
	})
}
