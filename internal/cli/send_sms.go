package cli

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/login"
	"github.com/weir/weir/internal/send"
	"github.com/weir/weir/modules/http"
	"github.com/weir/weir/modules/smpp"
)

func (a *app) sendSMS() *cobra.Command {
	var (
		to   target
		text send.Text
	)
	command := a.withJSON(&cobra.Command{
		Use: "sms [NUMBER]", Short: "Send an SMS to an smpp or http source of the running daemon", Args: cobra.MaximumNArgs(1),
		Long: "Send an SMS to an smpp or http source of the running daemon.\n\n" +
			"Without --user, it logs in as the source's first user whose password is not a hash.",
		RunE: func(command *cobra.Command, args []string) error {
			if text.To = cmp.Or(append(args, text.To)...); text.To == "" {
				return usage("give the recipient's number, such as +15550100")
			}
			if _, err := text.Message(); err != nil {
				return usageError{err}
			}
			if err := a.find(command.Context(), &to, "smpp", "http"); err != nil {
				return err
			}
			if err := a.completeLogin(&to); err != nil {
				return err
			}
			id, err := to.SMS(command.Context(), text)
			if err != nil {
				return hintAtTLS(err)
			}
			return a.printAnswer(send.Answer{ID: id, Accepted: []string{text.To}})
		},
	})
	to.addFlags(command)
	flags := command.Flags()
	flags.StringVar(&text.From, "from", "weir", "the sender: a number or a name")
	flags.StringVar(&text.To, "to", "", "the recipient")
	flags.StringVar(&text.Text, "text", "This is a test.", "the text")
	flags.BoolVar(&text.Receipt, "receipt", false, "ask the carrier for a receipt, which weir trace then shows")
	return command
}

// completeLogin takes from the configuration what the flags leave open.
func (a *app) completeLogin(t *target) error {
	t.Alphabet = "gsm"
	file, err := a.file()
	if err != nil {
		return err
	}
	c, err := file.Load()
	if err != nil && t.User != "" {
		return nil // its secrets may not be at hand
	} else if err != nil {
		return err
	}
	users := map[string]login.User{}
	if settings := config.SourceSettings[smpp.SourceSettings](c, t.source); settings != nil {
		t.Alphabet = settings.Alphabet
		for name, user := range settings.Users {
			users[name] = user.User
		}
	} else if settings := config.SourceSettings[http.SourceSettings](c, t.source); settings != nil {
		users = settings.Users
	}
	for _, name := range slices.Sorted(maps.Keys(users)) {
		if t.User == "" && !users[name].IsHashed() {
			t.User, t.Password = name, users[name].Password.Reveal()
		}
	}
	if t.User == "" {
		return usageError{errors.New("the configuration has only hashes of the passwords; give --user")}
	}
	return nil
}
