package scaling

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"seawall/internal/loop"
)

const (
	stateFormat = 1
	// touchEvery is how often the file is written although no decision has changed, so that
	// it tells how old the rest is.
	touchEvery = 10 * time.Second
	// flushTimeout is how long the last write may delay the exit.
	flushTimeout = time.Second
)

var errNoStateDir = errors.New("there is no folder to keep it in; set XDG_STATE_HOME, state_dir or redis")

// A stateFile keeps the checkpoint of a replica without Redis. It is written on a goroutine of
// its own, so that a slow disk delays no round.
type stateFile struct {
	path    string
	log     *slog.Logger
	last    *report      // the last that was queued
	queued  chan *report // holds only the newest
	done    chan struct{}
	failure atomic.Pointer[error] // of the last write
}

type savedState struct {
	Format int     `json:"format"`
	Report *report `json:"report"`
}

// newStateFile returns a file that must be closed. With an empty path, every write fails.
func newStateFile(path string, log *slog.Logger) *stateFile {
	f := &stateFile{path: path, log: log, queued: make(chan *report, 1), done: make(chan struct{})}
	go loop.Guard(log, f.writeQueued)()
	return f
}

// load returns the checkpoint, or nil if there is none that can be used.
func (f *stateFile) load(now time.Time) *report {
	data, err := os.ReadFile(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var saved savedState
	if err == nil {
		err = json.Unmarshal(data, &saved)
	}
	if err == nil && (saved.Format != stateFormat || saved.Report == nil) {
		err = fmt.Errorf("expected a report of format %d, but found format %d", stateFormat, saved.Format)
	}
	if err != nil {
		f.log.Error("cannot read what the guards had decided, so they begin afresh", "path", f.path, "error", err)
		return nil
	}
	age := max(now.Sub(saved.Report.Sent), 0) // the clock may have stepped back
	if age > checkpointLife {
		return nil
	}
	saved.Report.rebase(now.Add(-age))
	return saved.Report
}

// save queues a checkpoint, unless it would tell a restart nothing new. It does not block.
func (f *stateFile) save(next *report) {
	if last := f.last; last != nil && !next.Left && f.failure.Load() == nil && next.Sent.Sub(last.Sent) < touchEvery &&
		next.Throttle.Ceiling == last.Throttle.Ceiling && maps.Equal(next.Shares, last.Shares) &&
		next.Wanted <= last.Wanted && next.Peak.Value == last.Peak.Value && next.Pods.Value == last.Pods.Value {
		return
	}
	f.last = next
	select {
	case <-f.queued:
	default:
	}
	f.queued <- next
}

func (f *stateFile) writeQueued() {
	defer close(f.done)
	for checkpoint := range f.queued {
		if err := f.write(checkpoint); err == nil {
			f.failure.Store(nil)
		} else if f.failure.Swap(&err) == nil {
			f.log.Error("cannot save what the guards have decided, so a restart would forget it", "error", err)
		}
	}
}

// write waits for the disk before it renames, so that a crash of the machine cannot leave the
// file empty.
func (f *stateFile) write(checkpoint *report) (err error) {
	defer loop.Catch(f.log, &err)
	if f.path == "" {
		return errNoStateDir
	}
	data, err := json.Marshal(savedState{stateFormat, checkpoint})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(f.path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), f.path)
}

// close waits a moment for the last write.
func (f *stateFile) close() {
	close(f.queued)
	select {
	case <-f.done:
	case <-time.After(flushTimeout):
	}
}
