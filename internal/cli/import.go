package cli

import (
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/emg"
)

func (a *app) importer() *cobra.Command {
	return group("import", "Print the configuration that does what another program's does", &cobra.Command{
		Use: "emg FILE", Short: "Convert EMG's server.cfg, with its users, routing and plugins", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			text, notes, err := emg.Import(args[0])
			if err != nil {
				return usageError{err}
			}
			a.printf("%s", text)
			for _, note := range notes {
				fmt.Fprintln(os.Stderr, note)
			}
			c, err := config.File{Name: "the result", Text: text}.Load()
			if err == nil {
				_, err = c.Build(slog.New(slog.DiscardHandler))
			}
			if err != nil {
				return fmt.Errorf("the result needs your hand before it runs:\n%s", err.Error())
			}
			return nil
		},
	})
}
