package smtp

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/weirtest"
)

// dialogue is the test's end of a connection. A script has one step on each line:
//
//	> TEXT    send a line, together with the sends that follow it
//	< TEXT    expect a line that begins so, after any that continue a reply
//	= TEXT    expect exactly this line
//	data      skip lines up to the final dot
//	tls       start TLS
//	closed    expect the other end to hang up
type dialogue struct {
	net.Conn
	r       *bufio.Reader
	encrypt func(net.Conn) *tls.Conn
	// heard is every line read.
	heard strings.Builder
}

func newDialogue(conn net.Conn) *dialogue {
	_ = conn.SetDeadline(time.Now().Add(weirtest.Patience))
	return &dialogue{Conn: conn, r: bufio.NewReader(conn)}
}

func (d *dialogue) play(script string) error {
	var pending strings.Builder
	flush := func() error {
		defer pending.Reset()
		_, err := io.WriteString(d, pending.String())
		return err
	}
	for step := range strings.Lines(strings.TrimSpace(script)) {
		verb, text, _ := strings.Cut(strings.TrimSpace(step), " ")
		if verb == ">" {
			pending.WriteString(text + "\r\n")
		} else if pending.Len() > 0 && flush() != nil {
			return fmt.Errorf("could not send before %q", step)
		}
		if err := d.step(verb, text); err != nil {
			return fmt.Errorf("at %q: %w", step, err)
		}
	}
	if pending.Len() == 0 {
		return nil
	}
	return flush()
}

func (d *dialogue) step(verb, text string) error {
	switch verb {
	case ">":
		return nil
	case "tls":
		d.Conn = d.encrypt(d.Conn)
		d.r = bufio.NewReader(d.Conn)
		return nil
	case "closed":
		if line, err := d.r.ReadString('\n'); err == nil || line != "" {
			return fmt.Errorf("got %q", line)
		} else if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
			return err
		}
		return nil
	}
	for {
		line, err := d.r.ReadString('\n')
		d.heard.WriteString(line)
		switch line = strings.TrimSuffix(line, "\r\n"); {
		case err != nil:
			return err
		case verb == "data" && line != ".", verb == "<" && len(line) > 3 && line[3] == '-':
		case verb == "data", verb == "=" && line == text, verb == "<" && strings.HasPrefix(line, text):
			return nil
		default:
			return fmt.Errorf("got %q", line)
		}
	}
}

func (d *dialogue) must(t *testing.T, script string) {
	t.Helper()
	weirtest.Must(t, d.play(script))
}
