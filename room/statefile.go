package room

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"seawall/room/internal/ledger"
)

const stateFormat = 1

// A stateFile keeps what a replica has seen of a line in memory. A restart is
// then a loss of the ledger with one witness, and is mended in the same way.
type stateFile struct {
	path    string
	rev     int64 // of the state that was last saved
	failing bool
}

type savedState struct {
	Format  int             `json:"format"`
	State   ledger.State    `json:"state"`
	Endings []ledger.Ending `json:"endings"`
}

func (f *stateFile) load(c *courier) error {
	if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return err
	}
	data, err := os.ReadFile(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		f.rev = -1
		return nil
	}
	var saved savedState
	if err == nil {
		err = json.Unmarshal(data, &saved)
	}
	if err == nil && saved.Format != stateFormat {
		err = fmt.Errorf("it has format %d, and this release reads %d", saved.Format, stateFormat)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", f.path, err)
	}
	c.seen = &saved.State
	for _, e := range saved.Endings {
		c.ended.add(e)
	}
	return nil
}

// save writes the state if it has changed. final says that nothing will follow.
func (f *stateFile) save(c *courier, final bool) {
	if c.seen.Rev == f.rev && !final {
		return
	}
	saved := savedState{Format: stateFormat, State: *c.seen, Endings: c.ended.all()}
	// Unless this is its last word, the process may give out more before it
	// dies. It then counts as a second replica, which never reports.
	if saved.State.Replicas = 2; final {
		saved.State.Replicas = 1
	}
	data, err := json.Marshal(saved)
	if err == nil {
		err = os.WriteFile(f.path+".new", data, 0o600)
	}
	if err == nil {
		err = os.Rename(f.path+".new", f.path)
	}
	if err != nil && !f.failing {
		c.log.Error("cannot save the line's state", "error", err)
	}
	if f.failing = err != nil; !f.failing {
		f.rev = c.seen.Rev
	}
}
