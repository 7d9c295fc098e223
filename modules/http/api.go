package http

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/listen"
)

// endpoint answers a request from a user who has logged in, or returns why not.
type endpoint func(w http.ResponseWriter, r *http.Request, client weir.Client) error

// refusal is an error that the client is shown.
type refusal struct {
	status int
	Text   string `json:"error"`
}

func (r *refusal) Error() string { return r.Text }

func refuse(status int, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

func (s *source) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /v1/messages", s.handler(s.submit))
	mux.Handle("GET /v1/messages/{id}", s.handler(s.state))
	mux.Handle("/", s.handler(func(_ http.ResponseWriter, r *http.Request, _ weir.Client) error {
		status := http.StatusNotFound
		if r.URL.Path == "/v1/messages" {
			status = http.StatusMethodNotAllowed
		}
		return refuse(status, "the API is POST /v1/messages and GET /v1/messages/ID")
	}))
	// A browser that remembers the password would send it for any page that asks.
	return http.NewCrossOriginProtection().Handler(mux)
}

func (s *source) handler(serve endpoint) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		client := weir.Client{Addr: listen.Peer(r.RemoteAddr), Protocol: "HTTP"}
		if r.TLS != nil {
			client.Protocol = "HTTPS"
		}
		user, password, given := r.BasicAuth()
		if !given || !s.users.Check(r.Context(), user, password) {
			if given {
				s.log.Warn("login failed", "client", client.Addr.Addr())
			}
			w.Header().Set("WWW-Authenticate", `Basic realm="weir", charset="UTF-8"`)
			s.fail(w, refuse(http.StatusUnauthorized, "wrong or missing user name or password"))
			return
		}
		client.User = user
		if err := serve(w, r, client); err != nil {
			s.fail(w, err)
		}
	})
}

func (s *source) fail(w http.ResponseWriter, err error) {
	shown, ok := errors.AsType[*refusal](err)
	switch {
	case ok:
	case errors.Is(err, weir.ErrThrottled):
		shown = &refusal{http.StatusTooManyRequests, weir.ErrThrottled.Text}
	case errors.Is(err, weir.ErrFull):
		shown = &refusal{http.StatusServiceUnavailable, weir.ErrFull.Text}
	default:
		s.log.Error("a request failed", "error", err)
		shown = &refusal{http.StatusServiceUnavailable, "the queue is not available, try again later"}
	}
	if !ok {
		w.Header().Set("Retry-After", strconv.Itoa(int(max(weir.Classify(err).Delay/time.Second, 1))))
	}
	answer(w, shown.status, shown)
}

func answer[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}

type messageState struct {
	ID         weir.ID          `json:"id"`
	Kind       weir.Kind        `json:"kind"`
	Received   time.Time        `json:"received"`
	Status     weir.Status      `json:"status"`
	Recipients []recipientState `json:"recipients"`
}

type recipientState struct {
	Address string      `json:"address"`
	Status  weir.Status `json:"status"`
	At      time.Time   `json:"at"`
	Error   string      `json:"error,omitempty"`
}

func (s *source) state(w http.ResponseWriter, r *http.Request, client weir.Client) error {
	id, err := weir.ParseID(r.PathValue("id"))
	if err != nil {
		return refuse(http.StatusNotFound, "%v", err)
	}
	m, outcomes, err := s.intake.Lookup(r.Context(), id)
	if errors.Is(err, weir.ErrNotFound) || err == nil && m.Client.User != client.User {
		return refuse(http.StatusNotFound, "no such message, or its record is no longer kept")
	} else if err != nil {
		return err
	}
	state := messageState{ID: id, Kind: m.Kind, Received: m.Received.UTC(), Status: weir.Delivered}
	for _, o := range outcomes {
		recipient := recipientState{Address: o.Recipient.Address, Status: o.Status, At: o.At.UTC()}
		if o.Err != nil {
			recipient.Error = o.Err.Reply()
		}
		state.Recipients = append(state.Recipients, recipient)
		// The message is pending while any recipient is, and then takes the first failure's status.
		if o.Status == weir.Pending || state.Status == weir.Delivered {
			state.Status = o.Status
		}
	}
	answer(w, http.StatusOK, state)
	return nil
}
