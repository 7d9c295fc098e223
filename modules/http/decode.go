package http

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/mail"
	"github.com/weir/weir/internal/words"
)

// submission is the body of a POST. An SMS uses the draft's from, to and text.
type submission struct {
	Kind weir.Kind `json:"kind"`
	mail.Draft
	smsKeys
}

func (request *submission) decode(body []byte) error {
	// The decoder would replace such bytes without a word.
	if !utf8.Valid(body) {
		return errors.New("the request is not UTF-8; send other bytes in base64")
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte("\uFEFF"))))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(request); err != nil {
		return explain(err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errNotOneObject
	}
	// It does the same to half of a surrogate pair.
	const replacement = string(utf8.RuneError)
	if strings.Contains(request.Text, replacement) && !bytes.Contains(body, []byte(replacement)) && !bytes.Contains(bytes.ToLower(body), []byte(`\ufffd`)) {
		return errors.New("text: has half of a surrogate pair")
	}
	return request.checkKind()
}

var errNotOneObject = errors.New("the request must be one JSON object")

func explain(err error) error {
	text := strings.TrimPrefix(err.Error(), "json: ")
	wrong, isWrongType := errors.AsType[*json.UnmarshalTypeError](err)
	_, isBadBase64 := errors.AsType[base64.CorruptInputError](err)
	_, isBadTime := errors.AsType[*time.ParseError](err)
	quoted, isUnknown := strings.CutPrefix(text, "unknown field ")
	switch {
	case isWrongType && wrong.Field != "":
		return fmt.Errorf("%s: cannot be a JSON %s", strings.NewReplacer("Draft.", "", "smsKeys.", "").Replace(wrong.Field), wrong.Value)
	case isWrongType || errors.Is(err, io.EOF):
		return errNotOneObject
	case isBadBase64:
		return fmt.Errorf("a key that ends in _base64 has %s", text)
	case isBadTime:
		return errors.New("send_at: is not a time such as 2030-01-31T09:00:00+01:00")
	case isUnknown:
		name, _ := strconv.Unquote(quoted) // the decoder quoted it
		var names []string
		for _, field := range reflect.VisibleFields(reflect.TypeFor[submission]()) {
			if !field.Anonymous {
				names = append(names, field.Tag.Get("json"))
			}
		}
		return errors.New(words.Unknown("key", name, names))
	}
	return fmt.Errorf("bad JSON: %.200s", text)
}

// checkKind refuses the keys of the other kind, which would be ignored.
func (request *submission) checkKind() error {
	onlyMail := request.Draft
	onlyMail.From, onlyMail.To, onlyMail.Text = "", nil, ""
	switch {
	case request.Kind != "" && request.Kind != weir.Mail && request.Kind != weir.SMS:
		return errors.New("kind: " + words.Unknown("kind", request.Kind, []weir.Kind{weir.Mail, weir.SMS}))
	case request.isSMS():
		return firstSet(reflect.ValueOf(onlyMail), "an SMS")
	}
	return firstSet(reflect.ValueOf(request.smsKeys), "a mail")
}

func firstSet(keys reflect.Value, kind string) error {
	for i := range keys.NumField() {
		if !keys.Field(i).IsZero() {
			return fmt.Errorf("%s: is not a key of %s", keys.Type().Field(i).Tag.Get("json"), kind)
		}
	}
	return nil
}
