package room

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"seawall/internal/codes"
	"seawall/internal/test/rig"
	"seawall/room/internal/linestate"
)

// lane returns a lane whose codes are its name, a dash and a number below 2000.
func lane(name string, share float64) LaneRules {
	l := LaneRules{Name: name, Share: share}
	for n := range 2000 {
		l.Codes = append(l.Codes, codes.DigestOf(fmt.Sprint(name, "-", n)))
	}
	slices.Sort(l.Codes)
	return l
}

func (f *fleet) withCode(name string, n int) *visitor {
	return (&visitor{f: f, code: fmt.Sprint(name, "-", n)}).poll()
}

func (f *fleet) from(n byte) *visitor {
	return (&visitor{f: f, address: netip.AddrFrom4([4]byte{192, 0, 2, n})}).is(New)
}

func (v *visitor) isRefused(want error) *visitor {
	v.f.Helper()
	if v.poll(); !errors.Is(v.err, want) {
		v.f.Fatalf("got %+v and the error %v, want %v", v.Answer, v.err, want)
	}
	return v
}

func (v *visitor) isCrowded(want bool) *visitor {
	v.f.Helper()
	if v.poll(); v.err != nil || v.Crowded != want || v.NoPlace != want {
		v.f.Fatalf("got %+v and the error %v, want crowded: %v", v.Answer, v.err, want)
	}
	return v
}

func (v *visitor) giveUp() {
	v.f.next().GiveUp([]string{v.ticket}, func(string) bool { return true })
	v.f.after(2 * time.Second)
}

// staysActive uses the token each second, and returns how long that worked, up to a limit.
func (v *visitor) staysActive(limit time.Duration) time.Duration {
	began := time.Now()
	for time.Since(began) < limit && v.use() == nil {
		time.Sleep(max(time.Second, limit/200))
	}
	return time.Since(began)
}

func TestMaxSessionEndsAnActiveSession(t *testing.T) {
	for _, outage := range []bool{false, true} {
		onBothStores(t, Rules{Capacity: 1, Session: 20 * time.Second, MaxSession: time.Minute}, func(f *fleet) {
			inside, next := f.arrive().is(Admitted), f.arrive().is(Waiting)
			f.down.Store(outage)
			if stayed := inside.staysActive(2 * time.Minute); stayed != time.Minute {
				f.Errorf("the session lasted %v", stayed)
			}
			inside.uses(ErrExpired)
			f.down.Store(false)
			if waited := next.enters(); waited > 8*time.Second {
				f.Errorf("the seat came free after %v", waited)
			}
		})
	}
}

func TestAskingForTheSeatAgainDoesNotRestartTheSession(t *testing.T) {
	for _, login := range []bool{false, true} {
		onBothStores(t, Rules{Capacity: 1, Session: 20 * time.Second, MaxSession: time.Minute, RequireLogin: login}, func(f *fleet) {
			v := f.arrive().is(Admitted)
			v.staysActive(50 * time.Second)
			if login {
				v.ticket = "" // another device
				v.is(New)
			}
			if stayed := v.is(Admitted).staysActive(time.Minute); stayed != 10*time.Second {
				f.Errorf("the second token lasted %v", stayed)
			}
		})
	}
}

func TestByDefaultASessionEndsOnlyWhileOthersWait(t *testing.T) {
	s := &store{backend: new(linestate.Memory), outside: func(f func()) { f() }}
	play(t, s, Rules{Capacity: 1, Session: 5 * time.Minute}, func(f *fleet) {
		first := f.arrive().is(Admitted)
		if stayed := first.staysActive(90 * time.Minute); stayed < 90*time.Minute {
			f.Fatalf("with nobody waiting, the session lasted %v", stayed)
		}
		second := f.arrive().is(Waiting)
		f.after(time.Second)
		if stayed := first.staysActive(10 * time.Minute); stayed < 4*time.Minute || stayed > 5*time.Minute+5*time.Second {
			f.Errorf("once a line had formed, it lasted %v more", stayed)
		}
		second.enters()
		f.arrive().is(Waiting)
		f.after(time.Second)
		a, _ := second.admission(f.lines[0])
		if left, limited := f.lines[0].TimeLeft(&a); !limited || left != time.Hour-time.Second {
			f.Errorf("the time left is %v (%v)", left, limited)
		}
		if stayed := second.staysActive(2 * time.Hour); (stayed - time.Hour).Abs() > 40*time.Second {
			f.Errorf("the next session lasted %v", stayed)
		}
	})
}

func TestAnAddressGetsItsPlacesBack(t *testing.T) {
	onBothStores(t, Rules{Capacity: 1, Session: time.Minute, PlacesPerAddress: 2, Lanes: []LaneRules{lane("fans", 0)}}, func(f *fleet) {
		inside, waiter, third := f.from(1).is(Admitted), f.from(1).isCrowded(false), f.from(1).isCrowded(true)
		f.from(2).isCrowded(false).giveUp()
		third.isCrowded(true)

		waiter.address = netip.MustParseAddr("198.51.100.1")
		waiter.isCrowded(false).giveUp()
		third.isCrowded(false)
		fourth := f.from(1).isCrowded(true)
		fourth.account = "ada"
		fourth.isCrowded(false).giveUp()

		third.code = "fans-1"
		third.is(Waiting)
		f.after(2 * time.Second)
		fifth := f.from(1).isCrowded(false)
		f.from(1).isCrowded(true)
		leave(inside)
		f.from(1).isCrowded(false)
		f.from(1).isCrowded(true)

		fifth.enters()
		waiter.is(Lapsed)
		f.after(6 * time.Minute) // the session expires, and the other place lapses
		f.from(1).is(Admitted)
		f.from(1).isCrowded(false)
		f.from(1).isCrowded(true)
	})
}

func TestAShuffledPlaceIsGivenBackWhenItLapses(t *testing.T) {
	onBothStores(t, Rules{Rate: 0.2, OpensAt: opening.Add(-59 * time.Minute), PlacesPerAddress: 1}, func(f *fleet) {
		var early []*visitor
		for n := range byte(200) {
			early = append(early, f.from(n).is(Early))
		}
		for f.lines[0].view.Load().Lapsed < 10 {
			f.after(time.Second)
		}
		f.steer(func(s *Settings) { s.Mode = Paused })
		for n, v := range early {
			f.from(byte(n)).isCrowded(v.poll().State != Lapsed)
		}
		if v := f.lines[0].view.Load(); v.Lapsed >= v.To {
			f.Fatal("the whole shuffle has lapsed, so this tests nothing")
		}
	})
}

func TestAddressesAreCountedAgainAfterALoss(t *testing.T) {
	onBothStores(t, Rules{Capacity: 1, Session: time.Minute, PlacesPerAddress: 2}, func(f *fleet) {
		inside, waiter := f.from(1).is(Admitted), f.from(1).is(Waiting)
		f.after(7 * time.Second)
		f.lose()
		f.after(3 * time.Second)
		inside.uses(nil)
		waiter.is(Waiting)
		f.after(time.Second)
		f.from(1).isCrowded(true)
		before := f.ops.Load()
		if waiter.is(Waiting); f.ops.Load() != before {
			f.Error("a second poll reached the store")
		}
	})
}

func TestAddressesThatHoldNothingAreForgotten(t *testing.T) {
	onRedis(t, Rules{Capacity: 500, Session: 10 * time.Second, PlacesPerAddress: 1}, func(f *fleet) {
		for n := range byte(200) {
			f.from(n).is(Admitted)
		}
		before := f.command("hlen", keyPrefix+"addresses")
		f.after(20 * time.Second)
		if left := f.command("exists", keyPrefix+"addresses", keyPrefix+"began"); before.(int64) < 190 || left != int64(0) {
			f.Errorf("there were %v addresses, and %v keys are left", before, left)
		}
	})
}

func TestLanesGetTheirSharesInOrder(t *testing.T) {
	for name, c := range map[string]struct {
		rules   Rules
		noShows float64
	}{
		"seats":    {Rules{Capacity: 10}, 0},
		"rate":     {Rules{Rate: 5}, 0},
		"no-shows": {Rules{Rate: 5}, 0.5},
	} {
		t.Run(name, func(t *testing.T) {
			c.rules.Lanes = []LaneRules{lane("fans", 0.5), lane("bank", 0.2), lane("none", 0.2), lane("last", 0)}
			onBothStores(t, c.rules, func(f *fleet) {
				f.steer(func(s *Settings) { s.Mode = Paused })
				lanes, random := map[string][]*visitor{}, rand.New(rand.NewPCG(1, 2))
				for n := range 400 {
					if v := f.arrive().is(Waiting); random.Float64() >= c.noShows {
						lanes[""] = append(lanes[""], v)
					}
					for _, name := range []string{"fans", "bank", "last"} {
						v := f.withCode(name, n).is(Waiting)
						if v.Lane != name || *v.Ahead != int64(n) {
							f.Fatalf("number %d of %s is told %+v", n, name, v.Answer)
						}
						lanes[name] = append(lanes[name], v)
					}
				}
				f.steer(func(s *Settings) { s.Mode = Running })
				got, total := map[string]int{}, 0
				for total < 400 {
					inside := []*visitor{{f: f}}
					for name, waiting := range lanes {
						for ; waiting[got[name]].poll().State == Admitted; got[name]++ {
							inside = append(inside, waiting[got[name]])
							total++
						}
						if waiting[got[name]+10].poll().State == Admitted {
							f.Fatalf("somebody in %q has passed number %d", name, got[name])
						}
					}
					leave(inside...)
				}
				// The share of the lane that has nobody goes to the others.
				for name, want := range map[string]int{"fans": 250, "bank": 100, "": 50, "last": 0} {
					if got[name] < want-10 || got[name] > want+10 {
						f.Errorf("the lanes got %v, want %d for %q", got, want, name)
					}
				}
			})
		})
	}
}

func TestEachLaneHasItsOwnEstimate(t *testing.T) {
	onBothStores(t, Rules{Rate: 1, Lanes: []LaneRules{lane("fans", 0.8)}}, func(f *fleet) {
		var fan, other *visitor
		for n := range 101 {
			other, fan = f.arrive().poll(), f.withCode("fans", n).poll()
		}
		f.after(time.Second)
		// The last fan waits for 100 fans and 25 others, and the last of the others for all.
		if fan.is(Waiting).Wait.Round(25*time.Second) != 125*time.Second || other.is(Waiting).Wait.Round(25*time.Second) != 200*time.Second {
			f.Errorf("a fan is told %v, and another %v", fan.Wait, other.Wait)
		}
	})
}

func TestAPresaleGoesFirst(t *testing.T) {
	fans := lane("fans", 0.1)
	fans.OpensAt = opening.Add(-59 * time.Minute)
	onBothStores(t, Rules{Capacity: 30, OpensAt: opening.Add(-55 * time.Minute), Lanes: []LaneRules{fans}}, func(f *fleet) {
		other := f.arrive().is(Early)
		var early []*visitor
		for n := range 20 {
			if early = append(early, f.withCode("fans", n).is(Early)); !early[n].OpensAt.Equal(fans.OpensAt) {
				f.Fatalf("a fan is told of the opening %v", early[n].OpensAt)
			}
		}
		f.after(time.Minute)
		if n := admitted(early); n != 20 {
			f.Errorf("%d fans got in", n)
		}
		f.withCode("fans", 20).is(Admitted)
		other.is(Early)
		f.after(4 * time.Minute)
		other.is(Admitted)
		if s := f.lines[0].Status(); len(s.Lanes) != 2 || s.Lanes[1].Admitted != 21 || s.Lanes[0].Share != 0.9 || s.Joined != 22 {
			f.Errorf("the status is %+v", s)
		}
	})
}

func TestACodeBuysOnePlaceAndOneSeat(t *testing.T) {
	onBothStores(t, Rules{Capacity: 1, Session: 20 * time.Second, CodesOnly: true, Lanes: []LaneRules{lane("fans", 1)}}, func(f *fleet) {
		(&visitor{f: f}).isRefused(ErrCodeRequired)
		(&visitor{f: f, code: "fans-9999"}).isRefused(ErrCodeInvalid)
		f.steer(func(s *Settings) { s.Mode = Paused })
		holder := f.withCode("fans", 1)
		otherTab := *holder
		holder.is(Waiting)
		otherTab.is(Waiting)
		rival := f.withCode(" Fans ", 1).isRefused(ErrCodeInvalid)

		holder.giveUp()
		rival.is(Waiting)
		holder.is(Lapsed)
		f.steer(func(s *Settings) { s.Mode = Running })
		f.after(4 * time.Minute)
		rival.is(Lapsed)

		buyer := f.withCode("fans", 1)
		unplaced := *buyer
		buyer.is(Admitted)
		unplaced.code = ""
		unplaced.is(Admitted)
		f.after(10 * time.Minute)
		(&visitor{f: f, code: "fans-1"}).isRefused(ErrCodeInvalid)

		rig.Must(f.T, f.next().Reset(f.Context()))
		f.after(time.Second)
		f.withCode("fans", 1).is(Admitted)
	})
}

func TestACodeMovesAWaiterOrLeavesItsPlaceAlone(t *testing.T) {
	onBothStores(t, Rules{Capacity: 1, Lanes: []LaneRules{lane("fans", 0.9)}}, func(f *fleet) {
		inside, others := f.withCode("fans", 0).is(Admitted), f.join(3, Waiting)
		mover := f.arrive().is(Waiting)
		oldPlace := *mover
		for _, bad := range []string{"nonsense", "fans-0"} {
			mover.code = bad
			mover.isRefused(ErrCodeInvalid)
		}
		if mover.code = ""; *mover.is(Waiting).Ahead != 3 {
			f.Fatalf("a bad code has left %d ahead", *mover.Ahead)
		}
		if mover.code = "fans-1"; mover.is(Waiting).Lane != "fans" || *mover.Ahead != 0 {
			f.Fatalf("a good code gives %+v", mover.Answer)
		}
		// A code that turns out to be taken must not keep its bearer out of the general lane.
		late := f.withCode("fans", 1)
		if late.code = ""; !late.is(Waiting).CodeRefused || late.Lane != "" {
			f.Fatalf("a taken code gives %+v", late.Answer)
		}

		leave(inside)
		mover.enters()
		f.steer(func(s *Settings) { s.Capacity = 10 })
		f.after(11 * time.Minute)
		oldPlace.is(Lapsed)
		others[0].is(Lapsed)
	})
}

func TestNoCodeIsGoodTwiceAfterALoss(t *testing.T) {
	for _, loss := range []string{"flush", "snapshot", "only the log"} {
		t.Run(loss, func(t *testing.T) {
			onRedis(t, Rules{Capacity: 1500, Lanes: []LaneRules{lane("fans", 0.5)}}, func(f *fleet) {
				f.withCode("fans", 0).is(Admitted)
				lose := map[string]func(){"flush": f.lose, "snapshot": f.snapshot(), "only the log": func() { f.command("del", keyPrefix+"codes") }}[loss]
				var last *visitor
				for n := 1; n < 1510; n++ {
					last = f.withCode("fans", n).poll()
				}
				f.after(time.Second)
				lose()
				f.after(3 * time.Second)
				// Replicas that know nothing of their own must find all of it in Redis.
				f.linkReplicas(2)
				for _, n := range []int{0, 1, 750, 1499, 1500, 1509} {
					f.withCode("fans", n).isRefused(ErrCodeInvalid)
				}
				if last.is(Waiting).Lane != "fans" || *last.Ahead != 9 || *f.withCode("fans", 1510).is(Waiting).Ahead != 10 {
					f.Errorf("the last in the lane is told %+v", last.Answer)
				}
				if size := f.command("strlen", keyPrefix+"codes").(int64); size > 2*1510*42 {
					f.Errorf("the log has grown to %d bytes", size)
				}
			})
		})
	}
}

// A crowd from few addresses and with few codes joins, leaves, lapses and buys at random.
func TestCapsAndCodesHoldForAnyCrowd(t *testing.T) {
	for seed := range uint64(3) {
		onBothStores(t, Rules{Capacity: 4, Session: 20 * time.Second, PlacesPerAddress: 2, Lanes: []LaneRules{lane("fans", 0.5)}}, func(f *fleet) {
			random, seats, refused := rand.New(rand.NewPCG(seed, 21)), map[string]string{}, 0
			var crowd []*visitor
			for range 600 {
				v := f.from(byte(random.IntN(6)))
				if random.IntN(3) == 0 {
					v.code = fmt.Sprint("fans-", random.IntN(40))
				}
				if v.poll(); v.err == nil && !v.NoPlace {
					crowd = append(crowd, v)
				} else {
					refused++
				}
				held := map[netip.Addr]int{}
				crowd = slices.DeleteFunc(crowd, func(v *visitor) bool {
					if v.token == "" && v.poll().State == Admitted || v.token != "" {
						if other, used := seats[v.code]; used && v.code != "" && other != v.Visitor {
							f.Fatalf("%s has had two seats", v.code)
						}
						seats[v.code] = v.Visitor
					}
					switch leaves := random.IntN(12) == 0; {
					case v.State == Lapsed, v.token != "" && v.use() != nil:
						return true
					case leaves && v.token != "":
						v.leave()
						return true
					case leaves:
						f.next().GiveUp([]string{v.ticket}, func(string) bool { return true })
						return true
					}
					if v.code == "" {
						if held[v.address]++; held[v.address] > 2 {
							f.Fatalf("%v holds three", v.address)
						}
					}
					return false
				})
				f.after(time.Second)
			}
			if len(seats) < 5 || refused < 50 {
				f.Errorf("only %d codes were used, and %d joins refused", len(seats), refused)
			}
		})
	}
}

func TestWorkComesBeforeAPlace(t *testing.T) {
	onBothStores(t, Rules{Capacity: 5, Challenge: ChallengeRules{Work: 10 * time.Millisecond}}, func(f *fleet) {
		(&visitor{f: f, intent: WalkIn}).isRefused(ErrNoSeat)
		before, v, other := f.ops.Load(), f.arrive().is(Challenged), f.arrive()
		proof, err := v.Challenge.Work.Solve(context.Background())
		rig.Must(f.T, err)
		for _, wrong := range []string{"", "0", proof + ".0", strings.Replace(proof, ".", "1.", 1)} {
			v.proof = wrong
			v.is(Challenged)
		}
		if other.proof = proof; other.is(Challenged).Challenge == nil || f.ops.Load() != before {
			f.Fatal("a visitor without a good proof has reached the store")
		}

		f.down.Store(true)
		f.after(time.Second)
		v.proof = proof
		replay := *v
		v.is(Waiting)
		v.proof = ""
		f.down.Store(false)
		f.after(time.Second)
		leave(v.is(Admitted))
		replay.is(Lapsed)
	})
}

func TestTheEndOfASale(t *testing.T) {
	onBothStores(t, Rules{Capacity: 1, ClosesAt: opening.Add(-40 * time.Minute)}, func(f *fleet) {
		inside, waiters := f.arrive().is(Admitted), f.join(3, Waiting)
		f.lines[0].ReportStock(true)
		f.after(time.Second)
		leave(inside)
		f.after(10 * time.Minute)
		if !waiters[0].is(Closed).SoldOut || !waiters[1].is(Closed).SoldOut || !(&visitor{f: f}).is(Closed).SoldOut {
			f.Fatal("a visitor is not told that the sale is sold out")
		}
		f.lines[1].ReportStock(false)
		f.after(time.Second)
		waiters[1].is(Waiting)
		waiters[0].is(Admitted)

		f.steer(func(s *Settings) { s.Mode = SoldOut })
		f.lines[1].ReportStock(false)
		f.after(time.Second)
		waiters[1].is(Closed)
		f.steer(func(s *Settings) { s.Mode = Running })
		waiters[2].is(Waiting)

		f.down.Store(true)
		time.Sleep(time.Until(f.rules.ClosesAt))
		if waiters[2].is(Closed).SoldOut {
			f.Error("a room that has closed says that it is sold out")
		}
	})
}

func TestALaneIsServedOnceItsShareIsRaised(t *testing.T) {
	onBothStores(t, Rules{Rate: 5, Lanes: []LaneRules{lane("fans", 0)}}, func(f *fleet) {
		f.withCode("fans", 0).is(Admitted)
		f.steer(func(s *Settings) { s.Mode = Paused })
		f.withCode("fans", 1).is(Waiting)
		fan, others := f.withCode("fans", 2).is(Waiting), f.join(300, Waiting)
		f.rules.Lanes = []LaneRules{lane("fans", 0.5)}
		for _, line := range f.lines {
			line.Configure(f.rules)
		}
		f.steer(func(s *Settings) { s.Mode = Running })
		if fan.enters(); *others[299].is(Waiting).Ahead < 200 {
			f.Errorf("the fan got in with only %d of 300 others left", *others[299].Ahead)
		}
	})
}

func TestRetriesFromAFullAddressCostItNoJoins(t *testing.T) {
	onBothStores(t, Rules{Capacity: 1, PlacesPerAddress: 1}, func(f *fleet) {
		f.lines = f.lines[:1]
		f.from(1).is(Admitted)
		v, joins := f.from(1), 0
		for range 10 {
			a, err := f.lines[0].Poll(f.Context(), Visit{Tickets: []string{v.ticket}, Network: v.address, Allow: func(_ string, joining bool) bool {
				if joining {
					joins++
				}
				return true
			}})
			if err != nil || !a.Crowded || joins != 1 {
				f.Fatalf("after %d joins, got %+v and the error %v", joins, a, err)
			}
			f.after(a.Sleep)
		}
	})
}

func TestASupersededPlaceKeepsItsCode(t *testing.T) {
	onRedis(t, Rules{Capacity: 1, Lanes: []LaneRules{lane("fans", 0.5)}}, func(f *fleet) {
		links := f.linkReplicas(1)
		f.withCode("fans", 0).is(Admitted)
		first, knowing := f.withCode("fans", 1).is(Waiting), f.lines[0]
		f.after(time.Second)
		links[0].cut.Store(true)
		f.lose()
		f.lines = []*Line{f.newReplica()}
		f.after(5 * time.Second)
		f.arrive().is(Admitted)
		second := f.withCode("fans", 2).is(Waiting)

		links[0].cut.Store(false)
		f.lines = append(f.lines, knowing)
		f.after(8 * time.Second)
		if second.code = ""; second.is(Waiting).Lane != "fans" || *second.Ahead <= *first.is(Waiting).Ahead {
			f.Errorf("the second fan is told %+v", second.Answer)
		}
		f.withCode("fans", 2).isRefused(ErrCodeInvalid)
	})
}
