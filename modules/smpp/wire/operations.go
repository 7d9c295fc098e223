package wire

import "time"

// The values of interface_version. A peer below Version34 gets no TLVs.
const (
	Version33 = 0x33
	Version34 = 0x34
)

// Bind is the body of the three bind commands (4.1), without the address range.
type Bind struct {
	SystemID, Password, SystemType string
	Version                        uint8
}

// ParseBind reads a bind.
func ParseBind(body string) (Bind, Status) {
	f := fields{rest: body}
	b := Bind{f.text(), f.text(), f.text(), f.octet()}
	f.address()
	return b, f.status
}

// Body returns the bind's bytes.
func (b Bind) Body() string {
	body := appendText(appendText(appendText(nil, b.SystemID), b.Password), b.SystemType)
	return string(appendAddress(append(body, b.Version), Address{}))
}

// Response returns the body that accepts the bind.
func (b Bind) Response(systemID string) string {
	if b.Version < Version34 {
		return systemID + "\x00"
	}
	return systemID + "\x00" + string(TLV(TagInterfaceVersion, string([]byte{Version34})))
}

// ParseQuery returns the id that a query_sm asks about (4.8.1).
func ParseQuery(body string) (string, Status) {
	f := fields{rest: body}
	id := f.text()
	f.address()
	return id, f.status
}

// QueryResponse returns the body of a query_sm_resp. Final is zero while the message is on its way.
func QueryResponse(id string, final time.Time, state uint8) string {
	return string(append(appendText(appendText(nil, id), FormatTime(final)), state, 0))
}

// Cancel is the body of cancel_sm (4.9.1). Without an ID it means all that match the rest.
type Cancel struct {
	ServiceType, ID string
	From, To        Address
}

// ParseCancel reads a cancel_sm.
func ParseCancel(body string) (Cancel, Status) {
	f := fields{rest: body}
	c := Cancel{f.text(), f.text(), f.address(), f.address()}
	return c, f.status
}
