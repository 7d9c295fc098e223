package wire

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/words"
)

const (
	mostReplyLines = 200
	// longestText is how much of a peer's words is kept.
	longestText = 1000
)

// Reply is a server's answer.
type Reply struct {
	Code  int
	Lines []string
}

// Add takes the reply's next line, and reports whether that was the last.
func (r *Reply) Add(line string) (last bool, err error) {
	line = strings.TrimRight(line, "\r\n")
	code, err := strconv.Atoi(line[:min(3, len(line))])
	if err != nil || code < 200 || code > 599 || len(line) > 3 && line[3] != ' ' && line[3] != '-' {
		return false, fmt.Errorf("the peer does not speak this protocol; it sent %.60q", line)
	}
	if len(r.Lines) == mostReplyLines {
		return false, errors.New("the peer's reply does not end")
	}
	r.Code, r.Lines = code, append(r.Lines, line[min(4, len(line)):])
	return len(line) == 3 || line[3] == ' ', nil
}

// OK reports whether the reply is a positive completion.
func (r Reply) OK() bool { return r.Code/100 == 2 }

func (r Reply) String() string {
	return strconv.Itoa(r.Code) + " " + words.Printable(strings.Join(r.Lines, " "), longestText)
}

var enhancedStatus = regexp.MustCompile(`^([245]\.\d{1,3}\.\d{1,3})(?: +|$)`)

// authenticationRequired is the sink's fault and not the mail's, so must not bounce it.
const authenticationRequired = 530

// Err classifies a reply that is not the one hoped for.
func (r Reply) Err(peer string) *weir.Error {
	err := &weir.Error{Code: r.Code, Peer: peer, Protocol: "smtp"}
	if r.Code >= 500 && r.Code != authenticationRequired {
		err.Class = weir.Permanent
	}
	lines := make([]string, len(r.Lines))
	for i, line := range r.Lines {
		if match := enhancedStatus.FindStringSubmatch(line); match != nil && int(line[0]-'0') == r.Code/100 {
			err.Status, line = match[1], line[len(match[0]):]
		}
		lines[i] = line
	}
	err.Text = words.Printable(strings.Join(lines, " "), longestText)
	return err
}
