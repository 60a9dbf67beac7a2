package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// A handlerTransport answers in memory, so that a test can run on a fake clock.
type handlerTransport http.HandlerFunc

func (h handlerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	h(w, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return w.Result(), nil
}

// simulate plays a command against a handler, on a fake clock.
func simulate(t *testing.T, line string, handler handlerTransport) (r *result) {
	synctest.Test(t, func(t *testing.T) {
		cmd := command(func(o *options) error {
			target, err := newTarget(o)
			if err != nil {
				return err
			}
			r = play(t.Context(), o, target, handler, io.Discard)
			r.judge(o.thresholds, nil)
			return nil
		})
		cmd.SetArgs(strings.Fields(line))
		if err := cmd.Execute(); err != nil {
			t.Fatal(err)
		}
	})
	return r
}

// stalling answers nothing from the fourth second of the fake clock to the sixth.
func stalling(_ http.ResponseWriter, r *http.Request) {
	minute := time.Now().Truncate(time.Minute)
	if time.Since(minute) >= 4*time.Second {
		sleepUntil(r.Context(), minute.Add(6*time.Second))
	}
}

// A fifth of the requests are due in the stall, so the p90 is half of it. Timed
// from their sending, all but one of those behind a single slot would look instant.
func TestStallShowsInThePercentiles(t *testing.T) {
	for slots, capped := range map[int]bool{1000: false, 1: true} {
		r := simulate(t, fmt.Sprint("steady --rate 100 --duration 10s --in-flight ", slots), stalling)
		if l := r.Requests.Latency; r.Requests.Count != 1000 || l.P50 != 0 || l.P90 < 950 || l.P90 > 1050 || l.Max != 2000 {
			t.Errorf("%d slots: %d requests, with %+v", slots, r.Requests.Count, l)
		}
		if r.Harness.blames("in_flight") != capped || r.Harness.LateSends > 0 {
			t.Errorf("%d slots: %+v", slots, r.Harness)
		}
	}
}

func TestSilentTargetEndsInTime(t *testing.T) {
	r := simulate(t, "steady --rate 10 --duration 2s --timeout 3s", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	if r.Requests.count(failed, "timeout") != 20 || r.Requests.Latency.P50 != 3000 || r.Seconds > 5 || r.Harness.LateSends > 0 || r.Harness.blames("in_flight") {
		t.Errorf("got %+v", r)
	}
	if r.Origin.String() != "unknown" {
		t.Errorf("inferred %v fetches, though all or none may have reached the origin", r.Origin)
	}
}

func TestHarnessOwnsUp(t *testing.T) {
	var s saturation
	s.add(&exchange{lag: time.Second})
	s.add(&exchange{outcome: outcomeOfError(errors.Join(errors.New("dial"), syscall.EMFILE))})
	if h := s.result(0.95); !h.blames("late_sends") || !h.blames("sockets") || !h.blames("cpu") || h.blames("in_flight") {
		t.Errorf("got %+v", h)
	}
}

func TestVisitorFollowsTheProtocol(t *testing.T) {
	script := []struct{ want, header, body string }{
		{want: "00 poll", body: `{"state": "new", "ticket": "a"}`},
		{want: "00 poll a", body: `{"state": "waiting", "ticket": "b", "poll_seconds": 4}`},
		{want: "04 poll b", header: "Retry-After"},
		{want: "11 poll b", body: `{"state": "admitted", "token": "t"}`},
		{want: "11 checkout t", header: "Seawall-Token"},
		{want: "11 leave 7"},
	}
	r := simulate(t, "sale --visitors 1", func(w http.ResponseWriter, r *http.Request) {
		next := script[0]
		script = script[1:]
		call := r.URL.Path[strings.LastIndex(r.URL.Path, "/")+1:]
		got := fmt.Sprint(time.Now().Format("05 "), call, " ", r.Header.Get("Seawall-Ticket"), r.Header.Get("Seawall-Token"))
		if strings.TrimSpace(got) != next.want {
			t.Errorf("got %q, want %q", got, next.want)
		}
		if next.header != "" {
			w.Header().Set(next.header, "7") // seconds, or a renewed token
		}
		if next.header == "Retry-After" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		io.WriteString(w, next.body)
	})
	if len(script) > 0 || r.Line.Visitors[bought] != 1 || r.Line.Wait.Max != 11_000 {
		t.Errorf("got %+v", r.Line)
	}
}

func TestVisitsEnd(t *testing.T) {
	for answer, want := range map[string]visitResult{
		`{"state": "closed"}`:             closed,
		`{"state": "lapsed"}`:             lapsed,
		`{"state": "new", "ticket": "a"}`: stillWaiting,
		`{"state": "new"}`:                stillWaiting,
		`<h1>Welcome</h1>`:                turnedAway,
	} {
		r := simulate(t, "sale --visitors 1 --duration 10s", func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, answer) })
		if r.Line.Visitors[want] != 1 || r.Line.Calls.Count > 11 {
			t.Errorf("%s: got %+v", answer, r.Line)
		}
	}
}
