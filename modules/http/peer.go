package http

import (
	"cmp"
	"crypto/tls"
	"maps"
	"net"
	"net/http"
	"slices"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/tlsconf"
)

// Credentials are the keys with which the sink and the router know a server, and are known to it.
type Credentials struct {
	Headers   map[string]weir.Secret `key:"headers" doc:"Header fields for each request, such as Authorization."`
	Username  string                 `key:"username" doc:"For HTTP Basic authentication."`
	Password  weir.Secret            `key:"password" doc:"The password for that."`
	Plaintext bool                   `key:"plaintext" doc:"Send a password or an Authorization field without TLS off loopback."`
	tlsconf.Client
}

const dialTimeout = 20 * time.Second

// peer is how requests reach one server.
type peer struct {
	header    http.Header
	transport *http.Transport
}

func (c Credentials) peer(target weir.URL, idle int) (*peer, error) {
	tlsConfig, err := c.Config(target.Hostname())
	if err != nil {
		return nil, err
	}
	template := http.Request{Header: http.Header{"Content-Type": {"application/json"}, "User-Agent": {"weir"}}}
	if user := target.User; user != nil || c.Username != "" {
		password, _ := user.Password()
		template.SetBasicAuth(cmp.Or(c.Username, user.Username()), cmp.Or(c.Password.Reveal(), password))
	} else if c.Password != "" {
		return nil, weir.BadKey("password", "needs a username")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Headers)) {
		value := c.Headers[name].Reveal()
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, weir.BadKey("headers."+name, "the name or the value has a character that a header cannot have")
		}
		template.Header.Set(name, value)
	}
	if template.Header.Get("Authorization") != "" && target.Scheme == "http" && !target.Address().IsLoopback() && !c.Plaintext {
		return nil, weir.BadKey("url", "passwords are not sent in the clear off loopback; use https, or plaintext: true on a private network")
	}
	return &peer{template.Header, newTransport(tlsConfig, idle)}, nil
}

// newTransport uses no proxy, whatever the environment says.
func newTransport(tlsConfig *tls.Config, idle int) *http.Transport {
	return &http.Transport{
		DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, TLSClientConfig: tlsConfig, TLSHandshakeTimeout: dialTimeout,
		MaxIdleConnsPerHost: idle, IdleConnTimeout: 30 * time.Second,
		DisableCompression: true, MaxResponseHeaderBytes: 64 << 10, WriteBufferSize: 16 << 10,
	}
}
