package flow

import (
	"cmp"
	"sync"

	"github.com/weir/weir/internal/queue"
)

// shortcuts bring receipts and deliveries together in memory. The store has all that counts.
type shortcuts struct {
	// recent and older spare most receipts the search. They hold the latest deliveries by id.
	mu            sync.Mutex
	recent, older map[string]*queue.Job
	// prompt holds the final receipts that wait for their turn, until a delivery that has it takes one.
	prompt map[string]*heardReceipt
}

const recentDeliveries = 4096

func (r *shortcuts) remember(job *queue.Job) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.recent) >= recentDeliveries || r.recent == nil {
		r.recent, r.older = map[string]*queue.Job{}, r.recent
	}
	id := job.Results[0].PeerID
	_, inRecent := r.recent[id]
	if _, inOlder := r.older[id]; inRecent || inOlder || job.Joined {
		job = nil // there are several, which takes the search
	}
	r.recent[id] = job
}

func (r *shortcuts) recall(id string) *queue.Job {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, jobs := range [...]map[string]*queue.Job{r.recent, r.older} {
		if job, ok := jobs[id]; ok {
			if job != nil {
				delete(jobs, id)
			}
			return job
		}
	}
	return nil
}

func (r *shortcuts) offer(id string, receipt *heardReceipt) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.prompt == nil {
		r.prompt = map[string]*heardReceipt{}
	}
	r.prompt[id] = cmp.Or(r.prompt[id], receipt)
	return r.prompt[id] == receipt
}

// takeOffer takes the receipt that is on offer for an id; if only is set, no other than that.
func (r *shortcuts) takeOffer(id string, only *heardReceipt) *heardReceipt {
	r.mu.Lock()
	defer r.mu.Unlock()
	receipt := r.prompt[id]
	if only != nil && receipt != only {
		return nil
	}
	delete(r.prompt, id)
	return receipt
}
