package table

import (
	"errors"
	"fmt"
	"hash/maphash"
	"regexp"
	"slices"
	"strings"
)

// Table maps the first cell of a file's rows to values. Keys match in any case, and with or without a plus.
//
// It holds no pointer for each key, so a large one costs the garbage collector nothing.
type Table[V comparable] struct {
	seed maphash.Seed
	// slots are by a key's hash, or by the next free number after it.
	slots map[uint64]slot
	keys  []byte
	// values holds each distinct one once.
	values  []V
	lengths []int // of the keys, longest first
}

type slot struct{ start, end, value uint32 }

// Merge returns a key's value with one more row, given the cells after the key. At first it is zero.
type Merge[V any] func(known V, cells []string) (V, error)

var (
	// reformatted is what a spreadsheet makes of a number.
	reformatted = regexp.MustCompile(`^(\d[.,]\d+e\+\d+|\d{1,3}([.,]\d{3})+|\d+[.,]0+)$`)
	// spacedPrefix is one as people write it.
	spacedPrefix = regexp.MustCompile(`^\d[\d \x{a0}]*\*?$`)
	headingWords = []string{"prefix", "key", "number", "msisdn", "destination", "domain", "route", "sink", "network", "value"}
)

// Load reads a table. Above its rows it may have a title and headings, which merge is shown too.
func Load[V comparable](path string, merge Merge[V]) (*Table[V], error) {
	f, err := Open(path)
	if err != nil {
		return nil, err
	}
	t, interned, rows := &Table[V]{seed: maphash.MakeSeed(), slots: map[uint64]slot{}}, map[V]uint32{}, 0
	for line, cells := range f.Rows() {
		rows++
		mayBeTitle := rows <= 2 && len(t.slots) == 0 && (!strings.ContainsAny(cells[0], "0123456789.") || len(cells) == 1 && strings.Contains(cells[0], " "))
		if mayBeTitle && len(cells) > 1 && slices.Contains(headingWords, strings.ToLower(cells[0])) {
			var none V
			_, _ = merge(none, cells[1:])
			continue
		}
		isLikeARow := len(cells) == 2 && !strings.Contains(cells[0], " ") && !slices.Contains(headingWords, strings.ToLower(cells[1]))
		if err := t.add(cells, merge, interned); err != nil && (!mayBeTitle || isLikeARow) {
			return nil, f.Errorf(line, "%w", err)
		}
	}
	if len(t.slots) == 0 {
		return nil, fmt.Errorf("%s has no row with a key and a value", path)
	}
	slices.SortFunc(t.lengths, func(a, b int) int { return b - a })
	return t, nil
}

func (t *Table[V]) add(cells []string, merge Merge[V], interned map[V]uint32) (err error) {
	key := fold(cells[0])
	switch {
	case len(cells) < 2 || key == "":
		return errors.New("a row needs a key and a value, with a tab, comma, semicolon or spaces between")
	case strings.ContainsAny(key, ".,") && reformatted.MatchString(key):
		return fmt.Errorf("a spreadsheet has rounded or reformatted the key %s; format its column as text", cells[0])
	case strings.ContainsAny(key, " \u00a0*") && spacedPrefix.MatchString(key):
		key = strings.Join(strings.Fields(strings.TrimSuffix(key, "*")), "")
	}
	hash, s, found := t.find(key)
	var value V
	if found {
		value = t.values[s.value]
	}
	if value, err = merge(value, cells[1:]); err != nil {
		return err
	}
	if !found {
		s.start, t.keys = uint32(len(t.keys)), append(t.keys, key...)
		s.end = uint32(len(t.keys))
	}
	if s.value, found = interned[value]; !found {
		s.value, t.values = uint32(len(t.values)), append(t.values, value)
		interned[value] = s.value
	}
	if t.slots[hash] = s; !slices.Contains(t.lengths, len(key)) {
		t.lengths = append(t.lengths, len(key))
	}
	return nil
}

func fold(key string) string { return strings.ToLower(strings.TrimPrefix(key, "+")) }

func (t *Table[V]) find(key string) (hash uint64, s slot, found bool) {
	for hash = maphash.String(t.seed, key); ; hash++ {
		if s, found = t.slots[hash]; !found || string(t.keys[s.start:s.end]) == key {
			return hash, s, found
		}
	}
}

// Get returns a key's value.
func (t *Table[V]) Get(key string) (value V, _ bool) {
	_, s, found := t.find(fold(key))
	if found {
		value = t.values[s.value]
	}
	return value, found
}

// LongestPrefix returns the value of the longest key that text begins with.
func (t *Table[V]) LongestPrefix(text string) (none V, _ bool) {
	text = fold(text)
	for _, length := range t.lengths {
		if length > len(text) {
			continue
		}
		if _, s, found := t.find(text[:length]); found {
			return t.values[s.value], true
		}
	}
	return none, false
}
