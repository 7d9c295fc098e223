package flow

import (
	"context"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/clock"
)

func TestEachRecipientHasItsOwnFate(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.answer(map[string]*weir.Error{"2": errLater, "3": errNever})
		w.start()
		id := w.submit(message("1", "2", "3"))
		w.a.attempts.want(t, "1,2,3")
		w.source.heard.want(t, "1 delivered", "3 failed")
		_, outcomes, err := w.intake.Lookup(t.Context(), id)
		w.must(err)
		for i, want := range []weir.Status{weir.Delivered, weir.Pending, weir.Failed} {
			if outcomes[i].Status != want {
				t.Errorf("recipient %d is %s, want %s", i, outcomes[i].Status, want)
			}
		}

		w.a.answer(nil)
		time.Sleep(time.Minute)
		w.a.attempts.want(t, "2")
		w.source.heard.want(t, "2 delivered")
		w.wantWhy("all", "failed: 550 never")
	})
}

func TestFanOutTellsOneOutcomeForEachRecipient(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.to = []string{"a", "b"}
		w.a.answer(map[string]*weir.Error{"2": errNever, "3": errNever})
		w.b.set(true, nil)
		w.start()
		w.submit(message("1", "2", "3", "4"))
		w.a.attempts.want(t, "1,2,3,4")
		w.source.heard.want(t, "2 failed", "3 failed")

		w.crash()
		w.b.answer(map[string]*weir.Error{"3": errNever, "4": errNever})
		time.Sleep(time.Minute)
		w.a.attempts.want(t)
		w.source.heard.want(t, "1 delivered", "4 failed")
	})
}

func TestBackoffDoublesWithJitterAndEndsInExpiry(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.answer(map[string]*weir.Error{"1": errLater})
		w.start()
		w.submit(message("1"))
		w.wantWhy("all", "next attempt in")
		time.Sleep(w.policy.ExpireAfter - time.Second)
		w.source.heard.want(t)
		time.Sleep(2 * time.Second)
		w.source.heard.want(t, "1 expired")

		distinct := map[time.Duration]bool{}
		for i, wait := range w.a.attempts.gaps() {
			want := min(w.policy.MinBackoff<<i, w.policy.MaxBackoff)
			if distinct[wait] = true; wait < want*4/5-time.Millisecond || wait > want*6/5 {
				t.Errorf("wait %d was %v, want about %v", i, wait, want)
			}
		}
		if len(distinct) < 10 {
			t.Errorf("only %d different waits", len(distinct))
		}
		time.Sleep(w.options.KeepFailed + time.Second)
		w.wantEmpty()
	})
}

func TestAPeersDelayAndTheLimitOfAttempts(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.policy.MaxAttempts = 2
		w.a.answer(map[string]*weir.Error{"1": {Delay: 2 * time.Minute}})
		w.start()
		w.submit(message("1"))
		time.Sleep(2*time.Minute - time.Second)
		w.a.attempts.want(t, "1")
		time.Sleep(2 * time.Second)
		w.a.attempts.want(t, "1")
		w.source.heard.want(t, "1 expired")
	})
}

func TestASinkThatIsDownCostsNoAttempts(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.policy.MaxAttempts = 1
		w.start()
		w.a.probes.want(t, "probe")
		w.a.set(true, nil)
		w.submit(message("1"))
		w.submit(message("2"))
		time.Sleep(5 * time.Minute)
		w.wantWhy("to=1", "a is down: no link")
		for i, gap := range w.a.probes.gaps() {
			if gap > slowestProbe || i > 5 && gap < time.Second {
				t.Fatalf("probe %d came after %v", i, gap)
			}
		}
		w.a.set(false, nil)
		time.Sleep(slowestProbe)
		w.source.heard.want(t, "1 delivered", "2 delivered")
	})
}

func TestMessagesExpireWhileTheirSinkIsDown(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.set(true, nil)
		w.start()
		hasty := message("1")
		hasty.Expires = time.Now().Add(time.Minute)
		w.submit(hasty)
		w.submit(message("2"))
		w.crash()
		time.Sleep(time.Minute + time.Second)
		w.source.heard.want(t, "1 expired")
		time.Sleep(w.policy.ExpireAfter - time.Minute)
		w.source.heard.want(t, "2 expired")
	})
}

func TestAScheduledMessageWaitsForItsTime(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.start()
		m := message("1")
		m.NotBefore = time.Now().Add(2 * w.policy.ExpireAfter)
		w.submit(m)
		time.Sleep(time.Until(m.NotBefore) - time.Second)
		w.wantWhy("all", "scheduled")
		time.Sleep(2 * time.Second)
		w.source.heard.want(t, "1 delivered")
	})
}

func TestAHungOrPanickingSinkHarmsOnlyItsOwnTraffic(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.to = []string{"a", "b"}
		w.a.set(false, func(ctx context.Context, _ string) weir.Result { <-ctx.Done(); return weir.Result{Err: errLater} })
		w.b.set(false, func(_ context.Context, address string) weir.Result {
			if address == "1" {
				panic("a bug")
			}
			return weir.Result{}
		})
		w.start()
		for _, to := range []string{"1", "2", "3", "4", "5", "6"} {
			w.submit(message(to))
		}
		w.a.attempts.want(t, "1", "2", "3", "4")
		w.b.attempts.want(t, "1", "2", "3", "4", "5", "6")
		w.wantWhy("sink=b", "panic: a bug")
	})
}

func TestStopFinishesOrPutsBack(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.set(false, func(ctx context.Context, address string) weir.Result {
			if takes := map[string]time.Duration{"1": time.Second, "2": time.Hour}[address]; clock.Sleep(ctx, takes) {
				return weir.Result{}
			}
			return weir.Result{Err: weir.Classify(ctx.Err())}
		})
		w.policy.MaxAttempts = 1
		w.start()
		w.submit(message("1"))
		w.submit(message("2"))
		began := time.Now()
		if w.stop(5 * time.Second); time.Since(began) != 5*time.Second {
			t.Errorf("stopping took %v", time.Since(began))
		}
		w.a.attempts.want(t, "1", "2")
		w.a.answer(nil)
		w.start()
		w.a.attempts.want(t, "2")
		w.source.heard.want(t, "1 delivered", "2 delivered")
	})
}
