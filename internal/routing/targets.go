package routing

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/words"
)

// Targets are all that a route may name.
type Targets map[weir.Target]Target

// Target is a sink, an account or a router.
type Target struct {
	Kinds    []weir.Kind
	IsRouter bool
	// To is that of a router.
	To weir.Target
}

// mostHops is how many routers a message may pass before that counts as a loop.
const mostHops = 16

// Names returns the names in order.
func (targets Targets) Names() []weir.Target { return slices.Sorted(maps.Keys(targets)) }

// Behind follows the `to:` of routers. A router is as good a route as what stands behind it.
func (targets Targets) Behind(target weir.Target) weir.Target {
	for targets[target].To != "" {
		target = targets[target].To
	}
	return target
}

// WithRouters adds to a list of sinks the routers that stand before them, but for the one that asks.
func (targets Targets) WithRouters(sinks []string, asking string) []string {
	if len(sinks) == 0 {
		return nil
	}
	all := slices.Clip(sinks)
	for name, target := range targets {
		if target.To != "" && string(name) != asking && slices.Contains(sinks, string(targets.Behind(name))) {
			all = append(all, string(name))
		}
	}
	return all
}

// Check says why a message that has passed so many routers cannot take a route, if it cannot.
func (targets Targets) Check(route weir.Target, kind weir.Kind, hops int) error {
	switch target, known := targets[route]; {
	case !known:
		return errors.New(words.Unknown("route", route, targets.Names()))
	case !slices.Contains(target.Kinds, kind):
		return fmt.Errorf("the route %s does not take %s", route, kind)
	case target.IsRouter && hops >= mostHops:
		return fmt.Errorf("a routing loop: the message has passed %d routers", hops)
	}
	return nil
}
