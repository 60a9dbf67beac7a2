package room

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"seawall/internal/test/rig"
)

func TestStateFileOutlivesTheProcess(t *testing.T) {
	for name, clean := range map[string]bool{"stopped": true, "killed": false} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := &fleet{T: t, verifier: NewVerifier(), rules: Rules{
					Keys: newKeys(t, "HS256"), Capacity: 2, Session: time.Minute, CallWindow: time.Minute, MaxWaiting: 100,
				}}
				path := filepath.Join(t.TempDir(), "state", "sale.json")
				f.startKept(path)
				inside, waiters := f.join(2, Admitted), f.join(3, Waiting)
				f.after(15 * time.Second)
				f.steer(func(s *Settings) { s.Mode = Paused })
				leave(inside[0])
				if clean {
					f.lines[0].Close()
				}
				f.startKept(path)
				f.after(6 * time.Second)
				wantOrder(f, waiters)
				inside[0].uses(ErrEnded)
				inside[1].uses(nil)

				f.steer(func(s *Settings) { s.Mode = Running })
				if n := admitted(waiters); n > 1 || clean && n == 0 {
					t.Errorf("%d were admitted", n)
				}
				waiters[0].enters()
			})
		})
	}
}

// startKept starts the fleet's one line on a state file. Any earlier line is left
// running, as the file of a killed process is left as it was.
func (f *fleet) startKept(path string) {
	line, err := NewLine(LineOptions{Name: "sale", Syncer: NewSyncer(nil, ""), Rules: f.rules, Log: slog.New(slog.DiscardHandler), StateFile: path})
	rig.Must(f.T, err)
	f.Cleanup(line.Close)
	f.lines = []*Line{line}
}

func TestAKillNeitherOverfillsNorShutsARoom(t *testing.T) {
	for inside := 1; inside <= 100; inside += 11 {
		synctest.Test(t, func(t *testing.T) {
			f := &fleet{T: t, verifier: NewVerifier(), rules: Rules{
				Keys: newKeys(t, "HS256"), Capacity: 100, Session: time.Hour, CallWindow: time.Minute, MaxWaiting: 1000,
			}}
			path, left := filepath.Join(t.TempDir(), "sale.json"), filepath.Join(t.TempDir(), "sale.json")
			f.startKept(path)
			f.after(time.Second)
			f.join(inside, Admitted)
			rig.Must(t, os.Link(path, left))
			for range 3 {
				killed := left
				f.startKept(killed)
				f.after(20 * time.Second)
				left = filepath.Join(t.TempDir(), "sale.json")
				rig.Must(t, os.Link(killed, left))
			}
			if taken := int(f.lines[0].Status().Inside); taken < inside || taken > inside+5 {
				t.Errorf("%d seats count as taken, and %d are", taken, inside)
			}

			f.lines[0].Close()
			time.Sleep(time.Hour + time.Minute)
			f.startKept(left)
			f.after(2 * time.Second)
			if taken := f.lines[0].Status().Inside; taken != 0 {
				t.Errorf("%d seats are kept for tokens that have expired", taken)
			}
		})
	}
}

// onDisk runs a script against one replica that keeps its line in a file.
func onDisk(t *testing.T, script func(f *fleet, path string)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fleet{T: t, verifier: NewVerifier(), rules: Rules{
			Keys: newKeys(t, "HS256"), Capacity: 3, Session: time.Minute, CallWindow: time.Minute, MaxWaiting: 100,
		}}
		path := filepath.Join(t.TempDir(), "sale.json")
		f.startKept(path)
		f.after(time.Second)
		script(f, path)
	})
}

// fillDisk makes every new file fail, and leaves the space that the old one has.
func fillDisk(t *testing.T, path string) { rig.Must(t, os.Symlink("/dev/full", path+".new")) }

func TestADamagedFileStartsALineThatCountsThoseInside(t *testing.T) {
	for _, text := range []string{"", "\x00\x00\x00", "null", "{}", "[]", `{"format": 1}`, `{"format": 1, "state": {"born": "?"}}`, `{"format": 1, "sta`} {
		onDisk(t, func(f *fleet, path string) {
			inside := f.join(3, Admitted)
			f.lines[0].Close()
			rig.WriteFile(f.T, path, text)
			f.after(time.Second)
			f.startKept(path)
			for _, v := range inside {
				v.uses(nil)
			}
			f.after(time.Second)
			next := f.join(1, Waiting)[0]
			leave(inside[0])
			next.is(Admitted)
		})
	}
}

func TestAFileOfALaterReleaseIsNotOverwritten(t *testing.T) {
	path := filepath.Join(t.TempDir(), "sale.json")
	rig.WriteFile(t, path, `{"format": 2, "state": []}`)
	if line, err := NewLine(LineOptions{Name: "sale", Syncer: NewSyncer(nil, ""), Log: slog.New(slog.DiscardHandler), StateFile: path}); err == nil {
		line.Close()
		t.Error("the line has started")
	}
}

func TestAFullDiskKeepsTheLineAndTheSteering(t *testing.T) {
	onDisk(t, func(f *fleet, path string) {
		fillDisk(f.T, path)
		for i := range 200 { // more than the file has space for
			rig.Must(f.T, f.lines[0].Revoke(f.Context(), fmt.Sprint("guest", i)))
		}
		inside, waiters := f.join(3, Admitted), f.join(2, Waiting)
		f.steer(func(s *Settings) { s.Mode = SoldOut })
		if f.lines[0].Status().Unsaved == "" {
			f.Error("the status hides the full disk")
		}

		f.lines[0].Close()
		f.startKept(path)
		f.after(2 * time.Second)
		waiters[0].is(Closed)
		inside[0].uses(nil)
		f.steer(func(s *Settings) { s.Mode = Running })
		wantOrder(f, waiters)
	})
}

func TestAChangeThatCannotBeSavedSaysSoAndNoSeatIsGivenTwice(t *testing.T) {
	onDisk(t, func(f *fleet, path string) {
		// The file can be neither replaced nor overwritten, and then the disk is mended.
		early, err := os.ReadFile(path)
		rig.Must(f.T, errors.Join(err, os.Remove(path), os.Symlink("/dev/full", path)))
		fillDisk(f.T, path)
		inside := f.join(3, Admitted)
		f.after(time.Second)
		if err := f.lines[0].Steer(f.Context(), func(s *Settings) { s.Mode = SoldOut }); !errors.Is(err, ErrUnsaved) {
			f.Errorf("closing the room gives %v", err)
		}
		f.lines[0].Close()
		rig.Must(f.T, errors.Join(os.Remove(path+".new"), os.Remove(path+outdatedSuffix), os.WriteFile(path+outdatedSuffix, early, 0o600)))

		f.startKept(path)
		f.after(6 * time.Second)
		next := f.join(1, Waiting)[0]
		leave(inside[0])
		if wait := next.enters(); wait > 30*time.Second {
			f.Errorf("the freed seat was given after %v", wait)
		}
		f.join(1, Waiting)
	})
}

func TestADiskThatHangsHoldsNoRequest(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "sale.json")
	rules := Rules{Keys: newKeys(t, "HS256"), Capacity: 1, Session: time.Minute, CallWindow: time.Minute, MaxWaiting: 10}
	line, err := NewLine(LineOptions{Name: "sale", Syncer: NewSyncer(nil, ""), Rules: rules, Log: slog.New(slog.DiscardHandler), StateFile: path})
	rig.Must(t, err)
	defer line.Close()

	// Opening a named pipe blocks until something reads it.
	rig.Must(t, syscall.Mkfifo(path+".new", 0o600))
	defer func() {
		reader, err := os.OpenFile(path+".new", os.O_RDONLY|syscall.O_NONBLOCK, 0)
		rig.Must(t, errors.Join(err, os.Remove(path+".new")))
		t.Cleanup(func() { _ = reader.Close() })
	}()
	if err := line.Steer(t.Context(), func(s *Settings) { s.Mode = Paused }); !errors.Is(err, ErrUnavailable) || line.Status().Reachable {
		t.Errorf("steering gives %v, and the room is %+v", err, line.Status())
	}
}
