package test

import (
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/internal/admin"
	"github.com/weir/weir/internal/flow"
	"github.com/weir/weir/internal/weirtest"
	"github.com/weir/weir/modules/smpp/simulator"
	"github.com/weir/weir/modules/smpp/wire"
	"github.com/weir/weir/test/rig"
)

func bindTo(t *testing.T, address string) *weirtest.Customer {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	weirtest.Must(t, err)
	c, err := weirtest.Bind(t, conn, wire.BindTransceiver, wire.Bind{SystemID: rig.SMSUser, Password: rig.SMSPassword, Version: wire.Version34})
	weirtest.Must(t, err)
	return c
}

func smsTo(number, text string) wire.Message {
	return wire.Message{To: []wire.Address{{Text: number}}, Short: text}
}

// awaitEntry waits until a message's entry is in a queue after so many attempts.
func awaitEntry(t *testing.T, daemon *rig.Weir, id, queue string, attempts int) (entry flow.Entry) {
	t.Helper()
	weirtest.Eventually(t, fmt.Sprintf("%s is in %s after %d attempts", id, queue, attempts), func() bool {
		for e, err := range daemon.Entries(t.Context(), admin.Query{Selector: []string{id}, History: true}) {
			weirtest.Must(t, err)
			entry = e
		}
		return entry.Queue == queue && entry.Attempts == attempts
	})
	return entry
}

func TestTheImportOfTheEMGSample(t *testing.T) {
	t.Parallel()
	needProgram(t, "perl")
	var notes strings.Builder
	command := exec.Command(binary, "import", "emg", "../examples/emg/server.cfg")
	command.Stderr = &notes
	imported, err := command.Output()
	weirtest.Must(t, err)
	weirtest.Equal(t, "the notes", notes.String(), "")
	dir, listen, north, south := t.TempDir(), rig.FreeAddress(), weirtest.NewCarrier(t).Start(), weirtest.NewCarrier(t).Start()
	config := strings.NewReplacer("127.0.0.1:15700", listen, "127.0.0.1:15701", north.Address, "127.0.0.1:15702", south.Address).Replace(string(imported))
	daemon, c := startWeir(t, dir, "%s", config), bindTo(t, listen)

	const network, tries = "0x2101", "0x2103"
	for _, row := range []struct {
		to, network, sink string
		holds             int
	}{
		{"999101234", "00101", "carrier-north", 0}, {"999105234", "00102", "carrier-south", 0}, {"+999201234", "00102", "carrier-south", 0},
		{"999301234", "001003", "carrier-south", 0}, {"999701234", "00101", "carrier-north", 2},
	} {
		began, id := time.Now(), c.Submit(smsTo(row.to, "x"))
		m := map[string]*weirtest.Carrier{"carrier-north": north, "carrier-south": south}[row.sink].Next().Take("1")
		options := awaitEntry(t, daemon, id, row.sink, 1).Options
		if m.To[0].Text != row.to || m.TLVs != "" || options[network] != row.network || options[tries] != strconv.Itoa(row.holds+1) ||
			m.At.Sub(began) < time.Duration(row.holds)*2*time.Second {
			t.Errorf("%s came after %v as %+v, with the options %v", row.to, m.At.Sub(began), m.Message, options)
		}
	}
	for to, hold := range map[string]time.Duration{"999801234": 45 * time.Second, "999901234": 1800 * time.Second} {
		e := awaitEntry(t, daemon, c.Submit(smsTo(to, "x")), "sorter", 1)
		if _, set := e.Options[network]; set || e.Next.Sub(e.Story[1].At) != hold {
			t.Errorf("%s is held as %+v", to, e)
		}
	}

	north.Stop()
	id := c.Submit(smsTo("999101234", "re-routed"))
	awaitEntry(t, daemon, id, "carrier-north", 0)
	_ = daemon.Stop(syscall.SIGTERM)
	daemon = startWeir(t, dir, "%s", config)
	weirtest.Equal(t, "the text", south.Next().Take("1").Short, "re-routed")
	options := awaitEntry(t, daemon, id, "carrier-south", 1).Options
	weirtest.Equal(t, "the network and the look-ups", options[network]+" "+options[tries], "00101 1")
}

func TestKillingACarrierUnderLoad(t *testing.T) {
	t.Parallel()
	const messages, window = 20_000, 10
	dir, listen, north, south := t.TempDir(), rig.FreeAddress(), rig.FreeAddress(), rig.FreeAddress()
	weirtest.Must(t, os.CopyFS(dir, os.DirFS("../examples")))
	example, err := os.ReadFile(filepath.Join(dir, "sms-router.yaml"))
	weirtest.Must(t, err)

	var mu sync.Mutex
	arrived, halfway := map[string][]string{}, make(chan struct{})
	start := func(address string) func() {
		stop, err := simulator.Listen(address, simulator.Carrier(func(c *simulator.Conn, p wire.PDU, m *wire.Message) {
			mu.Lock()
			defer mu.Unlock()
			// From then on the first carrier takes messages and does not answer.
			if arrived[m.Short] = append(arrived[m.Short], address); address == south || len(arrived) < messages/10 {
				simulator.Take(c, p, m, "")
			} else if len(arrived) == messages/10 {
				close(halfway)
			}
		}))
		weirtest.Must(t, err)
		return stop
	}
	killNorth := start(north)
	t.Cleanup(start(south))
	daemon := startWeir(t, dir, "%s", strings.NewReplacer("127.0.0.1:2775", listen, "127.0.0.1:2776", north, "127.0.0.1:2777", south).Replace(string(example)))
	weirtest.Must(t, daemon.AwaitSinks())
	c := bindTo(t, listen)
	for n := range messages {
		if c.SendMessage(wire.SubmitSM, new(smsTo("999101234", strconv.Itoa(n)))); n >= 100 {
			weirtest.Must(t, c.Flush())
			weirtest.Equal(t, "the status", weirtest.Receive(t, c.Responses).Status, wire.OK)
		}
	}
	weirtest.Receive(t, halfway)
	killNorth()
	weirtest.Eventually(t, "the queues are empty", func() bool {
		status, err := daemon.Status(t.Context())
		return err == nil && status.Backlog == 0
	})
	mu.Lock()
	defer mu.Unlock()
	weirtest.Equal(t, "the messages that arrived", len(arrived), messages)
	maps.DeleteFunc(arrived, func(_ string, at []string) bool { return len(at) == 1 })
	for text, at := range arrived {
		if len(arrived) > window || !slices.Equal(at, []string{north, south}) {
			t.Fatalf("%d arrived more than once; %s at %v", len(arrived), text, at)
		}
	}
}
