package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/admin"
	"github.com/weir/weir/internal/flow"
	"github.com/weir/weir/internal/queue"
)

func (a *app) queue() *cobra.Command {
	command := group("queue", "Look at and change the queues of the running daemon", a.queueList(), a.queueShow(),
		a.queueAction(flow.Hold, "held", "Keep waiting messages back; they do not expire meanwhile"),
		a.queueAction(flow.Release, "released", "Let held messages go on"),
		a.queueAction(flow.Retry, "retried", "Try waiting messages now, or send failed ones again (by id or with state=failed)"),
		a.queueAction(flow.Reroute, "re-routed", "Give unsent messages back to their first router, with their options"),
		a.queueAction(flow.Drop, "dropped", "Remove messages for good, without a bounce"))
	command.Long = command.Short + ".\n\n" + flow.SelectorHelp
	return command
}

var errNoMatch = errors.New("no message matches")

// selecting returns a command whose arguments are a selector of at least the given number of terms.
func (a *app) selecting(use, summary string, least int, run func(context.Context, admin.Client, []string) error) *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use: use, Short: summary, Long: summary + ".\n\n" + flow.SelectorHelp,
		RunE: func(command *cobra.Command, selector []string) error {
			if len(selector) < least {
				return usage("say which messages: an id, an address, a term such as sink=NAME, or all")
			}
			if _, err := flow.ParseSelector(selector); err != nil {
				return usageError{err}
			}
			daemon, err := a.daemon()
			if err != nil {
				return err
			}
			return run(command.Context(), daemon, selector)
		},
	})
}

// printEach prints entries as they arrive, as a JSON list or with show, and returns their number.
func (a *app) printEach(entries iter.Seq2[flow.Entry, error], show func(n int, e flow.Entry)) (n int, _ error) {
	for entry, err := range entries {
		if err != nil {
			return n, err
		}
		if !a.json {
			show(n, entry)
		} else if line, err := json.Marshal(entry); err != nil {
			return n, err
		} else if n == 0 {
			a.printf("[\n%s", line)
		} else {
			a.printf(",\n%s", line)
		}
		n++
	}
	if a.json && n == 0 {
		a.printf("[]\n")
	} else if a.json {
		a.printf("\n]\n")
	}
	return n, nil
}

func (a *app) queueList() *cobra.Command {
	var limit uint32
	command := a.selecting("list [SELECTOR]", "List queued and failed messages", 0, func(ctx context.Context, daemon admin.Client, selector []string) error {
		const row = "%-26s  %-12s  %-8s  %-19s  %-50s  %s\n"
		n, err := a.printEach(daemon.Entries(ctx, admin.Query{Selector: selector, Limit: int(limit)}), func(n int, e flow.Entry) {
			if n == 0 {
				a.printf(row, "ID", "SINK", "STATE", "RECEIVED", "FROM -> TO", "WHY")
			}
			to := e.To[0].Address
			if len(e.To) > 1 {
				to += fmt.Sprintf(" +%d", len(e.To)-1)
			}
			a.printf(row, e.ID, e.Queue, e.State, localTime(e.Received), sender(e)+" -> "+to, e.Why)
		})
		if n == 0 && err == nil && !a.json {
			a.printf("no messages\n")
		}
		return err
	})
	command.Flags().Uint32Var(&limit, "limit", 0, "list at most this many")
	return command
}

func sender(e flow.Entry) string { return cmp.Or(e.From, "<>") }

func (a *app) queueShow() *cobra.Command {
	var content bool
	command := a.selecting("show SELECTOR", "Show queued and failed messages in full", 1, func(ctx context.Context, daemon admin.Client, selector []string) error {
		if content {
			return a.printContent(ctx, daemon, selector)
		}
		n, err := a.printEach(daemon.Entries(ctx, admin.Query{Selector: selector}), func(n int, e flow.Entry) {
			a.printStory(n, []flow.Entry{e})
		})
		if n == 0 && err == nil {
			return fmt.Errorf("%w in the queue; `weir trace` also knows finished ones", errNoMatch)
		}
		return err
	})
	command.Flags().BoolVar(&content, "content", false, "print one message's content instead, byte for byte")
	return command
}

func (a *app) printContent(ctx context.Context, daemon admin.Client, selector []string) error {
	id, err := weir.ParseID(selector[0])
	if err != nil || len(selector) > 1 {
		return usage("--content takes one message id")
	}
	content, err := daemon.Content(ctx, id)
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(a.out, content)
	return err
}

func (a *app) queueAction(action flow.Action, done, summary string) *cobra.Command {
	return a.selecting(string(action)+" SELECTOR", summary, 1, func(ctx context.Context, daemon admin.Client, selector []string) error {
		effect, err := daemon.Apply(ctx, action, selector)
		if err != nil {
			return err
		}
		if a.json {
			err = printJSON(a.out, effect)
		} else {
			a.printEffect(action, done, effect)
		}
		// A selector that finds nothing has done its job; a message named by id should have been there.
		_, notID := weir.ParseID(selector[0])
		switch {
		case err != nil || notID != nil || effect.Changed > 0:
			return err
		case effect.Busy == 0 && len(effect.Skipped) == 0 && effect.Unrouted == 0:
			return errNoMatch
		}
		return errors.New("nothing was " + done)
	})
}

func (a *app) printEffect(action flow.Action, done string, effect flow.Effect) {
	parts := []string{done + " " + count(effect.Changed, "message")}
	if effect.Busy > 0 {
		parts = append(parts, fmt.Sprintf("left alone %d being delivered", effect.Busy))
	}
	if effect.Unrouted > 0 {
		parts = append(parts, fmt.Sprintf("left alone %d that passed no router", effect.Unrouted))
	}
	for _, state := range slices.Sorted(maps.Keys(effect.Skipped)) {
		part := fmt.Sprintf("left alone %d %s", effect.Skipped[state], state)
		if (action == flow.Retry || action == flow.Reroute) && state == queue.Failed {
			part += " (add state=failed to send those again)"
		}
		parts = append(parts, part)
	}
	a.printf("%s\n", strings.Join(parts, "; "))
}
