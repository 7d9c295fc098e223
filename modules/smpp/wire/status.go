package wire

import "fmt"

// Status is a command_status (5.1.3). All but OK serve as errors.
type Status uint32

// The statuses that weir gives or treats specially.
const (
	OK               Status = 0x00
	BadMessageLength Status = 0x01
	BadCommandLength Status = 0x02
	BadCommand       Status = 0x03
	WrongBindState   Status = 0x04
	AlreadyBound     Status = 0x05
	BadPriority      Status = 0x06
	SystemError      Status = 0x08
	BadSource        Status = 0x0a
	BadDestination   Status = 0x0b
	BadMessageID     Status = 0x0c
	BindFailed       Status = 0x0d
	BadPassword      Status = 0x0e
	BadSystemID      Status = 0x0f
	CancelFailed     Status = 0x11
	QueueFull        Status = 0x14
	BadDestinations  Status = 0x33
	BadListName      Status = 0x34
	BadESMClass      Status = 0x43
	SubmitFailed     Status = 0x45
	Throttled        Status = 0x58
	BadSchedule      Status = 0x61
	BadValidity      Status = 0x62
	TemporaryError   Status = 0x64
	PermanentError   Status = 0x65
	Rejected         Status = 0x66
	BadTLVs          Status = 0xc0
	BadTLVValue      Status = 0xc4
	UnknownError     Status = 0xff
)

var meanings = map[Status]string{
	BadMessageLength: "bad message length", BadCommandLength: "bad command length", BadCommand: "unknown command",
	WrongBindState: "wrong bind state", AlreadyBound: "already bound", BadPriority: "bad priority",
	SystemError: "system error", BadSource: "bad source address", BadDestination: "bad destination address",
	BadMessageID: "unknown message id", BindFailed: "bind failed", BadPassword: "wrong password", BadSystemID: "unknown system_id",
	CancelFailed: "cancel failed", QueueFull: "queue full", 0x15: "bad service type",
	BadDestinations: "bad number of destinations", BadListName: "bad distribution list", BadESMClass: "bad esm_class", SubmitFailed: "submit failed",
	0x48: "bad source TON", 0x49: "bad source NPI", 0x50: "bad destination TON", 0x51: "bad destination NPI", 0x53: "bad system_type",
	Throttled: "throttled", BadSchedule: "bad schedule", BadValidity: "bad validity period",
	TemporaryError: "temporary error", PermanentError: "permanent error", Rejected: "rejected",
	BadTLVs: "damaged TLVs", 0xc1: "TLV not allowed", 0xc2: "bad TLV length", 0xc3: "TLV missing", BadTLVValue: "bad TLV value",
	UnknownError: "unknown error",
}

func (s Status) Error() string {
	if meaning, known := meanings[s]; known {
		return fmt.Sprintf("%s (status %#02x)", meaning, uint32(s))
	}
	return fmt.Sprintf("status %#02x", uint32(s))
}
