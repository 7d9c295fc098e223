package smtp

import (
	"fmt"
	"net/netip"
	"strings"

	"golang.org/x/net/idna"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/mail"
)

// access decides who may send where without logging in.
type access struct {
	trusted weir.Networks
	// domains are in canonical form; one with a leading dot stands for those below it.
	domains map[string]bool
	// postmaster is where mail to the bare <Postmaster> goes (RFC 5321, 4.5.1).
	postmaster string
}

var loopback = weir.Networks{{Prefix: netip.MustParsePrefix("127.0.0.0/8")}, {Prefix: netip.MustParsePrefix("::1/128")}}

func newAccess(settings *SourceSettings) (*access, error) {
	a := &access{trusted: settings.Allow, domains: map[string]bool{}}
	if a.trusted == nil && len(settings.Users)+len(settings.Domains) == 0 {
		a.trusted = loopback
	}
	for i, network := range a.trusted {
		if network.Bits() < 3 && !settings.Listen.IsLoopback() {
			return nil, weir.BadKey(fmt.Sprintf("allow[%d]", i), "%s would make an open relay; list your own networks, or use users or domains", network)
		}
	}
	for i, given := range settings.Domains {
		name, below := strings.CutPrefix(strings.TrimPrefix(strings.TrimPrefix(given, "@"), "*"), ".")
		if mail.CheckAddress("postmaster@"+name) != nil || strings.HasPrefix(given, "*") && !below {
			return nil, weir.BadKey(fmt.Sprintf("domains[%d]", i), "%.80q is not a domain such as example.com or .example.com", given)
		}
		if name = canonical(name); below {
			name = "." + name
		} else if a.postmaster == "" {
			a.postmaster = "postmaster@" + name
		}
		a.domains[name] = true
	}
	return a, nil
}

func canonical(domain string) string {
	domain = strings.TrimSuffix(domain, ".")
	if mail.IsASCII(domain) {
		return strings.ToLower(domain)
	}
	if ascii, err := idna.Lookup.ToASCII(domain); err == nil {
		return ascii
	}
	return domain
}

// isOurs reports whether anyone may send to an address.
func (a *access) isOurs(address string) bool {
	local, domain, _ := mail.SplitAddress(address)
	// The next hop trusts us, and might route user%elsewhere@ours or elsewhere!user@ours onward.
	if strings.ContainsAny(local, "%!@") {
		return false
	}
	for domain = canonical(domain); domain != ""; {
		if a.domains[domain] {
			return true
		}
		dot := strings.IndexByte(domain[1:], '.')
		if dot < 0 {
			break
		}
		domain = domain[1+dot:]
	}
	return false
}
