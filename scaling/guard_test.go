package scaling

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

// startEchoingPrometheus returns the URL of a server at which each query is a number, and gives itself.
func startEchoingPrometheus(t *testing.T) string {
	prometheus := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(3 * roundGap)
		fmt.Fprintf(w, `{"data": {"resultType": "scalar", "result": [1, %q]}}`, r.FormValue("query"))
	}))
	t.Cleanup(prometheus.Close)
	return prometheus.URL
}

func TestGuardJudgesOnlyItsOwnQuery(t *testing.T) {
	prometheus := startEchoingPrometheus(t)
	rules := func(query string, most float64) Rules {
		return Rules{Recovery: time.Hour, Guards: []Guard{{Name: "db", Prometheus: prometheus, Query: query, Slow: most, Max: most}}}
	}
	store := new(fakeStore)
	w, _ := store.join(t, rules("10", 80))
	w.Configure(rules("0.1", 0.8))
	store.join(t, rules("10", 80)) // its file is still the old one, and its reading is newer
	for range 2 {
		<-w.Changed()
	}
	if s := w.Status(); s.Share != 1 || s.Ceiling != 0 || s.Guards[0].Value != 0.1 {
		t.Errorf("got %+v", s)
	}
}

func TestGuardBehindAGateway(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /real/api/v1/query", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"data": {"resultType": "scalar", "result": [1, %q]}}`, r.FormValue("query"))
	})
	for _, status := range []int{http.StatusMovedPermanently, http.StatusPermanentRedirect} {
		mux.HandleFunc(fmt.Sprintf("/%d/", status), func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/real/api/v1/query?"+r.URL.RawQuery, status)
		})
	}
	mux.HandleFunc("/other/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"status": "ok"}`) })
	gateway := httptest.NewServer(mux)
	t.Cleanup(gateway.Close)

	for path, want := range map[string]string{
		"/real": "7 <nil>", "/301": "7 <nil>", "/308": "7 <nil>", "/other": "0 the answer is not a result of Prometheus's API",
	} {
		ctx, stop := context.WithCancel(t.Context())
		var got string
		(&Guard{Prometheus: gateway.URL + path, Query: "7"}).watch(ctx, slog.Default(), func(value float64, err error) {
			got = fmt.Sprint(value, " ", err)
			stop()
		})
		if got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func TestStopNeitherScalesInNorCreepsOut(t *testing.T) {
	rules := &Rules{Recovery: 30 * time.Second, Guards: []Guard{{Name: "db", Slow: 60, Max: 80}}}
	r, now := newReconciler(new(Workload)), time.Now()
	for _, step := range []struct {
		what         string
		lasts        time.Duration
		ready, value float64
		ceiling      int64
	}{
		{"an earlier crowd", time.Minute, 90, 10, 0},
		{"health", 2 * time.Minute, 40, 10, 0},
		{"pods fail with the database", 20 * time.Second, 0, 10, 0},
		{"the guard sees it", time.Minute, 0, 90, 40},
		{"a pod was starting already", 2 * time.Minute, 41, 90, 41},
		{"a rollout's surge", time.Minute, 50, 90, 41},
		{"recovery", time.Minute, 41, 10, 0},
	} {
		v := new(view)
		for range step.lasts / roundEvery {
			now = now.Add(roundEvery)
			r.pods = reading{Value: step.ready, At: now}
			r.applyGuards(v, rules, now, []*report{{Guards: map[string]reading{"db": {Value: step.value, At: now}}}})
		}
		if v.Ceiling != step.ceiling {
			t.Errorf("%s: the ceiling is %d, want %d", step.what, v.Ceiling, step.ceiling)
		}
	}
}

func TestGuardLogsIn(t *testing.T) {
	prometheus := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); (user != "me" || password != "a/b:c") && r.Header.Get("Authorization") != "Bearer t" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, `{"data": {"resultType": "scalar", "result": [1, "7"]}}`)
	}))
	t.Cleanup(prometheus.Close)
	for g, known := range map[Guard]bool{{Username: "me", Password: "a/b:c"}: true, {Token: "t"}: true, {}: false} {
		ctx, stop := context.WithCancel(t.Context())
		g.Prometheus, g.Query = prometheus.URL, "7"
		g.watch(ctx, slog.Default(), func(_ float64, err error) {
			stop()
			if (err == nil) != known {
				t.Errorf("%+v: got %v", g, err)
			}
		})
	}
}
