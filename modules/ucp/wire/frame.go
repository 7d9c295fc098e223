// Package wire reads and writes the frames of UCP/EMI.
package wire

import (
	"bufio"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// The operations.
const (
	OpAlert   = 31
	OpSubmit  = 51
	OpDeliver = 52
	OpNotify  = 53
	OpLogin   = 60
)

const (
	stx = 0x02
	etx = 0x03
	// LastTRN is the highest transaction number. The lowest is 0.
	LastTRN = 99
	// MaxSize is the most that a frame's length can say, with its two marks.
	MaxSize = 99999 + 2
)

// Code is the error code of a negative result.
type Code int

// The codes that weir gives or treats specially.
const (
	BadChecksum Code = 1
	BadSyntax   Code = 2
	Unsupported Code = 3
	NotAllowed  Code = 4
	Barred      Code = 5
	BadAddress  Code = 6
	BadLogin    Code = 7
	BadTime     Code = 22
	BadType     Code = 23
	TooLong     Code = 24
)

var meanings = map[Code]string{
	BadChecksum: "bad checksum", BadSyntax: "syntax error", Unsupported: "operation not supported", NotAllowed: "operation not allowed",
	Barred: "call barred", BadAddress: "bad recipient", BadLogin: "login failed", BadTime: "bad time", BadType: "bad message type", TooLong: "message too long",
}

func (c Code) Error() string {
	return strings.TrimSpace(fmt.Sprintf("%s (code %02d)", meanings[c], int(c)))
}

// Frame is an operation or its result. No field that is written may have a slash or a control character.
type Frame struct {
	TRN      int
	IsResult bool
	Op       int
	Fields   []string
}

// Field returns the field at an index from 0, or nothing if the frame is shorter.
func (f Frame) Field(index int) string {
	if index >= len(f.Fields) {
		return ""
	}
	return f.Fields[index]
}

func checksum[S string | []byte](text S) (sum byte) {
	for i := range len(text) {
		sum += text[i]
	}
	return sum
}

// AppendTo appends the frame with its marks.
func (f Frame) AppendTo(dst []byte) []byte {
	kind, body := 'O', strings.Join(f.Fields, "/")
	if f.IsResult {
		kind = 'R'
	}
	start := len(dst) + 1
	dst = fmt.Appendf(append(dst, stx), "%02d/%05d/%c/%02d/%s/", f.TRN, len("00/00000/O/00/")+len(body)+len("/00"), kind, f.Op, body)
	return append(fmt.Appendf(dst, "%02X", checksum(dst[start:])), etx)
}

// ErrNoFrame says that a stream is not UCP, or that its frames cannot be told apart.
var ErrNoFrame = errors.New("the peer sent something that is no UCP frame")

// Read returns the next frame from a reader whose buffer holds [MaxSize]. If the
// error is a [Code], the frame has its header and reading can go on.
func Read(r *bufio.Reader) (Frame, error) {
	raw, err := r.ReadSlice(etx)
	if errors.Is(err, bufio.ErrBufferFull) {
		return Frame{}, ErrNoFrame
	} else if err != nil {
		return Frame{}, err
	}
	// Some peers put line ends between frames.
	_, text, _ := strings.Cut(string(raw[:len(raw)-1]), string(rune(stx)))
	parts := strings.Split(text, "/")
	if len(parts) < 5 || parts[2] != "O" && parts[2] != "R" {
		return Frame{}, ErrNoFrame
	}
	trn, badTRN := strconv.ParseUint(parts[0], 10, 8)
	op, badOp := strconv.ParseUint(parts[3], 10, 8)
	if badTRN != nil || badOp != nil || trn > LastTRN || op > 99 {
		return Frame{}, ErrNoFrame
	}
	f, last := Frame{TRN: int(trn), IsResult: parts[2] == "R", Op: int(op)}, parts[len(parts)-1]
	if sum, err := strconv.ParseUint(last, 16, 8); err != nil || byte(sum) != checksum(text[:len(text)-len(last)]) {
		return f, BadChecksum
	}
	if length, err := strconv.Atoi(parts[1]); err != nil || length != len(text) {
		return f, BadSyntax
	}
	f.Fields = parts[4 : len(parts)-1]
	return f, nil
}

// Ack returns the positive result of an operation.
func (f Frame) Ack() Frame {
	if f.Op >= OpSubmit && f.Op < OpLogin {
		return Frame{f.TRN, true, f.Op, []string{"A", "", ""}}
	}
	return Frame{f.TRN, true, f.Op, []string{"A", ""}}
}

// Nack returns the negative result of an operation.
func (f Frame) Nack(code Code) Frame {
	return Frame{f.TRN, true, f.Op, []string{"N", fmt.Sprintf("%02d", int(code)), ""}}
}

// Result reads a result: whether it is positive, its code if not, and its text.
func (f Frame) Result() (ok bool, code Code, text string) {
	if len(f.Fields) > 1 {
		text = f.Fields[len(f.Fields)-1]
	}
	if f.Field(0) == "A" {
		return true, 0, text
	}
	n, _ := strconv.Atoi(f.Field(1)) // zero if it has none
	return false, Code(n), text
}
