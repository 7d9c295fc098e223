// Package listen opens the listeners of sources and serves their connections within limits.
package listen

import (
	"errors"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"syscall"

	"github.com/weir/weir"
)

// Open listens on an address. A Unix socket is open to its owner and group.
func Open(address weir.Listen) (net.Listener, error) {
	if address.Network != "unix" {
		return net.Listen(address.Network, address.Addr)
	}
	removeIfStale(address.Addr)
	listener, err := net.Listen("unix", address.Addr)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(address.Addr, 0o660); err != nil { //nolint:gosec // the group is how an MTA is let in
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// removeIfStale removes a socket that a crash left behind, and nothing else.
func removeIfStale(path string) {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return
	}
	conn, err := net.Dial("unix", path)
	if err == nil {
		_ = conn.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(path) // if this fails, so does Listen
	}
}

// URL tells where a listener can be reached.
func URL(scheme string, listener net.Listener) string {
	if listener.Addr().Network() == "unix" {
		return scheme + "+unix://" + listener.Addr().String()
	}
	return scheme + "://" + listener.Addr().String()
}

// Peer reads the text form of a connection's remote address. The peer of a Unix socket counts as loopback.
func Peer(remote string) netip.AddrPort {
	addr, err := netip.ParseAddrPort(remote)
	if err != nil {
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), 0)
	}
	return netip.AddrPortFrom(addr.Addr().Unmap(), addr.Port())
}
