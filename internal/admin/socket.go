// Package admin is the HTTP API that the commands use, over a Unix socket in the data directory.
package admin

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
)

const (
	socketName = "weir.sock"
	// longestSocketPath fits sockaddr_un on every Unix.
	longestSocketPath = 100
)

// withSocketPath lends use a path to the socket that is short enough to bind
// or dial, through a link if the data directory lies deep.
func withSocketPath(dataDir string, use func(path string) error) error {
	if path := filepath.Join(dataDir, socketName); len(path) <= longestSocketPath {
		return use(path)
	}
	scratch, err := os.MkdirTemp("/tmp", "weir")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	link := filepath.Join(scratch, "data")
	if err := os.Symlink(dataDir, link); err != nil {
		return err
	}
	return use(filepath.Join(link, socketName))
}

// listen replaces any old socket, so the caller must hold the data directory's lock.
func listen(dataDir string) (listener *net.UnixListener, err error) {
	err = withSocketPath(dataDir, func(path string) error {
		_ = os.Remove(path) // if this matters, listening fails
		if listener, err = net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: path}); err != nil {
			return fmt.Errorf("opening the control socket: %w", err)
		}
		listener.SetUnlinkOnClose(false)
		return os.Chmod(path, 0o600)
	})
	return listener, err
}

func dial(ctx context.Context, dataDir string) (conn net.Conn, err error) {
	err = withSocketPath(dataDir, func(path string) error {
		conn, err = new(net.Dialer).DialContext(ctx, "unix", path)
		return err
	})
	return conn, err
}
