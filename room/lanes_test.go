package room

import (
	"math/rand/v2"
	"testing"
	"time"
)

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
