package scaling

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
)

// newGuardedReplica returns a reconciler whose rounds the test runs, through guardRound.
func newGuardedReplica(rules Rules, now time.Time) *reconciler {
	w := new(Workload)
	w.rules.Store(&setup{rules, new(sensors)})
	r := newReconciler(w)
	r.started = now
	return r
}

// guardRound applies readings, of which a negative one is a failure. It returns the replica's next report.
func guardRound(r *reconciler, now time.Time, values map[string]float64, others ...*report) (*view, *report) {
	own := &report{Sent: now, Guards: map[string]reading{}}
	for name, value := range values {
		if own.Guards[name] = (reading{Value: value, At: now}); value < 0 {
			own.Guards[name] = reading{Problem: "blind"}
		}
	}
	v := new(view)
	r.applyGuards(v, &r.rules.Load().Rules, now, append([]*report{own}, others...))
	own.Throttle, own.Shares, own.Peak = r.guards.throttle, r.guards.shares, r.peakPods
	return v, own
}

// Whatever a guard read before, and however often replicas restart, admission does not rise
// and the ceiling does not move while the guard is unknown.
func TestBlindGuardLetsNoMoreIn(t *testing.T) {
	rules := Rules{Recovery: 10 * time.Second, Guards: []Guard{{Name: "db", Slow: 0.6, Max: 0.8}}}
	blindStops := 0
	for seed := range uint64(200) {
		random, now := rand.New(rand.NewPCG(seed, 0)), time.Now()
		n := 1 + random.IntN(3)
		replicas, reports, views := make([]*reconciler, n), make([]*report, n), make([]*view, n)
		var checkpoint *report
		value, blindRounds, most := 0.0, 0, 1.0
		for round := range 300 {
			if now = now.Add(roundEvery); random.IntN(10) == 0 {
				value = []float64{-1, -1, 0.1, 0.9, random.Float64()}[random.IntN(5)]
			}
			if blindRounds++; value >= 0 {
				blindRounds = 0
			}
			if random.IntN(60) == 0 { // all are down for a while
				clear(replicas)
				clear(reports)
				now = now.Add(time.Duration(random.IntN(600)) * time.Second)
			} else if random.IntN(20) == 0 {
				replicas[random.IntN(n)] = nil
			}
			// For one round, a replica may still use another's last reading.
			allBlind := blindRounds >= min(n, 2) && round > 0
			for i := range replicas {
				if replicas[i] == nil {
					replicas[i] = newGuardedReplica(rules, now)
					replicas[i].resume(checkpoint, now)
				}
				r, was := replicas[i], views[i]
				if r.pods = (reading{Value: 8, At: now}); value < 0 {
					r.pods.Value = 0
				}
				var others []*report
				for j, other := range reports {
					if j != i && other != nil {
						others = append(others, other)
					}
				}
				views[i], reports[i] = guardRound(r, now, map[string]float64{"db": value}, others...)
				checkpoint = reports[i]
				if v := views[i]; !allBlind {
					most = v.Share
				} else {
					// With several replicas, their shares differ by up to a round's climb.
					if v.Share > min(most+float64(min(n-1, 1))*0.05, unknownShare)+1e-6 || was.Share < 0.9 && was.Ceiling > 0 && v.Ceiling != was.Ceiling {
						t.Fatalf("seed %d, round %d: %g and %d became %g and %d", seed, round, was.Share, was.Ceiling, v.Share, v.Ceiling)
					}
					if v.Share == 0 && v.Ceiling == 8 {
						blindStops++
					}
				}
			}
		}
	}
	if blindStops == 0 {
		t.Error("no guard went blind during a stop")
	}
}

func TestBlindGuardDoesNotHoldBackAnothersRecovery(t *testing.T) {
	now := time.Now()
	r := newGuardedReplica(Rules{Recovery: 10 * time.Second, Guards: []Guard{{Name: "db", Slow: 1, Max: 1}, {Name: "queue", Slow: 1, Max: 1}}}, now)
	r.resume(nil, now)
	for _, step := range []struct{ db, queue, share float64 }{{0, 0, 1}, {-1, 0, 0.5}, {-1, 2, 0}, {-1, 0, 0.5}, {2, 0, 0}, {-1, 0, 0}, {0, 0, 1}} {
		var v *view
		for range 30 {
			now = now.Add(roundEvery)
			v, _ = guardRound(r, now, map[string]float64{"db": step.db, "queue": step.queue})
		}
		if v.Share != step.share {
			t.Fatalf("%+v: the share is %g", step, v.Share)
		}
	}
}

func TestWarningsMakeAnAnswerPartial(t *testing.T) {
	for _, c := range []struct {
		value   model.SampleValue
		warning string
		want    string
	}{
		{0.7, "a store is down", "0.7 the answer is partial: a store is down"},
		{0.9, "a store is down", "0.9 <nil>"},
		{0.1, "PromQL info: metric might not be a counter", "0.1 <nil>"},
	} {
		value, err := (&Guard{Max: 0.8}).worst(model.Vector{{Value: c.value}}, v1.Warnings{c.warning})
		if got := fmt.Sprint(value, " ", err); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

// A replica starts during a stop, with 40 visitors inside at 5 a pod, and one pod still ready.
func TestStopAtTheStartKeepsThePodsInUse(t *testing.T) {
	saved := func(format int, age time.Duration) string {
		return fmt.Sprintf(`{"format": %d, "report": {"sent": %[2]q, "throttle": {"zero": %[2]q, "ceiling": 11}, "guard_shares": {"db": 0}}}`,
			format, time.Now().Add(-age).Format(time.RFC3339))
	}
	prometheus := startEchoingPrometheus(t)
	for name, c := range map[string]struct {
		file    string
		counted bool
		want    int64
	}{
		"an empty file":                 {"", true, 8},
		"an empty file, and no count":   {"", false, 8},
		"a file that is cut short":      {saved(1, 0)[:40], true, 8},
		"a file without a report":       {`{"format": 1}`, true, 8},
		"a later format":                {saved(2, 0), true, 8},
		"a file from long ago":          {saved(1, 2*time.Hour), true, 8},
		"a good file":                   {saved(1, 10*time.Minute), true, 11},
		"a clock that has stepped back": {saved(1, -time.Hour), true, 11},
	} {
		path := filepath.Join(t.TempDir(), "shop.json")
		if err := os.WriteFile(path, []byte(c.file), 0o600); err != nil {
			t.Fatal(err)
		}
		rules := Rules{
			VisitorsPerPod: 5, Rooms: []Room{&fakeRoom{demand: Demand{Inside: 40, Waiting: 100}}},
			Recovery: time.Minute, Guards: []Guard{{Name: "db", Prometheus: prometheus, Query: "2", Max: 1}},
		}
		if c.counted {
			rules.Ready = dialAt(1)
		}
		w := New(Options{Name: "shop", Rules: rules, Log: slog.New(slog.DiscardHandler), StateFile: path})
		if s := w.Status(); s.Pods != c.want || s.Share != 0 {
			t.Errorf("%s: want %d pods, got %+v", name, c.want, s)
		}
		w.Close()
	}
}
