package cli

import (
	"cmp"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config"
)

func (a *app) check() *cobra.Command {
	return &cobra.Command{
		Use: "check [FILE]", Short: "Check a configuration, without opening a socket or changing a file", Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			file, err := config.ReadFile(cmp.Or(append(args, a.configPath, defaultFile)...))
			if err != nil {
				return err
			}
			c, err := file.Load()
			if err != nil {
				return err
			}
			if _, err := c.Build(slog.New(slog.DiscardHandler)); err != nil {
				return err
			}
			routers := ""
			if len(c.Routers) > 0 {
				routers = count(len(c.Routers), "router") + ", "
			}
			a.printf("%s is OK: %s, %s%s\n", file.Name, count(len(c.Sources), "source"), routers, count(len(c.Sinks), "sink"))
			return nil
		},
	}
}
