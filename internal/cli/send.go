package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/admin"
	"github.com/weir/weir/internal/mail"
	"github.com/weir/weir/internal/send"
)

func (a *app) send() *cobra.Command {
	return group("send", "Submit a test message through a real listener", a.sendMail(), a.sendSMS())
}

const passwordVariable = "WEIR_PASSWORD"

// target holds the flags that say where to send.
type target struct {
	send.Server
	source string
}

func (t *target) addFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&t.source, "source", "", "the source to use (default the first that fits)")
	flags.StringVar(&t.User, "user", "", "log in as this user, with the password in $"+passwordVariable+" or from standard input")
	flags.StringVar((*string)(&t.TLS.CA), "ca", "", "use TLS, and trust the certificates in this PEM `file`")
	flags.StringVar(&t.TLS.ServerName, "server-name", "", "use TLS, and expect this name in the certificate")
}

func hintAtTLS(err error) error {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w; see --server-name and --ca", err)
	}
	return err
}

// find asks the daemon where the source listens, which must have one of the given types.
func (a *app) find(ctx context.Context, t *target, types ...string) error {
	daemon, err := a.daemon()
	if err != nil {
		return err
	}
	status, err := daemon.Status(ctx)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(status.Sources, func(s admin.SourceStatus) bool {
		return slices.Contains(types, s.Type) && (t.source == "" || t.source == s.Name)
	})
	if at < 0 {
		return fmt.Errorf("the daemon has no %s of type %s", strings.TrimSpace("source "+t.source), strings.Join(types, " or "))
	}
	t.source, t.URL = status.Sources[at].Name, status.Sources[at].URL
	if t.Password = os.Getenv(passwordVariable); t.User == "" {
		t.Password = ""
	} else if t.Password == "" {
		t.Password, err = readPassword()
	}
	return err
}

func (a *app) sendMail() *cobra.Command {
	var (
		to    target
		draft mail.Draft
		file  string
	)
	command := a.withJSON(&cobra.Command{
		Use: "mail [RECIPIENT...]", Short: "Send a mail to an smtp or lmtp source of the running daemon",
		RunE: func(command *cobra.Command, args []string) (err error) {
			if draft.To = append(draft.To, args...); file != "" {
				draft.Subject, draft.Text = "", ""
				if draft.RawBase64, err = readFileOrStdin(file); err != nil {
					return err
				} else if len(draft.RawBase64) == 0 {
					return usage("%s is empty", file)
				}
			}
			if _, err := draft.Envelope(); err != nil {
				return usageError{err}
			}
			if err := a.find(command.Context(), &to, "smtp", "lmtp"); err != nil {
				return err
			}
			answer, err := to.Mail(command.Context(), &draft)
			return errors.Join(hintAtTLS(err), a.printAnswer(answer))
		},
	})
	to.addFlags(command)
	flags := command.Flags()
	flags.StringVar(&draft.From, "from", "test@example.com", "the sender")
	flags.StringArrayVar((*[]string)(&draft.To), "to", nil, "a recipient; may be repeated")
	flags.StringVar(&draft.Subject, "subject", "A test from weir", "the subject")
	flags.StringVar(&draft.Text, "body", "This is a test.", "the text")
	flags.StringVar(&file, "file", "", "send this whole message instead; - is standard input")
	command.MarkFlagsMutuallyExclusive("file", "subject")
	command.MarkFlagsMutuallyExclusive("file", "body")
	return command
}

func (a *app) printAnswer(answer send.Answer) error {
	if a.json {
		return printJSON(a.out, answer)
	}
	if len(answer.Accepted) > 0 {
		a.printf("queued as %s for %s\n", answer.ID, strings.Join(answer.Accepted, ", "))
	}
	return nil
}

func readFileOrStdin(path string) ([]byte, error) {
	if path == "-" {
		return io.ReadAll(os.Stdin)
	}
	return os.ReadFile(path)
}
