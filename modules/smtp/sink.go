package smtp

import (
	"context"
	"crypto/tls"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/mail"
	"github.com/weir/weir/internal/tlsconf"
)

// SinkSettings configure a sink.
type SinkSettings struct {
	Address weir.Address `key:"address" required:"true" doc:"The next hop."`
	TLS     string       `key:"tls" oneof:"required implicit none" doc:"Insist on STARTTLS, speak TLS from the first byte, or use none. The default is required, except towards loopback."`
	tlsconf.Client
	Username    string        `key:"username" doc:"Log in with AUTH PLAIN or LOGIN. Off loopback that needs TLS."`
	Password    weir.Secret   `key:"password" doc:"The password for that."`
	Connections int           `key:"connections" default:"20" min:"1" max:"10000" doc:"The most connections at once. If the peer takes fewer, fewer are used."`
	Timeout     time.Duration `key:"timeout" default:"5m" min:"1ms" doc:"The wait for a reply or a write; twice this for the reply to the data. Connecting and logging in get 20 s at most."`
	Xforward    bool          `key:"xforward" doc:"Describe the original client with XFORWARD, if the peer offers it."`
}

type sink struct {
	*SinkSettings
	protocol Protocol
	hostname string
	tls      *tls.Config
	pool     pool
}

// NewSink builds a sink.
func (p Protocol) NewSink(settings *SinkSettings, env weir.Env) (_ weir.Sink, err error) {
	hasTLSKeys := settings.Client != tlsconf.Client{}
	if settings.TLS == "" {
		if settings.TLS = "required"; settings.Address.IsLoopback() && !hasTLSKeys {
			settings.TLS = "none"
		}
	}
	switch {
	case (settings.Username == "") != (settings.Password == ""):
		return nil, weir.BadKey("password", "username and password go together")
	case settings.TLS == "none" && hasTLSKeys:
		return nil, weir.BadKey("tls", "is none, so ca, server_name, cert and key would have no effect")
	case settings.TLS == "none" && settings.Username != "" && !settings.Address.IsLoopback():
		return nil, weir.BadKey("tls", "a password is not sent in the clear off loopback; use required or implicit")
	}
	s := &sink{SinkSettings: settings, protocol: p, hostname: env.Hostname}
	s.pool.dial, s.pool.changed = s.dial, make(chan struct{})
	s.tls, err = settings.Config(settings.Address.Host())
	return s, err
}

func (s *sink) Concurrency() int { return s.Connections }

func (s *sink) Run(ctx context.Context, _ weir.Feedback) { s.pool.run(ctx) }

func (s *sink) Probe(ctx context.Context) error {
	for {
		c, err := s.pool.get(ctx)
		if err != nil {
			return err
		}
		if c.reused {
			c.guard(ctx, func() { c.ask("NOOP") })
		}
		alive := c.err == nil
		if s.pool.put(c); alive {
			return nil
		}
	}
}

func (s *sink) Deliver(ctx context.Context, m *weir.Message) ([]weir.Result, error) {
	if err := checkEnvelope(m); err != nil {
		return nil, &weir.Error{Class: weir.Permanent, Status: "5.1.3", Text: err.Error()}
	}
	d := newDelivery(m)
	for len(d.open) > 0 {
		c, err := s.pool.get(ctx)
		if err != nil {
			d.failOpen(weir.Classify(err))
			break
		}
		heard := c.heard
		c.guard(ctx, func() { c.transact(d) })
		// A pooled connection that the peer has closed meanwhile says nothing about the peer.
		broken, stale := c.err, c.reused && c.heard == heard && !errors.Is(c.err, os.ErrDeadlineExceeded)
		if s.pool.put(c); broken != nil && !stale && len(d.open) > 0 {
			d.failOpen(s.explainBreak(ctx, broken))
		}
	}
	return d.results, nil
}

// explainBreak blames a broken link on the peer if that is now down. Otherwise
// the message may be the cause, and must step back for the others.
func (s *sink) explainBreak(ctx context.Context, cause error) *weir.Error {
	if down := s.Probe(ctx); down != nil {
		return weir.Classify(down)
	}
	if classified, ok := errors.AsType[*weir.Error](cause); ok {
		return classified
	}
	return &weir.Error{Status: "4.4.2", Text: "the connection broke", Peer: s.Address.Host(), Cause: cause}
}

// checkEnvelope keeps a source's mistake from becoming a command of its own.
func checkEnvelope(m *weir.Message) error {
	if m.From != "" {
		if err := mail.CheckAddress(m.From); err != nil {
			return err
		}
	}
	parameters := []string{m.Mail.Return}
	for _, to := range m.To {
		if err := mail.CheckAddress(to.Address); err != nil {
			return err
		}
		parameters = append(parameters, to.DSN.Notify, to.DSN.Original)
	}
	if slices.ContainsFunc(parameters, func(p string) bool { return strings.ContainsAny(p, " \r\n") }) {
		return errors.New("a parameter of the envelope has white space")
	}
	return nil
}
