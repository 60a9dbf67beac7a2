package room

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"seawall/internal/test/rig"
	"seawall/room/internal/linestate"
)

// The estimates of each sale count from when its first buyers have left, since until then
// nothing tells how long they stay. A room whose sessions idle out is known from the start.
func TestEstimatesAreRightAndSteady(t *testing.T) {
	const stay = 10 * time.Second
	after := func(changes ...func(*Settings)) func(*fleet) {
		return func(f *fleet) {
			time.Sleep(2 * stay)
			for _, change := range changes {
				time.Sleep(stay)
				if err := f.next().Steer(f.Context(), change); err != nil {
					f.Error(err)
				}
			}
			time.Sleep(time.Second)
		}
	}
	capacity := func(n int64) func(*Settings) { return func(s *Settings) { s.Capacity = n } }
	for name, s := range map[string]sale{
		"rate":           {rules: Rules{Rate: 3}, visitors: 150, stay: about(0)},
		"buyers":         {rules: Rules{Capacity: 20}, visitors: 160, stay: about(stay), meanwhile: after()},
		"idlers":         {rules: Rules{Capacity: 30, Session: 30 * time.Second}, visitors: 120, stay: about(time.Second), idlers: 1},
		"no-shows":       {rules: Rules{Capacity: 30}, visitors: 330, stay: about(stay), noShows: 0.3, meanwhile: after(capacity(30))},
		"a pause":        {rules: Rules{Capacity: 20}, visitors: 170, stay: about(stay), meanwhile: after(toMode(Paused), toMode(Running))},
		"more capacity":  {rules: Rules{Capacity: 10}, visitors: 170, stay: about(stay), meanwhile: after(capacity(30))},
		"lower capacity": {rules: Rules{Capacity: 30}, visitors: 170, stay: about(stay), meanwhile: after(capacity(10))},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, &store{backend: new(linestate.Memory), outside: func(f func()) { f() }}, s.rules, func(f *fleet) {
				r := f.sell(s, 1)
				f.Log(r)
				if percentile(r.errors, 50) > 0.2 || r.shareInRange() < 0.85 || percentile(r.moves, 90) > 2.5 {
					f.Errorf("the estimates have %v", r)
				}
			})
		})
	}
}

func TestAGuessIsNotShownAsAnEstimate(t *testing.T) {
	for name, c := range map[string]struct {
		learn func(f *fleet, inside []*visitor)
		want  time.Duration
	}{
		"buyers leave": {func(f *fleet, inside []*visitor) { f.after(time.Minute); leave(inside[:2]...) }, 30 * time.Second},
		"none leaves":  {func(f *fleet, _ []*visitor) { f.after(3 * time.Minute) }, 410 * time.Second}, // the rest of a session
	} {
		t.Run(name, func(t *testing.T) {
			onBothStores(t, Rules{Capacity: 20}, func(f *fleet) {
				inside, waiters := f.join(20, Admitted), f.join(3, Waiting)
				f.after(10 * time.Second)
				if a := waiters[2].is(Waiting); a.Wait != 0 || a.Paused || *a.Ahead != 2 {
					f.Errorf("before anyone has left, the answer is %+v", a.Answer)
				}
				c.learn(f, inside)
				if a := waiters[2].is(Waiting); a.Wait == 0 || (a.Wait-c.want).Abs() > 30*time.Second {
					f.Errorf("the estimate is %v, want about %v", a.Wait, c.want)
				}
			})
		})
	}
}

func TestAWaitForTheRateIsKnownAtOnce(t *testing.T) {
	onBothStores(t, Rules{Capacity: 100, Rate: 1}, func(f *fleet) {
		f.join(1, Admitted)
		last := f.join(30, Waiting)[29]
		f.after(500 * time.Millisecond)
		last.isToldAbout(30*time.Second, 2*time.Second)
	})
}

// sellSlowly lets four visitors through a room of one seat, in 20 s each, and returns the
// last of the five who then wait behind a fifth. That one has about 105 s to go.
func (f *fleet) sellSlowly() (last *visitor) {
	visitors := append(f.join(1, Admitted), f.join(9, Waiting)...)
	for i := range 4 {
		f.after(20 * time.Second)
		leave(visitors[i])
		visitors[i+1].enters()
	}
	return visitors[9]
}

func (v *visitor) isToldAbout(want, margin time.Duration) {
	v.f.Helper()
	for range v.f.lines {
		if v.is(Waiting); (v.Wait - want).Abs() > margin {
			v.f.Errorf("the estimate is %v, want about %v", v.Wait, want)
		}
	}
}

func TestAReplicaThatHasJustStartedEstimatesAsTheOthers(t *testing.T) {
	onBothStores(t, Rules{Capacity: 1}, func(f *fleet) {
		last := f.sellSlowly()
		f.after(2 * time.Second)
		last.isToldAbout(105*time.Second, 30*time.Second)
		f.lines = append(f.lines, f.newReplica())
		last.isToldAbout(last.Wait, time.Second)
	})
}

func TestThePaceOutlivesALossButNotAReset(t *testing.T) {
	onBothStores(t, Rules{Capacity: 1}, func(f *fleet) {
		last := f.sellSlowly()
		f.lose()
		f.after(3 * time.Second)
		f.lines = append(f.lines, f.newReplica())
		last.isToldAbout(105*time.Second, 30*time.Second)

		rig.Must(f.T, f.next().Reset(f.Context()))
		f.after(time.Second)
		f.join(1, Admitted)
		first := f.join(1, Waiting)[0]
		f.after(time.Second)
		first.isToldAbout(f.rules.Session, time.Minute)
	})
}

func TestALineWithoutAUsablePaceGoesOn(t *testing.T) {
	for name, edit := range map[string]func(state map[string]any){
		"of version 1": func(state map[string]any) { delete(state, "pace"); delete(state, "stays") },
		"damaged":      func(state map[string]any) { state["pace"], state["stays"] = `{"inside": 7`, "x " },
	} {
		t.Run(name, func(t *testing.T) {
			onRedis(t, Rules{Capacity: 1}, func(f *fleet) {
				inside, waiters := f.join(1, Admitted)[0], f.join(3, Waiting)
				f.after(100 * time.Millisecond) // no batch is under way
				var state map[string]any
				rig.Must(f.T, json.Unmarshal(fmt.Append(nil, f.command("get", keyPrefix+"state")), &state))
				edit(state)
				text, err := json.Marshal(state)
				rig.Must(f.T, err)
				f.command("set", keyPrefix+"state", string(text))

				f.after(20 * time.Second)
				leave(inside)
				waiters[0].is(Admitted)
				f.after(2 * time.Second)
				wantOrder(f, waiters[1:])
				waiters[2].isToldAbout(45*time.Second, 25*time.Second)
				if got := f.lines[0].view.Load().Generation; got != int64(state["generation"].(float64)) {
					f.Error("the line was taken for lost")
				}
			})
		})
	}
}

func TestThePaceStaysSmall(t *testing.T) {
	onBothStores(t, Rules{Capacity: 500}, func(f *fleet) {
		var inside []*visitor
		for range 100 {
			inside = append(inside, f.join(3, Admitted)...)
			f.after(time.Second)
		}
		size := func() int { v := f.lines[0].view.Load(); return len(v.Pace) + len(v.Stays) }
		full := size()
		for _, v := range inside {
			v.leave()
		}
		f.after(0)
		if full == 0 || max(full, size()) > 3500 {
			f.Errorf("the pace has %d bytes, and %d when all leave", full, size())
		}
		f.after(3 * time.Second)
		if v := f.lines[0].view.Load(); v.Stays != "" || len(v.pace.Inside) > 0 {
			f.Errorf("an empty room has the stays %q, and the cohorts %v", v.Stays, v.pace.Inside)
		}
	})
}
