package smpp

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/admin"
	"github.com/weir/weir/internal/flow"
	"github.com/weir/weir/internal/sms"
	"github.com/weir/weir/internal/weirtest"
	_ "github.com/weir/weir/modules/file"
	"github.com/weir/weir/modules/smpp/wire"
)

// moment is how long a test watches for something that must not happen.
const moment = 300 * time.Millisecond

// gateway is weir between the customers bakery and florist, and one carrier.
type gateway struct {
	*testing.T
	*weirtest.Daemon
	carrier *weirtest.Carrier
	dir     string
}

// keys are further YAML for each place.
type keys struct{ source, sink, general string }

// newGateway leaves the carrier down.
func newGateway(t *testing.T, k keys) *gateway {
	t.Helper()
	t.Parallel()
	g := &gateway{T: t, carrier: weirtest.NewCarrier(t), dir: t.TempDir()}
	g.Daemon = weirtest.Start(t, g.dir, fmt.Sprintf(`
sources:
  customers:
    {type: smpp, listen: "127.0.0.1:0", to: north, users: {bakery: {password: rye4321},
     florist: {password: rye4321, max_binds: 1}, abroad: {password: rye4321, allow: 192.0.2.0/24}}, %s}
sinks:
  north: {type: smpp, address: %q, username: weir, backoff: {min: 50ms, max: 50ms}, %s}
  files: {type: file, path: files}
%s`, k.source, g.carrier.Address, k.sink, k.general))
	return g
}

// start returns a gateway whose carrier is up, and a transceiver of the bakery's.
func start(t *testing.T, k keys) (*gateway, *weirtest.Customer) {
	t.Helper()
	g := newGateway(t, k)
	g.carrier.Start()
	return g, g.bind("bakery", wire.BindTransceiver)
}

func (g *gateway) dial() net.Conn {
	g.Helper()
	conn, err := net.Dial("tcp", g.Address("customers"))
	weirtest.Must(g, err)
	g.Cleanup(func() { _ = conn.Close() })
	return conn
}

func credentials(user string) wire.Bind {
	return wire.Bind{SystemID: user, Password: "rye4321", Version: wire.Version34}
}

func (g *gateway) bind(user string, command wire.Command) *weirtest.Customer {
	g.Helper()
	c, err := weirtest.Bind(g.T, g.dial(), command, credentials(user))
	weirtest.Must(g, err)
	return c
}

func (g *gateway) entries(selector ...string) (list []flow.Entry) {
	g.Helper()
	for entry, err := range g.Entries(g.Context(), admin.Query{Selector: selector}) {
		weirtest.Must(g, err)
		list = append(list, entry)
	}
	return list
}

func (g *gateway) awaitEntries(count int, selector ...string) {
	g.Helper()
	weirtest.Eventually(g, fmt.Sprint(count, " entries match ", selector), func() bool { return len(g.entries(selector...)) == count })
}

func text(short string) wire.Message {
	return wire.Message{From: wire.Address{Type: sms.Alphanumeric, Text: "Bakery"}, To: []wire.Address{{Type: sms.International, Text: "999001"}}, Short: short}
}

func with(m wire.Message, change func(*wire.Message)) wire.Message {
	change(&m)
	return m
}

func registered(flags uint8) wire.Message {
	return with(text("Your order is ready"), func(m *wire.Message) { m.Registered = flags })
}

func part(index, total byte, data string) wire.Message {
	return with(text("\x05\x00\x03\x2a"+string([]byte{total, index})+data), func(m *wire.Message) { m.ESMClass = wire.ESMHeader })
}

// wantReceipt takes the next receipt, which must say the same in its text and its TLVs.
func wantReceipt(t *testing.T, c *weirtest.Customer, id, state string) weirtest.Arrival {
	t.Helper()
	r := c.Next().Take("")
	tagged, _ := r.TLVs.Get(wire.TagReceiptedID)
	number, _ := r.TLVs.Get(wire.TagMessageState)
	if !isReceipt(&r.Message) || tagged != id+"\x00" || number != string([]byte{byte(sms.ParseState(state))}) ||
		!strings.HasPrefix(r.Short, "id:"+id+" sub:001 ") || !strings.Contains(r.Short, " stat:"+state+" ") {
		t.Fatalf("got %+v, want %s for %s", r.Message, state, id)
	}
	return r
}
