package flow

import (
	"context"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/queue"
)

// A stray is a receipt that no delivery awaits yet. It is kept as a job, whose addressee is its id.
const (
	straysPrefix = "receipts:"
	// keepStrays outlasts the wait for a response, and a long message's retries of its later parts.
	keepStrays = time.Hour
)

func straysQueue(sink string) string { return straysPrefix + sink }

func (l *lane) keepStray(ctx context.Context, id string, r heardReceipt) error {
	stray := &queue.Job{
		Message: weir.Message{ID: weir.NewID(), Kind: "receipt", Source: l.name, Received: r.at, Content: weir.Bytes(nil)},
		Queue:   straysQueue(l.name), Awaits: queue.ItsDelivery, Key: receiptKey(id),
		Status: r.Status, Results: []weir.Result{r.Result}, Silent: true,
	}
	stray.Message.To = []weir.Recipient{{Address: id}}
	move(stray, queue.Awaiting, "accepted", "no delivery has this id yet")
	l.receipts.strays.Add(1)
	err := l.flow.store.Add(ctx, stray)
	l.flow.noteDeadlines([]*queue.Job{stray})
	return err
}

// adoptStrays applies the receipts that have come for a key, in its turn.
func (l *lane) adoptStrays(key string) error {
	if l.receipts.strays.Load() <= 0 {
		return nil
	}
	ctx := context.Background()
	strays, err := l.awaiting(ctx, straysQueue(l.name), key)
	for _, stray := range strays {
		if err == nil && l.flow.store.Seize(ctx, stray) == nil {
			err = l.endStray(stray, func(r heardReceipt) (bool, error) { return l.apply(ctx, r.IDs[0], r) })
		}
	}
	return err
}

// lapseStray gives a stray a last try, as a crash may have kept it from its delivery.
func (f *Flow) lapseStray(stray *queue.Job) error {
	l := f.lanes[strings.TrimPrefix(stray.Queue, straysPrefix)]
	return l.endStray(stray, func(r heardReceipt) (bool, error) { return l.match(context.Background(), r.IDs, r) })
}

// endStray ends a leased stray after one try to match it.
func (l *lane) endStray(stray *queue.Job, match func(heardReceipt) (bool, error)) error {
	receipt := weir.Receipt{IDs: stray.Message.Addresses(), Status: stray.Status, Result: stray.Results[0]}
	found, err := match(heardReceipt{Receipt: receipt, at: stray.Message.Received})
	if err != nil {
		l.flow.store.Release(stray)
		return err
	}
	what := "unmatched"
	if found {
		what = "matched"
	}
	l.receipts.strays.Add(-1)
	return l.flow.settle(stray, move(successor(stray), queue.Done, what, stray.Results[0].Text()))
}
