package mail

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/quotedprintable"
	"slices"

	"github.com/emersion/go-message/textproto"
)

// entity is a node of a MIME tree. (The writer of go-message refuses an
// attachment whose charset is not UTF-8, so only its header is used.)
type entity struct {
	fields    [][2]string
	writeBody func(io.Writer) error
}

func textEntity(subtype, text string) entity {
	fields := [][2]string{{"Content-Type", "text/" + subtype + "; charset=utf-8"}, {"Content-Transfer-Encoding", "quoted-printable"}}
	return entity{fields, func(w io.Writer) error {
		encoder := quotedprintable.NewWriter(w)
		_, err := io.WriteString(encoder, text)
		return errors.Join(err, encoder.Close())
	}}
}

func fileEntity(a Attachment) entity {
	const bytesPerLine = 57
	mediaType, params, _ := mime.ParseMediaType(a.contentType()) // checked by Envelope
	fields := [][2]string{
		{"Content-Type", mime.FormatMediaType(mediaType, params)},
		{"Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": a.Filename})},
		{"Content-Transfer-Encoding", "base64"},
	}
	return entity{fields, func(w io.Writer) error {
		var line []byte
		for chunk := range slices.Chunk(a.Content, bytesPerLine) {
			line = append(base64.StdEncoding.AppendEncode(line[:0], chunk), crlf...)
			if _, err := w.Write(line); err != nil {
				return err
			}
		}
		return nil
	}}
}

// multipartEntity wraps parts, unless there is only one.
func multipartEntity(subtype string, parts []entity) entity {
	if len(parts) == 1 {
		return parts[0]
	}
	boundary := subtype + "-" + rand.Text()
	fields := [][2]string{{"Content-Type", fmt.Sprintf("multipart/%s; boundary=%q", subtype, boundary)}}
	return entity{fields, func(w io.Writer) error {
		for _, part := range parts {
			_, err := fmt.Fprintf(w, "\r\n--%s\r\n", boundary)
			if err = errors.Join(err, part.write(w, textproto.Header{})); err != nil {
				return err
			}
		}
		_, err := fmt.Fprintf(w, "\r\n--%s--\r\n", boundary)
		return err
	}}
}

func (e entity) write(w io.Writer, header textproto.Header) error {
	for _, field := range e.fields {
		header.Set(field[0], field[1])
	}
	if err := textproto.WriteHeader(w, header); err != nil {
		return err
	}
	return e.writeBody(w)
}

func (d *Draft) body() entity {
	var texts []entity
	if d.Text != "" || d.HTML == "" {
		texts = append(texts, textEntity("plain", d.Text))
	}
	if d.HTML != "" {
		texts = append(texts, textEntity("html", d.HTML))
	}
	parts := []entity{multipartEntity("alternative", texts)}
	for _, a := range d.Attachments {
		parts = append(parts, fileEntity(a))
	}
	return multipartEntity("mixed", parts)
}
