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

// The starter's one user, and the files with that user's passwords.
const (
	User     = "weir"
	APIFile  = "data/api-password"
	SMPPFile = "data/smpp-password"
)

// File returns the starter configuration as if it stood in dir.
func File(dir string) config.File {
	return config.File{Name: "the starter configuration", Dir: dir, Text: text}
}

// MakePasswords writes those of the passwords that are missing, at random.
func MakePasswords(dir string) error {
	// SMPP's field holds eight characters, and clients cut what is longer.
	for file, password := range map[string]string{APIFile: rand.Text(), SMPPFile: rand.Text()[:8]} {
		path := filepath.Join(dir, file)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := WriteNew(path, []byte(password+"\n")); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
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
