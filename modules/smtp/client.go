package smtp

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/modules/smtp/wire"
)

const (
	clientReadBuffer  = 4 << 10
	clientWriteBuffer = 32 << 10
	setupTimeout      = 20 * time.Second
	quitTimeout       = 500 * time.Millisecond
	// refusedLoginPause keeps a wrong password from getting the account locked.
	refusedLoginPause = 30 * time.Second
	closing           = 421
)

// client is one of a sink's connections.
type client struct {
	*sink
	link
	socket  net.Conn // what lies under any TLS
	offered wire.Extensions
	// err is set once the connection is of no more use. From then on replies are zero.
	err error
	// heard counts the replies, but for a closing one.
	heard     int
	reused    bool
	idleSince time.Time
}

// dial returns a connection that is ready for mail. Nothing it does depends on a message.
func (s *sink) dial(ctx context.Context) (*client, error) {
	ctx, cancel := context.WithTimeout(ctx, min(setupTimeout, s.Timeout))
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, s.Address.Network, s.Address.Addr)
	if err != nil {
		return nil, &weir.Error{Class: weir.Unavailable, Cause: err}
	}
	c := &client{sink: s, socket: socket}
	c.guard(ctx, func() { c.fail(c.setUp()) })
	if c.err == nil {
		return c, nil
	}
	_ = socket.Close()
	if ctx.Err() != nil {
		c.err = fmt.Errorf("%s did not finish greeting in time", s.Address)
	}
	down := *weir.Classify(c.err)
	down.Class = weir.Unavailable
	return nil, &down
}

// guard cuts the connection if ctx ends during f.
func (c *client) guard(ctx context.Context, f func()) {
	stop := context.AfterFunc(ctx, func() { _ = c.socket.Close() })
	if f(); !stop() {
		c.fail(ctx.Err())
	}
}

func (c *client) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

func (c *client) use(conn net.Conn) { c.attach(conn, clientReadBuffer, clientWriteBuffer, c.Timeout) }

func (c *client) setUp() error {
	if c.use(c.socket); c.TLS == "implicit" {
		c.use(tls.Client(c.socket, c.tls))
	}
	if err := c.expect(c.read(c.Timeout)); err != nil {
		return err
	}
	if err := c.hello(); err != nil {
		return err
	}
	if c.TLS == "required" {
		if !c.offered.Has("STARTTLS") {
			return errors.New("the peer does not offer STARTTLS, and tls is required")
		}
		if err := c.expect(c.ask("STARTTLS")); err != nil {
			return err
		}
		c.use(tls.Client(c.socket, c.tls))
		if err := c.hello(); err != nil {
			return err
		}
	}
	if c.Username == "" {
		return nil
	}
	return c.logIn()
}

func (c *client) hello() error {
	reply := c.ask(c.protocol.hello() + " " + c.hostname)
	if reply.OK() {
		c.offered = wire.ParseExtensions(reply)
	} else if reply.Code >= 500 && c.protocol == SMTP {
		c.offered, reply = nil, c.ask("HELO "+c.hostname)
	}
	return c.expect(reply)
}

func (c *client) logIn() error {
	const proceed = 334
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	var reply wire.Reply
	switch mechanisms := c.offered["AUTH"]; {
	case slices.Contains(mechanisms, "PLAIN"):
		reply = c.ask("AUTH PLAIN " + encode("\x00"+c.Username+"\x00"+c.Password.Reveal()))
	case slices.Contains(mechanisms, "LOGIN"):
		reply = c.ask("AUTH LOGIN")
		for _, answer := range []string{c.Username, c.Password.Reveal()} {
			if reply.Code == proceed {
				reply = c.ask(encode(answer))
			}
		}
	default:
		return errors.New("the peer offers neither AUTH PLAIN nor AUTH LOGIN")
	}
	if reply.Code >= 500 {
		refusal := reply.Err(c.Address.Host())
		refusal.Delay = refusedLoginPause
		return refusal
	}
	return c.expect(reply)
}

// expect returns nil for a positive reply.
func (c *client) expect(reply wire.Reply) error {
	if reply.OK() || c.err != nil {
		return c.err
	}
	return reply.Err(c.Address.Host())
}

func (c *client) ask(command string) wire.Reply {
	c.writeLine(command)
	return c.read(c.Timeout)
}

// read sends what is buffered, and returns the next reply.
func (c *client) read(timeout time.Duration) wire.Reply {
	if c.err == nil {
		c.fail(c.conn.SetReadDeadline(time.Now().Add(timeout)))
		c.fail(c.w.Flush())
	}
	var reply wire.Reply
	for last := false; !last && c.err == nil; {
		line, err := c.r.ReadSlice('\n')
		if err == nil {
			last, err = reply.Add(string(line))
		}
		c.fail(err)
	}
	if reply.Code == closing {
		c.fail(reply.Err(c.Address.Host()))
	}
	if c.err != nil {
		return wire.Reply{}
	}
	c.heard++
	return reply
}

func (c *client) quit() {
	ctx, cancel := context.WithTimeout(context.Background(), quitTimeout)
	defer cancel()
	c.guard(ctx, func() {
		c.ask("QUIT")
		_ = c.conn.Close()
	})
}
