// Package starter holds the configuration that weir runs without a file, and that `weir init` writes.
package starter

import (
	"crypto/rand"
	_ "embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/weir/weir/internal/config"
)

//go:embed starter.yaml
var text []byte

// APIUser is the one user of the starter's API.
const APIUser = "weir"

// File returns the starter configuration as if it stood in dir.
func File(dir string) config.File {
	return config.File{Name: "the starter configuration", Dir: dir, Text: text}
}

// PasswordFile is where a starter configuration in dir finds the API's password.
func PasswordFile(dir string) string { return filepath.Join(dir, "data", "api-password") }

// MakePassword writes a random password for the API, unless there is one.
func MakePassword(dir string) error {
	path := PasswordFile(dir)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := WriteNew(path, []byte(rand.Text()+"\n")); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// WriteNew writes a private file that must not exist yet.
func WriteNew(path string, content []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	return errors.Join(err, f.Sync(), f.Close())
}
