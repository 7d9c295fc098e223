package listen

import (
	"crypto/tls"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/tlsconf"
)

// Secure are the keys of a listener whose clients all send passwords.
type Secure struct {
	TLS       *tlsconf.Server `key:"tls" doc:"Speak TLS from the first byte. Off loopback this is required."`
	Plaintext bool            `key:"plaintext" doc:"Take passwords without TLS off loopback, as inside a VPN or behind a proxy that ends TLS."`
}

// Config returns nil if the listener may and does go without TLS.
func (s Secure) Config(address weir.Listen) (*tls.Config, error) {
	if s.TLS != nil {
		return s.TLS.Config()
	} else if !address.IsLoopback() && !s.Plaintext {
		return nil, weir.BadKey("listen", "passwords are not taken in the clear off loopback; add a tls section, or plaintext: true on a private network")
	}
	return nil, nil
}
