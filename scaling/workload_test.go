package scaling

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// A dial is a Source that the test turns. A negative count is a failure.
type dial chan float64

func (dial) subject() string { return "shop/shop" }

func (d dial) watch(ctx context.Context, _ *slog.Logger, report func(float64, error)) {
	for {
		select {
		case <-ctx.Done():
			return
		case n := <-d:
			if n < 0 {
				report(0, errors.New("blind"))
			} else {
				report(n, nil)
			}
		}
	}
}

func (d dial) set(n float64) {
	d <- n
	time.Sleep(2 * roundGap)
	synctest.Wait()
}

type fakeRoom struct {
	sync.Mutex
	demand Demand
	frozen bool // Redis no longer answers
	seats  int64
}

func (r *fakeRoom) Name() string { return "sale" }

func (r *fakeRoom) Demand() Demand {
	r.Lock()
	defer r.Unlock()
	if !r.frozen {
		r.demand.Read = time.Now()
	}
	return r.demand
}

func (r *fakeRoom) Supply(seats int64, _ float64) {
	r.Lock()
	defer r.Unlock()
	r.seats = seats
}

func (r *fakeRoom) change(do func()) {
	r.Lock()
	do()
	r.Unlock()
	time.Sleep(time.Second)
}

// play runs a workload that has seen a quiet minute with this many pods.
func play(t *testing.T, rules Rules, pods float64, script func(t *testing.T, w *Workload, pods dial)) {
	synctest.Test(t, func(t *testing.T) {
		d := make(dial, 1)
		d <- pods
		rules.Ready = d
		w := New(Options{Name: "shop", Rules: rules, Log: slog.New(slog.DiscardHandler)})
		defer w.Close()
		if s := w.Status(); s.Pods != int64(pods) || s.Active != (pods > 0) {
			t.Errorf("a fleet that has just started says %+v", s)
		}
		time.Sleep(activityWindow + time.Second)
		script(t, w, d)
	})
}

func want(t *testing.T, w *Workload, pods int64, active bool) {
	t.Helper()
	if s := w.Status(); s.Pods != pods || s.Active != active || s.Unknown != "" {
		t.Fatalf("want %d pods and active %t, got %+v", pods, active, s)
	}
}

func TestRequestsCountForAMinute(t *testing.T) {
	play(t, Rules{RatePerPod: 10}, 3, func(t *testing.T, w *Workload, _ dial) {
		want(t, w, 0, false)
		for range 20 * 95 {
			w.Count()
			time.Sleep(time.Second / 95)
		}
		want(t, w, 10, true)
		time.Sleep(activityWindow - time.Second)
		want(t, w, 0, true)
		time.Sleep(3 * time.Second)
		want(t, w, 0, false)
	})
}

func TestRateIsUnknownUntilItHasBeenMeasured(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := New(Options{Name: "shop", Rules: Rules{RatePerPod: 10}, Log: slog.New(slog.DiscardHandler)})
		defer w.Close()
		for range 95 {
			if s := w.Status(); s.Unknown == "" {
				t.Fatalf("got %+v", s)
			}
			w.Count()
			time.Sleep(10 * time.Millisecond)
		}
		time.Sleep(100 * time.Millisecond)
		want(t, w, 10, true)
	})
}

func TestOldReadingIsAnErrorAndNeverLower(t *testing.T) {
	room := &fakeRoom{demand: Demand{Capacity: 100}}
	play(t, Rules{VisitorsPerPod: 10, Activation: 5, Rooms: []Room{room}}, 2, func(t *testing.T, w *Workload, pods dial) {
		room.change(func() { room.demand.Inside = 5 })
		want(t, w, 1, false)
		room.change(func() { room.demand.Inside, room.demand.Waiting = 0, 1 })
		want(t, w, 1, true)
		room.change(func() { room.demand.Inside, room.demand.Waiting = 20, 1_000_000 })
		want(t, w, 10, true)

		pods.set(-1)
		room.change(func() {
			if room.seats != 20 {
				t.Errorf("without sight of the pods, the room has %d seats", room.seats)
			}
			room.demand, room.frozen = Demand{Read: time.Now(), Partial: true}, true
		})
		time.Sleep(activityWindow - 2*time.Second)
		want(t, w, 10, true)
		time.Sleep(3 * time.Second)
		if s := w.Status(); !strings.Contains(s.Unknown, "last read") || s.Ready.Problem != "blind" || s.Ready.AgeSeconds < 60 {
			t.Errorf("got %+v and %+v", s, s.Ready)
		}
		room.change(func() { room.demand.Partial, room.frozen = false, false })
		want(t, w, 0, false)
	})
}

func TestScheduleBeginsEarlyAndEnds(t *testing.T) {
	at := time.Date(2000, 1, 1, 10, 0, 0, 0, time.FixedZone("", 9*3600)) // an hour after synctest's clock starts
	play(t, Rules{Schedule: []Event{{At: at, Lead: 10 * time.Minute, For: 5 * time.Minute, Pods: 40}}}, 0, func(t *testing.T, w *Workload, _ dial) {
		for _, step := range []struct {
			second int
			pods   int64
		}{{-601, 0}, {-599, 40}, {299, 40}, {301, 0}} {
			time.Sleep(time.Until(at.Add(time.Duration(step.second) * time.Second)))
			want(t, w, step.pods, step.pods > 0)
		}
	})
}

func TestReleaseIsOrderedAndPaced(t *testing.T) {
	play(t, Rules{RatePerPod: 10, Hold: time.Minute, MaxHeld: 50, Settle: time.Second}, 0, func(t *testing.T, w *Workload, pods dial) {
		var mu sync.Mutex
		var order []int
		var times []time.Time
		for i := range 40 {
			ctx, hangUp := context.WithCancel(t.Context())
			go func() {
				defer hangUp()
				if w.Hold(ctx, nil) == nil {
					mu.Lock()
					defer mu.Unlock()
					order, times = append(order, i), append(times, time.Now())
				}
			}()
			if synctest.Wait(); i%4 == 0 {
				hangUp()
			}
		}
		want(t, w, 1, true)
		time.Sleep(5 * time.Second)
		pods.set(1) // for less than Settle
		pods.set(0)
		time.Sleep(5 * time.Second)
		ready := time.Now()
		pods.set(2)
		time.Sleep(10 * time.Second)

		mu.Lock()
		defer mu.Unlock()
		if len(order) != 30 || !slices.IsSorted(order) {
			t.Fatalf("released: %v", order)
		}
		if first, spread := times[0].Sub(ready), times[29].Sub(times[0]); first != time.Second || spread != 29*50*time.Millisecond {
			t.Errorf("the first went after %s, and the last %s later", first, spread)
		}
		if w.Cold() {
			t.Error("requests are still being held")
		}
	})
}

func TestQueueEndsThoughRequestsComeFasterThanThePace(t *testing.T) {
	play(t, Rules{RatePerPod: 10, Hold: 30 * time.Second, MaxHeld: 100}, 0, func(t *testing.T, w *Workload, pods dial) {
		var requests sync.WaitGroup
		defer requests.Wait()
		send := func(d time.Duration) {
			const gap = time.Second / 40
			for range d / gap {
				requests.Go(func() { _ = w.Hold(t.Context(), nil) })
				time.Sleep(gap)
			}
		}
		send(3 * time.Second)
		pods.set(1)
		if send(30 * time.Second); w.Held() < 99 {
			t.Errorf("only %d are held, so the pace has not been kept", w.Held())
		}
		if send(30 * time.Second); w.Cold() {
			t.Errorf("a minute after the pod came, %d are held", w.Held())
		}
	})
}

func TestColdStartEndsWithNoRequestHeld(t *testing.T) {
	for wait, offer := range map[time.Duration]bool{3 * time.Second: true, maxProxyLag: false} {
		play(t, Rules{Hold: time.Minute, MaxHeld: 1, Settle: 3 * time.Second}, 0, func(t *testing.T, w *Workload, pods dial) {
			if pods.set(1); offer {
				w.Offer(nil)
			}
			time.Sleep(wait - time.Second)
			before := w.Cold()
			if time.Sleep(2 * time.Second); !before || w.Cold() {
				t.Errorf("around %s, cold went from %t to %t", wait, before, w.Cold())
			}
		})
	}
}

func TestCheckThatCannotTellFallsBackOnSettle(t *testing.T) {
	for wait, check := range map[time.Duration]Check{
		0:               func(context.Context) (bool, error) { return true, nil },
		3 * time.Second: func(context.Context) (bool, error) { return false, errors.New("lost") },
		maxProxyLag:     func(context.Context) (bool, error) { return false, nil },
	} {
		play(t, Rules{Hold: time.Minute, MaxHeld: 1, Settle: 3 * time.Second}, 0, func(t *testing.T, w *Workload, pods dial) {
			pods <- 1
			ready := time.Now()
			if err := w.Hold(t.Context(), check); err != nil || time.Since(ready) != wait {
				t.Errorf("got %v after %s, want %s", err, time.Since(ready), wait)
			}
		})
	}
}

// However a guard's value jumps about, the share is never above what the value
// allows, and never climbs faster than Recovery.
func TestThrottleFallsAtOnceAndClimbsSlowly(t *testing.T) {
	const recovery = 30 * time.Second
	guard := Guard{Slow: 0.6, Max: 0.8}
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		var th throttle
		now, last, value := time.Now(), 1.0, 0.0
		for range 500 {
			if now = now.Add(roundEvery); random.IntN(30) == 0 {
				value = random.Float64()
			}
			allowed, state := guard.judge(reading{Value: value, At: now})
			frozen := th.Ceiling > 0 || state == "stopping"
			th.step(now, recovery, allowed, state == "stopping", 3)
			share := th.share(now, recovery)
			expected := min(allowed, last+float64(roundEvery)/float64(recovery))
			if share > expected+1e-6 || share < expected-1e-6 || (th.Ceiling == 3) != (frozen && share < 1) {
				t.Fatalf("seed %d: at %g, the share went from %g to %g, with the ceiling %d", seed, value, last, share, th.Ceiling)
			}
			last = share
		}
	}
}
