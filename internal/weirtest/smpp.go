package weirtest

import (
	"net"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/modules/smpp/simulator"
	"github.com/weir/weir/modules/smpp/wire"
	"github.com/weir/weir/test/rig"
)

// Arrival is a message that a peer has been sent, and has not answered yet.
type Arrival struct {
	wire.Message
	At time.Time

	t    *testing.T
	Conn *simulator.Conn
	PDU  wire.PDU
}

// Take accepts the message under an id.
func (a Arrival) Take(id string) Arrival {
	a.Conn.Send(wire.Accept(a.PDU, id))
	Must(a.t, a.Conn.Flush())
	return a
}

// Refuse answers with a status.
func (a Arrival) Refuse(status wire.Status) {
	a.Conn.Answer(a.PDU, status)
	Must(a.t, a.Conn.Flush())
}

// Peer is the test's end of SMPP connections.
type Peer struct {
	Messages  chan Arrival
	Responses chan wire.PDU
	Conns     chan *simulator.Conn

	t *testing.T
}

func newPeer(t *testing.T) Peer {
	return Peer{make(chan Arrival, 10_000), make(chan wire.PDU, 10_000), make(chan *simulator.Conn, 100), t}
}

func (p Peer) hear(c *simulator.Conn, pdu wire.PDU) {
	switch pdu.Command {
	case wire.SubmitSM, wire.DeliverSM:
		m, status := wire.ParseMessage(pdu)
		if status != wire.OK || m.Junk != "" {
			p.t.Errorf("weir sent a damaged message: %q", pdu.Body)
		}
		p.Messages <- Arrival{m, time.Now(), p.t, c, pdu}
	case wire.Unbind:
		c.Answer(pdu, wire.OK)
	default:
		p.Responses <- pdu
	}
}

// Next waits for a message.
func (p Peer) Next() Arrival {
	p.t.Helper()
	return Receive(p.t, p.Messages)
}

// Quiet checks that no message comes for a while.
func (p Peer) Quiet(period time.Duration) {
	p.t.Helper()
	select {
	case m := <-p.Messages:
		p.t.Fatalf("an unexpected message came: %+v", m.Message)
	case <-time.After(period):
	}
}

// Exchange sends a message and waits for the response.
func (p Peer) Exchange(c *simulator.Conn, command wire.Command, m wire.Message) wire.PDU {
	p.t.Helper()
	c.SendMessage(command, &m)
	Must(p.t, c.Flush())
	return Receive(p.t, p.Responses)
}

// Carrier takes every bind, and leaves the rest to the test.
type Carrier struct {
	Peer
	Address string
	// Binds gets the command of each bind.
	Binds chan wire.Command
	// Stop may be called early, and Start again after it.
	Stop func()
}

// NewCarrier returns a carrier that is not listening yet.
func NewCarrier(t *testing.T) *Carrier {
	return &Carrier{Peer: newPeer(t), Address: rig.FreeAddress(), Binds: make(chan wire.Command, 100)}
}

// Start listens until the test ends.
func (c *Carrier) Start() *Carrier {
	stop, err := simulator.Listen(c.Address, func(conn *simulator.Conn, p wire.PDU) {
		if p.Command != wire.BindReceiver && p.Command != wire.BindTransmitter && p.Command != wire.BindTransceiver {
			c.hear(conn, p)
			return
		}
		conn.Send(wire.Accept(p, "carrier"))
		if c.Binds <- p.Command; p.Command != wire.BindTransmitter {
			c.Conns <- conn
		}
	})
	Must(c.t, err)
	c.Stop = sync.OnceFunc(stop)
	c.t.Cleanup(c.Stop)
	return c
}

// Deliver sends a deliver_sm, which weir must take.
func (c *Carrier) Deliver(conn *simulator.Conn, m wire.Message) {
	c.t.Helper()
	if response := c.Exchange(conn, wire.DeliverSM, m); response.Status != wire.OK || response.Command != wire.DeliverSM.Response() {
		c.t.Fatalf("the deliver_sm got %+v", response)
	}
}

// Report sends a receipt in the text form.
func (c *Carrier) Report(about Arrival, id, state string) {
	c.t.Helper()
	c.Deliver(about.Conn, *simulator.Receipt(&about.Message, id, state))
}

// Customer is a bind to weir. Responses is closed when that ends.
type Customer struct {
	Peer
	*simulator.Conn
}

// Bind logs in over a connection, and returns weir's refusal if there is one.
func Bind(t *testing.T, conn net.Conn, command wire.Command, bind wire.Bind) (*Customer, error) {
	c := &Customer{newPeer(t), simulator.NewConn(conn)}
	t.Cleanup(func() { _ = conn.Close() })
	err := c.Bind(command, bind)
	go func() {
		defer close(c.Responses)
		for p, err := c.Conn.Next(); err == nil; p, err = c.Conn.Next() {
			c.hear(c.Conn, p)
		}
	}()
	return c, err
}

// Next waits for a message.
func (c *Customer) Next() Arrival {
	c.t.Helper()
	return c.Peer.Next()
}

// Submit sends a submit_sm, which weir must take, and returns its id.
func (c *Customer) Submit(m wire.Message) string {
	c.t.Helper()
	response := c.Exchange(c.Conn, wire.SubmitSM, m)
	if response.Status != wire.OK || response.Command != wire.SubmitSM.Response() {
		c.t.Fatalf("the submit_sm got %+v", response)
	}
	return wire.ResponseID(response)
}

// Ask sends any request and waits for the response.
func (c *Customer) Ask(command wire.Command, body string) wire.PDU {
	c.t.Helper()
	c.Request(command, body)
	Must(c.t, c.Flush())
	return Receive(c.t, c.Responses)
}
