package perl

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
)

// host.pl describes the frames.
const (
	lengthSize   = 4
	largestFrame = 1 << 20
)

var errGarbled = errors.New("the answer is garbled, or larger than 1 MiB")

func appendFrame(dst []byte, texts []string) []byte {
	start := len(dst)
	dst = append(dst, 0, 0, 0, 0)
	for _, text := range texts {
		dst = append(binary.BigEndian.AppendUint32(dst, uint32(len(text))), text...)
	}
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-lengthSize))
	return dst
}

func readFrame(r *bufio.Reader) (texts []string, _ error) {
	head, err := r.Peek(lengthSize)
	if err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(head)
	if size > largestFrame {
		return nil, errGarbled
	}
	raw := make([]byte, lengthSize+size)
	if _, err := io.ReadFull(r, raw); err != nil {
		return nil, err
	}
	texts = make([]string, 0, 64)
	for rest := string(raw[lengthSize:]); rest != ""; {
		if len(rest) < lengthSize {
			return nil, errGarbled
		}
		end := lengthSize + uint64(binary.BigEndian.Uint32([]byte(rest[:lengthSize])))
		if end > uint64(len(rest)) {
			return nil, errGarbled
		}
		texts, rest = append(texts, rest[lengthSize:end]), rest[end:]
	}
	return texts, nil
}
