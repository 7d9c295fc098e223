package kannel

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"strings"

	"golang.org/x/net/html/charset"
)

func (r *Request) readXML(body []byte) error {
	decoder := xml.NewDecoder(bytes.NewReader(body))
	decoder.CharsetReader = charset.NewReaderLabel
	if err := decoder.Decode(r); err != nil {
		return misformed("XML", fmt.Errorf("%.200w", err))
	}
	for _, field := range fields {
		*field(r) = strings.TrimSpace(*field(r))
	}
	r.Text, r.UDH = hexOrEscaped(r.Text), hexOrEscaped(r.UDH)
	return nil
}
