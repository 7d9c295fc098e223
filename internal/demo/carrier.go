package demo

import (
	"strings"

	"github.com/weir/weir/modules/smpp/simulator"
	"github.com/weir/weir/modules/smpp/wire"
)

// playCarrier cannot reach the numbers that end in 9, and its handsets answer a question.
func playCarrier(c *simulator.Conn, p wire.PDU, m *wire.Message) {
	if strings.HasSuffix(m.To[0].Text, "9") {
		simulator.Take(c, p, m, "UNDELIV")
		return
	}
	if simulator.Take(c, p, m, "DELIVRD"); strings.HasSuffix(m.Short, "?") {
		c.SendMessage(wire.DeliverSM, &wire.Message{From: m.To[0], To: []wire.Address{m.From}, Short: "Yes, it works."})
	}
}
