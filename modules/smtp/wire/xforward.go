package wire

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/mail"
)

// XforwardAttributes are those of Postfix's XFORWARD_README. IDENT and SOURCE are taken and not kept.
const XforwardAttributes = "NAME ADDR PORT PROTO HELO IDENT SOURCE"

const (
	unavailable     = "[UNAVAILABLE]"
	longestXforward = 255
)

// ParseXforward returns client with the attributes of one XFORWARD command applied.
func ParseXforward(argument string, client weir.Client) (weir.Client, error) {
	if argument == "" {
		return client, errors.New("expected XFORWARD name=value")
	}
	err := eachParameter(argument, func(name, xtext string) (known, valid bool) {
		value, valid := decodePrintable(xtext)
		if strings.EqualFold(value, unavailable) {
			value = ""
		}
		var err error
		switch name {
		case "NAME":
			client.Name = value
		case "HELO":
			client.Helo = value
		case "PROTO":
			client.Protocol = value
		case "ADDR":
			var addr netip.Addr
			if value != "" {
				addr, err = netip.ParseAddr(strings.TrimPrefix(strings.ToUpper(value), "IPV6:"))
			}
			client.Addr = netip.AddrPortFrom(addr.Unmap().WithZone(""), client.Addr.Port())
		case "PORT":
			var port uint64
			if value != "" {
				port, err = strconv.ParseUint(value, 10, 16)
			}
			client.Addr = netip.AddrPortFrom(client.Addr.Addr(), uint16(port))
		default:
			return name == "IDENT" || name == "SOURCE", valid
		}
		return true, valid && err == nil && len(value) <= longestXforward
	})
	return client, err
}

// XforwardCommands returns the commands that describe a client, as far as the server takes them.
func XforwardCommands(client weir.Client, offered Extensions) []string {
	const longestCommand = 510
	var addr, port string
	if ip := client.Addr.Addr(); ip.Is4() {
		addr = ip.String()
	} else if ip.Is6() {
		addr = "IPV6:" + ip.WithZone("").String()
	}
	if client.Addr.Port() != 0 {
		port = strconv.Itoa(int(client.Addr.Port()))
	}
	var commands []string
	for _, attribute := range [][2]string{{"NAME", client.Name}, {"ADDR", addr}, {"PORT", port}, {"PROTO", client.Protocol}, {"HELO", client.Helo}} {
		value := mail.EncodeXtext(attribute[1])
		if value == "" || len(value) > longestXforward {
			value = unavailable
		}
		if !slices.Contains(offered["XFORWARD"], attribute[0]) {
			continue
		}
		word := fmt.Sprintf(" %s=%s", attribute[0], value)
		if len(commands) == 0 || len(commands[len(commands)-1])+len(word) > longestCommand {
			commands = append(commands, "XFORWARD")
		}
		commands[len(commands)-1] += word
	}
	return commands
}
