package queue

import (
	"errors"
	"time"

	"github.com/weir/weir"
)

// Decision is what a router's hooks made of a message. That for a part is kept, for the other parts to follow.
type Decision struct {
	At      time.Time
	Verdict weir.Verdict
	// Hook is the one that gave the verdict, and Until is the end of the hold that its code led to.
	Hook  weir.Hook
	Until time.Time
	// Message is as the hooks left it.
	Message *weir.Message
}

const decisionVersion = 1

// Encode returns the stored form.
func (d *Decision) Encode() string {
	c := coder{out: []byte{decisionVersion}}
	c.decision(d)
	return string(c.out)
}

// DecodeDecision reads what Encode wrote.
func DecodeDecision(record string) (*Decision, error) {
	if record == "" || record[0] != decisionVersion {
		return nil, errors.New("a stored route has a format that this version of weir does not know")
	}
	c, d := coder{reading: true, in: record[1:]}, &Decision{Message: new(weir.Message)}
	if c.decision(d); c.damaged || len(d.Message.To) != 1 {
		return nil, errors.New("a stored route is damaged")
	}
	return d, nil
}

func (c *coder) decision(d *Decision) {
	c.time(&d.At)
	number(c, &d.Verdict.Code)
	text(c, &d.Verdict.Route)
	text(c, &d.Verdict.Refusal)
	text(c, &d.Hook)
	c.time(&d.Until)
	c.message(d.Message)
}
