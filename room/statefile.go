package room

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"seawall/room/internal/disk"
	"seawall/room/internal/linestate"
)

const (
	stateFormat = 1
	// touchEvery is how often a line with sessions is saved although nothing has
	// changed, so that the file tells until when tokens were being renewed.
	touchEvery = 10 * time.Second
	// reserveShare is the greatest part of a room's seats that may be given out between two saves.
	reserveShare = 20
	// outdatedSuffix ends the name of a file that could not be kept up to date.
	outdatedSuffix = ".outdated"
	// diskBlock is the space that even the smallest file takes on the usual file systems.
	diskBlock = 4096
	// diskTimeout is the longest that a request waits for a disk that hangs.
	diskTimeout = 3 * time.Second
)

// A stateFile keeps what a replica has seen of a line in memory. A restart is
// then handled like a loss of Redis's data, with one replica to rebuild it from.
//
// A process that is killed may have admitted visitors since its last save. So each
// save but the last counts a reserve of seats as taken, and the line is saved again
// before it admits more than that.
//
// A full disk has no room for a new file, so the old one is then overwritten. If that
// fails too, it is renamed, which tells the next process that more may have happened since.
type stateFile struct {
	path    string
	saved   linestate.State // as it was when it was last saved, or that was tried
	reserve int64
	failure atomic.Pointer[saveFailure] // of the last save
}

type saveFailure struct {
	cause error
	// overwritten says that the state was kept after all, though perhaps without some revocations.
	overwritten bool
}

type savedState struct {
	Format      int                    `json:"format"`
	State       linestate.State        `json:"state"`
	Revocations []linestate.Revocation `json:"endings"`
	// Codes is the code log.
	Codes string `json:"codes,omitempty"`
}

// load fails only for what the operator has to put right, and not for a fault of the disk.
func (f *stateFile) load(l *Line) error {
	f.saved.Rev = -1
	saved, outdated, err := f.read()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.ENOTDIR):
		return err
	case saved.Format > stateFormat:
		return fmt.Errorf("%s has format %d, and this release reads %d", f.path, saved.Format, stateFormat)
	case err != nil, saved.Format == 0, saved.State.Born == 0:
		l.log.Error("the line's state is damaged, so a new line begins", "path", f.path, "error", err)
		return nil
	}
	if outdated {
		l.log.Warn("the line's state could not be saved before this start, so every seat counts as taken for one session")
		saved.State.Replicas = 2 // as if a replica that never reports had known more
	}
	if time.Since(time.UnixMilli(saved.State.Now)) > l.setup.Load().Session+2*touchEvery {
		saved.State.Inside = 0 // every token has expired
	}
	l.sync.seen, f.saved.Admitted = &saved.State, saved.State.Admitted
	l.codes.read(saved.State.Epoch, saved.State.Generation, 0, saved.Codes)
	for _, e := range saved.Revocations {
		l.revocations.add(e)
	}
	return nil
}

func (f *stateFile) read() (saved savedState, outdated bool, err error) {
	if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return saved, false, err
	}
	data, err := os.ReadFile(f.path)
	if outdated = errors.Is(err, fs.ErrNotExist); outdated {
		data, err = os.ReadFile(f.path + outdatedSuffix)
	}
	if err == nil {
		err = json.Unmarshal(data, &saved)
	}
	return saved, outdated, err
}

// isBehind reports whether the state must be saved before anyone is told of it.
func (f *stateFile) isBehind(s *linestate.State) bool {
	return s.Version != f.saved.Version || s.Epoch != f.saved.Epoch || s.Admitted > f.saved.Admitted+f.reserve
}

// isStale reports whether there is anything to save.
func (f *stateFile) isStale(s *linestate.State) bool {
	return s.Rev != f.saved.Rev || f.failure.Load() != nil || s.Inside > 0 && s.Now-f.saved.Now > touchEvery.Milliseconds()
}

// save writes the state. final says that nothing will follow.
func (f *stateFile) save(l *Line, final bool) {
	state, capacity := *l.sync.seen, l.snapshot().Capacity
	// A room that admits nobody needs no reserve, so repeated kills do not add up.
	f.reserve = min(capacity/reserveShare, 2*(state.Admitted-f.saved.Admitted))
	f.saved = state
	if capacity == 0 {
		f.reserve = l.setup.Load().MaxWaiting // there are no seats to run out of
	}
	state.Replicas = 1
	if !final {
		state.Inside = max(state.Inside, min(state.Inside+f.reserve, capacity))
		state.Lanes = slices.Clone(state.Lanes)
		for _, lane := range state.AllLanes() {
			lane.SetAside() // for all who join before the next save
		}
	}
	saved := savedState{Format: stateFormat, State: state, Revocations: l.revocations.all(), Codes: l.codes.text()}
	err := f.replace(saved)
	if err == nil {
		f.failure.Store(nil)
		_ = os.Remove(f.path + outdatedSuffix) // there seldom is one
		return
	}
	failure := &saveFailure{cause: err, overwritten: f.overwrite(saved) == nil}
	if !failure.overwritten {
		_ = os.Rename(f.path, f.path+outdatedSuffix) // nothing more can be done on this disk
	}
	if previous := f.failure.Swap(failure); previous == nil || previous.overwritten != failure.overwritten {
		l.log.Error("cannot save the line's state", "error", l.unsaved())
	}
}

func (f *stateFile) replace(saved savedState) error {
	data, err := json.Marshal(saved)
	if err != nil {
		return err
	}
	return disk.Replace(f.path, data)
}

// overwrite writes into the space that the file has, with as many revocations as fit.
// Those that last the longest are kept, since an operator's are among them.
func (f *stateFile) overwrite(saved savedState) error {
	info, err := os.Stat(f.path)
	if err != nil {
		return err
	}
	space := int((info.Size() + diskBlock - 1) / diskBlock * diskBlock)
	saved.State.Pace, saved.State.Stays = "", "" // they only inform estimates
	slices.SortFunc(saved.Revocations, func(a, b linestate.Revocation) int { return cmp.Compare(b.Until, a.Until) })
	data, err := json.Marshal(saved)
	for err == nil && len(data) > space && len(saved.Revocations) > 0 {
		saved.Revocations = saved.Revocations[:len(saved.Revocations)*3/4]
		data, err = json.Marshal(saved)
	}
	if err != nil {
		return err
	}
	if len(data) > space {
		return errors.New("the state has outgrown its file") // half a write would spoil what the file has
	}
	return disk.Write(f.path, 0, append(data, bytes.Repeat([]byte(" "), space-len(data))...))
}

// ErrUnsaved says that a change is in force, but only until the process ends.
var ErrUnsaved = errors.New("the change is in force, but could not be saved, so a restart would undo it")

// checkSaved returns an ErrUnsaved if the last save has failed.
func (l *Line) checkSaved() error {
	if l.file == nil {
		return nil
	}
	if failure := l.file.failure.Load(); failure != nil && !failure.overwritten {
		return fmt.Errorf("%w: %w", ErrUnsaved, failure.cause)
	}
	return nil
}

// unsaved returns what a restart would lose and why, or "".
func (l *Line) unsaved() string {
	if _, inMemory := l.store.(*linestate.Memory); l.file == nil && inMemory {
		return "a restart would empty the line of " + l.name + ": there is no folder to keep it in; set XDG_STATE_HOME, state_dir or redis"
	}
	if l.file == nil {
		return ""
	}
	switch failure := l.file.failure.Load(); {
	case failure == nil:
		return ""
	case failure.overwritten:
		return fmt.Sprintf("a restart may forget ended sessions of %s: %v", l.name, failure.cause)
	default:
		return fmt.Sprintf("a restart would empty the line of %s, or set it back: %v", l.name, failure.cause)
	}
}
