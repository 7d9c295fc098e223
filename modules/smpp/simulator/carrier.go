package simulator

import (
	"context"
	"log/slog"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/listen"
	"github.com/weir/weir/modules/smpp/wire"
)

// Handler is given each PDU but enquire_link, on its connection's goroutine.
type Handler func(*Conn, wire.PDU)

// Listen serves until stop is called.
func Listen(address string, handle Handler) (stop func(), _ error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	end := listen.Serve(listener, func(_ context.Context, conn net.Conn) {
		c := NewConn(conn)
		for p, err := c.Next(); err == nil; p, err = c.Next() {
			handle(c, p)
		}
	}, slog.Default())
	return func() {
		now, cancel := context.WithCancel(context.Background())
		cancel()
		end(now)
	}, nil
}

// Carrier returns a handler that takes any bind, and passes each submit_sm on.
func Carrier(submitted func(*Conn, wire.PDU, *wire.Message)) Handler {
	return func(c *Conn, p wire.PDU) {
		switch p.Command {
		case wire.BindReceiver, wire.BindTransmitter, wire.BindTransceiver:
			c.Send(wire.Accept(p, "simulator"))
		case wire.Unbind:
			c.Answer(p, wire.OK)
		case wire.SubmitSM:
			if m, status := wire.ParseMessage(p); status == wire.OK {
				submitted(c, p, &m)
			} else {
				c.Answer(p, status)
			}
		default:
		}
	}
}

var lastID atomic.Int64

// Take accepts a message. If it asks for a receipt, one with the given state follows at once.
func Take(c *Conn, p wire.PDU, m *wire.Message, state string) {
	id := strconv.FormatInt(lastID.Add(1), 16)
	if c.Send(wire.Accept(p, id)); m.Registered&wire.RegisteredFinal != 0 {
		c.SendMessage(wire.DeliverSM, Receipt(m, id, state))
	}
}

// Receipt returns a receipt for a message, in the text form.
func Receipt(m *wire.Message, id, state string) *wire.Message {
	text, now := wire.ReceiptText{ID: id, Delivered: "000", State: state, Code: "000"}, time.Now()
	if state == "DELIVRD" {
		text.Delivered = "001"
	}
	return &wire.Message{From: m.To[0], To: []wire.Address{m.From}, ESMClass: wire.ESMReceipt, Short: text.Format(now, now, "")}
}
