package flow

import (
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
)

func TestAHeldMessageNeitherLeavesNorExpires(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.set(true, nil)
		w.start()
		w.submit(message("1"))
		w.submit(message("2"))
		w.apply(Hold, "to=1")
		w.a.set(false, nil)
		time.Sleep(2 * w.policy.ExpireAfter)
		w.source.heard.want(t, "2 delivered")
		w.apply(Release, "all")
		w.source.heard.want(t, "1 delivered")
	})
}

func TestFailedMessagesAreSentAgainOnlyWhenAskedFor(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.answer(map[string]*weir.Error{"1": errNever, "2": errLater})
		w.start()
		w.submit(message("1", "2"))
		w.a.attempts.want(t, "1,2")
		w.a.answer(nil)
		w.apply(Retry, "all")
		w.a.attempts.want(t, "2")
		w.apply(Retry, "state=failed")
		w.a.attempts.want(t, "1")
		w.source.heard.want(t, "1 failed", "2 delivered")
		w.wantEmpty()
	})
}

func TestADroppedMessageIsCancelled(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.set(true, nil)
		w.start()
		w.apply(Drop, w.submit(message("1")).String())
		w.source.heard.want(t, "1 cancelled")
		w.wantEmpty()
	})
}

func TestADroppedCopyDoesNotSpeakForTheOthers(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.to = []string{"a", "b"}
		w.a.set(true, nil)
		w.b.set(true, nil)
		w.start()
		w.submit(message("1"))
		w.apply(Drop, "sink=b error=link")
		w.source.heard.want(t)
		w.a.answer(map[string]*weir.Error{"1": errNever})
		time.Sleep(probeAtLeast)
		w.source.heard.want(t, "1 failed")
		w.submit(message("2"))
		w.apply(Drop, "sink=b")
		w.source.heard.want(t, "2 delivered")
		if _, err := w.Apply(t.Context(), Drop, w.selector("sink=bb")); err == nil {
			t.Error("a sink that does not exist gave no error")
		}
	})
}

func TestSelectors(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.answer(map[string]*weir.Error{"Old@Example.NET": errNever, "new@example.org": errLater})
		w.start()
		old := w.submit(message("Old@Example.NET"))
		time.Sleep(time.Minute)
		m := message("new@example.org")
		m.From, m.Client.User = "", "app"
		w.submit(m)
		for terms, want := range map[string]string{
			"all": "nO", strings.ToLower(old.String()): "O", "old@example.net": "O", "@example.org": "n", "*@example.*": "nO",
			"to=<old@example.net>": "O", "from=": "n", "from=<>": "n", "to=sender@example.com": "", "sink=a state=FAILED": "O", "sink=b": "", "source=in": "nO",
			"user=app": "n", "older=30s": "O", "newer=30s": "n", "error=LATER": "n", "user=app older=30s": "",
		} {
			got := ""
			for _, entry := range w.entries(terms) {
				got += entry.To[0].Address[:1]
			}
			if got != want {
				t.Errorf("%s selects %q, want %q", terms, got, want)
			}
		}
	})
}

func TestBadSelectorsSayWhy(t *testing.T) {
	for term, want := range map[string]string{
		"snk=a": `did you mean "sink"`, "state=faild": `did you mean "failed"`, "older=soon": "not a duration",
		"to=": "needs a value", "next-hop": "not a message id", "": "not a message id",
	} {
		if _, err := ParseSelector([]string{term}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", term, err, want)
		}
	}
}

func FuzzSelector(f *testing.F) {
	for _, seed := range []string{"all", "*@example.com", "to=(*", "older=1d2h", "SRS0=x=y@example.com"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, term string) {
		// Only the word all may select everything.
		s, err := ParseSelector([]string{term})
		if err == nil && s.ids == nil && s.tests == nil && s.errorText == "" && !strings.EqualFold(term, "all") {
			t.Errorf("%q selects every message", term)
		}
	})
}
