package scaling

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

func TestGuardJudgesOnlyItsOwnQuery(t *testing.T) {
	// Each query is a number, and gives itself.
	prometheus := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(3 * roundGap)
		fmt.Fprintf(w, `{"data": {"resultType": "scalar", "result": [1, %q]}}`, r.FormValue("query"))
	}))
	t.Cleanup(prometheus.Close)
	rules := func(query string, most float64) Rules {
		return Rules{Recovery: time.Hour, Guards: []Guard{{Name: "db", Prometheus: prometheus.URL, Query: query, Slow: most, Max: most}}}
	}
	board := new(fakeBoard)
	w, _ := board.join(t, rules("10", 80))
	w.Configure(rules("0.1", 0.8))
	board.join(t, rules("10", 80)) // its file is still the old one, and its reading is newer
	for range 2 {
		<-w.Changed()
	}
	if s := w.Status(); s.Share != 1 || s.Ceiling != 0 || s.Guards[0].Value != 0.1 {
		t.Errorf("got %+v", s)
	}
}
