package mail

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/emersion/go-message"

	"github.com/weir/weir"
)

// parts reads a mail with another parser, and returns the type and the body of each leaf.
func parts(t *testing.T, content []byte) (header message.Header, types, bodies []string) {
	t.Helper()
	entity, err := message.Read(bytes.NewReader(content))
	if err == nil {
		err = entity.Walk(func(_ []int, part *message.Entity, _ error) error {
			mediaType, _, _ := part.Header.ContentType()
			if strings.HasPrefix(mediaType, "multipart/") {
				return nil
			}
			body, err := io.ReadAll(part.Body)
			types, bodies = append(types, mediaType), append(bodies, string(body))
			return err
		})
	}
	if err != nil {
		t.Fatalf("%v in:\n%s", err, content)
	}
	return entity.Header, types, bodies
}

func TestABounceFollowsRFC3464(t *testing.T) {
	m := &weir.Message{From: "from@example.com", Content: weir.Bytes("Subject: s\r\n\r\nsecret\r\n"), Mail: weir.MailParams{EnvelopeID: "order 7"}}
	outcomes := []weir.Outcome{
		{Recipient: weir.Recipient{Address: "a@example.net", DSN: weir.DSNParams{Original: "rfc822;alias+2Bx@example.net"}}, Status: weir.Failed,
			Result: weir.Result{Err: &weir.Error{Code: 550, Status: "5.1.1", Text: "no\r\nAction: delivered", Protocol: "smtp", Cause: errors.New("private")}}},
		{Recipient: weir.Recipient{Address: "b@example.net"}, Status: weir.Expired},
		{Recipient: weir.Recipient{Address: "dropped@example.net"}, Status: weir.Cancelled},
	}
	for ret, returned := range map[string]string{"": "message/rfc822", "HDRS": "text/rfc822-headers"} {
		m.Mail.Return = ret
		bounce, err := Bounce(m, outcomes, "weir.test")
		if err != nil {
			t.Fatal(err)
		}
		content := bounce.Content.(weir.Bytes)
		header, types, bodies := parts(t, content)
		if !slices.Equal(types, []string{"text/plain", "message/delivery-status", returned}) || !strings.Contains(header.Get("Content-Type"), "report-type=delivery-status") {
			t.Fatalf("the parts are %v", types)
		}
		for _, field := range []string{
			"Original-Envelope-Id: order 7", "Reporting-MTA: dns; weir.test", "Original-Recipient: rfc822;alias+x@example.net",
			"Action: failed\r\nStatus: 5.1.1", "Diagnostic-Code: smtp; 550 5.1.1 no  Action: delivered", "b@example.net\r\nAction: failed\r\nStatus: 4.4.7",
		} {
			if !strings.Contains(bodies[1], field+"\r\n") {
				t.Errorf("%q is missing from:\n%s", field, bodies[1])
			}
		}
		if bytes.Contains(content, []byte("private")) || bytes.Contains(content, []byte("dropped")) || strings.Contains(bodies[2], "secret") != (ret == "") {
			t.Errorf("the bounce tells too much or too little:\n%s", content)
		}
		if bounce.From != "" || bounce.To[0].Notify != 0 {
			t.Error("the bounce could itself bounce")
		}
	}
}

func compose(request string) (*weir.Message, []byte, error) {
	var draft Draft
	if err := json.Unmarshal([]byte(request), &draft); err != nil {
		return nil, nil, err
	}
	m, err := draft.Envelope()
	if err != nil {
		return nil, nil, err
	}
	var content bytes.Buffer
	err = draft.Compose(&content, m.ID, "weir.test")
	return m, content.Bytes(), err
}

const fullDraft = `{"from": "Shop <shop@example.com>", "to": "a@example.net, B <b@example.net>", "cc": ["a@example.net"], "bcc": "hidden@example.net",
	"subject": "Grüße", "text": "één\n.\n", "html": "<p>x</p>", "headers": {"Reply-To": "Büro <help@example.com>"},
	"attachments": [{"filename": "é.bin", "content_base64": "AP8K"}]}`

func TestADraftBecomesAMail(t *testing.T) {
	m, content, err := compose(fullDraft)
	if err != nil {
		t.Fatal(err)
	}
	header, types, bodies := parts(t, content)
	subject, _ := header.Text("Subject")
	got := fmt.Sprintf("%s %s %s %s %s %q", m.From, m.Addresses(), subject, header.Get("Reply-To"), types, bodies)
	const want = `shop@example.com [a@example.net b@example.net hidden@example.net] Grüße =?utf-8?q?B=C3=BCro?= <help@example.com> ` +
		`[text/plain text/html application/octet-stream] ["één\r\n.\r\n" "<p>x</p>" "\x00\xff\n"]`
	if got != want || bytes.Contains(content, []byte("hidden")) || !IsASCII(string(content)) {
		t.Errorf("got %s, want %s, from:\n%s", got, want, content)
	}
}

func TestBadDraftsSayWhy(t *testing.T) {
	for keys, want := range map[string]string{
		`"subject": "a\r\nBcc: x@example.com"`: "subject:", `"text": "x", "headers": {"A": "b\nC: d"}`: "headers:",
		`"text": "x", "headers": {"from": "x"}`: "headers:", `"text": "x", "raw": "y"`: "raw:", `"cc": []`: "the mail is empty",
		`"text": "x", "cc": "nobody"`: "cc:", `"text": "x", "to": []`: "at least one", `"attachments": [{"content_type": "a\r\nb"}]`: "attachments:",
	} {
		if _, _, err := compose(`{"from": "a@example.com", "to": "b@example.net", ` + keys + "}"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", keys, err, want)
		}
	}
}

func FuzzDraft(f *testing.F) {
	f.Add(fullDraft)
	f.Add(`{"from": "<>", "to": "\"a b\"@example.net", "raw": "Subject: =?x?Q?y?=\nReceived: z\r"}`)
	f.Fuzz(func(t *testing.T, request string) {
		m, content, err := compose(request)
		if err != nil {
			return
		}
		_, hopsErr := Hops(weir.Bytes(content))
		_, subjectErr := Subject(weir.Bytes(content))
		if err := errors.Join(hopsErr, subjectErr, CheckAddress(m.To[0].Address)); err != nil || normalised(string(content)) != string(content) {
			t.Errorf("%v in %q", err, content)
		}
	})
}
