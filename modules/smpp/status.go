package smpp

import (
	"github.com/weir/weir/internal/sms/link"
	"github.com/weir/weir/modules/smpp/wire"
)

// answerOf reads the response to a message.
func answerOf(p wire.PDU, overrides link.Overrides) link.Answer {
	status := p.Status
	if status == wire.OK && p.Command != wire.GenericNack {
		return link.Answer{ID: wire.ResponseID(p)}
	} else if status == wire.OK {
		status = wire.UnknownError
	}
	return link.Answer{Reaction: overrides.Reaction(uint32(status), usualReaction(status)), Code: int(status), Text: status.Error()}
}

func usualReaction(status wire.Status) link.Reaction {
	const firstAboutType, lastAboutType = 0x48, 0x51
	switch status {
	case wire.Throttled, wire.QueueFull:
		return link.Pause
	case wire.SystemError, wire.TemporaryError:
		return link.Retry
	case wire.WrongBindState, wire.AlreadyBound, wire.BindFailed, wire.BadPassword, wire.BadSystemID:
		return link.Rebind
	case wire.BadMessageLength, wire.BadSource, wire.BadDestination, wire.BadESMClass,
		wire.BadSchedule, wire.BadValidity, wire.PermanentError, wire.Rejected:
		return link.Fail
	}
	if status >= firstAboutType && status <= lastAboutType || status >= wire.BadTLVs && status <= wire.BadTLVValue {
		return link.Fail
	}
	return link.RetryFew
}
