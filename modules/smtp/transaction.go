package smtp

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/mail"
	"github.com/weir/weir/modules/smtp/wire"
)

// delivery is one attempt at a message. It takes several transactions if the peer limits recipients.
type delivery struct {
	*weir.Message
	results []weir.Result
	// open are the indexes of the recipients that have no result yet.
	open []int
}

func newDelivery(m *weir.Message) *delivery {
	d := &delivery{Message: m, results: make([]weir.Result, len(m.To)), open: make([]int, len(m.To))}
	for i := range d.open {
		d.open[i] = i
	}
	return d
}

func (d *delivery) failOpen(err *weir.Error) {
	for _, i := range d.open {
		d.results[i].Err = err
	}
	d.open = nil
}

const (
	// pipelineDepth keeps the unread replies within a socket's buffer (RFC 2920, 3.1).
	pipelineDepth = 100
	startInput    = 354
)

// transact runs one transaction for the open recipients. Unless the connection
// breaks, it gives at least one of them a result.
func (c *client) transact(d *delivery) {
	if err := c.checkUTF8(d.Message); err != nil {
		d.failOpen(weir.Classify(err))
		return
	}
	// Opened first: once DATA is under way, only cutting the connection takes it back.
	content, err := d.Content.Open()
	if err != nil {
		d.failOpen(weir.Classify(err))
		return
	}
	defer content.Close()

	mailReply, rcptReplies, dataReply := c.sendEnvelope(d)
	if mailReply.Code != 0 && !mailReply.OK() {
		d.failOpen(mailReply.Err(c.Address.Host()))
	}
	accepted := c.sortRecipients(d, rcptReplies)
	switch {
	case c.err != nil:
		d.open = append(d.open, accepted...)
	case dataReply.Code == startInput && len(accepted) > 0:
		c.sendData(d, content, accepted)
	case dataReply.Code == startInput:
		// The peer has invited data for nobody, which only an empty mail or a cut can end.
		c.fail(errors.New("the peer accepted DATA without recipients"))
	default:
		for _, i := range accepted {
			d.results[i].Err = dataReply.Err(c.Address.Host())
		}
		c.fail(c.expect(c.ask("RSET")))
	}
}

// checkUTF8 refuses mail that really needs the SMTPUTF8 that the peer lacks.
// Many clients ask for it whether they need it or not.
func (c *client) checkUTF8(m *weir.Message) error {
	if !m.Mail.UTF8 || c.offered.Has("SMTPUTF8") {
		return nil
	}
	header, err := mail.Header(m.Content)
	if err != nil || mail.HasASCIIEnvelope(m) && mail.IsASCII(string(header)) {
		return err
	}
	return &weir.Error{Class: weir.Permanent, Status: "5.6.7", Text: "the mail needs SMTPUTF8, which the next hop does not offer", Peer: c.Address.Host()}
}

// sendEnvelope sends up to DATA. The reply to a command that was not sent is zero.
func (c *client) sendEnvelope(d *delivery) (mailReply wire.Reply, rcptReplies []wire.Reply, dataReply wire.Reply) {
	var commands []string
	if c.Xforward {
		commands = wire.XforwardCommands(d.Client, c.offered)
	}
	mailAt := len(commands)
	commands = append(commands, wire.MailCommand(d.Message, c.offered))
	for _, i := range d.open {
		commands = append(commands, wire.RcptCommand(d.To[i], c.offered))
	}
	commands = append(commands, "DATA")

	depth := 1
	if c.offered.Has("PIPELINING") {
		depth = pipelineDepth
	}
	replies := make([]wire.Reply, len(commands))
	dataAt := len(commands) - 1
	for sent := 0; sent < len(commands) && c.err == nil; {
		if sent > mailAt && !replies[mailAt].OK() || sent == dataAt && !slices.ContainsFunc(replies[mailAt+1:dataAt], wire.Reply.OK) {
			break
		}
		group := commands[sent:min(sent+depth, len(commands))]
		if sent > mailAt+1 && sent < dataAt && isLimit(replies[sent-1]) && slices.ContainsFunc(replies[mailAt+1:sent], wire.Reply.OK) {
			// The rest would only meet the same limit.
			sent = dataAt
			continue
		}
		for _, command := range group {
			c.writeLine(command)
		}
		for range group {
			replies[sent] = c.read(c.Timeout)
			sent++
		}
	}
	return replies[mailAt], replies[mailAt+1 : dataAt], replies[dataAt]
}

// isLimit reports whether a reply to RCPT may mean "too many recipients" (RFC 5321, 4.5.3.1.10).
func isLimit(reply wire.Reply) bool { return reply.Code == 452 || reply.Code == 552 }

// sortRecipients records the refused, leaves open those that are to go in a
// further transaction, and returns the accepted.
func (c *client) sortRecipients(d *delivery, replies []wire.Reply) (accepted []int) {
	var postponed []int
	for n, i := range d.open {
		switch reply := replies[n]; {
		case reply.OK():
			accepted = append(accepted, i)
		case reply.Code == 0 || isLimit(reply) && len(accepted) > 0:
			postponed = append(postponed, i)
		default:
			d.results[i].Err = reply.Err(c.Address.Host())
		}
	}
	d.open = postponed
	return accepted
}

func (c *client) sendData(d *delivery, content io.Reader, accepted []int) {
	lines := mail.Lines{To: c.w, Dots: mail.Stuff}
	if _, err := io.Copy(&lines, content); errors.Join(err, lines.Close()) != nil {
		c.hearEarlyRefusal(d, accepted, cmp.Or(err, lines.Close()))
		return
	}
	c.writeLine(".")
	var result weir.Result
	for n, i := range accepted {
		if n == 0 || c.protocol == LMTP {
			result = c.resultOf(c.read(2 * c.Timeout))
		}
		if c.err != nil {
			d.open = append(d.open, accepted[n:]...)
			return
		}
		d.results[i] = result
	}
}

// hearEarlyRefusal listens for the reason why a peer hung up during the data, such as its size.
func (c *client) hearEarlyRefusal(d *delivery, accepted []int, cause error) {
	c.w.Reset(io.Discard)
	reply := c.read(100 * time.Millisecond)
	if c.err = cause; reply.Code < 400 {
		d.open = append(d.open, accepted...)
		return
	}
	for _, i := range accepted {
		d.results[i].Err = reply.Err(c.Address.Host())
	}
}

func (c *client) resultOf(reply wire.Reply) weir.Result {
	switch {
	case !reply.OK():
		return weir.Result{Err: reply.Err(c.Address.Host())}
	case c.offered.Has("DSN"):
		return weir.Result{Reply: reply.String(), Handover: weir.Delegated}
	case c.protocol == SMTP:
		return weir.Result{Reply: reply.String(), Handover: weir.Relayed}
	}
	return weir.Result{Reply: reply.String()}
}
