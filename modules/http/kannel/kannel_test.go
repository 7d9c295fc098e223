package kannel

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weir/weir/internal/sms"
)

func TestAnyTextGetsThroughAndStaysOneValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := "x" + rapid.String().Draw(t, "text")
		var r Request
		r.ReadQuery(url.Values{"from": {"1"}, "to": {"2"}, "text": {text}}.Encode())
		m, _, err := r.Message(time.Now(), nil)
		if err != nil {
			t.Fatal(err)
		}
		facts, err := OfMessage(m, true)
		if got, _ := url.ParseQuery(facts.Expand("text=%b&from=%p")); err != nil || len(got) != 2 || got.Get("text") != text {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func FuzzRequest(f *testing.F) {
	f.Add("from=a&to=1+2&text=%FF%&udh=%01%02&meta-data=?smpp?n=1&dlr-url=%25a%25s%25", "<message><submit><ud>41</ud></submit></message>")
	f.Add("from=%2B1&to=1&text=%00a&coding=2&charset=utf-16&mwi=3&validity=1", "")
	f.Fuzz(func(t *testing.T, query, body string) {
		var r Request
		if r.ReadQuery(query); r.ReadPost(http.Header{"Content-Type": {"text/xml"}}, []byte(body)) != nil {
			return
		}
		m, _, err := r.Message(time.Now(), map[string]TLV{"n": {Tag: 1, Type: "integer", Length: 2}})
		if err != nil {
			return
		}
		if strings.ContainsRune(m.From+m.To[0].Address+m.SMS.ServiceType, 0) || sms.AlphabetOf(m.SMS.Coding, 0) != m.SMS.Alphabet {
			t.Fatalf("%+v cannot be sent", m)
		}
		if facts, err := OfMessage(m, false); err == nil {
			facts.Expand(r.DLRURL)
		}
	})
}
