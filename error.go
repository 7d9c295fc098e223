package weir

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Class says what follows from an error.
type Class uint8

// The classes of error.
const (
	// Temporary means that this message may succeed later. It uses up an attempt.
	Temporary Class = iota
	// Permanent means that trying again cannot help.
	Permanent
	// Unavailable is temporary and says nothing about the message: the sink
	// is down, or asked for a pause. Its whole queue waits and no attempt is used.
	// An error that one message could cause must not be of this class, or that
	// message would block those behind it.
	Unavailable
	// Busy says that the peer has no room for this message now. It waits for the
	// Delay while others go on, and no attempt is used.
	Busy
)

// Error is a classified failure. Retries, bounces and replies all read it.
type Error struct {
	Class Class
	// Code is the protocol's number, such as 550 or 429, or zero.
	Code int
	// Status is an enhanced status code (RFC 3463), such as "5.1.1", or empty.
	Status string
	// Text is the peer's words, or ours. The sender may be shown it.
	Text string
	// Peer is the host that answered, and Protocol what it spoke.
	Peer, Protocol string
	// Delay is the least time to wait before trying again.
	Delay time.Duration
	// Attempts, if not zero, is the number of attempts at which this error becomes permanent.
	Attempts int
	// Cause is for the operator alone.
	Cause error
}

// The intake's temporary refusals. A source maps each to its protocol's code.
var (
	ErrThrottled = &Error{Text: "the queue is long, slow down", Delay: time.Second}
	ErrFull      = &Error{Text: "the queue is full, try again later", Delay: time.Minute}
)

// ErrNoRoute is the intake's answer to a kind of message that none of the source's targets takes.
var ErrNoRoute = &Error{Class: Permanent, Text: "no target takes this kind of message"}

// Reply returns what the sender may be told: the codes and the text, without the cause.
func (e *Error) Reply() string {
	var words []string
	if e.Code != 0 {
		words = append(words, strconv.Itoa(e.Code))
	}
	for _, word := range [...]string{e.Status, e.Text} {
		if word != "" {
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}

func (e *Error) Error() string {
	reply := e.Reply()
	switch {
	case e.Cause == nil:
		return reply
	case reply == "":
		return e.Cause.Error()
	}
	return reply + ": " + e.Cause.Error()
}

func (e *Error) Unwrap() error { return e.Cause }

// Classify returns the [Error] in err's chain. An unclassified error is temporary.
func Classify(err error) *Error {
	if err == nil {
		return nil
	}
	if classified, ok := errors.AsType[*Error](err); ok {
		return classified
	}
	return &Error{Cause: err}
}

// DuplicateError is the intake's answer to a key (see [Once]) that it has seen.
// The first message is safe on disk; the repeat was not queued.
type DuplicateError struct {
	ID     ID
	Digest string
}

func (e *DuplicateError) Error() string { return fmt.Sprintf("already accepted as %s", e.ID) }
