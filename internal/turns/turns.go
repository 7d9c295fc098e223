// Package turns lets concurrent work on one key run in the order in which it was begun.
package turns

import "sync"

// Line holds the turns of every key that has any. The zero value is ready.
type Line[K comparable] struct {
	mu   sync.Mutex
	last map[K]*Turn[K]
}

// Turn is a place in a key's line.
type Turn[K comparable] struct {
	line *Line[K]
	key  K
	// Closing come lets this turn begin, and closing next the one behind it. Each is nil without a neighbour.
	come, next chan struct{}
}

// Take returns the next turn without waiting. The caller calls Wait, and then End.
func (l *Line[K]) Take(key K) *Turn[K] {
	t := &Turn[K]{line: l, key: key}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.last == nil {
		l.last = map[K]*Turn[K]{}
	}
	if before := l.last[key]; before != nil {
		t.come = make(chan struct{})
		before.next = t.come
	}
	l.last[key] = t
	return t
}

// Wait returns the turn once all before it have ended.
func (t *Turn[K]) Wait() *Turn[K] {
	if t.come != nil {
		<-t.come
	}
	return t
}

// End lets the next turn begin.
func (t *Turn[K]) End() {
	t.line.mu.Lock()
	defer t.line.mu.Unlock()
	if t.next != nil {
		close(t.next)
	} else {
		delete(t.line.last, t.key)
	}
}
