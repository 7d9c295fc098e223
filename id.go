package weir

import (
	"fmt"

	"github.com/oklog/ulid/v2"
)

// ID names one message for its whole life. IDs are ULIDs, so they sort by the
// time they were made.
type ID [16]byte

// NewID returns an ID that no other message has.
func NewID() ID { return ID(ulid.Make()) }

// ParseID reads the text form of an ID, in either letter case.
func ParseID(text string) (ID, error) {
	id, err := ulid.ParseStrict(text)
	if err != nil {
		return ID{}, fmt.Errorf("%q is not a message id (26 letters and digits)", text)
	}
	return ID(id), nil
}

// IsZero reports whether the ID is unset.
func (id ID) IsZero() bool { return id == ID{} }

func (id ID) String() string { return ulid.ULID(id).String() }

// MarshalText implements [encoding.TextMarshaler].
func (id ID) MarshalText() ([]byte, error) { return ulid.ULID(id).MarshalText() }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (id *ID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseID(string(text))
	return err
}
