package room

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"seawall/internal/test/rig"
	"seawall/room/report"
)

func (f *fleet) report(back int) report.Report {
	f.Helper()
	var all report.Archive
	for _, line := range f.lines { // a simulated fleet has no store for archives
		archive, err := line.Archive(f.Context())
		rig.Must(f.T, err)
		all = all.Merge(archive)
	}
	r, _ := all.Report("sale", back)
	return r
}

func (f *fleet) reports(joined, admitted, completed, gaveUp, inLine int64) {
	f.Helper()
	r := f.report(0)
	got, want := []int64{r.Joined, r.Admitted, r.Completed, r.GaveUp, r.InLine}, []int64{joined, admitted, completed, gaveUp, inLine}
	if !slices.Equal(got, want) {
		f.Errorf("joined, admitted, completed, gave up and in line are %v, want %v", got, want)
	}
}

func TestTheReportFollowsEachVisitor(t *testing.T) {
	onBothStores(t, Rules{Capacity: 2, Session: time.Minute, Lanes: []LaneRules{lane("fans", 0.5)}}, func(f *fleet) {
		inside, waiting := f.join(2, Admitted), f.join(4, Waiting)
		f.reports(6, 2, 0, 0, 4)

		waiting[0].giveUp()
		waiting[0].giveUp()
		inside[0].giveUp() // a browser leaves with its ticket too
		f.reports(6, 2, 0, 1, 3)

		waiting[1].code = "fans-1"
		waiting[1].is(Waiting)
		f.reports(6, 2, 0, 1, 3)

		leave(inside[0], inside[0])
		rig.Must(f.T, f.next().Revoke(f.Context(), inside[1].Visitor))
		waiting[1].enters()
		waiting[2].enters()
		leave(waiting[1])
		f.reports(6, 4, 2, 1, 1)

		f.after(5 * time.Minute) // one session runs out, and the last visitor never comes
		f.reports(6, 4, 2, 2, 0)
		if fans := f.report(0).Lanes[1]; fans.Name != "fans" || fans.Joined != 1 || fans.Admitted != 1 || fans.WaitSeconds.Measured != 1 {
			f.Errorf("the lane is %+v", fans)
		}

		rig.Must(f.T, f.next().Reset(f.Context()))
		f.after(time.Second)
		f.join(1, Admitted)
		f.reports(1, 1, 0, 0, 0)
		if last := f.report(1); last.Joined != 6 || last.Completed != 2 {
			f.Errorf("the sale before the reset is %+v", last.Visitors)
		}
	})
}

func TestTheReportSaysWhatHeldTheLineBack(t *testing.T) {
	onBothStores(t, Rules{Capacity: 1, OpensAt: opening}, func(f *fleet) {
		time.Sleep(time.Until(opening) - time.Minute)
		visitors := f.join(3, Early)
		f.after(61 * time.Second)
		admitted(visitors)
		f.after(40 * time.Second)
		f.steer(func(s *Settings) { s.Mode = Paused })
		f.after(19 * time.Second)
		f.down.Store(true)
		f.after(10 * time.Second)
		f.down.Store(false)
		f.after(time.Second)
		f.steer(func(s *Settings) { s.Mode = SoldOut })
		f.after(time.Minute)

		r := f.report(0)
		for cause, want := range map[string]float64{"opening": 60, "capacity": 41, "operator": 21, "redis": 10} {
			if got := r.HeldBackSeconds[cause]; math.Abs(got-want) > 1.5 {
				f.Errorf("%s held the line back for %v s, want %v", cause, got, want)
			}
		}
	})
}

// An observer counts what a crowd does, through restarts of replicas and a loss of the store. In half
// of the runs the lines rest whenever they can, and the crowd comes in waves with long pauses.
func TestTheReportAgreesWithAnObserver(t *testing.T) {
	for seed := range uint64(4) {
		rules := randomRules(rand.New(rand.NewPCG(seed, 6)))
		onBothStores(t, rules, func(f *fleet) {
			var (
				random    = rand.New(rand.NewPCG(seed, 7))
				crowd     sync.WaitGroup
				mu        sync.Mutex // guards the rest
				waits     []float64
				joined    int64
				completed int64
			)
			if seed%2 == 1 {
				defer f.letLinesRest()()
			}
			for wave := range 3 {
				for range 30 {
					time.Sleep(time.Duration(1+random.IntN(200)) * time.Millisecond)
					arrived, v, fate := time.Now(), f.arrive().poll(), random.IntN(6)
					joined++
					crowd.Go(func() {
						if v.State != Admitted && fate < 2 {
							if fate == 0 {
								v.giveUp()
							}
							return
						}
						if v.State != Admitted {
							v.enters()
						}
						mu.Lock()
						waits = append(waits, time.Since(arrived).Seconds())
						if fate != 5 {
							completed++
						}
						mu.Unlock()
						time.Sleep(2 * time.Second)
						if fate != 5 {
							v.leave()
						}
					})
				}
				crowd.Wait()
				f.after(4 * time.Minute)
				if wave == 1 && seed < 2 {
					f.report(0)
					f.lose()
					f.after(time.Minute)
				}
			}

			f.reports(joined, int64(len(waits)), completed, joined-int64(len(waits)), 0)
			slices.Sort(waits)
			if got, want := f.report(0).WaitSeconds, waits[(len(waits)*95+99)/100-1]; math.Abs(got.P95-want) > 0.021*want+0.01 {
				f.Errorf("seed %d: the waits are %+v, want a p95 of %v", seed, got, want)
			}
		})
	}
}

func TestALossAfterTheSaleChangesNoCount(t *testing.T) {
	onBothStores(t, Rules{Capacity: 2}, func(f *fleet) {
		f.join(2, Admitted)
		f.join(3, Waiting)[0].giveUp()
		f.steer(func(s *Settings) { s.Mode = SoldOut })
		f.reports(5, 2, 0, 1, 2)
		f.lose()
		f.after(time.Hour)
		f.reports(5, 2, 0, 1, 2)
	})
}

func TestALeaverCountsOnceInAShuffle(t *testing.T) {
	onBothStores(t, Rules{Capacity: 1, Session: time.Hour, OpensAt: opening}, func(f *fleet) {
		visitors := f.join(20, Early)
		f.after(time.Until(opening) + time.Second)
		admitted(visitors)
		f.after(5 * time.Minute)
		for _, v := range visitors {
			if v.State == Waiting && *v.Ahead%2 == 1 {
				v.giveUp()
			}
		}
		f.reports(20, 1, 0, 9, 10)
	})
}
