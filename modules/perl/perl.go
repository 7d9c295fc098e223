// Package perl is the router that runs EMG's Perl plugins.
package perl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/child"
	"github.com/weir/weir/internal/routing"
)

func init() {
	weir.RegisterRouter(weir.Type[Settings, weir.Router]{Name: "perl", Summary: "Runs a plugin that was written for EMG.", Kinds: weir.Kinds, New: New})
}

// Settings configure the router.
type Settings struct {
	Script    weir.Path `key:"script" required:"true" doc:"The plugin. It runs in its own folder."`
	Name      string    `key:"name" doc:"The first argument of create_config. The default is the router's name."`
	Config    string    `key:"config" doc:"The second."`
	Instances int       `key:"instances" default:"4" min:"1" max:"1000" doc:"The perl processes. Each runs one hook at a time, and they share nothing. For before_receive there are as many again."`
	Perl      string    `key:"perl" default:"perl" doc:"The interpreter."`
	Hooks     []string  `key:"hooks" doc:"The only hooks to call. The default is all that the plugin has."`
}

type router struct {
	*pool
	// door runs before_receive, if the plugin has it, so that no sender waits for a look-up.
	door    *pool
	name    string
	allowed []weir.Hook
}

// New builds the router. It does not run the plugin.
func New(settings *Settings, env weir.Env) (weir.Router, error) {
	source, err := os.ReadFile(string(settings.Script))
	if err != nil {
		return nil, weir.BadKey("script", "%w", err)
	}
	perl, err := exec.LookPath(settings.Perl)
	if err != nil {
		return nil, weir.BadKey("perl", "%w", err)
	}
	allowed, err := routing.ParseHooks(settings.Hooks, weir.Hooks)
	script := string(settings.Script)
	command := child.Command{Args: []string{perl, "-e", host, "--", script, cmp.Or(settings.Name, env.Name), settings.Config}, Dir: filepath.Dir(script), Log: env.Log}
	r := &router{name: env.Name, allowed: allowed, pool: newPool(settings.Instances, declared(source), command)}
	if r.Has(weir.BeforeReceive) {
		r.door = newPool(settings.Instances, nil, command)
	}
	return r, err
}

func (r *router) Run(ctx context.Context) {
	var door sync.WaitGroup
	if r.door != nil {
		door.Go(func() { r.door.Run(ctx) })
	}
	r.pool.Run(ctx)
	door.Wait()
}

func (r *router) Capacity() int { return r.instances }

var subroutine = regexp.MustCompile(`\bsub\s+(\w+)`)

// declared stands in for the plugin's own word until it has been loaded.
func declared(source []byte) (names []string) {
	for _, match := range subroutine.FindAllSubmatch(source, -1) {
		names = append(names, string(match[1]))
	}
	return names
}

// chain returns the plugin's functions for a hook. Routing is one exchange, which halves its cost.
func (r *router) chain(hook weir.Hook) (names []string) {
	switch routes := slices.Contains(r.allowed, weir.Route); {
	case hook == weir.Route || !slices.Contains(r.allowed, hook) && (hook != weir.BeforeSend || !routes):
		return nil
	case hook != weir.BeforeSend || !routes:
		return []string{string(hook)}
	case slices.Contains(r.allowed, hook):
		names = []string{string(hook)}
	}
	return append(names, "before_route", string(weir.Route))
}

func (r *router) Has(hook weir.Hook) bool {
	names := r.chain(hook)
	// Until the plugin has been loaded, a message must not slip past it to the router's `to:`.
	return hook == weir.BeforeSend && names != nil && !r.hasLoaded.Load() || slices.ContainsFunc(names, r.defines)
}

func (r *router) Call(ctx context.Context, call *weir.Call) (verdict weir.Verdict, err error) {
	m := call.Message
	sent, err := envelope(call)
	if err != nil {
		return verdict, err
	}
	request := append(make([]string, 0, 2+len(sent)+2*len(m.Options)), strings.Join(r.chain(call.Hook), " "), result(call.Outcome))
	for name, value := range m.Options {
		request = append(request, name, value)
	}
	processes := r.pool
	if call.Hook == weir.BeforeReceive && r.door != nil {
		processes = r.door
	}
	answer, err := processes.exchange(ctx, append(request, sent...), call.Timeout)
	if err != nil {
		return verdict, err
	} else if len(answer) < 3 || len(answer)%2 == 0 {
		return verdict, errGarbled
	}
	died, code, route := answer[0], answer[1], answer[2]
	if err = takeBack(m, sent, answer[3:]); died != "" {
		return verdict, errors.New(strings.TrimSpace(died))
	} else if err != nil || call.Outcome != nil {
		return verdict, err
	}
	if verdict.Code, err = strconv.Atoi(code); err != nil {
		return verdict, fmt.Errorf("the plugin returned %.40q, which is not a whole number", code)
	}
	// The option may be what brought the message here.
	if route == "" && m.Options["ROUTE"] != r.name {
		route = m.Options["ROUTE"]
	}
	if verdict.Code == 0 && call.Hook == weir.BeforeSend && slices.Contains(r.allowed, weir.Route) {
		verdict.Route = weir.Target(route)
	}
	return verdict, nil
}
