package main

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
)

// The visitor is admitted at 30 s. It is told 30 s, 36 s and 22 s, at 0 s, 10 s and 20 s.
func TestEstimatesAreComparedWithTheRealWait(t *testing.T) {
	answers := []string{
		`{"state": "new", "ticket": "a"}`,
		`{"state": "waiting", "poll_seconds": 10, "eta_seconds": 30, "eta_range": [21, 45]}`,
		`{"state": "waiting", "poll_seconds": 10, "eta_seconds": 26, "eta_range": [21, 39]}`,
		`{"state": "waiting", "poll_seconds": 5, "eta_seconds": 2, "eta_range": [1, 3]}`,
		`{"state": "waiting", "poll_seconds": 2, "paused": true}`,
		`{"state": "waiting", "poll_seconds": 3}`,
		`{"state": "admitted", "token": "t"}`, "", "",
	}
	r := simulate(t, "sale --visitors 1", func(w http.ResponseWriter, _ *http.Request) {
		io.WriteString(w, answers[0])
		answers = answers[1:]
	})
	e := r.Line.Estimates
	if e.Checked != 3 || e.Unchecked != 0 || e.Missing != 1 || *e.InRange != percentOf(1, 3) || *e.TooShort != percentOf(1, 3) {
		t.Errorf("got %+v", e)
	}
	if e.Error.P50 != 6000 || e.Error.Max != 8000 || e.ErrorShare.P50 != 30 || e.ErrorShare.Max != 80 {
		t.Errorf("the errors are %+v and %+v", e.Error, e.ErrorShare)
	}
	if e.Move.P50 != 10_000 || e.Move.Max != 14_000 || e.MoveShare.Max.String() != "53.8%" {
		t.Errorf("the moves are %+v and %+v", e.Move, e.MoveShare)
	}
	var summary strings.Builder
	if err := r.summarize(&summary); err != nil || !strings.Contains(summary.String(), "Of 3 estimates, 33.3% had the real wait in their range") {
		t.Errorf("the summary is %s, and the error %v", &summary, err)
	}
}

func TestEstimatesWithoutAnAdmissionAreUnchecked(t *testing.T) {
	r := simulate(t, "sale --visitors 1 --duration 10s", func(w http.ResponseWriter, _ *http.Request) {
		io.WriteString(w, `{"state": "waiting", "poll_seconds": 1, "eta_seconds": 1, "eta_range": [1, 2]}`)
	})
	if e := r.Line.Estimates; e.Checked != 0 || e.Unchecked != 10 || e.Error != nil || e.InRange != nil {
		t.Errorf("got %+v", e)
	}
}

func TestACrowdHasItsHabits(t *testing.T) {
	var leaves atomic.Int64
	r := simulate(t, "sale --visitors 1000 --rate 1000 --stay 20s --no-shows 30% --idlers 50%", func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/leave"):
			leaves.Add(1)
		case r.Header.Get("Seawall-Ticket") == "":
			io.WriteString(w, `{"state": "waiting", "ticket": "a"}`)
		default:
			io.WriteString(w, `{"state": "admitted", "token": "t"}`)
		}
	})
	if gone, left := r.Line.Visitors[noShow], leaves.Load(); gone < 260 || gone > 340 || left < 310 || left > 390 || r.Success().least != 100 {
		t.Errorf("%d did not show, %d left, and %v succeeded", gone, left, r.Success())
	}
	if r.Seconds < 30 || r.Seconds > 32 {
		t.Errorf("with stays of up to 30 s, the sale took %v s", r.Seconds)
	}
}
