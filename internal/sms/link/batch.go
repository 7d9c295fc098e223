package link

import (
	"context"

	"github.com/weir/weir"
)

// batch holds the messages of one read. They share a sync and keep their order,
// and the peer's window is all that is ever in memory.
type batch struct {
	submit   func(context.Context, []*weir.Message) []error
	messages []*weir.Message
	answers  []func(error)
}

// batchRecipients bounds a batch whose messages have many recipients each.
const batchRecipients = 1024

// Submit takes in a message from the peer. Before the link next waits for input,
// answer is called with the intake's verdict. It is for the reader alone, as is Flush.
func (l *Link) Submit(m *weir.Message, answer func(error)) {
	b := &l.batch
	b.messages, b.answers = append(b.messages, m), append(b.answers, answer)
	if len(b.messages)*len(m.To) >= batchRecipients {
		l.Flush()
	}
}

// Flush stores and answers the messages that Submit has taken.
func (l *Link) Flush() {
	b := &l.batch
	if len(b.messages) == 0 {
		return
	}
	for i, err := range b.submit(context.Background(), b.messages) {
		b.answers[i](err)
	}
	clear(b.messages)
	clear(b.answers)
	b.messages, b.answers = b.messages[:0], b.answers[:0]
}
