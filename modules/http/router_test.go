package http

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/weir/weir/internal/weirtest"
)

func TestHooksArePosted(t *testing.T) {
	posted := make(chan string, 10)
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var question struct {
			Message struct{ Options map[string]string }
		}
		body, _ := io.ReadAll(r.Body)
		posted <- r.RequestURI + " " + r.Header.Get("X-Key") + " " + string(body)
		if json.Unmarshal(body, &question) != nil || question.Message.Options[r.URL.Path] == "fail" {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, question.Message.Options[r.URL.Path])
	}))
	defer service.Close()
	r, err := weirtest.NewRouter(t, fmt.Sprintf(`type: http, url: "%s/h?t=1", headers: {X-Key: k}`, service.URL), nil)
	weirtest.Must(t, err)
	for answer, want := range map[string]string{
		"": "a", `{"code": 2}`: "code 2", `{"route": "b"}`: "b", `{"refuse": "no"}`: "refused: no", "fail": "before_send: 404", `{"rout": "b"}`: `unknown field "rout"`,
		`{"options": {"/h/route": "{\"route\": \"c\"}"}}`: "c", `{"options": {"/h/route": null}}`: "has no `to:`",
	} {
		call := r.NewCall("4670")
		call.Message.Options["/h/before_send"], call.Message.Options["/h/route"] = answer, `{"route": "a"}`
		if got := r.Route(call); len(want) == 1 {
			weirtest.Equal(t, answer, got, want)
		} else {
			weirtest.Contains(t, got, want)
		}
		weirtest.Contains(t, <-posted, `/h/before_send?t=1 k {"hook":"before_send"`, `"to":["4670"]`, `"text":"Bread @ noon"`)
		for len(posted) > 0 {
			<-posted
		}
	}
}
