package link

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/words"
)

// Reaction is what follows when a peer refuses a message.
type Reaction string

// The reactions.
const (
	// Pause stops all sending for a moment. The message then goes first, and no attempt is used.
	Pause Reaction = "pause"
	// Retry tries the message again until it expires, and RetryFew only a few times.
	Retry    Reaction = "retry"
	RetryFew Reaction = "retry_few"
	// Rebind blames the link and keeps the message.
	Rebind Reaction = "rebind"
	Fail   Reaction = "fail"
)

const fewAttempts = 4

var reactions = []Reaction{Pause, Retry, RetryFew, Rebind, Fail}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (r *Reaction) UnmarshalText(text []byte) error {
	if *r = Reaction(strings.ToLower(string(text))); !slices.Contains(reactions, *r) {
		return errors.New(words.Unknown("reaction", *r, reactions))
	}
	return nil
}

// Answer is a peer's response to a request.
type Answer struct {
	// ID is the peer's name for a message that it took.
	ID string
	// Reaction is empty for success. Code and Text say why not.
	Reaction Reaction
	Code     int
	Text     string
}

func (a Answer) asError(peer, protocol string) *weir.Error {
	err := &weir.Error{Code: a.Code, Text: a.Text, Peer: peer, Protocol: protocol}
	switch a.Reaction {
	case Pause, Rebind:
		err.Class, err.Delay = weir.Busy, stepBack
	case Fail:
		err.Class = weir.Permanent
	case RetryFew:
		err.Attempts = fewAttempts
	case Retry:
	}
	return err
}

// Overrides are the operator's reactions to status codes, narrowest range first.
type Overrides []override

type override struct {
	first, last uint32
	reaction    Reaction
}

// ParseOverrides reads the `statuses` key, whose codes and ranges are written in one base.
func ParseOverrides(statuses map[string]Reaction, base int) (overrides Overrides, _ error) {
	// Without the prefix, 58 could be meant either way.
	prefix, example := "", "4 or 20-29"
	if base == 16 {
		prefix, example = "0x", "0x58 or 0x400-0x4ff"
	}
	parse := func(text string) (uint32, bool) {
		digits, prefixed := strings.CutPrefix(strings.ToLower(strings.TrimSpace(text)), prefix)
		code, err := strconv.ParseUint(digits, base, 32)
		return uint32(code), prefixed && err == nil && code > 0
	}
	for key, reaction := range statuses {
		from, to, isRange := strings.Cut(key, "-")
		if !isRange {
			to = from
		}
		first, firstOK := parse(from)
		last, lastOK := parse(to)
		if !firstOK || !lastOK || last < first {
			return nil, weir.BadKey("statuses."+key, "is not a status or a range such as %s", example)
		}
		overrides = append(overrides, override{first, last, reaction})
	}
	slices.SortFunc(overrides, func(a, b override) int {
		return slices.Compare([]uint32{a.last - a.first, a.first}, []uint32{b.last - b.first, b.first})
	})
	return overrides, nil
}

// Reaction returns the operator's reaction to a code, or else the usual one.
func (overrides Overrides) Reaction(code uint32, usual Reaction) Reaction {
	for _, o := range overrides {
		if code >= o.first && code <= o.last {
			return o.reaction
		}
	}
	return usual
}
