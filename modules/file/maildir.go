package file

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/document"
)

type maildir struct {
	dir, hostname string
}

func (d maildir) folders() []string {
	return []string{filepath.Join(d.dir, "tmp"), filepath.Join(d.dir, "new"), filepath.Join(d.dir, "cur")}
}

// write stores one copy for all recipients. The name is the same for every
// attempt, so a repeat after a crash replaces the first copy.
func (d maildir) write(m *weir.Message) (path string, err error) {
	name := fmt.Sprintf("%d.%s.%s", m.Received.Unix(), strings.ReplaceAll(document.DeliveryKey(m), ".", "_"), d.hostname)
	scratch, path := filepath.Join(d.dir, "tmp", name), filepath.Join(d.dir, "new", name)
	f, err := os.OpenFile(scratch, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return "", err
	}
	w := bufio.NewWriterSize(f, 16<<10)
	fmt.Fprintf(w, "Return-Path: <%s>\r\n", m.From)
	for _, to := range m.To {
		fmt.Fprintf(w, "Delivered-To: %s\r\n", to.Address)
	}
	if err = errors.Join(weir.WriteContent(w, m.Content), w.Flush(), f.Sync(), f.Close()); err == nil {
		err = os.Rename(scratch, path)
	}
	if err != nil {
		return "", errors.Join(err, os.Remove(scratch))
	}
	return path, syncDir(filepath.Dir(path))
}
