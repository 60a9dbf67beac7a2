package room

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"seawall/internal/test/rig"
)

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
