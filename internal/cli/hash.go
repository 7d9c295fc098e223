package cli

import (
	"bufio"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/weir/weir/internal/login"
)

func (a *app) hash() *cobra.Command {
	return &cobra.Command{
		Use: "hash", Short: "Read a password from standard input and print its hash", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			password, err := readPassword()
			if err != nil {
				return err
			}
			hash, err := login.Hash(password)
			if err == nil {
				a.printf("%s\n", hash)
			}
			return err
		},
	}
}

// readPassword reads one line, and on a terminal does not show it.
func readPassword() (password string, err error) {
	if stdin := int(os.Stdin.Fd()); term.IsTerminal(stdin) {
		fmt.Fprint(os.Stderr, "Password: ")
		defer fmt.Fprintln(os.Stderr)
		var typed []byte
		typed, err = term.ReadPassword(stdin)
		password = string(typed)
	} else {
		lines := bufio.NewScanner(os.Stdin)
		lines.Scan()
		password, err = lines.Text(), lines.Err()
	}
	if err == nil && password == "" {
		err = usage("the password is empty")
	}
	return password, err
}
