package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/weir/weir/internal/mail"
	"github.com/weir/weir/internal/send"
	"github.com/weir/weir/internal/starter"
)

// Play sends the sample traffic, waits for it to arrive, and says what to try next.
func (d *Demo) Play(ctx context.Context, out io.Writer, command string) error {
	relay := send.Server{URL: "smtp://" + d.SMTP}
	plain, err := relay.Mail(ctx, &mail.Draft{
		From: "sender@example.com", To: mail.List{"one@example.net", "two@example.net"},
		Subject: "Hello from weir", Text: "This mail came in over SMTP and was relayed.\n",
	})
	if err != nil {
		return err
	}
	// One hop short of the limit, so the relay takes it and the next hop refuses it.
	looping, err := relay.Mail(ctx, &mail.Draft{
		From: "sender@example.com", To: mail.List{"loop@example.net"},
		Raw: strings.Repeat("Received: by loop.example.net; Fri, 1 Jan 2027 00:00:00 +0000\n", 49) + "Subject: Round and round\n\nThis mail bounces.\n",
	})
	if err != nil {
		return err
	}
	posted, err := d.post(ctx, `{"from": "app@example.com", "to": ["three@example.net"], "subject": "Hello from the API", "text": "This mail came in as JSON."}`)
	if err != nil {
		return err
	}
	if err := d.awaitMail(ctx, 3); err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, `
The demo is running, and has relayed sample mail to a Maildir:

  %[4]s  came in over SMTP and was delivered
  %[5]s  came in over the API and was delivered
  %[6]s  was refused by the next hop, and bounced

  SMTP     %[7]s
  API      http://%[8]s/v1/messages (user %[9]s, password in %[10]s)
  Maildir  %[3]s

Try these in another terminal:

  %[1]s status -c %[2]s
  %[1]s trace -c %[2]s %[6]s
  %[1]s send mail -c %[2]s --to you@example.net

Ctrl-C ends the demo and removes its folder.

`, command, d.Config, d.maildir(), plain.ID, posted, looping.ID, d.SMTP, d.API, starter.APIUser, starter.PasswordFile(d.Dir))
	return err
}

func (d *Demo) post(ctx context.Context, body string) (id string, err error) {
	password, err := d.password()
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+d.API+"/v1/messages", strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.SetBasicAuth(starter.APIUser, password)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var answer struct{ ID, Error string }
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || answer.Error == "" {
		return answer.ID, err
	}
	return "", fmt.Errorf("the API said: %s", answer.Error)
}

func (d *Demo) awaitMail(ctx context.Context, count int) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		if arrived, _ := os.ReadDir(d.maildir()); len(arrived) >= count {
			return nil
		}
	}
	return fmt.Errorf("waiting for the sample mail: %w", ctx.Err())
}
