package http

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/mail"
)

const longestKey = 255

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
	m, err := s.envelope(&request)
	if err != nil {
		return refuse(http.StatusBadRequest, "%v", err)
	}
	if m.Client = client; key != "" {
		digest := sha256.Sum256(body)
		m.Once = weir.Once{Key: key, Digest: string(digest[:]), For: s.KeepKeys}
	}
	if m.Kind == weir.Mail {
		spool := s.intake.Spool()
		defer spool.Close()
		m.Content = spool
		_, _ = spool.Write(mail.AppendReceived(nil, m, s.hostname)) // the spool keeps its error
		if err := request.Compose(spool, m.ID, s.hostname); err != nil {
			return err
		}
	}
	return s.accept(w, r, m)
}

// envelope returns an SMS whole, and a mail without its content.
func (s *source) envelope(request *submission) (*weir.Message, error) {
	if request.isSMS() {
		return s.newSMS(request)
	}
	m, err := request.Envelope()
	if err == nil && len(m.To) > s.MaxRecipients {
		err = fmt.Errorf("to: more than the limit of %d recipients", s.MaxRecipients)
	}
	return m, err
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
	w.Header().Set("Location", stateURL(given.ID))
	answer(w, http.StatusAccepted, given)
	return nil
}

// smallBody is what a connection may hold without counting against [requestBytes],
// so that a slow upload does not hold up ordinary requests.
const smallBody = 64 << 10

// readBody returns the whole body. Release it once it is no longer in memory.
func (s *source) readBody(w http.ResponseWriter, r *http.Request) (body []byte, release func(), err error) {
	if r.ContentLength > int64(s.MaxSize) {
		return nil, nil, unreadable(&http.MaxBytesError{Limit: int64(s.MaxSize)})
	}
	// Spooled first, so that memory is only taken for a body that has arrived.
	spool := s.intake.Spool()
	defer spool.Close()
	if _, err := io.Copy(spool, http.MaxBytesReader(w, r.Body, int64(s.MaxSize))); err != nil {
		return nil, nil, unreadable(err)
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

// unreadable says why a body did not arrive.
func unreadable(err error) error {
	if over, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return refuse(http.StatusRequestEntityTooLarge, "the request is larger than the limit of %d bytes", over.Limit)
	} else if _, isOurs := errors.AsType[*fs.PathError](err); isOurs {
		return err
	}
	return refuse(http.StatusBadRequest, "the request did not arrive whole")
}
