// Package send submits messages to a listener as a client would, for `weir send` and the demo.
package send

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/mail"
	"github.com/weir/weir/internal/tlsconf"
	"github.com/weir/weir/modules/smtp"
)

// Server is a listener and how to log in to it.
type Server struct {
	// URL is as a source reports it.
	URL            string
	User, Password string
	TLS            tlsconf.Client
	// Alphabet is that of an smpp source.
	Alphabet string
}

// Answer is what a server said to a message.
type Answer struct {
	// ID is empty unless the server is weir and took the message.
	ID       string            `json:"id,omitempty"`
	Accepted []string          `json:"accepted"`
	Refused  map[string]string `json:"refused,omitempty"`
}

const hostname = "localhost"

// Mail sends a draft over SMTP or LMTP. It returns an error if any recipient was refused.
func (s Server) Mail(ctx context.Context, draft *mail.Draft) (Answer, error) {
	m, err := draft.Envelope()
	if err != nil {
		return Answer{}, err
	}
	var content bytes.Buffer
	if err := draft.Compose(&content, m.ID, hostname); err != nil {
		return Answer{}, err
	}
	m.Content = weir.Bytes(content.Bytes())
	sink, err := s.mailSink()
	if err != nil {
		return Answer{}, err
	}
	results, err := sink.Deliver(ctx, m)
	ended, end := context.WithCancel(ctx)
	end()
	sink.Run(ended, nil) // says goodbye
	if err != nil {
		return Answer{}, err
	}

	answer := Answer{Accepted: []string{}, Refused: map[string]string{}}
	for i, result := range results {
		if address := m.To[i].Address; result.Err != nil {
			answer.Refused[address], err = result.Err.Error(), errors.Join(err, fmt.Errorf("%s: %w", address, result.Err))
		} else {
			answer.Accepted = append(answer.Accepted, address)
			_, answer.ID, _ = strings.Cut(result.Reply, "queued as ")
		}
	}
	return answer, err
}

func (s Server) mailSink() (weir.Sink, error) {
	target, err := url.Parse(s.URL)
	if err != nil {
		return nil, err
	}
	settings := config.Defaults[smtp.SinkSettings]()
	settings.Username, settings.Password, settings.Client = s.User, weir.Secret(s.Password), s.TLS
	settings.TLS, settings.Address = target.Query().Get("tls"), address(target)
	scheme, implicit := strings.CutSuffix(strings.TrimSuffix(target.Scheme, "+unix"), "s")
	if implicit {
		settings.TLS = "implicit"
	}
	// A listener of our own with no TLS is reached without, wherever it is bound.
	if settings.TLS == "" && s.User == "" && s.TLS == (tlsconf.Client{}) {
		settings.TLS = "none"
	}
	return smtp.Protocol(scheme).NewSink(settings, weir.Env{Hostname: hostname})
}

func address(target *url.URL) weir.Address {
	if strings.HasSuffix(target.Scheme, "+unix") {
		return weir.Address{Network: "unix", Addr: target.Path}
	}
	if ip, err := netip.ParseAddr(target.Hostname()); err == nil && ip.IsUnspecified() {
		return weir.Address{Network: "tcp", Addr: "127.0.0.1:" + target.Port()}
	}
	return weir.Address{Network: "tcp", Addr: target.Host}
}
