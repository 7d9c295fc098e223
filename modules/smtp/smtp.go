// Package smtp is the sources and sinks smtp and lmtp.
//
// Both sides are written here. go-smtp's server has no XFORWARD and its client
// does not pipeline.
package smtp

import (
	"bufio"
	"net"
	"time"

	"github.com/weir/weir"
)

// Protocol is SMTP or LMTP (RFC 2033), which greets differently and answers the data once for each recipient.
type Protocol string

// The two protocols.
const (
	SMTP Protocol = "smtp"
	LMTP Protocol = "lmtp"
)

func init() {
	for protocol, name := range map[Protocol]string{SMTP: "SMTP", LMTP: "LMTP"} {
		weir.RegisterSource(weir.Type[SourceSettings, weir.Source]{
			Name: string(protocol), Summary: "Takes mail in over " + name + ".", Kinds: []weir.Kind{weir.Mail}, New: protocol.NewSource,
		})
		weir.RegisterSink(weir.Type[SinkSettings, weir.Sink]{
			Name: string(protocol), Summary: "Hands mail to a next hop over " + name + ".", Kinds: []weir.Kind{weir.Mail}, New: protocol.NewSink,
		})
	}
}

func (p Protocol) hello() string {
	if p == LMTP {
		return "LHLO"
	}
	return "EHLO"
}

// link is a buffered connection.
type link struct {
	conn net.Conn
	r    *bufio.Reader
	w    *bufio.Writer
}

// attach starts over on a connection. Whatever was read ahead is dropped, which
// after STARTTLS keeps plain text from passing for encrypted (RFC 3207, 6).
func (l *link) attach(conn net.Conn, readBuffer, writeBuffer int, writeTimeout time.Duration) {
	l.conn = conn
	l.r = bufio.NewReaderSize(conn, readBuffer)
	l.w = bufio.NewWriterSize(timedWriter{conn, writeTimeout}, writeBuffer)
}

// writeLine buffers a line. An error shows at the flush.
func (l *link) writeLine(line string) {
	_, _ = l.w.WriteString(line)
	_, _ = l.w.WriteString("\r\n")
}

// timedWriter bounds each write, so that a large mail may take long but not stall.
type timedWriter struct {
	conn    net.Conn
	timeout time.Duration
}

func (w timedWriter) Write(p []byte) (int, error) {
	if err := w.conn.SetWriteDeadline(time.Now().Add(w.timeout)); err != nil {
		return 0, err
	}
	return w.conn.Write(p)
}
