package mail

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"mime"
	"net/textproto"
	"strings"
	"sync"
	"time"

	"github.com/emersion/go-message/charset"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/words"
)

// longestHeader is how much of a header is looked at. The rest still passes.
const longestHeader = 128 << 10

var headerReaders = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 2048) }}

// eachHeaderPiece lends visit each line of the header, a long one in several pieces.
func eachHeaderPiece(content weir.Content, visit func(piece []byte, beginsLine bool)) error {
	source, err := content.Open()
	if err != nil {
		return err
	}
	defer source.Close()
	r := headerReaders.Get().(*bufio.Reader)
	defer headerReaders.Put(r)
	r.Reset(io.LimitReader(source, longestHeader))
	for begins := true; ; {
		piece, err := r.ReadSlice('\n')
		if begins && len(bytes.TrimRight(piece, "\r\n")) == 0 && err == nil {
			return nil
		}
		visit(piece, begins)
		if begins = err == nil; errors.Is(err, io.EOF) {
			return nil
		} else if !begins && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

// Header returns a message's header, without the empty line.
func Header(content weir.Content) (header []byte, err error) {
	err = eachHeaderPiece(content, func(piece []byte, _ bool) { header = append(header, piece...) })
	return header, err
}

// Hops counts the Received fields.
func Hops(content weir.Content) (hops int, err error) {
	const name = "received:"
	err = eachHeaderPiece(content, func(piece []byte, beginsLine bool) {
		if beginsLine && len(piece) >= len(name) && bytes.EqualFold(piece[:len(name)], []byte(name)) {
			hops++
		}
	})
	return hops, err
}

// Subject returns the decoded subject, as far as the header can be understood.
func Subject(content weir.Content) (string, error) {
	header, err := Header(content)
	fields, _ := textproto.NewReader(bufio.NewReader(bytes.NewReader(header))).ReadMIMEHeader() // returns what it could read
	decoder := mime.WordDecoder{CharsetReader: charset.Reader}
	if subject, undecodable := decoder.DecodeHeader(fields.Get("Subject")); undecodable == nil {
		return subject, err
	}
	return fields.Get("Subject"), err
}

// AppendReceived appends the trace field of RFC 5321, 4.4, for a message that is being accepted.
func AppendReceived(b []byte, m *weir.Message, hostname string) []byte {
	client := m.Client
	b = append(append(b, "Received: from "...), token(client.Helo)...)
	b = append(append(b, " ("...), token(client.Name)...)
	if addr := client.Addr.Addr().WithZone(""); addr.Is6() {
		b = append(addr.AppendTo(append(b, " [IPv6:"...)), ']')
	} else if addr.Is4() {
		b = append(addr.AppendTo(append(b, " ["...)), ']')
	}
	b = append(append(b, ")\r\n\tby "...), hostname...)
	b = append(append(b, " (weir) with "...), token(client.Protocol)...)
	b = append(append(b, " id "...), m.ID.String()...)
	// Naming one of several recipients would show it to the others.
	if len(m.To) == 1 {
		b = append(append(append(b, "\r\n\tfor <"...), m.To[0].Address...), '>')
	}
	return append(time.Now().AppendFormat(append(b, ";\r\n\t"...), time.RFC1123Z), crlf...)
}

// token keeps what a client says of itself from passing for another part of the field.
func token(text string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(` ();\"<>`, r) {
			return '?'
		}
		return r
	}, words.Printable(cmp.Or(text, "unknown"), 255))
}
