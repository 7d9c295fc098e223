package http

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/mail"
)

const longestKey = 255

type submission struct {
	Kind weir.Kind `json:"kind"`
	mail.Draft
}

type receipt struct {
	ID        weir.ID `json:"id"`
	Duplicate bool    `json:"duplicate,omitempty"`
}

func (s *source) submit(w http.ResponseWriter, r *http.Request, client weir.Client) error {
	key := r.Header.Get("Idempotency-Key")
	if len(key) > longestKey {
		return refuse(http.StatusBadRequest, "the Idempotency-Key is longer than %d bytes", longestKey)
	}
	body, release, err := s.readBody(w, r)
	if err != nil {
		return err
	}
	defer release()
	var request submission
	if err := request.decode(body); err != nil {
		return refuse(http.StatusBadRequest, "%v", err)
	}
	m, err := request.Envelope()
	if err != nil {
		return refuse(http.StatusBadRequest, "%v", err)
	}
	if len(m.To) > s.MaxRecipients {
		return refuse(http.StatusBadRequest, "to: more than the limit of %d recipients", s.MaxRecipients)
	}
	spool := s.intake.Spool()
	defer spool.Close()
	if m.Client, m.Content = client, spool; key != "" {
		digest := sha256.Sum256(body)
		m.Once = weir.Once{Key: key, Digest: string(digest[:]), For: s.KeepKeys}
	}
	_, _ = spool.Write(mail.AppendReceived(nil, m, s.hostname)) // the spool keeps its error
	if err := request.Compose(spool, m.ID, s.hostname); err != nil {
		return err
	}
	return s.accept(w, r, m)
}

func (s *source) accept(w http.ResponseWriter, r *http.Request, m *weir.Message) error {
	err := s.intake.Submit(context.WithoutCancel(r.Context()), m)
	given := receipt{ID: m.ID}
	if first, repeat := errors.AsType[*weir.DuplicateError](err); repeat && first.Digest != m.Once.Digest {
		return refuse(http.StatusUnprocessableEntity, "this Idempotency-Key was used for a different request, message %s", first.ID)
	} else if repeat {
		given = receipt{ID: first.ID, Duplicate: true}
	} else if err != nil {
		return err
	}
	w.Header().Set("Location", "/v1/messages/"+given.ID.String())
	answer(w, http.StatusAccepted, given)
	return nil
}

// smallBody is what a connection may hold without counting against [requestBytes],
// so that a slow upload does not hold up ordinary requests.
const smallBody = 64 << 10

// readBody returns the whole body. Release it once it is no longer in memory.
func (s *source) readBody(w http.ResponseWriter, r *http.Request) (body []byte, release func(), err error) {
	tooLarge := refuse(http.StatusRequestEntityTooLarge, "the request is larger than the limit of %d bytes", int64(s.MaxSize))
	if r.ContentLength > int64(s.MaxSize) {
		return nil, nil, tooLarge
	}
	// Spooled first, so that memory is only taken for a body that has arrived.
	spool := s.intake.Spool()
	defer spool.Close()
	if _, err := io.Copy(spool, http.MaxBytesReader(w, r.Body, int64(s.MaxSize))); err != nil {
		if _, over := errors.AsType[*http.MaxBytesError](err); over {
			return nil, nil, tooLarge
		}
		return nil, nil, err
	}
	release = func() {}
	if weight := min(spool.Size(), requestBytes); weight > smallBody {
		if err := s.memory.Acquire(r.Context(), weight); err != nil {
			return nil, nil, err
		}
		release = func() { s.memory.Release(weight) }
	}
	buffer := bytes.NewBuffer(make([]byte, 0, spool.Size()+bytes.MinRead))
	if err := weir.WriteContent(buffer, spool); err != nil {
		release()
		return nil, nil, err
	}
	return buffer.Bytes(), release, nil
}

func (request *submission) decode(body []byte) error {
	// The decoder would replace such bytes without a word.
	if !utf8.Valid(body) {
		return errors.New("the request is not UTF-8; send other bytes as raw_base64 or as an attachment")
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte("\uFEFF"))))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(request)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return fmt.Errorf("%s: cannot be a JSON %s", strings.TrimPrefix(wrong.Field, "Draft."), wrong.Value)
	} else if ok || errors.Is(err, io.EOF) || err == nil && decoder.More() {
		return errors.New("the request must be one JSON object")
	} else if err != nil {
		return fmt.Errorf("bad JSON: %.200s", strings.TrimPrefix(err.Error(), "json: "))
	}
	if request.Kind != "" && request.Kind != weir.Mail {
		return fmt.Errorf("kind: %.40q is not one that this source takes; it takes mail", request.Kind)
	}
	return nil
}
