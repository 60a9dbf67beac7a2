package services

import (
	"log/slog"
	"net/http/httptest"
	"strings"
	"testing"

	"seawall/internal/config"
	"seawall/internal/metrics"
	"seawall/internal/test/rig"
)

func TestPanicsOfAGoroutineAndOfAScrapeAreCounted(t *testing.T) {
	file, err := config.LoadWith("seawall.yaml", func(string) ([]byte, error) { return []byte("routes: [{cache: {ttl: 1s}}]"), nil })
	rig.Must(t, err)
	s, err := Start(file, metrics.New(), slog.New(slog.DiscardHandler))
	rig.Must(t, err)
	defer s.Close()
	scrapeShows := func(line string) bool {
		w := httptest.NewRecorder()
		s.Metrics.Handler().ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), "GET", "/", nil))
		return strings.Contains(w.Body.String(), line)
	}

	s.AfterStop(func() { panic("broken") })
	s.Stop()
	rig.Eventually(t, "the goroutine's panic is counted", func() bool { return scrapeShows("seawall_panics_total 1\n") })

	s.Metrics.Gauge("broken", "It panics.", func() float64 { panic("broken") })
	if !scrapeShows("seawall_cache_entries 0\n") || scrapeShows("seawall_panics_total 1\n") {
		t.Error("a gauge that panics has spoiled the scrape, or was not counted")
	}
}
