package kannel

import (
	"fmt"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/sms"
)

// Event is a bit of dlr-mask, or a set of them.
type Event uint8

// The events.
const (
	Delivered Event = 1 << iota
	Failed
	Buffered
	Taken
	Refused

	allEvents = Refused<<1 - 1
)

// request makes a message ask for the outcomes behind the events.
func (mask Event) request(m *weir.Message) {
	var notify weir.Notify
	for _, pair := range [...]struct {
		events Event
		notify weir.Notify
	}{{Delivered, weir.OnDelivery}, {Failed | Refused, weir.OnFailure}, {Buffered, weir.OnProgress}, {Taken, weir.OnHandover}} {
		if mask&pair.events != 0 {
			notify |= pair.notify
		}
	}
	for i := range m.To {
		m.To[i].Notify = notify
	}
	m.SMS.WantReceipt = mask&(Delivered|Failed|Buffered) != 0
}

// For returns the event of the mask that an outcome is, or zero. A failure before
// the carrier had the message is told as whichever of the two the client asked for.
func (mask Event) For(o weir.Outcome) Event {
	switch {
	case o.Status == weir.Pending && o.Report == nil:
		return mask & Taken
	case o.Status == weir.Pending:
		return mask & Buffered
	case o.Status == weir.Delivered:
		return mask & Delivered
	case o.Report != nil || o.PeerID != "":
		return mask & Failed
	case mask&Refused != 0 && (o.Status == weir.Failed || mask&Failed == 0):
		return Refused
	}
	return mask & Failed
}

// reply is the text that goes with an event.
func reply(event Event, o weir.Outcome) string {
	switch {
	case event == Taken:
		return "ACK/"
	case o.Report != nil && o.Report.Text != "":
		return o.Report.Text
	case o.Report != nil || o.Err == nil:
		return "stat:" + sms.StateOf(o).String()
	case o.Err.Protocol == "smpp" && o.Err.Code != 0:
		return fmt.Sprintf("NACK/0x%08x/%s", o.Err.Code, o.Err.Text)
	}
	return "NACK/" + o.Err.Text
}
