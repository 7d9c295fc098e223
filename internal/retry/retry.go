// Package retry holds retry schemes: what follows each code of a hook or a peer.
package retry

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/table"
	"github.com/weir/weir/internal/words"
)

// Line is one line of a scheme.
type Line struct {
	Code     int           `key:"code" doc:"What a hook returned, or a peer's status. Left out, it stands for every other code that is temporary."`
	Hold     time.Duration `key:"hold" doc:"The wait before the next attempt. The default is the back-off."`
	Attempts int           `key:"attempts" min:"0" doc:"The message fails at this attempt, so 1 fails it at once. 0 is no limit."`
}

// Scheme is a list of lines. A configuration gives it as that, or as the path of a file in EMG's format.
type Scheme []Line

// Find returns the line for an error, or nil.
func (s Scheme) Find(err *weir.Error) *Line {
	if err.Code == 0 || err.Class == weir.Unavailable || err.Class == weir.Busy {
		return nil
	}
	at := slices.IndexFunc(s, func(l Line) bool { return l.Code == err.Code })
	if at < 0 && err.Class == weir.Temporary {
		at = slices.IndexFunc(s, func(l Line) bool { return l.Code == 0 })
	}
	if at < 0 {
		return nil
	}
	return &s[at]
}

// The columns of EMG's format. The three between these concern connections, which weir makes by its own rules.
const (
	columnCommand = 0
	columnError   = 1
	columnHold    = 5
	columnFlags   = 6
)

// ReadEMG reads a scheme in EMG's format.
func ReadEMG(path string) (scheme Scheme, _ error) {
	f, err := table.Open(path)
	if err != nil {
		return nil, err
	}
	begun := false
	for number, cells := range f.Rows() {
		// A title or a row of headings has no column that is a number.
		if begun = begun || len(cells) > 2 && slices.ContainsFunc(cells[1:3], isNumber); !begun {
			continue
		}
		line, err := readLine(strings.Fields(strings.Join(cells, " ")))
		if err != nil {
			return nil, f.Errorf(number, "%w", err)
		}
		if isAboutMessages(cells[columnCommand]) {
			scheme = append(scheme, line)
		}
	}
	if !begun {
		return nil, fmt.Errorf("%s has no line of a retry scheme", path)
	}
	return scheme, nil
}

func isNumber(cell string) bool {
	_, err := words.ParseInt(cell)
	return err == nil
}

// isAboutMessages is true for a wildcard, and for the numbers of submit_sm and of UCP's submit.
func isAboutMessages(command string) bool {
	n, _ := words.ParseInt(command)
	return command == "*" || strings.HasPrefix(strings.ToUpper(command), "M") || n == 4 || n == 51
}

func readLine(cells []string) (line Line, err error) {
	if comment := slices.IndexFunc(cells, func(cell string) bool { return cell[0] == '#' }); comment >= 0 {
		cells = cells[:comment]
	}
	if len(cells) != columnFlags+1 {
		return line, errors.New("a line has seven columns: command, error, retrytime, connects, maxsleep, hold delay and flags")
	}
	if line.Code, err = words.ParseInt(cells[columnError]); cells[columnError] != "*" && (err != nil || line.Code == 0) {
		return line, fmt.Errorf("the error %.20q is neither * nor a number other than 0", cells[columnError])
	}
	seconds, badHold := words.ParseInt(cells[columnHold])
	flags, badFlags := words.ParseInt(cells[columnFlags])
	if badHold != nil || badFlags != nil || seconds < 0 {
		return line, errors.New("the hold delay and the flags must be whole numbers")
	}
	// Each flag says that the message is good, or blames something else.
	if line.Hold = time.Duration(seconds) * time.Second; flags == 0 {
		line.Attempts = 1
	}
	return line, nil
}
