package room

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"seawall/internal/test/rig"
	"seawall/room/internal/linestate"
)

// These tests overlap a fault of Redis with a fault of a replica. Most need Redis, since a
// store in memory is never shared with a replica that starts later.

const keyPrefix = "test:v1:room:{sale}:"

// command sends Redis a command between two batches.
func (f *fleet) command(args ...any) (reply any) {
	f.Helper()
	var err error
	f.mu.Lock()
	defer f.mu.Unlock()
	f.outside(func() { reply, err = f.redis.Do(context.Background(), args...).Result() })
	rig.Must(f.T, err)
	return reply
}

// snapshot returns a function that puts Redis back to how it is now, as another process.
func (f *fleet) snapshot() (restore func()) {
	const dump = `local all = {}
		for _, key in ipairs(redis.call('KEYS', '*')) do all[#all + 1] = key; all[#all + 1] = redis.call('DUMP', key) end
		return all`
	const load = `redis.call('FLUSHALL')
		for i = 1, #ARGV, 2 do redis.call('RESTORE', ARGV[i], 0, ARGV[i + 1]) end
		return redis.call('SET', KEYS[1], (string.gsub(redis.call('GET', KEYS[1]), '"server":"', '"server":"0')))`
	all := f.command("eval", dump, 0).([]any)
	return func() { f.command(append([]any{"eval", load, 1, keyPrefix + "state"}, all...)...) }
}

// linkReplicas replaces the fleet's replicas by n that can each be cut off.
func (f *fleet) linkReplicas(n int) (links []*link) {
	old := f.lines
	for range n {
		links = append(links, &link{Store: f.store})
		f.lines = append(f.lines, f.replicaOn(links[len(links)-1]))
	}
	for _, line := range old {
		line.Close()
	}
	f.lines = f.lines[len(old):]
	f.after(time.Second)
	return links
}

func TestAReplicaThatKnowsLessWaitsForOneThatKnowsMore(t *testing.T) {
	for _, loss := range []string{"empty", "snapshot", "snapshot from before a reset"} {
		for _, delay := range []time.Duration{0, 10 * time.Second} {
			t.Run(fmt.Sprint(loss, " ", delay), func(t *testing.T) {
				onRedis(t, Rules{Capacity: 2}, func(f *fleet) {
					links, lose := f.linkReplicas(2), f.snapshot()
					switch loss {
					case "empty":
						lose = f.lose
					case "snapshot from before a reset":
						rig.Must(f.T, f.next().Reset(f.Context()))
						f.after(time.Second)
					}
					inside, waiters, knowing := f.join(2, Admitted), f.join(4, Waiting), f.lines[0]
					f.after(time.Second)

					links[0].cut.Store(true)
					links[1].cut.Store(true)
					lose()
					f.lines = []*Line{f.newReplica()}
					waiters[2].is(Waiting)
					newcomer := f.arrive()
					for began := time.Now(); time.Since(began) <= delay; f.after(time.Second) {
						inside[0].uses(nil)
						newcomer.is(Waiting)
						waiters[3].is(Waiting)
						waiters[1].is(Waiting)
					}

					links[0].cut.Store(false)
					f.lines = append(f.lines, knowing)
					f.after(17 * time.Second)
					inside[1].uses(nil)
					wantOrder(f, waiters)
					leave(inside[0])
					if n := admitted(append(waiters, newcomer)); n != 1 || waiters[0].State != Admitted {
						f.Errorf("%d were admitted for one seat, and the first is %s", n, waiters[0].State)
					}
				})
			})
		}
	}
}

func TestThoseWhoCameBeforeTheNewsGoToTheBack(t *testing.T) {
	for _, loss := range []string{"empty", "snapshot"} {
		t.Run(loss, func(t *testing.T) {
			onRedis(t, Rules{Capacity: 1}, func(f *fleet) {
				links, lose := f.linkReplicas(1), f.snapshot()
				if loss == "empty" {
					lose = f.lose
				}
				inside, waiters, knowing := f.join(1, Admitted)[0], f.join(3, Waiting), f.lines[0]
				f.after(time.Second)
				links[0].cut.Store(true)
				lose()

				// Nothing shows the new replica that there was a line.
				f.lines = []*Line{f.newReplica()}
				lucky, latecomers := f.join(1, Admitted)[0], f.join(2, Waiting)
				links[0].cut.Store(false)
				f.lines = append(f.lines, knowing)
				f.after(3 * time.Second)

				lucky.uses(nil)
				leave(inside)
				if n := admitted(waiters); n != 0 {
					f.Errorf("%d were admitted to a full room", n)
				}
				leave(lucky)
				latecomers[0].is(Waiting)
				waiters[0].enters()
				wantOrder(f, append(waiters[1:], latecomers...))
			})
		})
	}
}

func TestSteeringALostLineKeepsTheEarlierSteering(t *testing.T) {
	onRedis(t, Rules{Capacity: 1}, func(f *fleet) {
		links, knowing := f.linkReplicas(1), f.lines[0]
		f.steer(func(s *Settings) { s.Capacity, s.Mode, s.Message = 7, Paused, "Soon" })
		links[0].cut.Store(true)
		f.lose()
		f.lines = []*Line{f.newReplica()}
		f.steer(func(s *Settings) { s.Rate, s.Message = 3, "" })
		links[0].cut.Store(false)
		f.after(3 * time.Second)
		for _, line := range []*Line{knowing, f.lines[0], f.newReplica()} {
			if got := line.Status().Overrides; got != (Settings{Capacity: 7, Mode: Paused, Rate: 3}) {
				f.Errorf("the settings are %+v", got)
			}
		}
	})
}

func TestAResetOfALostLineStands(t *testing.T) {
	onRedis(t, Rules{Capacity: 1}, func(f *fleet) {
		links, knowing := f.linkReplicas(1), f.lines[0]
		inside, waiter := f.join(1, Admitted)[0], f.join(1, Waiting)[0]
		f.after(time.Second)
		links[0].cut.Store(true)
		f.lose()
		f.lines = []*Line{f.newReplica()}
		rig.Must(f.T, f.next().Reset(f.Context()))
		links[0].cut.Store(false)
		f.lines = append(f.lines, knowing)
		f.after(3 * time.Second)
		inside.uses(ErrReset)
		waiter.is(Lapsed)
		f.join(1, Admitted)
	})
}

func TestTicketsRepairASnapshotThatNoReplicaCan(t *testing.T) {
	onRedis(t, Rules{Capacity: 2}, func(f *fleet) {
		links, restore := f.linkReplicas(1), f.snapshot()
		for range 50 {
			leave(f.join(2, Admitted)...)
		}
		inside, waiters := f.join(2, Admitted), f.join(5, Waiting)
		f.after(time.Second)
		links[0].cut.Store(true)
		restore()
		f.lines = []*Line{f.newReplica()}
		for range 14 {
			inside[0].uses(nil)
			inside[1].uses(nil)
			if admitted(waiters) != 0 {
				f.Fatal("someone was admitted to a full room")
			}
			f.after(time.Second)
		}
		waiters = append(waiters, f.join(1, Waiting)...)
		wantOrder(f, waiters)
		leave(inside[0])
		if admitted(waiters) != 1 || waiters[0].State != Admitted {
			f.Error("the free seat did not go to the first in line")
		}
	})
}

func TestWhenAllIsLostSessionsGoOnAndTicketsLapse(t *testing.T) {
	onRedis(t, Rules{Capacity: 1}, func(f *fleet) {
		links := f.linkReplicas(1)
		inside, waiter := f.join(1, Admitted)[0], f.join(1, Waiting)[0]
		f.after(time.Second)
		links[0].cut.Store(true)
		f.lose()
		f.lines = []*Line{f.newReplica()}
		inside.uses(nil)
		waiter.is(Waiting)
		f.after(linestate.DoubtTime * time.Millisecond)
		waiter.is(Lapsed)
		next := f.join(1, Waiting)[0]
		leave(inside)
		next.is(Admitted)
	})
}

func TestASnapshotOfAnEarlierLineGivesWay(t *testing.T) {
	onRedis(t, Rules{Capacity: 1}, func(f *fleet) {
		links := f.linkReplicas(1)
		f.join(1, Admitted)
		restore := f.snapshot()
		links[0].cut.Store(true)
		f.lose()
		f.after(time.Second)
		f.lines = []*Line{f.newReplica()}
		inside, waiters := f.join(1, Admitted)[0], f.join(2, Waiting)
		f.after(2 * time.Minute)

		restore()
		f.after(3 * time.Second)
		wantOrder(f, waiters)
		leave(inside)
		waiters[0].is(Admitted)
	})
}

func TestASnapshotHoldsNoSeatForThoseWhoHaveLeft(t *testing.T) {
	onRedis(t, Rules{Capacity: 2}, func(f *fleet) {
		gone, restore := f.join(2, Admitted), f.snapshot()
		f.after(time.Second)
		leave(gone...)
		inside, waiters := f.join(2, Admitted), f.join(2, Waiting)
		f.after(time.Second)
		restore()
		f.after(15 * time.Second)
		leave(inside[0])
		if n := admitted(waiters); n != 1 {
			f.Errorf("%d were admitted for one seat", n)
		}
	})
}

func TestAFailoverForgetsNoPresumedSeat(t *testing.T) {
	onRedis(t, Rules{Capacity: 2}, func(f *fleet) {
		f.join(2, Admitted)
		waiters := f.join(2, Waiting)
		f.after(time.Second)
		f.lose()
		f.after(3 * time.Second)
		f.snapshot()()
		f.after(3 * time.Second)
		wantOrder(f, waiters)
	})
}

func TestDamagedKeysAreRepaired(t *testing.T) {
	damage := [][]any{{"set", "state", "not JSON"}, {"set", "state", "7"}, {"set", "state", `{"born": 1}`}, {"lpush", "state", "?"}}
	for key := range strings.FieldsSeq("state places answered standing stood marks leases feed forget replicas reported returned") {
		damage = append(damage, []any{"del", key}, []any{"set", key, "?"})
	}
	onRedis(t, Rules{Capacity: 2}, func(f *fleet) {
		f.tolerated = "WRONGTYPE"
		for _, d := range damage {
			rig.Must(f.T, f.next().Reset(f.Context()))
			f.after(time.Second)
			inside, waiters := f.join(2, Admitted), f.join(3, Waiting)
			f.after(time.Second)
			f.Log(d)
			key := keyPrefix + d[1].(string)
			f.command("del", key)
			f.command(append([]any{d[0], key}, d[2:]...)...)
			f.after(4 * time.Second)
			wantOrder(f, waiters)
			leave(inside[0])
			f.after(4 * time.Second)
			waiters[0].enters()
			f.after(4 * time.Second)
			wantOrder(f, waiters[1:])
		}
	})
}

func TestALateRenewalEndsNoSessionAndRevivesNone(t *testing.T) {
	onBothStores(t, Rules{Capacity: 2, Session: 10 * time.Second}, func(f *fleet) {
		links := f.linkReplicas(2)
		cutOff, connected := f.lines[:1], f.lines[1:]
		stays, leaves := f.join(1, Admitted)[0], f.join(1, Admitted)[0]
		links[0].cut.Store(true)
		for f.lines = cutOff; connected[0].Status().Inside > 0; f.after(2 * time.Second) {
			stays.uses(nil)
			leaves.uses(nil)
		}
		f.lines = connected
		leave(leaves)
		links[0].cut.Store(false)
		f.after(time.Second)
		stays.uses(nil)
		if s := connected[0].Status(); s.Inside != 1 {
			f.Errorf("%d count as inside, and one is", s.Inside)
		}
	})
}

func TestLeasesWaitForAReplicaThatIsBrieflyCutOff(t *testing.T) {
	onRedis(t, Rules{Capacity: 1, Session: 3 * time.Second}, func(f *fleet) {
		links, both := f.linkReplicas(2), f.lines
		inside, waiter := f.join(1, Admitted)[0], f.join(1, Waiting)[0]
		links[0].cut.Store(true)
		for range 8 {
			f.lines = both[:1]
			inside.uses(nil)
			f.lines = both[1:]
			waiter.is(Waiting)
			f.after(time.Second)
		}
	})
}

func TestARateBoundsTheSeatsThatADeadReplicaMayHaveGiven(t *testing.T) {
	onBothStores(t, Rules{Capacity: 1000, Rate: 2}, func(f *fleet) {
		links := f.linkReplicas(2)
		f.lines = f.lines[:1]
		links[1].cut.Store(true)
		f.lose()
		f.after(7 * time.Second)
		if s := f.lines[0].Status(); s.Presumed < 2 || s.Presumed > 4 {
			f.Errorf("%d seats are presumed taken", s.Presumed)
		}
	})
}

func TestLeasesOutlastTheRenewalsThatDiedInAnOutage(t *testing.T) {
	onRedis(t, Rules{Capacity: 1, Session: time.Minute}, func(f *fleet) {
		links, both := f.linkReplicas(2), f.lines
		inside, waiter := f.join(1, Admitted)[0], f.join(1, Waiting)[0]
		f.down.Store(true)
		f.after(50 * time.Second)
		f.lines = both[:1]
		inside.uses(nil)
		links[0].cut.Store(true)
		f.down.Store(false)
		f.lines = both[1:]
		if wait := waiter.enters(); wait < time.Minute || wait > time.Minute+5*time.Second {
			f.Errorf("the seat was given after %v, and its token lasted a minute", wait)
		}
	})
}

func TestAnEmergencysSessionPassesOnALineBegunInError(t *testing.T) {
	onRedis(t, Rules{Capacity: 1}, func(f *fleet) {
		links := f.linkReplicas(1)
		f.join(1, Admitted)
		waiter, cutOff := f.join(1, Waiting)[0], f.lines
		links[0].cut.Store(true)
		f.lose()
		restarted := f.newReplica()
		_, err := cutOff[0].Open(f.Context(), 1, time.Minute, Briefing{})
		rig.Must(f.T, err)
		waiter.enters()
		f.after(time.Second)
		f.lines = []*Line{restarted}
		waiter.uses(nil)
	})
}

func TestASnapshotGivesNoAccountItsUsedPlaceBack(t *testing.T) {
	for _, leavesFirst := range []bool{true, false} {
		onRedis(t, Rules{Capacity: 1, RequireLogin: true}, func(f *fleet) {
			inside, buyer, next := f.join(1, Admitted)[0], f.join(1, Waiting)[0], f.join(1, Waiting)[0]
			restore := f.snapshot()
			leave(inside)
			buyer.is(Admitted)
			if leavesFirst {
				leave(buyer)
			}
			f.after(time.Second)
			restore()
			f.after(2 * time.Second)
			leave(buyer)
			buyer.ticket = ""
			for buyer.is(New); next.poll().State != Admitted; f.after(time.Second) {
				buyer.is(Waiting)
			}
		})
	}
}

func TestALateReportRestoresWhatAnEarlierOneLacked(t *testing.T) {
	for name, opensAt := range map[string]time.Time{"places": {}, "after a rush": {}, "the draw": opening.Add(-59 * time.Minute)} {
		t.Run(name, func(t *testing.T) {
			onRedis(t, Rules{Capacity: 1, OpensAt: opensAt}, func(f *fleet) {
				links, both := f.linkReplicas(2), f.lines
				var crowd []*visitor
				grow := func() {
					for range 8 {
						crowd = append(crowd, f.arrive().poll())
					}
				}
				order := func() (ahead []int64) {
					for _, v := range crowd {
						if v.token == "" && v.poll().Ahead != nil {
							ahead = append(ahead, *v.Ahead)
						}
					}
					return ahead
				}
				grow()
				f.after(time.Until(opening.Add(-59*time.Minute)) - time.Second)
				links[0].cut.Store(true)
				f.lines = both[1:]
				if opensAt.IsZero() {
					grow()
				}
				f.after(2 * time.Second)
				before := order()

				links[1].cut.Store(true)
				f.lose()
				links[0].cut.Store(false)
				f.after(7 * time.Second)
				if name == "after a rush" { // too many have joined meanwhile to be removed one by one
					f.outside(func() {
						const rush = `for i = 1, 30000 do redis.call('ZADD', KEYS[1], 100 + i, i) end return 1`
						rig.Must(t, f.redis.Eval(context.Background(), rush, []string{"test:v1:room:{sale}:places"}).Err())
					})
				}
				links[1].cut.Store(false)
				f.lines = both
				f.after(3 * time.Second)
				if after := order(); len(before) < 7 || !slices.Equal(before, after) {
					f.Errorf("the numbers ahead were %v, and are %v", before, after)
				}
				f.outside(func() {
					if n := f.redis.ZCard(context.Background(), "test:v1:room:{sale}:places").Val(); n > int64(len(crowd)) {
						t.Errorf("%d places are on record", n)
					}
				})
			})
		})
	}
}
