package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/starter"
)

func (a *app) init() *cobra.Command {
	return &cobra.Command{
		Use: "init [FILE]", Short: "Write the starter configuration to a file", Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			path := cmp.Or(append(args, a.configPath, defaultFile)...)
			dir := filepath.Dir(path)
			if err := os.MkdirAll(dir, 0o750); err != nil {
				return err
			}
			if err := starter.WriteNew(path, starter.File(dir).Text); errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%s exists already, and was left as it is", path)
			} else if err != nil {
				return err
			}
			if err := starter.MakePasswords(dir); err != nil {
				return err
			}
			a.printf("Wrote %s, and passwords to %s and %s.\nStart with: weir run -c %[1]s\n",
				path, filepath.Join(dir, starter.APIFile), filepath.Join(dir, starter.SMPPFile))
			return nil
		},
	}
}
