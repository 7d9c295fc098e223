package starlark

import (
	"cmp"
	"errors"
	"sync"
	"time"

	"go.starlark.net/starlark"
)

// cache remembers what a function returned for a key. While it runs, other callers with that key wait for it.
type cache struct {
	ttl  time.Duration
	size int

	// When recent is half full, older is forgotten.
	mu            sync.Mutex
	recent, older map[string]*entry
}

type entry struct {
	// The other fields are set when done is closed.
	done    chan struct{}
	value   starlark.Value
	err     error
	expires time.Time
}

func newCache(thread *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, named []starlark.Tuple) (starlark.Value, error) {
	var ttl seconds
	size := 100_000
	if err := starlark.UnpackArgs(b.Name(), args, named, "ttl", &ttl, "size?", &size); err != nil {
		return nil, err
	} else if !isLoading(thread) {
		return nil, errors.New("a cache that is made inside a hook would be forgotten with it; make it at the top of the script")
	}
	c := &cache{ttl: time.Duration(ttl), size: size, recent: map[string]*entry{}}
	return module("cache", map[string]builtin{"get": c.get}), nil
}

func (c *cache) get(thread *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, named []starlark.Tuple) (starlark.Value, error) {
	var key string
	var lookUp starlark.Callable
	run, err := runningIn(thread, b)
	if err = cmp.Or(err, starlark.UnpackArgs(b.Name(), args, named, "key", &key, "function", &lookUp)); err != nil {
		return nil, err
	}
	e, isNew := c.enter(key)
	if isNew {
		defer close(e.done)
		// Neither a failure nor None is remembered: the next caller asks again.
		if e.value, e.err = starlark.Call(thread, lookUp, starlark.Tuple{starlark.String(key)}, nil); e.err == nil && e.value != starlark.None {
			e.value.Freeze()
			e.expires = time.Now().Add(c.ttl)
		}
		return e.value, e.err
	}
	select {
	case <-e.done:
		return e.value, e.err
	case <-run.ctx.Done():
		return nil, errors.New("still waiting for another look-up of the key")
	}
}

func (c *cache) enter(key string) (_ *entry, isNew bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := cmp.Or(c.recent[key], c.older[key]); e != nil && e.isUsable() {
		return e, false
	}
	if 2*len(c.recent) >= c.size {
		c.recent, c.older = map[string]*entry{}, c.recent
	}
	c.recent[key] = &entry{done: make(chan struct{})}
	return c.recent[key], true
}

func (e *entry) isUsable() bool {
	select {
	case <-e.done:
		return time.Now().Before(e.expires)
	default:
		return true
	}
}
