package starlark

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"go.starlark.net/lib/json"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/table"
)

type builtin = func(*starlark.Thread, *starlark.Builtin, starlark.Tuple, []starlark.Tuple) (starlark.Value, error)

// module returns a frozen value whose attributes are functions.
func module(name string, functions map[string]builtin) *starlarkstruct.Module {
	members := starlark.StringDict{}
	for member, function := range functions {
		members[member] = starlark.NewBuiltin(name+"."+member, function)
	}
	return &starlarkstruct.Module{Name: name, Members: members}
}

func (r *router) builtins() starlark.StringDict {
	config := new(starlark.Dict)
	for name, value := range r.Config {
		_ = config.SetKey(starlark.String(name), starlark.String(value.Reveal())) // a string is a good key
	}
	all := starlark.StringDict{
		"config": config, "json": json.Module,
		"http": module("http", map[string]builtin{"get": r.web.request, "post": r.web.request, "quote": quote}),
		"dns":  module("dns", map[string]builtin{"lookup": r.lookUp}),
	}
	for name, function := range map[string]builtin{"table": r.table, "cache": newCache, "is_up": isUp, "refuse": refuse, "now": now} {
		all[name] = starlark.NewBuiltin(name, function)
	}
	all.Freeze()
	return all
}

func isUp(thread *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, named []starlark.Tuple) (starlark.Value, error) {
	var name string
	run, err := runningIn(thread, b)
	if err = cmp.Or(err, starlark.UnpackPositionalArgs(b.Name(), args, named, 1, &name)); err != nil {
		return nil, err
	}
	up, known := run.call.IsUp(weir.Target(name))
	if !known {
		return nil, fmt.Errorf("is_up: there is no sink %.80q", name)
	}
	return starlark.Bool(up), nil
}

// refusal ends a hook from wherever it is raised.
type refusal string

func (r refusal) Error() string { return "refused: " + string(r) }

func refuse(_ *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, named []starlark.Tuple) (starlark.Value, error) {
	var reason string
	if err := starlark.UnpackArgs(b.Name(), args, named, "reason?", &reason); err != nil {
		return nil, err
	}
	return nil, refusal(cmp.Or(reason, "refused"))
}

func now(_ *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, named []starlark.Tuple) (starlark.Value, error) {
	return starlark.MakeInt64(time.Now().Unix()), starlark.UnpackArgs(b.Name(), args, named)
}

// table reads one column of a file. Each call reads the file, so it belongs at the top of the script.
func (r *router) table(thread *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, named []starlark.Tuple) (starlark.Value, error) {
	path, column := "", 2
	if err := starlark.UnpackArgs(b.Name(), args, named, "path", &path, "column?", &column); err != nil {
		return nil, err
	} else if !isLoading(thread) {
		return nil, errors.New("table can only be used outside the hooks, at the top of the script")
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(string(r.Script)), path)
	}
	t, err := table.Load(path, func(known string, cells []string) (string, error) {
		if column < 2 || column-2 >= len(cells) || cells[column-2] == "" {
			return "", fmt.Errorf("there is no value in column %d", column)
		} else if known != "" && known != cells[column-2] {
			return "", fmt.Errorf("an earlier row gives this key the value %.80q", known)
		}
		return strings.Clone(cells[column-2]), nil
	})
	if err != nil {
		return nil, err
	}
	return module("table", map[string]builtin{"get": finder(t.Get), "longest_prefix": finder(t.LongestPrefix)}), nil
}

func finder(find func(string) (string, bool)) builtin {
	return func(_ *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, named []starlark.Tuple) (starlark.Value, error) {
		key, otherwise := "", starlark.Value(starlark.None)
		err := starlark.UnpackArgs(b.Name(), args, named, "key", &key, "default?", &otherwise)
		if value, found := find(key); found {
			return starlark.String(value), err
		}
		return otherwise, err
	}
}

// seconds is an argument that may be an int or a float.
type seconds time.Duration

func (s *seconds) Unpack(value starlark.Value) error {
	const year = 366 * 24 * 3600
	n, ok := starlark.AsFloat(value)
	if !ok || !(n > 0 && n <= year) {
		return errors.New("want a number of seconds, above 0 and up to a year")
	}
	*s = seconds(n * float64(time.Second))
	return nil
}
