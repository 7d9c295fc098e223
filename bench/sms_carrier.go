package main

import (
	"strconv"
	"sync/atomic"
	"time"

	"github.com/weir/weir/modules/smpp/simulator"
	"github.com/weir/weir/modules/smpp/wire"
)

// startCarrier takes every message at once. The channel is closed at the last one.
func startCarrier(address string, messages int, receiptDelay time.Duration) (_ <-chan struct{}, stop func(), _ error) {
	var count atomic.Int64
	arrived, later := make(chan struct{}), make(chan lateReceipt, messages*min(int(receiptDelay), 1))
	stopListening, err := simulator.Listen(address, simulator.Carrier(func(c *simulator.Conn, p wire.PDU, m *wire.Message) {
		n := count.Add(1)
		if receiptDelay == 0 {
			simulator.Take(c, p, m, "DELIVRD")
		} else {
			id := strconv.FormatInt(n, 16)
			c.Send(wire.Accept(p, id))
			later <- lateReceipt{c, simulator.Receipt(m, id, "DELIVRD"), time.Now().Add(receiptDelay)}
		}
		if n == int64(messages) {
			close(arrived)
		}
	}))
	if err != nil {
		return nil, nil, err
	}
	go sendLate(later)
	return arrived, func() { stopListening(); close(later) }, nil
}

type lateReceipt struct {
	conn    *simulator.Conn
	receipt *wire.Message
	due     time.Time
}

func sendLate(receipts chan lateReceipt) {
	for r := range receipts {
		if wait := time.Until(r.due); wait > 0 {
			_ = r.conn.Flush() // the reader sees a broken connection
			time.Sleep(wait)
		}
		if r.conn.SendMessage(wire.DeliverSM, r.receipt); len(receipts) == 0 {
			_ = r.conn.Flush()
		}
	}
}
