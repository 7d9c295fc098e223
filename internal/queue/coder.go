package queue

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"time"

	"github.com/weir/weir"
)

// coder writes values to out or, if reading, fills them from in. Numbers are
// varints, and text and lists follow their length. Writing never changes a
// value. Text that is read shares the memory of in, which saves most allocations.
type coder struct {
	reading bool
	out     []byte
	in      string
	damaged bool
}

func (c *coder) take(n int) string {
	if n < 0 || n > len(c.in) {
		c.damaged, c.in = true, ""
		return ""
	}
	taken := c.in[:n]
	c.in = c.in[n:]
	return taken
}

func number[N ~int | ~int64 | ~uint8](c *coder, v *N) {
	if c.reading {
		*v = N(c.readNumber())
	} else {
		c.out = binary.AppendVarint(c.out, int64(*v))
	}
}

func (c *coder) readNumber() int64 {
	// Most fields are empty.
	if c.in != "" && c.in[0] == 0 {
		c.in = c.in[1:]
		return 0
	}
	n, width := binary.Varint([]byte(c.in[:min(len(c.in), binary.MaxVarintLen64)]))
	if width <= 0 {
		n, width = 0, -1
	}
	c.take(width)
	return n
}

func text[S ~string](c *coder, v *S) {
	if c.reading {
		*v = S(c.take(int(c.readNumber())))
	} else {
		c.out = append(binary.AppendVarint(c.out, int64(len(*v))), *v...)
	}
}

// length codes the length of a list, and never believes in more items than there are bytes.
func (c *coder) length(n int) int {
	number(c, &n)
	if c.reading && (n < 0 || n > len(c.in)) {
		c.take(-1)
		return 0
	}
	return n
}

// list codes a slice's length and returns it; the caller codes the items.
func list[T any](c *coder, v *[]T) int {
	n := c.length(len(*v))
	if c.reading && n > 0 {
		*v = make([]T, n)
	}
	return n
}

// optional codes whether a pointer is set; if so, the caller codes its fields.
func optional[T any](c *coder, v **T) bool {
	present := *v != nil
	if c.flag(&present); c.reading && present {
		*v = new(T)
	}
	return present
}

func (c *coder) flag(v *bool) {
	n := 0
	if *v {
		n = 1
	}
	if number(c, &n); c.reading {
		*v = n != 0
	}
}

func (c *coder) time(v *time.Time) {
	var micros int64
	if !v.IsZero() {
		micros = v.UnixMicro()
	}
	if number(c, &micros); c.reading && micros != 0 {
		*v = time.UnixMicro(micros)
	}
}

func (c *coder) id(v *weir.ID) {
	if c.reading {
		copy(v[:], c.take(len(v)))
	} else {
		c.out = append(c.out, v[:]...)
	}
}

func (c *coder) addrPort(v *netip.AddrPort) {
	raw, _ := v.AppendBinary(make([]byte, 0, 32)) // never fails
	s := string(raw)
	if text(c, &s); c.reading && v.UnmarshalBinary([]byte(s)) != nil {
		c.take(-1)
	}
}

func (c *coder) size(v *weir.Content) {
	var size int64
	if *v != nil {
		size = (*v).Size()
	}
	if number(c, &size); c.reading {
		*v = SizeOnly(size)
	}
}

func (c *coder) cause(v *error) {
	var words string
	if *v != nil {
		words = (*v).Error()
	}
	if text(c, &words); c.reading && words != "" {
		*v = errors.New(words)
	}
}

func (c *coder) options(v *map[string]string) {
	n := c.length(len(*v))
	if !c.reading {
		for name, value := range *v {
			text(c, &name)
			text(c, &value)
		}
	} else if n > 0 {
		*v = make(map[string]string, n)
		for range n {
			var name, value string
			text(c, &name)
			text(c, &value)
			(*v)[name] = value
		}
	}
}
