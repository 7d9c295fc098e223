package weir

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Address is where a sink connects: host:port, or unix:PATH.
type Address struct {
	// Network and Addr are as [net.Dial] takes them.
	Network, Addr string
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (a *Address) UnmarshalText(text []byte) error {
	if path, ok := strings.CutPrefix(string(text), "unix:"); ok && path != "" {
		*a = Address{"unix", path}
		return nil
	}
	host, port, err := net.SplitHostPort(string(text))
	if err != nil || host == "" || strings.ContainsAny(host, " /") {
		return fmt.Errorf("%q is not an address such as 127.0.0.1:25, \"[::1]:25\" or unix:PATH", text)
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return fmt.Errorf("the port of %q is not a number up to 65535", text)
	}
	*a = Address{"tcp", string(text)}
	return nil
}

func (a Address) String() string {
	if a.Network == "unix" {
		return "unix:" + a.Addr
	}
	return a.Addr
}

// Host returns the host's name or IP address; "localhost" for a Unix socket.
func (a Address) Host() string {
	host, _, err := net.SplitHostPort(a.Addr)
	if a.Network == "unix" || err != nil {
		return "localhost"
	}
	return host
}

// IsLoopback reports whether traffic to the address stays on this machine.
func (a Address) IsLoopback() bool {
	ip, err := netip.ParseAddr(a.Host())
	return err == nil && ip.IsLoopback() || strings.EqualFold(a.Host(), "localhost")
}

// Listen is where a source listens. A port without a host means loopback.
type Listen struct{ Address }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (l *Listen) UnmarshalText(text []byte) error {
	if port := strings.TrimPrefix(string(text), ":"); port != "" && strings.Trim(port, "0123456789") == "" {
		text = []byte("127.0.0.1:" + port)
	}
	return l.Address.UnmarshalText(text)
}

// URL is an http or https URL.
type URL struct{ url.URL }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (u *URL) UnmarshalText(text []byte) error {
	parsed, err := url.Parse(string(text))
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		// The text is not quoted, as a URL may hold a token.
		return errors.New("not a URL such as https://example.com/hook")
	}
	u.URL = *parsed
	return nil
}

// Address returns where requests for the URL go.
func (u *URL) Address() Address {
	port := u.Port()
	if port == "" {
		port = map[string]string{"http": "80", "https": "443"}[u.Scheme]
	}
	return Address{"tcp", net.JoinHostPort(u.Hostname(), port)}
}

// Network is a range of IP addresses, written as 192.0.2.0/24 or as one address.
type Network struct{ netip.Prefix }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (n *Network) UnmarshalText(text []byte) error {
	if ip, err := netip.ParseAddr(string(text)); err == nil {
		n.Prefix = netip.PrefixFrom(ip.Unmap(), ip.Unmap().BitLen())
		return nil
	}
	if n.Prefix.UnmarshalText(text) != nil || !n.IsValid() {
		return fmt.Errorf("%q is not a network such as 192.0.2.0/24, nor an IP address", text)
	}
	return nil
}

// Networks is a set of IP addresses.
type Networks []Network

// Contain reports whether ip is in one of the networks.
func (networks Networks) Contain(ip netip.Addr) bool {
	ip = ip.Unmap().WithZone("")
	return slices.ContainsFunc(networks, func(n Network) bool { return n.Contains(ip) })
}
