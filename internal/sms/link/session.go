package link

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/turns"
)

// Session is a link to a carrier, as its [Driver] sees it.
type Session struct {
	*Link
	Log *slog.Logger
	// Client describes the carrier, for the messages that it sends.
	Client weir.Client

	carrier  *Carrier
	inbox    *inbox
	loggedIn bool
	receipts sync.WaitGroup
}

// inbox works on the receipts of all a carrier's links. A receipt may have to
// wait for a response that is still to be read, so the readers cannot do that.
type inbox struct {
	ctx      context.Context
	feedback weir.Feedback
	room     chan struct{}
	tasks    chan func()
	// order keeps an interim receipt ahead of the final one.
	order   turns.Line[string]
	nowhere sync.Once
}

// LoggedIn says that the link is ready, and whether messages may be sent on it.
func (s *Session) LoggedIn(sends bool) {
	s.Bound(s.submit)
	s.loggedIn = true
	s.Log.Info("bound to the carrier")
	if sends {
		s.carrier.pool.Add(s.Link)
		s.carrier.setTried()
		s.inbox.feedback.Recheck()
	}
}

func (s *Session) submit(ctx context.Context, messages []*weir.Message) []error {
	errs := s.inbox.feedback.SubmitAll(ctx, messages)
	if errors.Is(errs[0], weir.ErrNoRoute) {
		s.inbox.nowhere.Do(func() {
			s.Log.Warn("the carrier sends messages, which are refused for now because the sink has no `to:`")
		})
	}
	return errs
}

// Answered is [Pool.Answered] for this link.
func (s *Session) Answered(sequence uint32, answer Answer) {
	s.carrier.pool.Answered(s.Link, sequence, answer)
}

// Resolve passes a receipt on in the background, and calls answer once that is on disk or has failed.
func (s *Session) Resolve(receipt weir.Receipt, answer func(error)) {
	in := s.inbox
	in.room <- struct{}{}
	s.receipts.Add(1)
	turn := in.order.Take(receipt.IDs[0])
	task := func() {
		turn.Wait()
		err := in.feedback.Resolve(in.ctx, receipt)
		turn.End()
		answer(err)
		s.receipts.Done()
		<-in.room
	}
	select {
	case in.tasks <- task:
	default:
		go func() {
			for ; task != nil; task = <-in.tasks {
				task()
			}
		}()
	}
}
