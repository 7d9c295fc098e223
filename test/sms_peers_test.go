package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/internal/weirtest"
	"github.com/weir/weir/modules/smpp/wire"
	"github.com/weir/weir/test/rig"
)

// startGateway runs examples/sms-gateway.yaml on other ports, with further keys for its sink.
func startGateway(t *testing.T, dir, listen, carrier string, sinkKeys ...string) *rig.Weir {
	t.Helper()
	example, err := os.ReadFile("../examples/sms-gateway.yaml")
	weirtest.Must(t, err)
	config := strings.NewReplacer("127.0.0.1:2775", listen, "127.0.0.1:2776", carrier, "127.0.0.1:13013", rig.FreeAddress(),
		"receipt_ids: same", strings.Join(sinkKeys, "\n    ")).Replace(string(example))
	return startWeir(t, dir, "%s", config)
}

// library is an SMPP implementation, with a client and a carrier under peers/.
type library struct {
	program, extension string
	probe              []string
}

var libraries = []library{{"perl", ".pl", []string{"-MNet::SMPP", "-e1"}}, {"node", ".js", []string{"-e", "require('smpp')"}}}

func (l library) need(t *testing.T) {
	t.Helper()
	if err := exec.Command(l.program, l.probe...).Run(); err != nil {
		weirtest.Need(t, fmt.Errorf("%s has no SMPP library: %w", l.program, err))
	}
}

func TestOtherSMPPLibrariesOnBothSides(t *testing.T) {
	for i, client := range libraries {
		server := libraries[1-i]
		t.Run(client.program+" to "+server.program, func(t *testing.T) {
			client.need(t)
			server.need(t)
			dir, listen, address := t.TempDir(), rig.FreeAddress(), rig.FreeAddress()
			carrier, err := rig.Start(filepath.Join(dir, "carrier.log"), server.program, "peers/carrier"+server.extension, rig.Port(address))
			weirtest.Must(t, err)
			t.Cleanup(carrier.Kill)
			startGateway(t, dir, listen, address, "receipt_ids: hex_to_decimal", "to: customers/bakery")

			output, err := exec.CommandContext(t.Context(), client.program, "peers/client"+client.extension, rig.Port(listen)).CombinedOutput()
			if err != nil || strings.Count(string(output), "receipt DELIVRD 2\n") != 2 {
				t.Errorf("the client said: %s%v", output, err)
			}
			weirtest.Contains(t, string(output), "message yes\n", "unbound 0\n")
			weirtest.Contains(t, carrier.Log(), fmt.Sprintf(" %x\n", "ready?"),
				"got 999001 8 0201"+strings.Repeat("0416", 67)+"\n", "got 999001 8 0202"+strings.Repeat("0416", 4)+"\n")
		})
	}
}

func TestKannelAsACustomer(t *testing.T) {
	weirtest.Need(t, rig.HaveKannel())
	calls := make(chan string, 10)
	site := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { calls <- r.RequestURI }))
	defer site.Close()
	dir, listen, sendsms, carrier := t.TempDir(), rig.FreeAddress(), rig.FreeAddress(), weirtest.NewCarrier(t).Start()
	startGateway(t, dir, listen, carrier.Address, "to: customers/bakery")
	kannel, err := rig.StartKannel(dir, sendsms, listen, "group = sms-service\nkeyword = default\nmax-messages = 0\nget-url = \""+site.URL+"/mo?%a\"\n")
	weirtest.Must(t, err)
	defer kannel.Kill()

	query := url.Values{
		"username": {rig.SMSUser}, "password": {rig.SMSPassword}, "from": {"4000"}, "to": {"+999001"},
		"text": {strings.Repeat("a", 153) + "the second part"}, "dlr-mask": {"11"}, "dlr-url": {site.URL + "/dlr?%d"},
	}
	response, err := http.Get("http://" + sendsms + "/cgi-bin/sendsms?" + query.Encode())
	weirtest.Must(t, err)
	weirtest.Must(t, response.Body.Close())
	first := carrier.Next().Take("1")
	weirtest.Contains(t, carrier.Next().Take("2").Short, "\x02\x02the second part")
	weirtest.Equal(t, "the first call", weirtest.Receive(t, calls), "/dlr?8")
	carrier.Report(first, "1", "DELIVRD")
	weirtest.Equal(t, "the second call", weirtest.Receive(t, calls), "/dlr?1")

	for _, short := range []string{"\x05\x00\x03\x01\x02\x02" + strings.Repeat("b", 150), "\x05\x00\x03\x01\x02\x01" + strings.Repeat("a", 150)} {
		carrier.Deliver(first.Conn, wire.Message{From: first.To[0], To: []wire.Address{first.From}, ESMClass: wire.ESMHeader, Short: short})
	}
	weirtest.Equal(t, "the answer", weirtest.Receive(t, calls), "/mo?"+strings.Repeat("a", 150)+strings.Repeat("b", 150))
}
