// Package simulator plays a carrier or a customer, for the demo, the tests and the benchmarks.
package simulator

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/modules/smpp/wire"
)

// Conn is either end of an SMPP connection. One goroutine reads, and any may
// write. What is written leaves at Flush, or when the reader has to wait.
type Conn struct {
	net.Conn
	r        *bufio.Reader
	sequence atomic.Uint32

	mu     sync.Mutex
	output []byte
}

// NewConn wraps a connection.
func NewConn(conn net.Conn) *Conn { return &Conn{Conn: conn, r: bufio.NewReaderSize(conn, 64<<10)} }

// Bind logs in, and returns the refusal if there is one.
func (c *Conn) Bind(command wire.Command, bind wire.Bind) error {
	c.Request(command, bind.Body())
	response, err := c.Next()
	if err == nil && response.Status != wire.OK {
		return response.Status
	} else if err == nil && response.Command != command.Response() {
		return fmt.Errorf("the answer to a bind is command %#x", uint32(response.Command))
	}
	return err
}

// Next returns the next PDU. It answers enquire_link itself.
func (c *Conn) Next() (wire.PDU, error) {
	for {
		var err error
		if c.r.Buffered() == 0 {
			err = c.Flush()
		}
		p, readErr := wire.Read(c.r)
		if readErr != nil || p.Command != wire.EnquireLink {
			return p, errors.Join(readErr, err)
		}
		c.Answer(p, wire.OK)
	}
}

// Send writes a PDU as it is.
func (c *Conn) Send(p wire.PDU) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.output = p.AppendTo(c.output)
}

// Answer writes a response with no body.
func (c *Conn) Answer(request wire.PDU, status wire.Status) {
	c.Send(wire.PDU{Command: request.Command.Response(), Status: status, Sequence: request.Sequence})
}

// Request writes a request under the next sequence number.
func (c *Conn) Request(command wire.Command, body string) {
	c.Send(wire.PDU{Command: command, Sequence: c.sequence.Add(1), Body: body})
}

// SendMessage writes a submit_sm or a deliver_sm.
func (c *Conn) SendMessage(command wire.Command, m *wire.Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.output = m.AppendTo(c.output, command, c.sequence.Add(1))
}

// Flush sends what has been written.
func (c *Conn) Flush() (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.output) > 0 {
		_, err = c.Write(c.output)
		c.output = c.output[:0]
	}
	return err
}
