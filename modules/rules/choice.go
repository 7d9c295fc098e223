package rules

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/table"
	"github.com/weir/weir/internal/words"
)

// choice is a route. One with no weight is used only if none with a weight will do.
type choice struct {
	target weir.Target
	cost   float64
	weight int
}

// choices is a list that can be compared, so that a table keeps each distinct one once. It is nil if empty.
type choices *link

type link struct {
	choice
	earlier choices
}

func listedChoices(r *Rule) (list choices, _ error) {
	for key, length := range map[string]int{"costs": len(r.Costs), "weights": len(r.Weights)} {
		if length != 0 && length != len(r.Route) {
			return nil, weir.BadKey(key, "give one for each of the %d under route", len(r.Route))
		}
	}
	for i, target := range r.Route {
		c := choice{target: target}
		if len(r.Costs) > 0 {
			c.cost = r.Costs[i]
		}
		if len(r.Weights) > 0 {
			c.weight = r.Weights[i]
		}
		if c.weight < 0 {
			return nil, weir.BadKey("weights", "a weight cannot be negative")
		}
		list = &link{c, list}
	}
	return list, nil
}

// loadTable reads rows of prefix, route, cost and weight. A prefix has a row for each of its routes.
func loadTable(path string, targets []weir.Target) (func(string) (choices, bool), error) {
	known, weightFirst := map[link]choices{}, false
	t, err := table.Load(path, func(list choices, cells []string) (choices, error) {
		if weightFirst = weightFirst || len(cells) > 1 && strings.EqualFold(cells[1], "weight"); weightFirst && len(cells) <= 3 {
			cells = append(cells, "", "")[:3]
			cells[1], cells[2] = cells[2], cells[1]
		}
		c, err := readChoice(cells, targets)
		next := link{c, list}
		if known[next] == nil {
			known[next] = &next
		}
		return known[next], err
	})
	return t.LongestPrefix, err
}

func readChoice(cells []string, targets []weir.Target) (c choice, err error) {
	at := slices.IndexFunc(targets, func(t weir.Target) bool { return string(t) == cells[0] })
	if at < 0 {
		at = slices.IndexFunc(targets, func(t weir.Target) bool { return strings.EqualFold(string(t), cells[0]) })
	}
	if at < 0 {
		return c, errors.New(words.Unknown("route", weir.Target(cells[0]), targets))
	} else if len(cells) > 3 {
		return c, errors.New("a row has a prefix, a route, and at most a cost and a weight")
	}
	// A route of unknown cost is the last resort.
	if c.target, c.cost = targets[at], math.Inf(1); len(cells) > 1 && cells[1] != "" {
		// A cost has no thousands, so a comma is a decimal one.
		if c.cost, err = strconv.ParseFloat(strings.Replace(cells[1], ",", ".", 1), 64); err != nil || math.IsNaN(c.cost) {
			return c, fmt.Errorf("the cost %.40q is not a number; give each route a row of its own", cells[1])
		}
	}
	if len(cells) > 2 && cells[2] != "" {
		weight, err := strconv.ParseUint(cells[2], 10, 31)
		if c.weight = int(weight); err != nil {
			return c, fmt.Errorf("the weight %.40q is not a whole number", cells[2])
		}
	}
	return c, nil
}

// pick returns the best of the routes that are up and that the message has not
// just left. Failing that, one that is up will do, and then any: it waits there.
func pick(list choices, call *weir.Call) weir.Target {
	var best choice
	bestRank, weights := -1, 0
	// The list runs from the last to the first, so among equals the first wins.
	for l := list; l != nil; l = l.earlier {
		rank := 0
		if up, _ := call.IsUp(l.target); up && slices.Contains(call.Left, string(l.target)) {
			rank = 1
		} else if up {
			rank = 2
		}
		switch {
		case rank < bestRank || rank == bestRank && l.cost > best.cost:
		case rank > bestRank || l.cost < best.cost:
			best, bestRank, weights = l.choice, rank, l.weight
		default:
			if weights += l.weight; weights == 0 || rand.N(weights) < l.weight {
				best = l.choice
			}
		}
	}
	return best.target
}
