package weirtest

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/routing"
)

// Router is one that runs until its test ends, before the sinks a, b and c.
type Router struct {
	*routing.Router
	// Down are the sinks that count as down.
	Down []string

	t *testing.T
}

// NewRouter builds a router from its keys, in a folder with the given files.
func NewRouter(t *testing.T, keys string, files map[string]string) (*Router, error) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	text := "routers: {r: {" + keys + "}}\nsinks: {a: {type: capture}, b: {type: capture}, c: {type: capture}}"
	c, err := config.File{Name: "test.yaml", Dir: dir, Text: []byte(text)}.Load()
	if err != nil {
		return nil, err
	}
	modules, err := c.Build(slog.New(slog.NewTextHandler(t.Output(), nil)))
	if err != nil {
		return nil, err
	}
	var running sync.WaitGroup
	running.Go(func() { modules.Routers[0].Run(t.Context()) })
	t.Cleanup(running.Wait)
	return &Router{Router: c.Routers[0].Bounded(modules.Routers[0]), t: t}, nil
}

// NewCall returns a call for an SMS from Shop, or for a mail if the recipient has an @.
func (r *Router) NewCall(to string) *weir.Call {
	m := &weir.Message{
		ID: weir.NewID(), Kind: weir.SMS, Source: "in", Client: weir.Client{User: "bakery"}, From: "Shop", To: []weir.Recipient{{Address: to}},
		Content: weir.Bytes("Bread \x00 noon"), Options: map[string]string{}, SMS: new(weir.SMSParams),
	}
	if slices.Contains([]byte(to), '@') {
		m.Kind, m.From, m.Content, m.SMS = weir.Mail, "shop@example.com", weir.Bytes("Subject: Bread\r\n\r\n"), nil
	}
	return &weir.Call{Message: m, IsUp: func(target weir.Target) (up, known bool) {
		return !slices.Contains(r.Down, string(target)), len(target) == 1
	}}
}

// Route returns the verdict of before_send and route, or their error, as text.
func (r *Router) Route(call *weir.Call) string {
	verdict, err := r.Decide(context.WithoutCancel(r.t.Context()), call)
	switch {
	case err != nil:
		return err.Error()
	case verdict.Code != 0:
		return "code " + strconv.Itoa(verdict.Code)
	case verdict.Refusal != "":
		return "refused: " + verdict.Refusal
	}
	return string(verdict.Route)
}
