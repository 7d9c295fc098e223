package http

import (
	"errors"
	"net/http"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/sms"
)

// sent is the status of an SMS that a carrier took and was asked no receipt for.
const sent weir.Status = "sent"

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

func stateURL(id weir.ID) string { return "/v1/messages/" + id.String() }

func stateOf(m *weir.Message, o weir.Outcome) recipientState {
	state := recipientState{Address: sms.Display(o.Recipient.Address, o.Recipient.Type), Status: o.Status, At: o.At.UTC()}
	switch {
	case o.Err != nil && m.Kind == weir.SMS:
		state.Error = o.Err.Text
	case o.Err != nil:
		state.Error = o.Err.Reply()
	case o.Handover == weir.Unconfirmed:
		state.Status = sent
	}
	return state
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
	state := messageState{ID: id, Kind: m.Kind, Received: m.Received.UTC(), Status: stateOf(m, weir.Overall(outcomes)).Status}
	for _, o := range outcomes {
		state.Recipients = append(state.Recipients, stateOf(m, o))
	}
	answer(w, http.StatusOK, state)
	return nil
}
