package main

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"
)

// These need exact latencies, and so run on a fake clock.

func TestQuickRefusalsDoNotHideSlowSuccesses(t *testing.T) {
	var requests atomic.Int64
	r := simulate(t, "steady --rate 100 --duration 10s --max-p99 1s", func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1)%500 == 0 {
			sleepUntil(r.Context(), time.Now().Add(5*time.Second))
			return
		}
		w.Header().Set("Seawall-Reason", "rate_limited")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	if r.Requests.Latency.P99 > 1000 || r.verdictOn("max-p99") != fail {
		t.Errorf("all requests have %+v, and the thresholds are %+v", r.Requests.Latency, r.Thresholds)
	}
}

func TestALoadThatTheHarnessHeldBackDoesNotPass(t *testing.T) {
	for slots, want := range map[string]verdict{"1": unknown, "10": pass} {
		r := simulate(t, "stampede --visitors 10 --max-errors 0% --in-flight "+slots, func(_ http.ResponseWriter, r *http.Request) {
			sleepUntil(r.Context(), time.Now().Add(time.Millisecond))
		})
		if r.verdictOn("load") != want || r.verdictOn("max-errors") != want || r.Verdict != want {
			t.Errorf("%s slots: got %+v and %+v", slots, r.Checks, r.Thresholds)
		}
	}
}

func TestOnlyRequestsThatAreFarTooLateAreHeldBack(t *testing.T) {
	rec := newRecorder(time.Now(), time.Second, 10*time.Second)
	for _, x := range []*exchange{{lag: 100 * time.Millisecond}, {lag: 2 * time.Second}, {outcome: outcome{unsent, noSocket}}} {
		rec.call(x)
	}
	if h := rec.result(0).Harness; h.HeldBack != 2 {
		t.Errorf("got %+v", h)
	}
}
