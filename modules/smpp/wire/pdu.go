// Package wire reads and writes the PDUs of SMPP 3.4. Section numbers are those of its issue 1.2.
package wire

import (
	"bufio"
	"encoding/binary"
	"io"
)

// Command is a command_id (5.1.2).
type Command uint32

// The commands. Each but AlertNotification has a [Command.Response].
const (
	BindReceiver      Command = 0x01
	BindTransmitter   Command = 0x02
	QuerySM           Command = 0x03
	SubmitSM          Command = 0x04
	DeliverSM         Command = 0x05
	Unbind            Command = 0x06
	CancelSM          Command = 0x08
	BindTransceiver   Command = 0x09
	EnquireLink       Command = 0x15
	SubmitMulti       Command = 0x21
	AlertNotification Command = 0x102
	DataSM            Command = 0x103
	// GenericNack may answer any request.
	GenericNack Command = 0x80000000
)

// Response returns the command that answers a request.
func (c Command) Response() Command { return c | GenericNack }

// IsResponse reports whether the command answers a request.
func (c Command) IsResponse() bool { return c&GenericNack != 0 }

const (
	headerSize = 16
	// MaxSize holds the largest message_payload and its envelope.
	MaxSize = 70_000
	// LastSequence is the highest sequence number. The lowest is 1.
	LastSequence = 0x7fffffff
)

// PDU is a header and an unread body.
type PDU struct {
	Command  Command
	Status   Status
	Sequence uint32
	Body     string
}

// Read returns the next PDU. After the error [BadCommandLength] it has only the header, and nothing more can be read.
func Read(r *bufio.Reader) (PDU, error) {
	header, err := r.Peek(4)
	if err != nil {
		return PDU{}, err
	}
	size := int(binary.BigEndian.Uint32(header))
	possible := size >= headerSize && size <= MaxSize
	// What has no possible length is not waited for.
	if possible || r.Buffered() >= headerSize {
		header, err = r.Peek(headerSize)
	}
	var p PDU
	if len(header) == headerSize {
		p = PDU{Command(binary.BigEndian.Uint32(header[4:])), Status(binary.BigEndian.Uint32(header[8:])), binary.BigEndian.Uint32(header[12:]), ""}
	}
	switch {
	case err != nil:
		return PDU{}, err
	case !possible:
		return p, BadCommandLength
	case size > r.Size():
		whole := make([]byte, size)
		_, err = io.ReadFull(r, whole)
		p.Body = string(whole[headerSize:])
		return p, err
	}
	whole, err := r.Peek(size)
	if err != nil {
		return PDU{}, err
	}
	p.Body = string(whole[headerSize:])
	_, err = r.Discard(size)
	return p, err
}

// AppendTo appends the PDU.
func (p PDU) AppendTo(dst []byte) []byte {
	return finish(append(begin(dst, p.Command, p.Status, p.Sequence), p.Body...), len(dst))
}

func begin(dst []byte, command Command, status Status, sequence uint32) []byte {
	for _, field := range [...]uint32{0, uint32(command), uint32(status), sequence} {
		dst = binary.BigEndian.AppendUint32(dst, field)
	}
	return dst
}

// finish sets the length of the PDU that begins at start.
func finish(dst []byte, start int) []byte {
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start))
	return dst
}
