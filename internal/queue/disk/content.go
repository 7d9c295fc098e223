package disk

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/queue"
)

const (
	// Content up to inlineMax is cheaper to copy into each job than to share.
	inlineMax = 512
	// Content above tableMax gets a file, so that it is written once, streams in
	// both directions and does not hold up the log.
	tableMax = 256 << 10
)

// putContent stores a new message's content, or returns it if it belongs in the records.
func (s *Store) putContent(b batch, m *weir.Message) (t traits, inline []byte, err error) {
	size := m.Content.Size()
	if size > tableMax {
		return inFile, nil, s.files.write(m.ID, m.Content)
	}
	r, err := m.Content.Open()
	if err != nil {
		return 0, nil, err
	}
	defer r.Close()
	if size <= inlineMax {
		inline = make([]byte, size)
		_, err = io.ReadFull(r, inline)
		return 0, inline, err
	}
	op := b.SetDeferred(1+idLen, int(size))
	copy(op.Key, idKey(keyContent, m.ID))
	_, err = io.ReadFull(r, op.Value)
	return inTable, nil, errors.Join(err, op.Finish())
}

// decode reads a live job and attaches its content.
func (s *Store) decode(key jobKey, record []byte) (*queue.Job, error) {
	job, inline, err := queue.DecodeJob(string(record))
	if err != nil {
		return nil, err
	}
	job.Ref = string(key)
	if m := &job.Message; key.traits()&(inTable|inFile) == 0 {
		m.Content = weir.Bytes(inline)
	} else {
		m.Content = &storedContent{s, m.ID, m.Content.Size(), key.traits()}
	}
	return job, nil
}

type storedContent struct {
	store *Store
	id    weir.ID
	size  int64
	where traits
}

func (c *storedContent) Size() int64 { return c.size }

func (c *storedContent) Open() (io.ReadCloser, error) {
	s := c.store
	if err := s.enter(context.Background()); err != nil {
		return nil, err
	}
	defer s.calls.Done()
	if c.where&inFile != 0 {
		return s.files.open(c.id)
	}
	// A copy, as lending Pebble's own bytes to a slow peer would pin a whole memtable.
	buffer := contentBuffers.Get().(*bytes.Buffer)
	buffer.Reset()
	if err := view(s.db, idKey(keyContent, c.id), func(content []byte) { buffer.Write(content) }); err != nil {
		return nil, err
	}
	return &pooledReader{buffer}, nil
}

var contentBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

type pooledReader struct{ *bytes.Buffer }

func (r *pooledReader) Close() error {
	if r.Buffer != nil {
		contentBuffers.Put(r.Buffer)
		r.Buffer = nil
	}
	return nil
}

// removeOrphans removes those of the named files whose message has no live job.
// A crash leaves one if it falls between the file and the commit, either way round.
func (s *Store) removeOrphans(names []string) error {
	for _, name := range names {
		id, err := weir.ParseID(name)
		if err != nil || s.isClosed() {
			continue
		}
		orphan := true
		if err := eachWithPrefix(s.db, idKey(keyIndex, id), func(_, _ []byte) bool { orphan = false; return false }); err != nil {
			return err
		}
		if !orphan {
			continue
		}
		// The job's end may be visible and not yet durable.
		if err := errors.Join(s.db.LogData(nil, pebble.Sync), s.files.remove(id)); err != nil {
			return err
		}
	}
	return nil
}
