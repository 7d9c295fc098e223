package http

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/document"
	"github.com/weir/weir/internal/routing"
)

// RouterSettings configure the router.
type RouterSettings struct {
	URL   weir.URL `key:"url" required:"true" doc:"Each hook is posted to this URL, with its name added to the path."`
	Hooks []string `key:"hooks" doc:"The hooks to post. The default is before_send and route."`
	Credentials
}

type router struct {
	*peer
	url   weir.URL
	hooks []weir.Hook
}

const (
	largestAnswer = 1 << 20
	// idleHooks lets thousands of workers keep their connections.
	idleHooks = 10_000
)

// NewRouter builds the router.
func NewRouter(settings *RouterSettings, _ weir.Env) (_ weir.Router, err error) {
	r := &router{url: settings.URL}
	if r.hooks, err = routing.ParseHooks(settings.Hooks, []weir.Hook{weir.BeforeSend, weir.Route}); err != nil {
		return nil, err
	}
	r.peer, err = settings.peer(settings.URL, idleHooks)
	return r, err
}

func (r *router) Run(ctx context.Context) {
	<-ctx.Done()
	r.transport.CloseIdleConnections()
}

func (*router) Capacity() int { return 0 }

func (r *router) Has(hook weir.Hook) bool { return slices.Contains(r.hooks, hook) }

type hookRequest struct {
	Hook     weir.Hook         `json:"hook"`
	Message  document.Envelope `json:"message"`
	Attempts int               `json:"attempts"`
	Left     []string          `json:"left,omitempty"`
	Result   *hookResult       `json:"result,omitempty"`
}

type hookResult struct {
	Sink   string      `json:"sink"`
	Status weir.Status `json:"status"`
	OK     bool        `json:"ok"`
	Code   int         `json:"code"`
	Text   string      `json:"text"`
	PeerID string      `json:"peer_id"`
}

type hookAnswer struct {
	Code   int         `json:"code"`
	Route  weir.Target `json:"route"`
	Refuse string      `json:"refuse"`
	// An option that is null is removed.
	Options map[string]*string `json:"options"`
}

func (r *router) Call(ctx context.Context, call *weir.Call) (weir.Verdict, error) {
	body, err := r.post(ctx, call)
	if err != nil || len(bytes.TrimSpace(body)) == 0 || call.Outcome != nil {
		return weir.Verdict{}, err
	}
	var a *hookAnswer
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&a); err != nil {
		return weir.Verdict{}, fmt.Errorf("the answer is not an object of code, route, refuse and options: %.200w", err)
	} else if _, err := decoder.Token(); a == nil || !errors.Is(err, io.EOF) {
		return weir.Verdict{}, errors.New("the answer is not one JSON object")
	}
	for name, value := range a.Options {
		if delete(call.Message.Options, name); value != nil {
			call.Message.Options[name] = *value
		}
	}
	return weir.Verdict{Code: a.Code, Route: a.Route, Refusal: a.Refuse}, nil
}

func (r *router) post(ctx context.Context, call *weir.Call) ([]byte, error) {
	envelope, err := document.NewEnvelope(call.Message)
	if err != nil {
		return nil, err
	}
	question := hookRequest{Hook: call.Hook, Message: envelope, Attempts: call.Attempts, Left: call.Left}
	if o := call.Outcome; o != nil {
		if question.Result = (&hookResult{Sink: o.Sink, Status: o.Status, OK: o.Err == nil, Text: o.Text(), PeerID: o.PeerID}); o.Err != nil {
			question.Result.Code = o.Err.Code
		}
	}
	body, err := json.Marshal(question)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url.JoinPath(string(call.Hook)).String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	// The empty key is not sent, but lets the transport try again if the peer had closed an idle connection.
	request.Header, request.Host = r.header.Clone(), r.header.Get("Host")
	request.Header["Idempotency-Key"] = nil
	response, err := r.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return nil, errors.New(classify(response, "").Error())
	}
	if body, err = io.ReadAll(io.LimitReader(response.Body, largestAnswer+1)); len(body) > largestAnswer {
		err = errors.New("the answer is larger than the limit of 1 MiB")
	}
	return body, err
}
