package disk

import (
	"crypto/rand"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/queue"
	"github.com/weir/weir/internal/queue/queuetest"
)

func options(fsys vfs.FS, dir string) Options {
	return Options{Dir: dir, FS: fsys, KeepHistory: time.Hour, MaxHistory: 80, Log: slog.New(slog.DiscardHandler)}
}

func open(t *testing.T, options Options) *Store {
	t.Helper()
	s, err := Open(options)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestConformsWhenUnsyncedWritesAreLost(t *testing.T) {
	queuetest.Run(t, func(t *testing.T) *queuetest.Subject {
		fsys := vfs.NewCrashableMem()
		return &queuetest.Subject{Store: open(t, options(fsys, "/queue")), Crash: func() queue.Store {
			fsys = fsys.CrashClone(vfs.CrashCloneCfg{})
			return open(t, options(fsys, "/queue"))
		}}
	})
}

func TestConformsOnARealDisk(t *testing.T) {
	queuetest.Run(t, func(t *testing.T) *queuetest.Subject {
		o := options(nil, t.TempDir())
		s := open(t, o)
		return &queuetest.Subject{Store: s, Crash: func() queue.Store {
			must(t, s.Close())
			s = open(t, o)
			return s
		}}
	})
}

// stored returns the first byte of every key, then an F for each content file.
func stored(t *testing.T, s *Store) string {
	t.Helper()
	var kinds []byte
	must(t, each(s.db, nil, nil, func(key, _ []byte) bool { kinds = append(kinds, key[0]); return true }))
	files, err := s.files.list()
	must(t, err)
	return string(kinds) + strings.Repeat("F", len(files))
}

func finish(t *testing.T, s *Store, name string, record bool) {
	t.Helper()
	job, err := s.Claim(t.Context(), name)
	must(t, err)
	if record {
		must(t, s.Settle(t.Context(), job, queuetest.Moved(job, name, queue.Done)))
		return
	}
	must(t, s.Tally(t.Context(), job, func([]byte) []byte { return []byte("x") }))
	must(t, s.Settle(t.Context(), job))
}

func TestContentIsStoredOnceAndGoesWithTheLastJob(t *testing.T) {
	for size, want := range map[int]string{10: "iiqqv", 5000: "biiqqv", tableMax + 1: "iiqqvF"} {
		s := open(t, options(vfs.NewMem(), "/queue"))
		job := queuetest.NewJob("a", size)
		must(t, s.Add(t.Context(), job, queuetest.Moved(job, "b", queue.Waiting)))
		if got := stored(t, s); got != want {
			t.Errorf("%d bytes for two sinks are stored as %q, want %q", size, got, want)
		}
		finish(t, s, "a", false)
		finish(t, s, "b", false)
		if got := stored(t, s); got != "v" {
			t.Errorf("%d bytes left %q behind", size, got)
		}
	}
}

func TestOrphanedFilesAreRemoved(t *testing.T) {
	s := open(t, options(vfs.NewMem(), "/queue"))
	must(t, s.Add(t.Context(), queuetest.NewJob("a", tableMax+1)))
	must(t, s.files.write(weir.NewID(), weir.Bytes("never committed")))
	names, err := s.files.list()
	must(t, err)
	must(t, s.removeOrphans(names))
	if got := stored(t, s); got != "iqvF" {
		t.Errorf("stored %q, want the one live message", got)
	}
}

func TestHistoryIsBoundedByNumberAndAge(t *testing.T) {
	o := options(vfs.NewMem(), "/queue")
	s := open(t, o)
	for i := range 500 {
		must(t, s.Add(t.Context(), queuetest.NewJob("a", 1)))
		finish(t, s, "a", true)
		if i%170 == 0 {
			must(t, s.Close())
			s = open(t, o)
		}
	}
	must(t, s.history.trim(time.Now()))
	if kept := strings.Count(stored(t, s), "h"); kept < o.MaxHistory || kept > o.MaxHistory*9/8 {
		t.Errorf("kept %d, want about %d", kept, o.MaxHistory)
	}
	must(t, s.history.trim(time.Now().Add(o.KeepHistory/2)))
	must(t, s.history.trim(time.Now().Add(2*o.KeepHistory)))
	if got := stored(t, s); got != "v" {
		t.Errorf("kept %q past its time", got)
	}
}

func TestLapsedOnceKeysAreDeleted(t *testing.T) {
	s := open(t, options(vfs.NewMem(), "/queue"))
	job := queuetest.NewJob("a", 1)
	job.Message.Once = weir.Once{Key: "k", For: time.Millisecond}
	must(t, s.Add(t.Context(), job))
	for deadline := time.Now().Add(20 * upkeepEvery); stored(t, s) != "iqv"; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("stored %q, want only the job", stored(t, s))
		}
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	o := options(vfs.NewMem(), "/queue")
	s := open(t, o)
	must(t, errors.Join(s.db.Set([]byte{keyFormat}, []byte("2"), pebble.Sync), s.Close()))
	if _, err := Open(o); err == nil || !strings.Contains(err.Error(), "use a newer weir") {
		t.Errorf("opening format 2 gave %v", err)
	}
}

func TestHasRoomKeepsTheReserve(t *testing.T) {
	o := options(nil, t.TempDir())
	if !open(t, o).HasRoom(1) {
		t.Error("no room with no reserve")
	}
	o.Dir, o.MinFree = t.TempDir(), 1<<60
	if open(t, o).HasRoom(1) {
		t.Error("room beside a reserve larger than any disk")
	}
}

func TestSpaceComesBackWithoutFurtherWrites(t *testing.T) {
	const size, count = 200 << 10, 300
	s := open(t, options(vfs.NewMem(), "/queue"))
	noise := make([]byte, size)
	for range count {
		job := queuetest.NewJob("a", size)
		_, _ = rand.Read(noise)
		job.Message.Content = weir.Bytes(noise)
		must(t, s.Add(t.Context(), job))
	}
	for range count {
		finish(t, s, "a", true)
	}
	inBlobs := func() uint64 { return s.db.Metrics().BlobFiles.LiveSize }
	for deadline := time.Now().Add(20 * upkeepEvery); inBlobs() > 0; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("an empty queue still has %d bytes of content", inBlobs())
		}
	}
}
