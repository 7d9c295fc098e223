package sms

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/words"
)

// State is SMPP's message_state (3.4, 5.2.28).
type State uint8

// The states.
const (
	Enroute State = iota + 1
	Delivered
	Expired
	Deleted
	Undeliverable
	Accepted
	Unknown
	Rejected
)

var stateNames = [...]string{"", "ENROUTE", "DELIVRD", "EXPIRED", "DELETED", "UNDELIV", "ACCEPTD", "UNKNOWN", "REJECTD"}

// otherNames are what carriers write beside the standard's words.
var otherNames = map[string]State{
	"DELIVERED": Delivered, "UNDELIVERABLE": Undeliverable, "UNDELIVERED": Undeliverable, "FAILED": Undeliverable, "REJECTED": Rejected,
	"ACCEPTED": Accepted, "ACKED": Accepted, "BUFFRED": Enroute, "BUFFERD": Enroute, "BUFFERED": Enroute, "SCHEDULED": Enroute,
}

// ParseState reads the word after stat: in a receipt, and returns zero if it is not known.
func ParseState(word string) State {
	word = strings.ToUpper(word)
	return cmp.Or(State(max(0, slices.Index(stateNames[:], word))), otherNames[word])
}

// IsValid reports whether the state is one of the standard's.
func (s State) IsValid() bool { return s >= Enroute && s <= Rejected }

func (s State) String() string {
	if !s.IsValid() {
		s = Unknown
	}
	return stateNames[s]
}

// NewReceipt says what a carrier's report means.
func NewReceipt(ids []string, report weir.SMSReport, peer, protocol string) weir.Receipt {
	r := weir.Receipt{IDs: ids, Status: weir.Failed, Result: weir.Result{Report: &report}}
	state := State(report.State)
	summary := state.String()
	if strings.Trim(report.Code, "0") != "" {
		summary += " err:" + words.Printable(report.Code, 20)
	}
	switch state {
	case Enroute, Accepted:
		r.Status, r.Result.Reply = weir.Pending, summary
		return r
	case Delivered:
		r.Status, r.Result.Reply = weir.Delivered, summary
		return r
	case Expired:
		r.Status = weir.Expired
	default:
	}
	r.Result.Err = &weir.Error{Class: weir.Permanent, Text: summary, Peer: peer, Protocol: protocol}
	return r
}

// StateOf returns the carrier's own word for an outcome, or else the nearest.
func StateOf(o weir.Outcome) State {
	switch {
	case o.Report != nil:
		return State(o.Report.State)
	case o.Status == weir.Pending:
		return Enroute
	case o.Status == weir.Delivered:
		return Delivered
	case o.Status == weir.Expired:
		return Expired
	case o.Status == weir.Cancelled:
		return Deleted
	}
	return Rejected
}
