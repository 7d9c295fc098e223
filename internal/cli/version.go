package cli

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/daemon"
)

func (a *app) version() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use: "version", Short: "Print weir's version", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			v := struct {
				Version  string `json:"version"`
				Go       string `json:"go"`
				Platform string `json:"platform"`
			}{daemon.Version(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			if a.json {
				return printJSON(a.out, v)
			}
			a.printf("weir %s (%s, %s)\n", v.Version, v.Go, v.Platform)
			return nil
		},
	})
}
