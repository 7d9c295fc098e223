// Package smpp is the source and the sink for SMPP 3.4.
package smpp

import (
	"bufio"
	"errors"
	"fmt"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/sms/link"
	"github.com/weir/weir/modules/smpp/wire"
)

func init() {
	kinds := []weir.Kind{weir.SMS}
	weir.RegisterSource(weir.Type[SourceSettings, weir.Source]{
		Name: "smpp", Summary: "Takes SMS in from customers' binds, and sends them receipts. Each user is also a target, SOURCE/USER.",
		Kinds: kinds, Back: kinds, New: NewSource,
	})
	weir.RegisterSink(weir.Type[SinkSettings, weir.Sink]{
		Name: "smpp", Summary: "Binds to a carrier over SMPP.", Kinds: kinds, Back: kinds, New: NewSink,
	})
}

var protocol = link.Protocol{
	Name: "smpp", FirstSequence: 1, LastSequence: wire.LastSequence,
	Ping: frameOf(wire.PDU{Command: wire.EnquireLink}), Goodbye: frameOf(wire.PDU{Command: wire.Unbind}),
}

func frameOf(p wire.PDU) link.Frame {
	return func(dst []byte, sequence uint32) []byte {
		return wire.PDU{Command: p.Command, Status: p.Status, Sequence: sequence, Body: p.Body}.AppendTo(dst)
	}
}

func reply(l *link.Link, p wire.PDU) { l.Reply(p.Sequence, frameOf(p)) }

// answer sends a response with no body.
func answer(l *link.Link, request wire.PDU, status wire.Status) {
	reply(l, wire.PDU{Command: request.Command.Response(), Status: status, Sequence: request.Sequence})
}

// nack answers a request that cannot be read.
func nack(l *link.Link, request wire.PDU, status wire.Status) {
	reply(l, wire.PDU{Command: wire.GenericNack, Status: status, Sequence: request.Sequence})
}

// readBuffer also bounds the messages that share a sync.
const readBuffer = 32 << 10

var errUnbound = errors.New("the peer has unbound")

// converse reads a link until it ends. It does what both sides do alike, and passes the rest to handle.
func converse(l *link.Link, handle func(wire.PDU) error) error {
	r := bufio.NewReaderSize(l, readBuffer)
	for {
		p, err := wire.Read(r)
		switch {
		case errors.Is(err, wire.BadCommandLength):
			nack(l, p, wire.BadCommandLength)
			return fmt.Errorf("the peer sent something that is no PDU of up to %d bytes", wire.MaxSize)
		case err != nil:
		case p.Command == wire.EnquireLink:
			answer(l, p, wire.OK)
		case p.Command == wire.Unbind:
			l.Flush()
			answer(l, p, wire.OK)
			fallthrough
		case p.Command == wire.Unbind.Response():
			err = errUnbound
		case p.Command != wire.EnquireLink.Response() && p.Command != wire.AlertNotification:
			err = handle(p)
		}
		if err != nil {
			return err
		}
	}
}
