package room

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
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
	cut, dead atomic.Bool
}

func (l *link) Apply(ctx context.Context, b *linestate.Batch) (*linestate.Result, error) {
	if l.cut.Load() || l.dead.Load() {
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

func TestSessionsOfAnEmergencyAddToThoseThatWereLost(t *testing.T) {
	onBothStores(t, Rules{Capacity: 12, Session: time.Minute}, func(f *fleet) {
		inside, waiters := f.join(12, Admitted), f.join(20, Waiting)
		f.openWithoutStore(4)
		for range 3 {
			admitted(waiters)
			f.after(time.Second)
		}
		f.after(10 * time.Second)
		for _, v := range waiters {
			if v.token != "" {
				v.uses(nil) // so that the other replica, too, has a renewal to send
				inside = append(inside, v)
			}
		}
		f.lose()
		f.down.Store(false)
		f.after(3 * time.Second)
		if s := f.lines[0].Status(); len(inside) < 16 || s.Inside != int64(len(inside)) {
			f.Errorf("%d count as inside, and %d are", s.Inside, len(inside))
		}
	})
}

func TestAnAccountsSecondJoinInAnEmergency(t *testing.T) {
	onBothStores(t, Rules{Capacity: 1, RequireLogin: true, Session: 5 * time.Second}, func(f *fleet) {
		f.lines = f.lines[:1]
		v := f.join(1, Admitted)[0]
		f.after(10 * time.Second)
		_, err := f.lines[0].Open(f.Context(), 10, time.Minute, Briefing{})
		rig.Must(f.T, err)

		// The poll finds the account's used place, and is cut off as it joins again.
		v.ticket = ""
		joins := 0
		a, err := f.lines[0].Poll(f.Context(), Visit{Tickets: []string{v.is(New).ticket}, Account: v.account, Allow: func(_ string, joining bool) bool {
			if joining {
				joins++
			}
			f.down.Store(joins == 2)
			return true
		}})
		f.down.Store(false)
		f.after(time.Second)
		if s := f.lines[0].Status(); err != nil || a.State != Admitted || joins != 2 || !s.Reachable || s.Inside != 1 {
			f.Errorf("after %d joins the answer is %s (%v), and the room is %+v", joins, a.State, err, s)
		}
	})
}

func TestAReplicaThatStartsInAnOutageLetsNobodyJump(t *testing.T) {
	for name, c := range map[string]struct {
		briefing     func(*fleet) Briefing
		allRestarted bool
		least        int
	}{
		"told nothing":            {func(*fleet) Briefing { return Briefing{} }, false, 18},
		"told the line":           {func(f *fleet) Briefing { return Briefing{Line: f.lines[0].Brief()} }, false, 36},
		"told the fleet's number": {func(*fleet) Briefing { return Briefing{Replicas: 2} }, true, 36},
	} {
		t.Run(name, func(t *testing.T) {
			onBothStores(t, Rules{Capacity: 1}, func(f *fleet) {
				f.join(1, Admitted)
				waiters := f.join(100, Waiting)
				f.down.Store(true)
				f.after(time.Second)
				if f.lines[1] = f.newReplica(); c.allRestarted {
					f.lines[0] = f.newReplica()
				}
				for _, line := range f.lines {
					admitted(waiters)
					f.next()
					_, err := line.Open(f.Context(), 4, 10*time.Second, c.briefing(f))
					rig.Must(f.T, err)
				}
				in := 0
				for range 10 {
					f.arrive().is(Waiting).is(Waiting)
					for _, v := range waiters {
						for range f.lines {
							if v.token == "" && v.poll().State == Admitted {
								in++
							}
						}
					}
					f.after(time.Second)
				}
				if in < c.least || in > 42 || waiters[0].token == "" || waiters[50].token != "" {
					f.Errorf("%d came in during 10 s at 4 a second, or not from the front", in)
				}
			})
		})
	}
}

func TestAnAdmissionWhoseReplyWasLostOutlastsTheOutage(t *testing.T) {
	onBothStores(t, Rules{Capacity: 1, Session: 5 * time.Second}, func(f *fleet) {
		inside, first, second := f.join(1, Admitted)[0], f.join(1, Waiting)[0], f.join(1, Waiting)[0]
		leave(inside)
		f.mute.Store(true)
		first.is(Waiting)
		f.down.Store(true)
		f.mute.Store(false)
		f.after(time.Minute)
		f.down.Store(false)
		f.after(time.Second)
		second.is(Waiting)
		first.is(Admitted).uses(nil)
	})
}

func TestAnAdmissionWhoseReplyWasLostOutlastsAPause(t *testing.T) {
	onBothStores(t, Rules{Capacity: 1, Session: 5 * time.Second}, func(f *fleet) {
		inside, first, second := f.join(1, Admitted)[0], f.join(1, Waiting)[0], f.join(1, Waiting)[0]
		leave(inside)
		f.mute.Store(true)
		first.is(Waiting)
		f.mute.Store(false)
		f.after(time.Second)
		f.steer(func(s *Settings) { s.Mode = Paused })
		f.after(time.Minute)
		f.steer(func(s *Settings) { s.Mode = Running })
		first.is(Admitted)
		second.is(Waiting)
	})
}

func TestAnEndThatWasHeldUpSparesTheAccountsNextSession(t *testing.T) {
	onBothStores(t, Rules{Capacity: 1, RequireLogin: true}, func(f *fleet) {
		both, v := f.lines, f.join(1, Admitted)[0]
		f.openWithoutStore(10)
		f.lines = both[:1]
		leave(v)
		v.ticket = ""
		v.is(New).enters()
		f.down.Store(false)
		f.after(2 * time.Second)
		f.lines = both
		v.uses(nil)
		if s := f.lines[1].Status(); s.Inside != 1 {
			f.Errorf("%d count as inside", s.Inside)
		}
	})
}

func TestAnAccountNeverHoldsItsUsedPlaceAgain(t *testing.T) {
	for _, replyLost := range []bool{false, true} {
		onBothStores(t, Rules{Capacity: 1, RequireLogin: true}, func(f *fleet) {
			inside, buyer, next := f.join(1, Admitted)[0], f.join(1, Waiting)[0], f.join(2, Waiting)
			leave(inside)
			f.mute.Store(replyLost)
			buyer.poll()
			f.mute.Store(false)
			f.after(time.Second)
			leave(buyer.is(Admitted))

			// The store fails before the account could claim the place that it has found.
			buyer.ticket = ""
			a, err := f.next().Poll(f.Context(), Visit{Tickets: []string{buyer.is(New).ticket}, Account: buyer.account, Allow: func(_ string, joining bool) bool {
				f.down.Store(!joining)
				return true
			}})
			rig.Must(f.T, err)
			f.down.Store(false)
			f.after(time.Second)
			buyer.ticket = a.Ticket
			next[0].is(Admitted)
			wantOrder(f, append(next[1:], buyer))
		})
	}
}

func TestAnEndedTokenStaysVoidHoweverLongItWasRenewed(t *testing.T) {
	for _, wholeStore := range []bool{true, false} {
		onBothStores(t, Rules{Capacity: 1, Session: 5 * time.Minute}, func(f *fleet) {
			links, v := f.linkReplicas(2), f.join(1, Admitted)[0]
			links[0].cut.Store(wholeStore)
			links[1].cut.Store(true)
			f.after(time.Second)
			f.at(f.lines[0], v.leave)
			for range 12 {
				f.after(10 * time.Second)
				f.at(f.lines[1], func() { v.uses(nil) })
			}
			links[0].cut.Store(false)
			links[1].cut.Store(false)
			for range 40 {
				if f.after(10 * time.Second); v.use() == nil {
					f.Fatal("the ended token admits")
				}
			}
		})
	}
}

func TestAnEndThatWasHeldUpVoidsWhatWasGivenForTheSeatMeanwhile(t *testing.T) {
	for _, login := range []bool{false, true} {
		onBothStores(t, Rules{Capacity: 1, RequireLogin: login}, func(f *fleet) {
			links, v := f.linkReplicas(2), f.join(1, Admitted)[0]
			links[0].cut.Store(true)
			f.after(time.Second)
			f.at(f.lines[0], func() { leave(v) })
			f.at(f.lines[1], func() {
				if login {
					v.ticket = ""
					v.is(New)
				}
				v.is(Admitted)
			})
			links[0].cut.Store(false)
			f.after(2 * time.Second)
			v.uses(ErrEnded)
		})
	}
}

func TestALostReplyBuysNoSecondSessionAfterAnEnd(t *testing.T) {
	onBothStores(t, Rules{Capacity: 1, Session: 30 * time.Second}, func(f *fleet) {
		v := f.join(1, Admitted)[0]
		f.after(1100 * time.Millisecond)
		f.mute.Store(true)
		v.poll()
		f.mute.Store(false)
		f.after(2 * time.Second)
		v.leave()
		f.after(110 * time.Second)
		v.is(Lapsed)
	})
}
