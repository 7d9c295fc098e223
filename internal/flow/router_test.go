package flow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/retry"
)

// fakeRouter has the hooks that it is given, and notes each call with its options.
type fakeRouter struct {
	hooks map[weir.Hook]func(context.Context, *weir.Call) (weir.Verdict, error)
	calls journal
}

func (*fakeRouter) Run(context.Context) {}

func (*fakeRouter) Capacity() int { return 0 }

func (r *fakeRouter) Has(hook weir.Hook) bool { return r.hooks[hook] != nil }

func (r *fakeRouter) Call(ctx context.Context, call *weir.Call) (weir.Verdict, error) {
	r.calls.add(strings.TrimSpace(fmt.Sprint(call.Hook, " ", call.Message.To[0].Address, " ", call.Message.Options["seen"])))
	return r.hooks[call.Hook](ctx, call)
}

// on gives the router r a hook, and sends the source's messages there.
func (w *world) on(hook weir.Hook, run func(*weir.Call) weir.Verdict) {
	w.onFailing(hook, func(_ context.Context, call *weir.Call) (weir.Verdict, error) { return run(call), nil })
}

func (w *world) onFailing(hook weir.Hook, run func(context.Context, *weir.Call) (weir.Verdict, error)) {
	if w.to = []string{"r"}; w.router.hooks == nil {
		w.router.hooks = map[weir.Hook]func(context.Context, *weir.Call) (weir.Verdict, error){}
	}
	w.router.hooks[hook] = run
}

func routeTo(target weir.Target) func(*weir.Call) weir.Verdict {
	return func(*weir.Call) weir.Verdict { return weir.Verdict{Route: target} }
}

// failOver marks each pass in the option seen, and picks b once it has left a.
func failOver(call *weir.Call) weir.Verdict {
	if call.Message.Options["seen"] += "x"; slices.Equal(call.Left, []string{"a"}) {
		return weir.Verdict{Route: "b"}
	}
	return weir.Verdict{Route: "a"}
}

func TestAHeldMessageKeepsItsOptionsAndNoWorker(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.policy.Retry = retry.Scheme{{Code: 1, Hold: time.Minute}, {Code: 2, Attempts: 1}}
		w.on(weir.BeforeSend, func(call *weir.Call) weir.Verdict {
			call.Message.Options["seen"] += "0"
			return weir.Verdict{Code: map[string]int{"slow0": 1, "slow00": 1, "bad0": 2}[call.Message.To[0].Address+call.Message.Options["seen"]]}
		})
		w.on(weir.Route, routeTo("a"))
		w.start()
		w.submit(message("slow", "bad", "1", "2"))
		w.a.attempts.want(t, "1,2")
		w.source.heard.want(t, "1 delivered", "2 delivered", "bad failed")
		w.router.calls.lines = nil
		w.crash()
		time.Sleep(time.Minute - time.Second)
		w.wantWhy("to=slow", "next attempt in 1s: 1 from before_send")
		time.Sleep(time.Minute + 2*time.Second)
		w.router.calls.want(t, "before_send slow 0", "before_send slow 00", "route slow 000")
		w.a.attempts.want(t, "slow")
	})
}

func TestAFailingHookKeepsTheMessage(t *testing.T) {
	type hook = func(context.Context, *weir.Call) (weir.Verdict, error)
	for why, fail := range map[string]hook{
		"route: broken": func(context.Context, *weir.Call) (weir.Verdict, error) { return weir.Verdict{}, errors.New("broken") },
		"route: timed out after 1s": func(ctx context.Context, _ *weir.Call) (weir.Verdict, error) {
			<-ctx.Done()
			return weir.Verdict{}, ctx.Err()
		},
		"panic: oh":               func(context.Context, *weir.Call) (weir.Verdict, error) { panic("oh") },
		`unknown route "aa"`:      func(context.Context, *weir.Call) (weir.Verdict, error) { return weir.Verdict{Route: "aa"}, nil },
		"a routing loop":          func(context.Context, *weir.Call) (weir.Verdict, error) { return weir.Verdict{Route: "r"}, nil },
		"the router has no `to:`": func(context.Context, *weir.Call) (weir.Verdict, error) { return weir.Verdict{}, nil },
		"only the addresses of an S": func(_ context.Context, c *weir.Call) (weir.Verdict, error) {
			c.Message.From = "x"
			return weir.Verdict{Route: "a"}, nil
		},
	} {
		inWorld(t, func(t *testing.T, w *world) {
			w.onFailing(weir.Route, func(ctx context.Context, call *weir.Call) (weir.Verdict, error) {
				if call.Attempts > 0 {
					return weir.Verdict{Route: "a"}, nil
				}
				return fail(ctx, call)
			})
			w.start()
			w.submit(message("1"))
			time.Sleep(2 * time.Second)
			w.wantWhy("all", why)
			status, err := w.Status(t.Context())
			if w.must(err); !strings.Contains(status.Queues[2].Error, why) || status.Queues[2].HookErrors != 1 {
				t.Errorf("the status is %+v", status.Queues[2])
			}
			time.Sleep(2 * w.policy.MinBackoff)
			w.source.heard.want(t, "1 delivered")
		})
	}
}

func TestASinkInErrorGivesItsQueueBack(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.on(weir.Route, failOver)
		w.a.set(true, nil)
		w.start()
		w.submit(message("1"))
		time.Sleep(w.policy.ErrorAfter - time.Second)
		w.b.attempts.want(t)
		time.Sleep(2 * time.Second)
		w.b.attempts.want(t, "1")
		w.submit(message("2"))
		w.b.attempts.want(t, "2")
		w.router.calls.want(t, "route 1", "route 1 x", "route 2", "route 2 x")
	})
}

func TestWithNoOtherWayAMessageWaitsUntilASinkComesUp(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.on(weir.Route, failOver)
		w.a.set(true, nil)
		w.b.set(true, nil)
		w.start()
		w.submit(message("1"))
		time.Sleep(5 * time.Minute)
		w.router.calls.want(t, "route 1", "route 1 x", "route 1 xx")
		w.wantWhy("sink=a", "a is down")
		w.b.set(false, nil)
		time.Sleep(probeAtLeast)
		w.b.attempts.want(t, "1")
	})
}

func TestTheOperatorReroutes(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.on(weir.Route, failOver)
		w.a.answer(map[string]*weir.Error{"1": errLater, "2": errNever})
		w.start()
		w.submit(message("1", "2"))
		w.apply(Reroute, "sink=a")
		w.b.attempts.want(t, "1")
		w.apply(Reroute, "state=failed")
		w.b.attempts.want(t, "2")
	})
}

func TestPartsShareOneDecisionAndRerouteTogether(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.policy.Retry = retry.Scheme{{Code: 1, Hold: 2 * time.Second}}
		w.on(weir.Route, func(call *weir.Call) weir.Verdict {
			if call.Message.Options["seen"] == "" {
				call.Message.Options["seen"] = "held"
				return weir.Verdict{Code: 1}
			}
			return failOver(call)
		})
		w.a.set(true, nil)
		w.start()
		w.submit(part(2, 3))
		time.Sleep(time.Second)
		w.submit(part(1, 3))
		time.Sleep(2 * time.Second)
		w.crash()
		w.submit(part(3, 3))
		w.router.calls.want(t, "route 9", "route 9 held")
		time.Sleep(w.policy.ErrorAfter + time.Second)
		w.router.calls.want(t, "route 9 heldx")
		w.b.attempts.want(t, "9:abc")
		// The reference is used again.
		w.submit(part(1, 3))
		w.router.calls.want(t, "route 9")
	})
}

func TestBeforeReceive(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.onFailing(weir.BeforeReceive, func(ctx context.Context, call *weir.Call) (weir.Verdict, error) {
			switch call.Message.To[0].Address {
			case "barred":
				return weir.Verdict{Refusal: "not there"}, nil
			case "slow":
				<-ctx.Done()
				return weir.Verdict{}, ctx.Err()
			}
			call.Message.Options["seen"] = "early"
			return weir.Verdict{}, nil
		})
		w.on(weir.Route, routeTo("a"))
		w.start()
		if err := weir.Classify(w.intake.Submit(t.Context(), message("barred"))); err.Class != weir.Permanent || err.Text != "not there" {
			t.Errorf("got %v", err)
		}
		w.submit(message("slow"))
		w.submit(message("1"))
		w.router.calls.want(t, "before_receive barred", "before_receive slow", "route slow", "before_receive 1", "route 1 early")
	})
}

func TestBeforeReceiveIsForEachRecipientAndWaitsForNoLookUp(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.on(weir.BeforeReceive, func(call *weir.Call) weir.Verdict {
			call.Message.Options["seen"] = call.Message.To[0].Address[:1]
			return weir.Verdict{}
		})
		w.on(weir.Route, func(call *weir.Call) weir.Verdict {
			time.Sleep(500 * time.Millisecond)
			return weir.Verdict{Route: weir.Target(call.Message.Options["seen"])}
		})
		w.start()
		began := time.Now()
		w.submit(message("a1", "a2", "b1"))
		if w.submit(message("b2")); time.Since(began) > 0 {
			t.Errorf("the sender waited %v", time.Since(began))
		}
		time.Sleep(3 * time.Second)
		w.a.attempts.want(t, "a1,a2")
		w.b.attempts.want(t, "b1", "b2")
	})
}

func TestMessagesWithOneReferenceAreReroutedApart(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.on(weir.Route, failOver)
		w.a.set(true, nil)
		w.b.set(true, nil)
		w.start()
		var ids []weir.ID
		for _, index := range []int{1, 2, 1, 2} {
			ids = append(ids, w.submit(part(index, 2)))
		}
		_, err := w.Apply(t.Context(), Reroute, w.selector(ids[1].String()))
		w.must(err)
		if moved := w.entries("sink=b"); len(moved) != 2 || moved[0].ID != ids[0] && moved[1].ID != ids[0] {
			t.Errorf("these were moved: %+v", moved)
		}
		w.router.calls.want(t, "route 9", "route 9", "route 9 x")
	})
}

func TestTheLaterHooksAreToldUntilTheyHaveHeard(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var told journal
		broken := true
		for _, hook := range []weir.Hook{weir.AfterSend, weir.AfterDLR} {
			w.onFailing(hook, func(_ context.Context, call *weir.Call) (weir.Verdict, error) {
				if broken && call.Outcome.Recipient.Address == "2" {
					broken = false
					return weir.Verdict{}, errors.New("broken")
				}
				told.add(fmt.Sprint(hook, " ", call.Outcome.Recipient.Address, " ", call.Outcome.Status, " ", call.Outcome.Text()))
				return weir.Verdict{}, nil
			})
		}
		w.on(weir.Route, routeTo("a"))
		w.a.answer(map[string]*weir.Error{"1": errLater, "2": {Code: 452, Text: "full"}})
		w.start()
		w.submit(message("1", "2"))
		told.want(t, "after_send 1 pending 451 later")
		w.awaitReceipts()
		time.Sleep(2 * w.policy.MinBackoff)
		w.receipt(weir.Failed, "1")
		told.want(t, "after_send 2 pending 452 full", "after_send 1 pending ", "after_send 2 pending ", "after_dlr 1 failed 550 never")
	})
}

func TestASinksRetrySchemeHasTheLastWord(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.policy.Retry = retry.Scheme{{Code: 550, Hold: time.Minute, Attempts: 2}, {Attempts: 1}}
		w.a.answer(map[string]*weir.Error{"1": errNever, "2": errLater})
		w.start()
		w.submit(message("1", "2"))
		w.source.heard.want(t, "2 failed")
		time.Sleep(time.Minute + time.Second)
		w.source.heard.want(t, "1 failed")
		w.a.attempts.want(t, "1,2", "1")
	})
}
