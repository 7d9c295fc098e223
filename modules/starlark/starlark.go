// Package starlark is the router that runs a Starlark script.
package starlark

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/table"
	"github.com/weir/weir/internal/words"
)

func init() {
	weir.RegisterRouter(weir.Type[Settings, weir.Router]{Name: "starlark", Summary: "Runs the hooks of a Starlark script.", Kinds: weir.Kinds, New: New})
}

// Settings configure the router.
type Settings struct {
	Script   weir.Path              `key:"script" required:"true" doc:"The script. It names its tables from its own folder."`
	Config   map[string]weir.Secret `key:"config" doc:"Texts and secrets for the script, in its dict config."`
	MaxSteps int                    `key:"max_steps" default:"1000000" min:"1" doc:"The computation that one hook may do. Loading the script gets 100 times as much."`
	DNS      weir.Address           `key:"dns_server" doc:"The server for dns.lookup. The default is the system's first."`
	CA       weir.Path              `key:"ca" doc:"A PEM file with the certificates that http trusts, in place of the system's."`
}

type router struct {
	*Settings
	log   *slog.Logger
	web   *web
	hooks map[weir.Hook]*starlark.Function
	idle  sync.Pool // of *running
}

// New loads the script. Its globals are then frozen, so hooks share nothing but caches.
func New(settings *Settings, env weir.Env) (_ weir.Router, err error) {
	r := &router{Settings: settings, log: env.Log, hooks: map[weir.Hook]*starlark.Function{}}
	r.idle.New = func() any { return r.newRunning() }
	if r.web, err = newWeb(settings.CA); err != nil {
		return nil, err
	}
	if err := r.load(); err != nil {
		return nil, weir.BadKey("script", "%w", err)
	}
	return r, nil
}

func (r *router) load() error {
	source, err := table.Open(string(r.Script))
	if err != nil {
		return err
	}
	options := &syntax.FileOptions{Set: true, While: true, TopLevelControl: true, GlobalReassign: true}
	globals, err := starlark.ExecFileOptions(options, r.newRunning().begin(context.Background(), nil, 100*r.MaxSteps), filepath.Base(source.Name), source.Text, r.builtins())
	if err != nil {
		return located(err)
	}
	for _, name := range globals.Keys() {
		function, isFunction := globals[name].(*starlark.Function)
		hook, parameters := weir.Hook(name), 1
		if hook == weir.AfterSend || hook == weir.AfterDLR {
			parameters = 2
		}
		switch {
		case !slices.Contains(weir.Hooks, hook):
		case !isFunction || function.NumParams() < parameters && !function.HasVarargs():
			return fmt.Errorf("%s must be a function of %s", name, []string{"msg", "msg and result"}[parameters-1])
		default:
			r.hooks[hook] = function
		}
	}
	if len(r.hooks) == 0 {
		return fmt.Errorf("%s defines none of the hooks %v", source.Name, weir.Hooks)
	}
	return nil
}

func (r *router) print(thread *starlark.Thread, text string) {
	r.log.Info("script says", "at", thread.CallFrame(1).Pos.String(), "line", words.OneLine(text, 4096))
}

// located puts the script's innermost line before an error.
func located(err error) error {
	if failed, ok := errors.AsType[*starlark.EvalError](err); ok {
		for _, frame := range slices.Backward(failed.CallStack) {
			if frame.Pos.Line > 0 {
				return fmt.Errorf("%s:%d: %s", frame.Pos.Filename(), frame.Pos.Line, strings.TrimPrefix(failed.Msg, "Starlark computation cancelled: "))
			}
		}
	}
	return err
}

func (r *router) Run(ctx context.Context) {
	<-ctx.Done()
	r.web.transport.CloseIdleConnections()
}

func (*router) Capacity() int { return 0 }

func (r *router) Has(hook weir.Hook) bool { return r.hooks[hook] != nil }

func (r *router) Call(ctx context.Context, call *weir.Call) (weir.Verdict, error) {
	run := r.idle.Get().(*running)
	defer r.idle.Put(run)
	thread, msg := run.begin(ctx, call, r.MaxSteps), &message{call: call}
	args := starlark.Tuple{msg}
	if call.Outcome != nil {
		args = append(args, newResult(call.Outcome))
	}
	function := r.hooks[call.Hook]
	value, err := starlark.Call(thread, function, args, nil)
	badOptions := msg.keepOptions()
	if refused, ok := errors.AsType[refusal](err); ok {
		return weir.Verdict{Refusal: string(refused)}, nil
	} else if err != nil {
		return weir.Verdict{}, located(err)
	}
	verdict, err := verdictOf(call.Hook, value)
	if err = errors.Join(err, badOptions); err != nil {
		err = fmt.Errorf("%s:%d: %w", function.Position().Filename(), function.Position().Line, err)
	}
	return verdict, err
}

func verdictOf(hook weir.Hook, value starlark.Value) (verdict weir.Verdict, err error) {
	switch value := value.(type) {
	case starlark.NoneType:
		return verdict, nil
	case starlark.Int:
		verdict.Code, err = starlark.AsInt32(value)
		return verdict, err
	case starlark.String:
		if hook == weir.Route {
			return weir.Verdict{Route: weir.Target(value)}, nil
		}
	}
	return verdict, fmt.Errorf("returned a %s; a hook returns a code or None, and route a name", value.Type())
}
