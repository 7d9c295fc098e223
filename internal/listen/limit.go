package listen

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"time"
)

// Limits are the keys that bound a listener's connections.
type Limits struct {
	MaxConnections       int `key:"max_connections" default:"1000" min:"1" doc:"Connections at once. Any more are turned away at once, temporarily."`
	MaxClientConnections int `key:"max_client_connections" default:"100" min:"1" doc:"The same for one IPv4 address or IPv6 /64. Loopback is exempt."`
}

// Limit returns a listener that writes refusal to a connection over a limit, and
// closes it. Its Accept fails only once it is closed, and is for one goroutine.
func Limit(listener net.Listener, limits Limits, refusal string, log *slog.Logger) net.Listener {
	return &limited{Listener: listener, Limits: limits, refusal: refusal, log: log, perClient: map[netip.Prefix]int{}}
}

type limited struct {
	net.Listener
	Limits
	refusal  string
	log      *slog.Logger
	warnedAt time.Time

	mu        sync.Mutex
	total     int
	perClient map[netip.Prefix]int
}

func (l *limited) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil, err
		} else if err != nil {
			// Out of descriptors, most likely, which passes.
			l.warn("could not accept a connection", slog.Any("error", err))
			time.Sleep(50 * time.Millisecond)
			continue
		}
		addr := Peer(conn.RemoteAddr().String()).Addr()
		if leave := l.enter(addr); leave != nil {
			return &countedConn{conn, sync.OnceFunc(leave)}, nil
		}
		l.warn("too many connections", slog.Any("client", addr))
		_, _ = io.WriteString(conn, l.refusal) // a new socket's buffer has room, so this cannot block
		_ = conn.Close()
	}
}

// warn keeps a flood out of the log.
func (l *limited) warn(text string, detail slog.Attr) {
	if time.Since(l.warnedAt) > 10*time.Second {
		l.warnedAt = time.Now()
		l.log.Warn(text, detail)
	}
}

// enter returns nil if there is no room.
func (l *limited) enter(addr netip.Addr) (leave func()) {
	client := netip.PrefixFrom(addr, min(addr.BitLen(), 64)).Masked()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.total >= l.MaxConnections || l.perClient[client] >= l.MaxClientConnections && !addr.IsLoopback() {
		return nil
	}
	l.total++
	l.perClient[client]++
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.total--
		if l.perClient[client]--; l.perClient[client] == 0 {
			delete(l.perClient, client)
		}
	}
}

type countedConn struct {
	net.Conn
	leave func()
}

func (c *countedConn) Close() error {
	c.leave()
	return c.Conn.Close()
}
