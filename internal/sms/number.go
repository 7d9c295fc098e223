package sms

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/weir/weir"
)

// The usual types of address.
var (
	International = weir.NumberType{TON: 1, NPI: 1}
	National      = weir.NumberType{TON: 2, NPI: 1}
	Alphanumeric  = weir.NumberType{TON: 5}
)

// The longest address that SMPP's fields hold, and the longest name that a handset is sent.
const (
	LongestAddress = 20
	LongestName    = 11
)

// IsDigits reports whether text has digits and nothing else.
func IsDigits(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

// ParseNumber reads a number as people write it. With a plus it is international, and otherwise national.
func ParseNumber(text string) (string, weir.NumberType, error) {
	digits, international := strings.CutPrefix(strings.ReplaceAll(strings.ReplaceAll(text, " ", ""), "-", ""), "+")
	switch {
	case !IsDigits(digits) || len(digits) > LongestAddress:
		return "", weir.NumberType{}, fmt.Errorf("%.40q is not a number such as +15550100, of up to %d digits", text, LongestAddress)
	case international:
		return digits, International, nil
	}
	return digits, National, nil
}

// ParseRecipients reads numbers, and leaves out those that are repeated.
func ParseRecipients(numbers []string) (recipients []weir.Recipient, _ error) {
	seen := map[string]bool{}
	for _, text := range numbers {
		address, numberType, err := ParseNumber(text)
		if err != nil {
			return nil, err
		}
		if shown := Display(address, numberType); !seen[shown] {
			seen[shown], recipients = true, append(recipients, weir.Recipient{Address: address, Type: numberType})
		}
	}
	return recipients, nil
}

// ParseSender reads a number or a name. Digits with spaces or hyphens but no plus are a name, such as 24-7.
func ParseSender(text string) (string, weir.NumberType, error) {
	text = strings.TrimSpace(text)
	if IsDigits(text) || strings.HasPrefix(text, "+") && strings.Trim(text, "+0123456789 -") == "" {
		return ParseNumber(text)
	}
	if septets, ok := Encode(text, weir.GSM); !ok || text == "" || len(septets) > LongestName || strings.ContainsFunc(text, unicode.IsControl) {
		return "", weir.NumberType{}, fmt.Errorf("%.40q is neither a number nor a name of up to %d GSM characters", text, LongestName)
	}
	return text, Alphanumeric, nil
}

// Display returns an address as people write it.
func Display(address string, numberType weir.NumberType) string {
	if numberType.TON == International.TON && IsDigits(address) {
		return "+" + address
	}
	return address
}
