package test

import (
	"context"
	"maps"
	"net"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/internal/weirtest"
	"github.com/weir/weir/modules/smpp/simulator"
	"github.com/weir/weir/modules/smpp/wire"
	"github.com/weir/weir/test/rig"
)

// smsLedger is a customer and a carrier, which sends a receipt again until it is acknowledged.
type smsLedger struct {
	mu             sync.Mutex
	sending        bool
	sent           int
	promised, told map[string]bool // by weir's id
	arrived        map[string]int  // by text
	lastID         int
	owed           map[int]*wire.Message
}

func (l *smsLedger) carry(c *simulator.Conn, p wire.PDU) {
	l.mu.Lock()
	defer l.mu.Unlock()
	report := func(id int) {
		c.Send(wire.PDU{Command: wire.DeliverSM, Sequence: uint32(id), Body: string(l.owed[id].AppendTo(nil, 0, 0)[16:])})
	}
	simulator.Carrier(func(_ *simulator.Conn, _ wire.PDU, m *wire.Message) {
		l.lastID++
		l.arrived[m.Short]++
		l.owed[l.lastID] = simulator.Receipt(m, strconv.Itoa(l.lastID), "DELIVRD")
		c.Send(wire.Accept(p, strconv.Itoa(l.lastID)))
		report(l.lastID)
	})(c, p)
	if p.Command == wire.DeliverSM.Response() && p.Status == wire.OK {
		delete(l.owed, int(p.Sequence))
	} else if p.Command == wire.BindTransceiver {
		for id := range l.owed {
			report(id)
		}
	}
}

// bind submits and takes receipts until its connection fails.
func (l *smsLedger) bind(ctx context.Context, address string) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	c := simulator.NewConn(conn)
	err = c.Bind(wire.BindTransceiver, wire.Bind{SystemID: rig.SMSUser, Password: rig.SMSPassword, Version: wire.Version34})
	for room, p := 20, (wire.PDU{}); err == nil; p, err = c.Next() {
		l.mu.Lock()
		if m, _ := wire.ParseMessage(p); p.Command == wire.DeliverSM {
			l.told[wire.ParseReceiptText(m.Short).ID] = true
			c.Send(wire.Accept(p, ""))
		} else if p.Command == wire.SubmitSM.Response() && p.Status == wire.OK {
			l.promised[wire.ResponseID(p)], room = true, room+1
		}
		for ; room > 0 && l.sending; room, l.sent = room-1, l.sent+1 {
			c.SendMessage(wire.SubmitSM, &wire.Message{To: []wire.Address{{Text: "999001"}}, Registered: 1, Short: strconv.Itoa(l.sent)})
		}
		l.mu.Unlock()
	}
}

func (l *smsLedger) await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	weirtest.Eventually(t, what, func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return holds()
	})
}

func TestEveryAcknowledgedSMSGetsItsReceiptDespiteASignal(t *testing.T) {
	const window = 500 // the example's
	for signal, mostDuplicates := range map[syscall.Signal]int{syscall.SIGKILL: crashes * window, syscall.SIGTERM: 0} {
		t.Run(signal.String(), func(t *testing.T) {
			l := &smsLedger{sending: true, promised: map[string]bool{}, told: map[string]bool{}, arrived: map[string]int{}, owed: map[int]*wire.Message{}}
			dir, listen, carrier := t.TempDir(), rig.FreeAddress(), rig.FreeAddress()
			stop, err := simulator.Listen(carrier, l.carry)
			weirtest.Must(t, err)
			t.Cleanup(stop)
			go func() {
				for ; t.Context().Err() == nil; time.Sleep(5 * time.Millisecond) {
					l.bind(t.Context(), listen)
				}
			}()
			for n := range crashes {
				daemon := startGateway(t, dir, listen, carrier)
				l.await(t, "more arrive", func() bool { return len(l.arrived) > 2000*(n+1) })
				if err := daemon.Stop(signal); err != nil && signal == syscall.SIGTERM {
					t.Error(err)
				}
			}
			l.await(t, "the sending ends", func() bool { l.sending = false; return true })
			startGateway(t, dir, listen, carrier)
			l.await(t, "every receipt has come", func() bool {
				maps.DeleteFunc(l.promised, func(id string, _ bool) bool { return l.told[id] })
				return len(l.promised) == 0
			})
			l.await(t, "the duplicates are counted", func() bool {
				if duplicates := l.lastID - len(l.arrived); duplicates > mostDuplicates {
					t.Errorf("%d duplicates", duplicates)
				}
				return true
			})
		})
	}
}
