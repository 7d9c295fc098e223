package http

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/internal/admin"
	"github.com/weir/weir/internal/sms"
	"github.com/weir/weir/internal/weirtest"
	_ "github.com/weir/weir/modules/smpp"
	"github.com/weir/weir/modules/smpp/wire"
)

// gateway is the API before a carrier, and a web server of the client's.
type gateway struct {
	*api
	carrier *weirtest.Carrier
	site    *httptest.Server
	calls   chan string
	// failures is how many calls the site answers with 503.
	failures atomic.Int32
}

func serveSMS(t *testing.T, keys string) *gateway {
	t.Helper()
	t.Parallel()
	g := &gateway{api: &api{t: t, http: new(http.Client), base: "http://"}, carrier: weirtest.NewCarrier(t).Start(), calls: make(chan string, 100)}
	g.site = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if to := r.URL.Query().Get("redirect"); to != "" {
			http.Redirect(w, r, to, http.StatusFound) //nolint:gosec // the test's own
		} else if g.failures.Add(-1) >= 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		g.calls <- r.Method + " " + r.RequestURI + string(body)
	}))
	t.Cleanup(g.site.Close)
	g.Daemon = weirtest.Start(t, t.TempDir(), fmt.Sprintf(`
sources: {in: {type: http, listen: "127.0.0.1:0", users: {app: {password: secret}}, to: north, %s}}
sinks:
  north: {type: smpp, address: %q, to: service}
  service: {type: http, format: kannel, url: "%s/mo?p=%%p&P=%%P&k=%%k&r=%%r&c=%%c&i=%%i"}`, keys, g.carrier.Address, g.site.URL))
	weirtest.Eventually(t, "the carrier is up", func() bool {
		status, err := g.Status(t.Context())
		return err == nil && status.Queues[0].State == "up"
	})
	return g
}

const sendsms = "GET /cgi-bin/sendsms?username=app&password=secret&"

func (g *gateway) send(query string) {
	g.t.Helper()
	weirtest.Equal(g.t, query, g.call("", sendsms+query, ""), "202 0: Accepted for delivery")
}

func (g *gateway) dlr(mask int, pattern string) string {
	return fmt.Sprintf("from=Shop&to=%%2B999001&text=x&dlr-mask=%d&dlr-url=%s", mask, url.QueryEscape(g.site.URL+pattern))
}

func describe(m weirtest.Arrival) string {
	return fmt.Sprintf("%d:%s %d:%s %#02x %#02x %q", m.From.Type.TON, m.From.Text, m.To[0].Type.TON, m.To[0].Text, m.ESMClass, m.Coding, m.Short+string(m.TLVs))
}

func TestSendSMSParameters(t *testing.T) {
	g := serveSMS(t, "default_sender: '4000', meta_data: {entity: {tag: 0x1400, type: nulterminated}, n: {tag: 5121, type: integer, length: 2}}")
	for query, want := range map[string]string{
		"from=Shop&to=%2B999001&text=%40+50%+off;%E2%82%AC": `5:Shop 1:999001 0x00 0x00 "\x00 50% off;\x1be"`,
		"from=%2B1&to=07&text=%D0%96":                       `1:1 2:07 0x00 0x08 "\x04\x16"`,
		"to=1&text=%E5&charset=ISO-8859-1":                  `2:4000 2:1 0x00 0x00 "\x0f"`,
		"to=1&text=%04%16&coding=2&mclass=0":                `2:4000 2:1 0x00 0x18 "\x04\x16"`,
		"to=1&text=a&coding=2&charset=utf-8":                `2:4000 2:1 0x00 0x08 "\x00a"`,
		"to=1&text=%FF&udh=%06%05%04%0B%84%23%F0":           `2:4000 2:1 0x40 0x04 "\x06\x05\x04\v\x84#\xf0\xff"`,
		"to=1&text=a&mclass=0&rpi=1":                        `2:4000 2:1 0x80 0xf0 "a"`,
		"to=1&text=a&alt-dcs=1&unknown=1&priority=":         `2:4000 2:1 0x00 0xf1 "a"`,
		"to=1&mwi=0": `2:4000 2:1 0x00 0xc8 ""`,
		"to=1&meta-data=%3Fsmpp%3Fn%3D258%26x%3D1%26entity%3De": `2:4000 2:1 0x00 0x00 "\x14\x01\x00\x02\x01\x02\x14\x00\x00\x02e\x00"`,
	} {
		g.send(query)
		weirtest.Equal(t, query, describe(g.carrier.Next().Take("1")), want)
	}
	g.send("to=1+2+1&text=a&validity=60&priority=2&pid=64&binfo=CMT")
	for range 2 {
		m := g.carrier.Next().Take("1")
		validity, _ := wire.ParseTime(m.Validity, time.Time{})
		weirtest.Equal(t, "the fields", fmt.Sprint(m.ServiceType, m.Priority, m.ProtocolID, time.Until(validity).Round(time.Minute)), "CMT2 64 1h0m0s")
	}
	g.send("to=1&text=later&deferred=1")
	g.carrier.Quiet(300 * time.Millisecond)
}

func TestSendSMSByPost(t *testing.T) {
	g := serveSMS(t, "")
	kannel := []string{"X-Kannel-Username: app", "X-Kannel-Password: secret", "X-Kannel-From: Shop", "X-Kannel-To: +1"}
	for _, c := range []struct {
		body, want string
		fields     []string
	}{
		{"\xe5", `0x00 0x00 "\x0f"`, append(kannel, "Content-Type: text/plain; charset=latin1")},
		{"\xe5", `0x40 0x04 "\x01\a\xe5"`, append(kannel, "Content-Type: application/octet-stream", "X-Kannel-UDH: 0107")},
		{"user=app&pass=secret&from=Shop&to=%2B1&text=form", `0x00 0x00 "form"`, []string{"Content-Type: application/x-www-form-urlencoded"}},
		{`<?xml version="1.0"?><message><submit><da><number>+1</number></da><oa><number>Shop</number></oa><ud> as+xml </ud>
			<from><username>app</username><password>secret</password></from></submit></message>`, `0x00 0x00 "as xml"`, []string{"Content-Type: text/xml"}},
	} {
		weirtest.Equal(t, c.body, g.call("", "POST /cgi-bin/sendsms", c.body, c.fields...), "202 0: Accepted for delivery")
		weirtest.Equal(t, c.body, describe(g.carrier.Next().Take("1")), "5:Shop 1:1 "+c.want)
	}
	weirtest.Equal(t, "JSON", g.call("", "POST /cgi-bin/sendsms", "{}", "Content-Type: application/json"), "400 Invalid content-type")
}

func TestSendSMSReplies(t *testing.T) {
	g := serveSMS(t, "max_parts: 2")
	const valid = "from=a&to=1&"
	for query, want := range map[string]string{
		valid + "username=other": "403 Authorization failed for sendsms", "from=a": "400 Missing receiver number, rejected",
		"to=1": "400 Sender missing and no global set, rejected", "from=a&to=me": "400 Receiver field misformed", "to=1&from=a%00": "400 Sender field misformed",
		valid + "coding=3": "400 Coding field misformed", valid + "udh=%05%00": "400 UDH field misformed", valid + "dlr-mask=x": "400 DLR-Mask field misformed",
		valid + "text=%E5": "400 Charset or body misformed", valid + "text=a&coding=2": "400 Charset or body misformed",
		valid + "text=%81&charset=shift_jis": "400 Charset or body misformed", valid + "text=" + strings.Repeat("a", 307): "400 text: does not fit into the limit of 2 parts",
		valid + "dlr-mask=1&dlr-url=ftp://example.com": "400 DLR-URL field misformed", g.dlr(1, "/"): "400 DLR-URL field misformed, rejected: 127.0.0.1 is not a public address",
	} {
		weirtest.Contains(t, g.call("", sendsms+query, ""), want)
	}
	weirtest.Contains(t, g.call("", strings.Replace(sendsms, "GET", "HEAD", 1)+valid, ""), "405")
	weirtest.Contains(t, g.call("app", post, `{"from": "a@example.com", "to": "b@example.com", "text": "x"}`), "422", "no target takes")
	g.carrier.Quiet(100 * time.Millisecond)
	g.carrier.Stop()
	weirtest.Eventually(t, "the reply says so", func() bool { return g.call("", sendsms+valid, "") == "202 3: Queued for later delivery" })
}

const allowSite = "callbacks: {allow: 127.0.0.1}"

func TestDeliveryReports(t *testing.T) {
	g := serveSMS(t, allowSite)
	const pattern = "/?d=%d&A=%A&F=%F&p=%p&P=%P&i=%i&keep=%2F%%"
	g.send(g.dlr(31, pattern))
	m := g.carrier.Next().Take("a&b")
	weirtest.Equal(t, "registered_delivery", m.Registered, 0x11)
	g.carrier.Report(m, "a&b", "ENROUTE")
	g.carrier.Report(m, "a&b", "DELIVRD")
	weirtest.Equal(t, "the first call", weirtest.Receive(t, g.calls), "GET /?d=8&A=ACK%2F&F=a%26b&p=%2B999001&P=Shop&i=north&keep=%2F%")
	weirtest.Contains(t, weirtest.Receive(t, g.calls), "d=4&")
	weirtest.Contains(t, weirtest.Receive(t, g.calls), "d=1&", "stat%3ADELIVRD")

	for mask, want := range map[int]string{31: "GET /16?NACK%2F0x0000000b%2F", 3: "GET /2?"} {
		g.send(g.dlr(mask, "/%d?%A"))
		g.carrier.Next().Refuse(wire.BadDestination)
		weirtest.Contains(t, weirtest.Receive(t, g.calls), want)
	}
	g.send(g.dlr(8, "/%d"))
	weirtest.Equal(t, "registered_delivery", g.carrier.Next().Take("1").Registered, 0)
	weirtest.Equal(t, "the call", weirtest.Receive(t, g.calls), "GET /8")
}

func TestACallbackIsRetriedAcrossAPowerCut(t *testing.T) {
	g := serveSMS(t, allowSite)
	g.failures.Store(1000)
	g.send(g.dlr(2, "/%d"))
	g.carrier.Report(g.carrier.Next().Take("1"), "1", "UNDELIV")
	weirtest.Receive(t, g.calls)
	g.CutPower(func() {})
	for len(g.calls) > 0 {
		<-g.calls
	}
	g.failures.Store(0)
	weirtest.Equal(t, "the call", weirtest.Receive(t, g.calls), "GET /2")
}

func TestARedirectCannotLeaveTheAllowedNetworks(t *testing.T) {
	g := serveSMS(t, allowSite)
	inner := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the inner server was reached") }))
	listener, err := net.Listen("tcp", "127.0.0.2:0")
	if err != nil {
		t.Skip("this system has one loopback address:", err)
	}
	weirtest.Must(t, inner.Listener.Close())
	inner.Listener = listener
	inner.Start()
	defer inner.Close()
	g.send(g.dlr(8, "/?redirect="+inner.URL))
	g.carrier.Next().Take("1")
	weirtest.Eventually(t, "the callback has failed", func() bool {
		for e, err := range g.Entries(t.Context(), admin.Query{Selector: []string{"state=failed"}}) {
			return err == nil && strings.Contains(e.Why, "127.0.0.2 is not a public address")
		}
		return false
	})
}

func TestWhichAddressesArePublic(t *testing.T) {
	for public, addresses := range map[bool]string{
		true: "192.0.2.1 2001:db8::1 ::ffff:198.51.100.1 64:ff9b::c000:201",
		false: "127.0.0.1 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 224.0.0.1 255.255.255.255 " +
			":: ::1 ::ffff:10.0.0.1 ::7f00:1 fe80::1%eth0 fd00::1 fec0::1 ff02::1 64:ff9b::a00:1 2002:7f00:1::",
	} {
		for address := range strings.FieldsSeq(addresses) {
			weirtest.Equal(t, address, guard{}.check(netip.MustParseAddr(address)) == nil, public)
		}
	}
}

func TestSMSInTheJSONAPI(t *testing.T) {
	g := serveSMS(t, allowSite)
	submit := func(keys string) string {
		answer := g.call("app", post, `{"from": "Shop", "to": "+999 001", `+keys+`}`)
		weirtest.Contains(t, answer, `202 {"id":"`)
		return answer[len(`202 {"id":"`):][:26]
	}
	id := submit(`"text": "🌊", "flash": true, "callback_url": "` + g.site.URL + `/json"`)
	m := g.carrier.Next().Take("1")
	weirtest.Equal(t, "the message", describe(m), `5:Shop 1:999001 0x00 0x18 "\xd8<\xdf\n"`)
	g.carrier.Report(m, "1", "UNDELIV")
	weirtest.Contains(t, weirtest.Receive(t, g.calls), `POST /json{"id":"`+id+`","address":"+999001","status":"failed"`, `"error":"UNDELIV"`)

	id = submit(`"kind": "sms", "data_base64": "/w==", "udh_base64": "AQc=", "valid_for": "1h", "priority": 1`)
	weirtest.Equal(t, "the message", describe(g.carrier.Next().Take("2")), `5:Shop 1:999001 0x40 0x04 "\x01\a\xff"`)
	weirtest.Eventually(t, "it is sent", func() bool { return strings.Contains(g.call("app", "GET /v1/messages/"+id, ""), `"status":"sent"`) })

	for keys, want := range map[string]string{
		`"text": "\ud83c"`: "surrogate", `"text": "x", "subject": "y"`: "subject: is not a key of an SMS", `"priority": 1`: "give either text",
		`"text": "x", "send_at": "soon"`: "send_at", `"text": "x", "priority": 4`: "priority", `"text": "x"}`: "one JSON object",
	} {
		weirtest.Contains(t, g.call("app", post, `{"from": "Shop", "to": "1", `+keys+`}`), "400", want)
	}
}

func TestAMobileOriginatedMessageReachesAKannelService(t *testing.T) {
	g := serveSMS(t, "")
	conn := weirtest.Receive(t, g.carrier.Conns)
	for _, short := range []string{"\x05\x00\x03\x01\x02\x02e&x=\x00", "\x05\x00\x03\x01\x02\x01BREAD two ry"} {
		g.carrier.Deliver(conn, wire.Message{From: wire.Address{Type: sms.International, Text: "999001"}, To: []wire.Address{{Text: "4000"}}, ESMClass: wire.ESMHeader, Short: short})
	}
	weirtest.Equal(t, "the call", weirtest.Receive(t, g.calls), "GET /mo?p=%2B999001&P=4000&k=BREAD&r=two+rye%26x%3D%40&c=0&i=north")
}
