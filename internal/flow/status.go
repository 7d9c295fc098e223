package flow

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/internal/queue"
)

// Status is the flow at a glance. Its counters begin at the start.
type Status struct {
	Intake  IntakeState   `json:"intake"`
	Backlog int           `json:"backlog"`
	Queues  []QueueStatus `json:"queues"`
}

// QueueStatus describes a sink, or another queue while that holds jobs.
type QueueStatus struct {
	Name string `json:"name"`
	// State is "up", "down", or "removed" for a queue that the configuration no longer has.
	State string    `json:"state"`
	Since time.Time `json:"since,omitzero"`
	Error string    `json:"error,omitempty"`
	queue.Depth
	InFlight  int64 `json:"in_flight"`
	Delivered int64 `json:"delivered"`
	Deferrals int64 `json:"deferrals"`
	Failures  int64 `json:"failures"`
}

// Status returns the flow's state.
func (f *Flow) Status(ctx context.Context) (Status, error) {
	depths, err := f.store.Depths(ctx)
	if err != nil {
		return Status{}, err
	}
	for name, l := range f.lanes {
		if _, listed := depths[name]; !listed && l.sink != nil && !l.isAccount {
			depths[name] = queue.Depth{}
		}
	}
	status := Status{Intake: f.limiter.state(), Backlog: f.store.Backlog(), Queues: []QueueStatus{}}
	for _, name := range slices.Sorted(maps.Keys(depths)) {
		q := QueueStatus{Name: name, State: "removed", Depth: depths[name]}
		if l := f.lanes[name]; l != nil {
			since, down := l.health.state()
			if q.State, q.Since = "up", since; down != nil {
				q.State, q.Error = "down", down.Error()
			}
			q.InFlight, q.Delivered, q.Deferrals, q.Failures = l.inFlight.Load(), l.delivered.Load(), l.deferred.Load(), l.failed.Load()
		}
		status.Queues = append(status.Queues, q)
	}
	return status, nil
}

// Counts returns how many messages the source has had accepted and refused since the start.
func (in *Intake) Counts() (accepted, refused int64) { return in.accepted.Load(), in.refused.Load() }
