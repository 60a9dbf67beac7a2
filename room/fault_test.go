package room

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"seawall/internal/test/rig"
	"seawall/room/internal/linestate"
)

func wantOrder(f *fleet, waiters []*visitor) {
	f.Helper()
	for i, v := range waiters {
		if v.is(Waiting); v.Ahead == nil || *v.Ahead != int64(i) {
			f.Fatalf("waiter %d is told %+v", i, v.Answer)
		}
	}
}

func TestOutageHoldsTheLineAndPassesTheAdmitted(t *testing.T) {
	onBothStores(t, Rules{Capacity: 3, Session: time.Minute}, func(f *fleet) {
		inside, waiters := f.join(3, Admitted), f.join(5, Waiting)
		leave(inside[0])
		f.down.Store(true)
		f.after(time.Second)
		inside[1].leave()
		newcomer := f.arrive()
		for range 30 {
			inside[2].uses(nil)
			newcomer.is(Waiting)
			if admitted(waiters) != 0 {
				f.Fatal("someone was admitted without the store")
			}
			f.after(20 * time.Second)
		}
		f.down.Store(false)
		f.after(7 * time.Second)

		inside[2].uses(nil)
		if n := admitted(waiters); n != 2 || waiters[0].State != Admitted || waiters[1].State != Admitted {
			f.Fatalf("%d were admitted after the outage, want the first two", n)
		}
		wantOrder(f, append(waiters[2:], newcomer))
	})
}

func TestLostRepliesDoNothingTwice(t *testing.T) {
	onBothStores(t, Rules{Capacity: 2}, func(f *fleet) {
		a, b := f.arrive(), f.arrive()
		f.mute.Store(true)
		a.is(Waiting)
		b.is(Waiting)
		f.mute.Store(false)
		f.after(time.Second)
		a.is(Admitted)
		b.is(Admitted)
		if s := f.lines[0].Status(); s.Joined != 2 || s.Admitted != 2 {
			f.Errorf("the line is %+v", s)
		}
	})
}

func TestLossIsMendedFromTheReplicas(t *testing.T) {
	onBothStores(t, Rules{Capacity: 3}, func(f *fleet) {
		f.steer(func(s *Settings) { s.Capacity = 4 })
		gone := f.join(1, Admitted)[0]
		leave(gone)
		inside, waiters := f.join(4, Admitted), f.join(20, Waiting)
		for range 2 {
			f.lose()
			f.after(3 * time.Second)
			waiters = append(waiters, f.join(2, Waiting)...)
			wantOrder(f, waiters)
		}
		f.lines = append(f.lines, f.newReplica())
		gone.uses(ErrEnded)
		gone.is(Lapsed)

		// One leaves, twice over. One is heard of again, and two are not.
		f.after(2 * time.Minute)
		inside[0].leave()
		inside[0].leave()
		inside[1].uses(nil)
		f.after(time.Second)
		if n := admitted(waiters); n != 1 {
			f.Fatalf("%d were admitted for one seat", n)
		}
		f.after(7 * time.Minute)
		inside[1].uses(nil)
		waiters[0].uses(nil)
		f.after(time.Minute + 3*time.Second)
		if n := admitted(waiters[1:]); n != 2 {
			f.Fatalf("%d were admitted when two lost sessions had expired", n)
		}
	})
}

// A link lets one replica be cut off, or die.
type link struct {
	linestate.Store
	cut atomic.Bool
}

func (l *link) Apply(ctx context.Context, b *linestate.Batch) (*linestate.Result, error) {
	if l.cut.Load() {
		return nil, errors.New("down")
	}
	return l.Store.Apply(ctx, b)
}

func TestReplicaDiesWithTheStore(t *testing.T) {
	onBothStores(t, Rules{Capacity: 5}, func(f *fleet) {
		survivors, doomed := f.lines, &link{Store: f.store}
		f.lines = []*Line{f.replicaOn(doomed)}
		f.after(1100 * time.Millisecond)

		// The survivors never hear of any of these.
		inside, unseen := f.join(5, Admitted), f.join(3, Waiting)
		doomed.cut.Store(true)
		f.lose()
		f.lines = survivors
		f.after(7 * time.Second)

		later := f.join(3, Waiting)
		inside[0].uses(nil)
		if n := admitted(append(later, unseen...)); n != 0 {
			f.Fatalf("%d were admitted beside a full house", n)
		}
		leave(inside[0])
		if admitted(later) != 0 || admitted(unseen) != 1 {
			f.Fatal("the free seat did not go to one of those who came first")
		}
	})
}

// A store in memory is never shared with a replica that starts later.
func TestNewbornLineGivesWayToTheOldOne(t *testing.T) {
	onRedis(t, Rules{Capacity: 2}, func(f *fleet) {
		inside, waiters, old := f.join(2, Admitted), f.join(3, Waiting), f.lines
		f.after(1100 * time.Millisecond)
		f.lose()
		f.lines = []*Line{f.newReplica()}
		intruder := f.join(1, Admitted)[0]
		f.lines = append(f.lines, old...)
		f.after(3 * time.Second)
		intruder.uses(nil)
		inside[0].uses(nil)
		wantOrder(f, waiters)
	})
}

func TestEmergency(t *testing.T) {
	for name, down := range map[string]bool{"with the store": false, "without it": true} {
		t.Run(name, func(t *testing.T) {
			onBothStores(t, Rules{Capacity: 1}, func(f *fleet) {
				f.join(1, Admitted)
				waiters := f.join(100, Waiting)
				f.down.Store(down)
				f.after(time.Second)
				for _, line := range f.lines {
					if shared, err := line.Open(f.Context(), 2, 20*time.Second, Briefing{}); err != nil || shared == down {
						f.Fatalf("open: %v, %v", shared, err)
					}
				}
				in := 0
				for range 40 {
					f.next() // so that each visitor meets both replicas
					for _, v := range waiters {
						if v.token == "" && v.poll().State == Admitted {
							in++
						}
					}
					f.after(time.Second)
				}
				if in < 36 || in > 44 || waiters[0].token == "" || waiters[60].token != "" {
					f.Fatalf("%d came in during 20 s at 2 a second, or not from the front", in)
				}
				f.down.Store(false)
				f.after(time.Second)
				waiters[0].uses(nil)
				if s := f.lines[0].Status(); s.Inside != int64(in+1) {
					f.Errorf("the store counts %d inside, want %d", s.Inside, in+1)
				}
			})
		})
	}
}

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

func (f *fleet) openWithoutStore(rate float64) {
	f.Helper()
	f.down.Store(true)
	f.after(time.Second)
	for _, line := range f.lines {
		_, err := line.Open(f.Context(), rate, time.Hour, Briefing{})
		rig.Must(f.T, err)
	}
}

func TestEmergencyAcrossTheOpening(t *testing.T) {
	onBothStores(t, Rules{Capacity: 1, OpensAt: opening.Add(-59 * time.Minute)}, func(f *fleet) {
		early := f.join(100, Early)
		f.openWithoutStore(10)
		early[0].is(Early)
		f.after(time.Minute)
		for _, line := range f.lines {
			_ = line.Steer(f.Context(), func(s *Settings) { s.Message = "this fails, and ends nothing" })
		}
		for range 3 {
			admitted(early)
			f.after(time.Second)
		}
		if late := admitted(early[50:]); late == 0 || admitted(early) > 45 {
			f.Errorf("%d of the later half were admitted, and %d in all", late, admitted(early))
		}
	})
}

func TestEmergencyTicketIsSpent(t *testing.T) {
	onBothStores(t, Rules{Capacity: 1, Session: 5 * time.Second}, func(f *fleet) {
		f.lines = f.lines[:1]
		f.steer(func(s *Settings) { s.Mode = Paused })
		v := f.join(1, Waiting)[0]
		f.openWithoutStore(10)
		leave(v.is(Admitted))
		f.down.Store(false)
		f.after(5 * time.Minute)
		f.steer(func(s *Settings) { s.Mode = Running })
		v.is(Lapsed)
	})
}

func TestPresumedSeatsDoNotGrowWithCapacity(t *testing.T) {
	onBothStores(t, Rules{Capacity: 5}, func(f *fleet) {
		doomed := &link{Store: f.store}
		f.replicaOn(doomed)
		f.after(1100 * time.Millisecond)
		doomed.cut.Store(true)
		f.lose()
		f.after(7 * time.Second)
		f.steer(func(s *Settings) { s.Capacity = 8 })
		if s := f.lines[0].Status(); s.Inside != 5 {
			f.Errorf("the room is %+v", s)
		}
	})
}
