package flow

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
)

// awaitReceipts makes sink a call each delivery by the recipient's address, up to a dot or colon.
func (w *world) awaitReceipts() {
	w.a.set(false, func(_ context.Context, address string) weir.Result {
		return weir.Result{Handover: weir.Awaited, PeerID: address[:strings.IndexAny(address+".", ".:")]}
	})
}

func (w *world) receipt(status weir.Status, ids ...string) {
	w.Helper()
	r := weir.Receipt{IDs: ids, Status: status}
	if status == weir.Failed {
		r.Result.Err = errNever
	}
	w.must(w.a.feedback.Resolve(w.Context(), r))
}

func TestAReceiptEndsADeliveryAfterARestart(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.awaitReceipts()
		w.start()
		w.submit(message("1", "2", "3"))
		w.crash()
		w.source.heard.want(t)
		w.receipt(weir.Delivered, "1")
		w.receipt(weir.Failed, "2")
		w.receipt(weir.Failed, "1")
		w.source.heard.want(t, "1 delivered", "2 failed")
		time.Sleep(w.policy.ExpireAfter + time.Second)
		w.source.heard.want(t, "3 expired")
		w.a.attempts.want(t, "1,2,3")
		time.Sleep(keepStrays)
		w.wantEmpty()
	})
}

func TestAnEarlyReceiptSurvivesACrash(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.set(true, nil)
		w.start()
		m := message("7")
		m.To[0].Notify |= weir.OnProgress
		w.submit(m)
		w.receipt(weir.Pending, "7")
		w.receipt(weir.Delivered, "7")
		w.wantWhy("to=7 sink=a", "is down")
		w.awaitReceipts()
		w.crash()
		w.source.heard.want(t, "7 pending", "7 delivered")
		w.wantEmpty()
	})
}

func TestReceiptsFindTheRightOfSimilarIDs(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.awaitReceipts()
		w.start()
		for _, restart := range []bool{false, true} {
			for _, address := range []string{"aB", "Ab", "00C1", "same.first", "same.second"} {
				w.submit(message(address))
				time.Sleep(time.Millisecond)
			}
			if restart {
				w.crash()
			}
			for _, step := range [][2]string{{"Ab", "Ab"}, {"AB", "aB"}, {"c1", "00C1"}, {"same", "same.first"}, {"same", "same.second"}} {
				w.receipt(weir.Delivered, "other", step[0])
				w.source.heard.want(t, step[1]+" delivered")
			}
		}
	})
}

func TestAnIDThatIsUsedAgainMeansTheNewMessage(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.awaitReceipts()
		w.start()
		w.receipt(weir.Failed, "1")
		time.Sleep(time.Minute)
		w.submit(message("1.old"))
		time.Sleep(time.Minute)
		w.submit(message("1.new"))
		w.source.heard.want(t)
		w.receipt(weir.Delivered, "1")
		w.source.heard.want(t, "1.new delivered")
	})
}

func TestARecipientsOutcomesAreHeardInOrder(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var order journal
		delay := 3 * time.Second
		w.source.reply = func(*weir.Message) (*weir.Message, error) {
			delay -= time.Second
			time.Sleep(delay)
			order.add(w.source.heard.lines[len(w.source.heard.lines)-1])
			return nil, nil
		}
		w.awaitReceipts()
		w.start()
		m := message("1")
		m.To[0].Notify |= weir.OnHandover | weir.OnProgress
		w.submit(m)
		for _, status := range []weir.Status{weir.Pending, weir.Delivered} {
			time.Sleep(time.Millisecond)
			w.receipt(status, "1")
		}
		time.Sleep(time.Minute)
		w.wantEmpty()
		if want := []string{"1 pending", "1 pending", "1 delivered"}; !slices.Equal(order.lines, want) {
			t.Errorf("heard %q", order.lines)
		}
	})
}

func part(index, total int) *weir.Message {
	m := message("9")
	m.Kind, m.Part, m.Token = weir.SMS, weir.Part{Ref: 5, Index: index, Total: total}, string(rune('a'+index-1))
	return m
}

func TestPartsAreJoinedAndShareTheReceipt(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.answer(map[string]*weir.Error{"9:abc": errLater})
		w.start()
		w.submit(part(3, 3))
		w.submit(part(1, 3))
		w.crash()
		w.a.attempts.want(t)
		w.submit(part(2, 3))
		w.a.attempts.want(t, "9:abc")
		w.awaitReceipts()
		time.Sleep(2 * w.policy.MinBackoff)
		w.a.attempts.want(t, "9:abc")
		w.receipt(weir.Delivered, "9")
		w.source.heard.want(t, "9 delivered a", "9 delivered b", "9 delivered c")
		w.wantEmpty()
	})
}

func TestAPartGoesAloneOnlyIfTheOthersCouldHaveCome(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.start()
		w.submit(part(1, 2))
		w.a.set(true, nil)
		w.submit(part(2, 2))
		time.Sleep(3 * w.policy.JoinWithin)
		w.a.set(false, nil)
		time.Sleep(probeAtLeast)
		w.a.attempts.want(t, "9:ab")

		w.submit(part(2, 2))
		w.wantWhy("all", "other parts")
		time.Sleep(w.policy.JoinWithin + time.Second)
		w.a.attempts.want(t, "9")
		w.wantEmpty()
	})
}

func TestAnSMSGoesToEachRecipientByItselfAndOnlyWhereItFits(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.to, w.bTakes = []string{"a", "b"}, []weir.Kind{weir.Mail}
		w.start()
		m := message("1", "2")
		m.Kind = weir.SMS
		w.submit(m)
		w.a.attempts.want(t, "1", "2")
		w.b.attempts.want(t)
		m = message("3")
		m.Prefer = "b"
		w.submit(m)
		w.a.attempts.want(t)
		w.b.attempts.want(t, "3")
		m.Kind = weir.Report
		if err := w.intake.Submit(t.Context(), m); !errors.Is(err, weir.ErrNoRoute) {
			t.Errorf("a report gave %v", err)
		}
	})
}
