// Package queuetest is the conformance suite for a [queue.Store].
package queuetest

import (
	"context"
	"io"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/queue"
)

// Subject is a store under test.
type Subject struct {
	queue.Store
	// Crash ends the store as abruptly as it can, losing whatever was not made
	// durable, and returns its successor over the same data.
	Crash func() queue.Store
}

// Run runs the suite. Open returns an empty store, and closes what it opens when the test ends.
func Run(t *testing.T, open func(*testing.T) *Subject) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) { c.run(&rig{t, open(t)}) })
	}
}

const (
	// patience is how long something that must happen may take.
	patience = 30 * time.Second
	// moment is how long something that must not happen is watched for.
	moment = 50 * time.Millisecond
)

type rig struct {
	*testing.T
	*Subject
}

// NewJob returns a job for a new message with size bytes of content, due now.
func NewJob(queueName string, size int) *queue.Job {
	content := make(weir.Bytes, size)
	for i := range content {
		content[i] = byte(rand.Uint32())
	}
	return &queue.Job{
		Queue: queueName, State: queue.Waiting, Due: time.Now(), Status: weir.Pending,
		Message: weir.Message{ID: weir.NewID(), Kind: weir.Mail, To: []weir.Recipient{{Address: "to@example.test"}}, Content: content},
	}
}

// Moved returns a copy of a job in another queue and state.
func Moved(job *queue.Job, queueName string, state queue.State) *queue.Job {
	next := *job
	next.Queue, next.State = queueName, state
	return &next
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) add(jobs ...*queue.Job) *queue.Job {
	r.Helper()
	r.must(r.Add(r.Context(), jobs...))
	return jobs[0]
}

func (r *rig) settle(job *queue.Job, successors ...*queue.Job) {
	r.Helper()
	r.must(r.Settle(r.Context(), job, successors...))
}

func (r *rig) crash() { r.Store = r.Crash() }

// claim expects the next job of a queue to be want's, content and all.
func (r *rig) claim(queueName string, want *queue.Job) *queue.Job {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	job, err := r.Claim(ctx, queueName)
	r.must(err)
	if job.Message.ID != want.Message.ID {
		r.Fatalf("claimed %s, want %s", job.Message.ID, want.Message.ID)
	}
	if r.content(job) != r.content(want) || job.Message.Content.Size() != want.Message.Content.Size() {
		r.Fatalf("the content of %d bytes changed", want.Message.Content.Size())
	}
	return job
}

// claimNothing checks that queue "a" has nothing to hand out.
func (r *rig) claimNothing() {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), moment)
	defer cancel()
	if job, err := r.Claim(ctx, "a"); err == nil {
		r.Fatalf("claimed %s, want nothing", job.Message.ID)
	}
}

func (r *rig) content(job *queue.Job) string {
	r.Helper()
	reader, err := job.Message.Content.Open()
	r.must(err)
	defer reader.Close()
	content, err := io.ReadAll(reader)
	r.must(err)
	return string(content)
}

func (r *rig) scan(filter queue.Filter, want int) []*queue.Job {
	r.Helper()
	var jobs []*queue.Job
	for job, err := range r.Scan(r.Context(), filter) {
		r.must(err)
		jobs = append(jobs, job)
	}
	if len(jobs) != want {
		r.Fatalf("scan %+v found %d jobs, want %d", filter, len(jobs), want)
	}
	return jobs
}

func (r *rig) expectDepth(queueName string, want queue.Depth) {
	r.Helper()
	depths, err := r.Depths(r.Context())
	r.must(err)
	if depths[queueName] != want {
		r.Fatalf("queue %s has %+v, want %+v", queueName, depths[queueName], want)
	}
}
