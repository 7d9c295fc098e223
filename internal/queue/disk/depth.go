package disk

import (
	"context"

	"github.com/weir/weir/internal/queue"
)

func (s *Store) count(key jobKey, by int64) {
	name, state := key.lane()
	l := s.line(name)
	switch state {
	case queue.Waiting[0]:
		l.waiting.Add(by)
		s.addBacklog(name, by)
	case queue.Held[0]:
		l.held.Add(by)
		s.addBacklog(name, by)
	case queue.Awaiting[0]:
		l.awaiting.Add(by)
	case queue.Failed[0]:
		l.failed.Add(by)
	}
}

func (s *Store) addBacklog(name string, by int64) {
	if !queue.ForOutcomes(name) {
		s.backlog.Add(by)
	}
}

// Backlog implements [queue.Store].
func (s *Store) Backlog() int { return int(s.backlog.Load()) }

// Depths implements [queue.Store].
func (s *Store) Depths(context.Context) (map[string]queue.Depth, error) {
	depths := map[string]queue.Depth{}
	for name, value := range s.queues.Range {
		l := value.(*line)
		depth := queue.Depth{
			Waiting: int(l.waiting.Load()), Held: int(l.held.Load()),
			Awaiting: int(l.awaiting.Load()), Failed: int(l.failed.Load()),
		}
		if depth != (queue.Depth{}) {
			depths[name.(string)] = depth
		}
	}
	return depths, nil
}
