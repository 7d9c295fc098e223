package flow

import (
	"bytes"
	"maps"
	"slices"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/queue"
)

// A message that fans out has a tally, which decides the one branch that tells
// each recipient's outcome. It is stored: a byte for each recipient and branch.
const (
	cellOpen byte = iota
	cellDelivered
	cellFailedAndTold
	cellFailed
	// A copy that was cancelled does not count, unless all were.
	cellCancelled
)

// verdict is what an ended branch tells the source about one recipient.
type verdict int

const (
	tellNothing verdict = iota
	tellOwn
	// tellOthersFailure arises only if the branch that was to tell a failure
	// crashed before it could, and then delivered after all.
	tellOthersFailure
	tellOthersDelivery
)

// tally enters an ended job and fills in a verdict for each of its recipients.
// It gives the same verdicts if a crash makes the job end again.
func tally(note []byte, ended *queue.Job, verdicts []verdict) []byte {
	for i, to := range ended.Message.To {
		rowEnd := (to.Index + 1) * ended.Branches
		note = append(note, make([]byte, max(0, rowEnd-len(note)))...)
		verdicts[i] = enter(note[rowEnd-ended.Branches:rowEnd], ended.Branch, ended.Status)
	}
	return note
}

func enter(row []byte, branch int, status weir.Status) verdict {
	has := func(cell byte) bool { return bytes.IndexByte(row, cell) >= 0 }
	failed := status != weir.Delivered && status != weir.Cancelled
	if row[branch] = cellDelivered; status == weir.Cancelled {
		row[branch] = cellCancelled
	}
	switch {
	case failed && has(cellFailedAndTold):
		row[branch] = cellFailed
		return tellNothing
	case failed:
		row[branch] = cellFailedAndTold
		return tellOwn
	case has(cellOpen) || has(cellFailedAndTold):
		return tellNothing
	case has(cellFailed):
		return tellOthersFailure
	case status == weir.Cancelled && has(cellDelivered):
		return tellOthersDelivery
	}
	return tellOwn
}

// outcomeMerger sums up a message's jobs by recipient, by the tally's rule: a
// failure outweighs what is pending, that a delivery, and that a cancellation.
type outcomeMerger struct {
	byIndex map[int]weir.Outcome
}

func (m *outcomeMerger) add(job *queue.Job) {
	if m.byIndex == nil {
		m.byIndex = map[int]weir.Outcome{}
	}
	for i, to := range job.Message.To {
		outcome := weir.Outcome{Recipient: to, Status: job.Status, Sink: job.Queue, At: job.Story[len(job.Story)-1].At}
		if len(job.Results) > 0 {
			outcome.Result = job.Results[i]
		}
		if known, ok := m.byIndex[to.Index]; !ok || weight(outcome) > weight(known) {
			m.byIndex[to.Index] = outcome
		}
	}
}

func weight(o weir.Outcome) int {
	switch {
	case o.Status == weir.Cancelled:
		return 0
	case o.Status == weir.Delivered && o.Handover != weir.Unconfirmed:
		return 1
	case o.Status == weir.Delivered:
		return 2
	case o.Status == weir.Pending:
		return 3
	}
	return 4
}

func (m *outcomeMerger) outcomes() []weir.Outcome {
	return slices.SortedFunc(maps.Values(m.byIndex), func(a, b weir.Outcome) int { return a.Recipient.Index - b.Recipient.Index })
}
