// Package dryrun takes a message through a configuration's routers, with no queue and no traffic.
package dryrun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/retry"
	"github.com/weir/weir/internal/routing"
	"github.com/weir/weir/internal/words"
)

// Trial says what to assume.
type Trial struct {
	// Router is where to begin, if not at the source's.
	Router string
	// Down are in error, and all other sinks are up.
	Down []string
	// Attempts is how often a router may hold the message before the trial ends.
	Attempts int
}

// Report is what happened. Route is the sink that the message reached, and Error the failure that would keep it.
type Report struct {
	Steps   []Step            `json:"steps"`
	Options map[string]string `json:"options"`
	Route   weir.Target       `json:"route,omitempty"`
	Error   string            `json:"error,omitempty"`
}

// Step is a hook that has run, with the options that it left, or what followed from one.
type Step struct {
	Where   string            `json:"where"`
	What    string            `json:"what"`
	Hook    weir.Hook         `json:"hook,omitempty"`
	Code    int               `json:"code,omitempty"`
	Options map[string]string `json:"options,omitempty"`
}

type run struct {
	Trial
	Report
	config  *config.Config
	modules config.Modules
	call    weir.Call
	routers map[string]*routing.Router
	running sync.WaitGroup
}

// Run returns an error only if the trial cannot begin.
func (t Trial) Run(ctx context.Context, c *config.Config, modules config.Modules, m *weir.Message) (Report, error) {
	r := &run{Trial: t, config: c, modules: modules, routers: map[string]*routing.Router{}}
	r.call = weir.Call{Message: m, IsUp: func(target weir.Target) (up, known bool) {
		_, known = c.Targets[target]
		return known && !slices.Contains(t.Down, string(c.Targets.Behind(target))), known
	}}
	if err := r.complete(m); err != nil {
		return Report{}, err
	}
	ctx, stop := context.WithCancel(ctx)
	defer r.running.Wait()
	defer stop()
	if err := r.follow(ctx); err != nil {
		r.Error = err.Error()
	}
	r.Options = r.call.Message.Options
	return r.Report, nil
}

func (r *run) index(router string) int {
	return slices.IndexFunc(r.config.Routers, func(entry *config.Router) bool { return entry.Name == router })
}

// complete finds the source and the router that go together, and checks the names.
func (r *run) complete(m *weir.Message) error {
	var sources, routers []string
	for _, s := range r.config.Sources {
		sources = append(sources, s.Name)
		for _, target := range s.To {
			if r.index(string(target)) >= 0 && cmp.Or(m.Source, s.Name) == s.Name && cmp.Or(r.Router, string(target)) == string(target) &&
				(m.Source != "" || slices.Contains(s.Type.Kinds, m.Kind)) {
				m.Source, r.Router = s.Name, string(target)
			}
		}
	}
	for _, entry := range r.config.Routers {
		routers = append(routers, entry.Name)
	}
	for _, sink := range r.Down {
		if _, known := r.config.Targets[weir.Target(sink)]; !known {
			return errors.New(words.Unknown("sink", weir.Target(sink), r.config.Targets.Names()))
		}
	}
	switch {
	case r.Router == "" && m.Source != "" && !slices.Contains(sources, m.Source):
		return errors.New(words.Unknown("source", m.Source, sources))
	case r.Router == "":
		return fmt.Errorf("no router gets %s from that source, or from any; name one with --router", m.Kind)
	case r.index(r.Router) < 0:
		return errors.New(words.Unknown("router", r.Router, routers))
	}
	return nil
}

// router starts one when it is first needed.
func (r *run) router(ctx context.Context, name string) *routing.Router {
	if r.routers[name] == nil {
		router := r.config.Routers[r.index(name)].Bounded(r.modules.Routers[r.index(name)])
		router.Watch = func(call *weir.Call, v weir.Verdict, err error) {
			r.Steps = append(r.Steps, Step{name, describe(call.Hook, v, err), call.Hook, v.Code, maps.Clone(call.Message.Options)})
		}
		r.routers[name] = router
		r.running.Go(func() { router.Run(ctx) })
	}
	return r.routers[name]
}

func describe(hook weir.Hook, v weir.Verdict, err error) string {
	switch {
	case err != nil:
		return err.Error()
	case v.Refusal != "":
		return fmt.Sprintf("%s refused it: %s", hook, v.Refusal)
	case v.Route != "" && hook == weir.BeforeSend:
		return fmt.Sprintf("before_send returned 0, and route %q", v.Route)
	case v.Route != "":
		return fmt.Sprintf("%s returned %q", hook, v.Route)
	}
	return fmt.Sprintf("%s returned %d", hook, v.Code)
}

func (r *run) say(where, format string, args ...any) {
	r.Steps = append(r.Steps, Step{Where: where, What: fmt.Sprintf(format, args...)})
}

func (r *run) follow(ctx context.Context) error {
	r.call.Hook = weir.BeforeReceive
	if v, err := r.router(ctx, r.Router).Ask(ctx, &r.call); err == nil && !v.Passes() {
		r.say(r.Router, "the sender is refused")
		return nil
	}
	var left []string
	for at, hops := r.Router, 1; ; {
		r.call.Left = r.config.Targets.WithRouters(left, at)
		v, err := r.router(ctx, at).Decide(ctx, &r.call)
		if err == nil && v.Passes() {
			err = r.config.Targets.Check(v.Route, r.call.Message.Kind, hops)
		}
		next := string(v.Route)
		switch {
		case err != nil || v.Refusal != "":
			return err
		case v.Code != 0:
			if r.call.Attempts++; !r.hold(at, v.Code) {
				return nil
			}
		case r.index(next) >= 0:
			at, hops, r.call.Attempts = next, hops+1, 0
		case slices.Contains(r.Down, next) && !slices.Contains(left, next):
			r.say(next, "is in error, so the message is re-routed")
			at, hops, r.call.Attempts, left = r.Router, 1, 0, append(left, next)
		default:
			r.Route = v.Route
			return nil
		}
	}
}

// hold reports whether the trial goes on.
func (r *run) hold(router string, code int) bool {
	entry := r.config.Routers[r.index(router)]
	line := cmp.Or(entry.Retry.Find(&weir.Error{Code: code}), &retry.Line{})
	switch {
	case line.Attempts > 0 && r.call.Attempts >= line.Attempts:
		r.say(router, "the message fails")
		return false
	case line.Hold > 0:
		r.say(router, "held for %v", line.Hold)
	default:
		r.say(router, "held for the back-off, as the retry scheme has no time for this code")
	}
	return r.call.Attempts < r.Attempts
}
