package test

import (
	"context"
	"fmt"
	"io"
	"net"
	netsmtp "net/smtp"
	"net/textproto"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/internal/weirtest"
	_ "github.com/weir/weir/modules/standard"
	"github.com/weir/weir/test/rig"
)

const (
	crashes     = 5
	connections = 10
	relayConfig = "log: {level: warn}\nsources: {in: {type: smtp, listen: %q, to: out}}\nsinks: {out: {type: smtp, address: %q, connections: %d}}"
)

// ledger is both ends of a relay, on the standard library's code. It accounts for each numbered mail.
type ledger struct {
	t               *testing.T
	listen, nextHop string
	stopSending     func()

	mu       sync.Mutex
	promised []int
	arrived  map[int]int
	// deaf makes acknowledgements count for nothing, while the daemon writes to a disk that is already gone.
	deaf bool
}

// numberedBody has each of the sizes that the queue stores in its own way.
func numberedBody(n int) string {
	lines := []int{1, 1, 1, 300, 300, 300, 300, 5000}[n%8]
	if n%100 == 0 {
		lines = 60_000
	}
	return strings.Repeat(fmt.Sprintf("%07d\n", n), lines)
}

func newLedger(t *testing.T) *ledger {
	l := &ledger{t: t, listen: rig.FreeAddress(), nextHop: rig.FreeAddress(), arrived: map[int]int{}}
	listener, err := net.Listen("tcp", l.nextHop)
	weirtest.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go l.receive(textproto.NewConn(conn))
		}
	}()
	ctx, cancel := context.WithCancel(t.Context())
	var senders sync.WaitGroup
	var next atomic.Int64
	for range connections {
		senders.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
				l.send(ctx, &next)
			}
		})
	}
	l.stopSending = func() { cancel(); senders.Wait() }
	return l
}

// send submits mail until its connection fails.
func (l *ledger) send(ctx context.Context, next *atomic.Int64) {
	client, err := netsmtp.Dial(l.listen)
	if err != nil {
		return
	}
	defer client.Close()
	for ctx.Err() == nil && client.Mail("from@example.com") == nil && client.Rcpt("to@example.net") == nil {
		n := int(next.Add(1))
		data, err := client.Data()
		if err != nil {
			return
		}
		if _, err := io.WriteString(data, "\n"+numberedBody(n)); err != nil || data.Close() != nil {
			return
		}
		l.locked(func() {
			if !l.deaf {
				l.promised = append(l.promised, n)
			}
		})
	}
}

func (l *ledger) receive(conn *textproto.Conn) {
	defer conn.Close()
	for reply := "220 ledger"; conn.PrintfLine("%s", reply) == nil; reply = "250 ok" {
		line, err := conn.ReadLine()
		if err != nil {
			return
		} else if line != "DATA" || conn.PrintfLine("354 go") != nil {
			continue
		}
		content, err := conn.ReadDotBytes()
		if err != nil {
			return
		}
		_, body, _ := strings.Cut(string(content), "\n\n")
		n, _ := strconv.Atoi(body[:min(7, len(body))])
		if body != numberedBody(n) {
			l.t.Errorf("mail %d arrived damaged", n)
		}
		l.locked(func() { l.arrived[n]++ })
	}
}

func (l *ledger) locked(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f()
}

func (l *ledger) awaitLoad() {
	var before, now int
	l.locked(func() { before = len(l.promised) })
	weirtest.Eventually(l.t, "more mail is accepted", func() bool {
		l.locked(func() { now = len(l.promised) })
		return now > before+300
	})
}

// settle waits for every acknowledged mail, and returns the number of duplicates.
func (l *ledger) settle() (duplicates int) {
	l.stopSending()
	for _, n := range l.promised {
		weirtest.Eventually(l.t, fmt.Sprintf("mail %d arrives", n), func() (arrived bool) {
			l.locked(func() { arrived = l.arrived[n] > 0 })
			return arrived
		})
	}
	l.locked(func() {
		for _, copies := range l.arrived {
			duplicates += copies - 1
		}
	})
	l.t.Logf("%d mails were acknowledged, and %d arrived twice", len(l.promised), duplicates)
	return duplicates
}

func TestEveryAcknowledgedMailSurvivesASignal(t *testing.T) {
	// Only a delivery in flight may be repeated, and an orderly stop leaves none.
	for signal, mostDuplicates := range map[syscall.Signal]int{syscall.SIGKILL: crashes * connections, syscall.SIGTERM: 0} {
		t.Run(signal.String(), func(t *testing.T) {
			l, dir := newLedger(t), t.TempDir()
			for range crashes {
				daemon := startWeir(t, dir, relayConfig, l.listen, l.nextHop, connections)
				l.awaitLoad()
				if err := daemon.Stop(signal); err != nil && signal == syscall.SIGTERM {
					t.Error(err)
				}
			}
			startWeir(t, dir, relayConfig, l.listen, l.nextHop, connections)
			if duplicates := l.settle(); duplicates > mostDuplicates {
				t.Errorf("%d duplicates", duplicates)
			}
		})
	}
}

func TestEveryAcknowledgedMailSurvivesTheLossOfUnsyncedWrites(t *testing.T) {
	l := newLedger(t)
	// One connection, so that a backlog is there to be lost.
	daemon := weirtest.Start(t, t.TempDir(), fmt.Sprintf(relayConfig, l.listen, l.nextHop, 1))
	for range crashes {
		l.awaitLoad()
		daemon.CutPower(func() { l.locked(func() { l.deaf = true }) })
		// The old daemon's last answers may still be on their way to the senders.
		time.Sleep(100 * time.Millisecond)
		l.locked(func() { l.deaf = false })
	}
	l.settle()
}
