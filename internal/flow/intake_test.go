package flow

import (
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir"
)

func TestASourceAcknowledgesItsOriginalLate(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var brokerIsBack atomic.Bool
		w.source.reply = func(*weir.Message) (*weir.Message, error) {
			if brokerIsBack.Load() {
				return nil, nil
			}
			return nil, errDown
		}
		w.start()
		m := message("1")
		m.Token, m.Once = "uid-7", weir.Once{Key: "uid-7", For: time.Hour}
		first := w.submit(m)
		w.source.heard.want(t, "1 delivered uid-7")

		brokerIsBack.Store(true)
		w.crash()
		again := message("1")
		again.Once = m.Once
		if repeat, ok := errors.AsType[*weir.DuplicateError](w.intake.Submit(t.Context(), again)); !ok || repeat.ID != first {
			t.Errorf("fetching the original again gave %v, want a duplicate of %s", repeat, first)
		}
		time.Sleep(time.Minute)
		w.source.heard.want(t, "1 delivered uid-7")
		w.a.attempts.want(t, "1")
		w.wantEmpty()
	})
}

func TestASourceHearsOnlyWhatItAskedFor(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.answer(map[string]*weir.Error{"3": errNever, "4": errNever})
		w.start()
		m := message("1", "2", "3", "4")
		for i, notify := range []weir.Notify{weir.OnDelivery, weir.OnFailure, weir.OnDelivery, weir.OnFailure} {
			m.To[i].Notify = notify
		}
		w.submit(m)
		w.source.heard.want(t, "1 delivered", "4 failed")
	})
}

func TestAReplyPassesTheLimits(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.options.HardLimit = 1
		w.source.reply = func(m *weir.Message) (*weir.Message, error) {
			return &weir.Message{Kind: weir.Mail, To: []weir.Recipient{{Address: m.From}}, Content: weir.Bytes("bounce")}, nil
		}
		w.start()
		w.submit(message("1"))
		w.b.attempts.want(t, "sender@example.com")
	})
}

func TestTheSoftLimitGivesEachClientOneMessageASecond(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.options.SoftLimit = 2
		w.a.set(true, nil)
		w.start()
		want := func(user string, refusal error) {
			t.Helper()
			m := message("1")
			if m.Client.User = user; !errors.Is(w.intake.Submit(t.Context(), m), refusal) {
				t.Fatalf("%s was not answered with %v", user, refusal)
			}
		}
		want("flood", nil)
		want("flood", nil)
		want("flood", weir.ErrThrottled)
		time.Sleep(time.Second)
		want("flood", nil)
		want("flood", weir.ErrThrottled)
		want("quiet", nil)

		w.a.set(false, nil)
		time.Sleep(slowestProbe)
		w.wantEmpty()
		want("flood", nil)
	})
}

func TestConcurrentSubmitsCannotPassTheHardLimit(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.options.HardLimit = 10
		w.a.set(true, nil)
		w.start()
		var clients sync.WaitGroup
		for range 100 {
			clients.Go(func() { _ = w.intake.Submit(t.Context(), message("1")) })
		}
		clients.Wait()
		for w.intake.Admit(weir.Client{}, 0) == nil {
			w.submit(message("1"))
		}
		if err := w.intake.Submit(t.Context(), message("1")); !errors.Is(err, weir.ErrFull) || len(w.entries("all")) != 10 {
			t.Errorf("got %v with %d queued", err, len(w.entries("all")))
		}
	})
}

func TestANearlyFullDiskRefusesTemporarily(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.minFree = math.MaxInt64 - 100_000
		w.start()
		w.submit(message("1"))
		large := message("2")
		large.Content = make(weir.Bytes, 100_000)
		if err := w.intake.Submit(t.Context(), large); !errors.Is(err, weir.ErrFull) || weir.Classify(err).Class != weir.Temporary {
			t.Errorf("got %v", err)
		}
	})
}
