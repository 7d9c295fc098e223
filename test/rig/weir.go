package rig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/weir/weir/internal/admin"
)

// BuildWeir compiles the daemon into a folder, as it is released, and returns its path.
func BuildWeir(dir string) (string, error) {
	binary := filepath.Join(dir, "weir")
	build := exec.Command("go", "build", "-o", binary, "github.com/weir/weir/cmd/weir")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building weir: %w\n%s", err, output)
	}
	return binary, nil
}

// Weir is a running daemon.
type Weir struct {
	*Process
	admin.Client
}

// StartWeir runs a daemon in a folder, and returns once it is ready. The configuration leaves `data:` at ./data.
func StartWeir(binary, dir, config string) (*Weir, error) {
	path := filepath.Join(dir, "weir.yaml")
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		return nil, err
	}
	process, err := Start(filepath.Join(dir, "weir.log"), binary, "run", "-c", path)
	if err != nil {
		return nil, err
	}
	w := &Weir{process, admin.Client{DataDir: filepath.Join(dir, "data")}}
	return w, w.Await(func() error {
		_, err := w.Status(context.Background())
		return err
	})
}

// AwaitSinks waits until every sink is up.
func (w *Weir) AwaitSinks() error {
	return w.Await(func() error {
		status, err := w.Status(context.Background())
		for _, q := range status.Queues {
			if q.State != "up" {
				return fmt.Errorf("%s is %s: %s", q.Name, q.State, q.Error)
			}
		}
		return err
	})
}
