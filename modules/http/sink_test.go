package http

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/weirtest"
)

func webhook(t *testing.T, url string, adjust func(*SinkSettings)) weir.Sink {
	t.Helper()
	settings := config.Defaults[SinkSettings]()
	weirtest.Must(t, settings.URL.UnmarshalText([]byte(url)))
	if adjust != nil {
		adjust(settings)
	}
	sink, err := NewSink(settings, weir.Env{})
	weirtest.Must(t, err)
	go sink.Run(t.Context(), nil)
	return sink
}

func deliver(t *testing.T, sink weir.Sink, content string) *weir.Error {
	t.Helper()
	_, err := sink.Deliver(t.Context(), &weir.Message{Kind: weir.Mail, To: []weir.Recipient{{Address: "a@example.net"}}, Content: weir.Bytes(content)})
	return weir.Classify(err)
}

func TestTheWebhookGetsTheWholeMessageOverVerifiedTLS(t *testing.T) {
	dir, content := t.TempDir(), "Subject: =?iso-8859-1?q?caf=E9?=\r\n\r\n"+strings.Repeat("\xff\x00", 50_000)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var got struct {
			Subject string
			Content []byte `json:"content_base64"`
		}
		if err := json.NewDecoder(r.Body).Decode(&got); err != nil || got.Subject != "café" || !bytes.Equal(got.Content, []byte(content)) {
			t.Errorf("got %q with %d bytes, %v", got.Subject, len(got.Content), err)
		}
		if r.Header.Get("Authorization") != "Bearer token" || r.Header.Get("Idempotency-Key") == "" {
			t.Errorf("the header is %v", r.Header)
		}
	}))
	server.TLS = weirtest.Certificate(t, dir)
	server.StartTLS()
	defer server.Close()
	if err := deliver(t, webhook(t, server.URL+"/?token=s3cret", nil), content); err == nil || err.Class != weir.Unavailable || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("an unknown certificate gave %v", err)
	}
	if err := deliver(t, webhook(t, server.URL, func(s *SinkSettings) {
		s.CA, s.Headers = weir.Path(filepath.Join(dir, "cert.pem")), map[string]weir.Secret{"Authorization": "Bearer token"}
	}), content); err != nil {
		t.Error(err)
	}
}

func TestStatusCodesAreClassified(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		code, _ := strconv.Atoi(r.URL.Path[1:])
		w.Header().Set("Location", "/200")
		w.Header().Set("Retry-After", r.URL.Query().Get("after"))
		w.WriteHeader(code)
	}))
	defer server.Close()
	for code, class := range map[int]weir.Class{302: weir.Temporary, 400: weir.Permanent, 401: weir.Temporary, 404: weir.Temporary, 413: weir.Permanent, 429: weir.Temporary, 500: weir.Temporary} {
		if err := deliver(t, webhook(t, server.URL+"/"+strconv.Itoa(code), nil), ""); err == nil || err.Class != class || err.Code != code {
			t.Errorf("%d gave %+v", code, err)
		}
	}
	for _, after := range []string{"120", strings.ReplaceAll(time.Now().UTC().Add(2*time.Minute).Format(http.TimeFormat), " ", "+")} {
		sink := webhook(t, server.URL+"/503?after="+after, nil)
		if first, second := deliver(t, sink, ""), deliver(t, sink, ""); first.Delay.Round(time.Minute) != 2*time.Minute || second.Class != weir.Unavailable || sink.Probe(t.Context()) == nil {
			t.Errorf("Retry-After: %s gave %+v, then %+v", after, first, second)
		}
	}
	server.Close()
	if err := deliver(t, webhook(t, server.URL, nil), ""); err == nil || err.Class != weir.Unavailable {
		t.Errorf("a closed port gave %+v", err)
	}
}
