package scaling

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func dialAt(pods float64) dial {
	d := make(dial, 1)
	d <- pods
	return d
}

func TestEventOutlastsRedis(t *testing.T) {
	for name, c := range map[string]struct {
		waiting int64
		ready   float64 // negative for a workload whose pods are not counted
		want    int64   // for such a workload, 40 and 55 are raised past the HPA's tolerance
	}{
		"the event alone":      {0, -1, 43},
		"its pods are ready":   {0, 40, 40},
		"more demand before":   {550, -1, 60},
		"more pods than asked": {0, 60, 60},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				room := &fakeRoom{demand: Demand{Waiting: c.waiting}}
				rules := Rules{VisitorsPerPod: 10, Rooms: []Room{room}, Schedule: []Event{{At: time.Now().Add(5 * time.Minute), For: time.Hour, Pods: 40}}}
				if c.ready >= 0 {
					rules.Ready = dialAt(c.ready)
				}
				w, link := new(fakeStore).join(t, rules)
				time.Sleep(2 * time.Minute)
				link.down.Store(true)
				room.change(func() { room.demand, room.frozen = Demand{Read: time.Now(), Partial: true}, true })
				time.Sleep(10 * time.Minute)
				want(t, w, c.want, true)
				if time.Sleep(time.Hour); w.Status().Unknown == "" {
					t.Errorf("after the event, got %+v", w.Status())
				}
			})
		})
	}
}

// Either replica may be the one that cannot reach Redis.
func TestRequestsHeldOutOfSightGetAPod(t *testing.T) {
	for name, c := range map[string]struct {
		askedIsCut, holderIsCut bool
		lasts                   time.Duration
	}{
		"both":       {true, true, 10 * time.Minute},
		"the asked":  {true, false, 10 * time.Minute},
		"the holder": {false, true, 50 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := new(fakeStore)
				asked, askedLink := store.join(t, Rules{Ready: dialAt(0), Hold: time.Hour, MaxHeld: 1})
				holder, holderLink := store.join(t, Rules{Ready: dialAt(0), Hold: time.Hour, MaxHeld: 1})
				time.Sleep(2 * time.Minute)
				want(t, asked, 0, false)
				askedLink.down.Store(c.askedIsCut)
				holderLink.down.Store(c.holderIsCut)
				go holder.Hold(t.Context(), nil) //nolint:errcheck // it is held to the end
				time.Sleep(4 * time.Second)
				for range c.lasts / time.Second {
					want(t, asked, 1, true)
					time.Sleep(time.Second)
				}
			})
		})
	}
}

func TestNeitherARolloutNorOneLostRoundWakesAPod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := new(fakeStore)
		w, link := store.join(t, Rules{Ready: dialAt(0), Hold: time.Minute, MaxHeld: 1})
		other, _ := store.join(t, Rules{Ready: dialAt(0), Hold: time.Minute, MaxHeld: 1})
		time.Sleep(2*time.Minute + 100*time.Millisecond)
		other.Close()
		link.down.Store(true)
		time.Sleep(roundEvery)
		link.down.Store(false)
		for range 700 {
			want(t, w, 0, false)
			time.Sleep(100 * time.Millisecond)
		}
	})
}

func TestFaultsComeAndGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, pods := new(fakeStore), dialAt(2)
		w, link := store.join(t, Rules{Ready: pods})
		store.join(t, Rules{Ready: dialAt(2)})
		wantFaults := func(details ...string) {
			t.Helper()
			time.Sleep(5 * time.Second)
			faults := w.Status().Faults
			if !slices.EqualFunc(faults, details, func(f Fault, detail string) bool { return strings.Contains(fmt.Sprint(f), detail) }) {
				t.Fatalf("got %v, want %q", faults, details)
			}
		}
		wantFaults()
		pods.set(-1)
		wantFaults("pods_unknown this replica cannot count the pods of the workload shop, so it uses another replica's count: blind")
		link.down.Store(true)
		wantFaults("demand_unknown", "the last count stands")
		link.down.Store(false)
		pods.set(2)
		wantFaults()
	})
}

func TestReportsAgeByThisReplicasClock(t *testing.T) {
	now, written := time.Now(), time.Now()
	f := fleet{others: map[string]*report{}}
	read := func(ageInRedis time.Duration) (live int) {
		now = now.Add(roundEvery)
		other := &report{Sent: written}
		other.rebase(now.Add(-ageInRedis))
		f.note(now, map[string]*report{"other": other}, nil)
		alive, _ := f.split(&report{Sent: now})
		return len(alive) - 1
	}
	read(0)
	if written = written.Add(roundEvery); read(15*time.Second) != 1 {
		t.Error("after a step forward, a live replica seems silent")
	}
	for range silentAfter / roundEvery {
		read(0)
	}
	if read(0) != 0 {
		t.Error("after a step back, a silent replica seems alive")
	}
}
