package chaos

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"seawall/internal/test/rig"
)

// shared is what is too slow to start for each episode. Each has its own topic and series.
type shared struct {
	kafka      *rig.Kafka
	prometheus string   // its URL
	poolUse    sync.Map // the exporter's value for each episode, by name
	episodes   atomic.Int64
}

func startShared(t *testing.T) *shared {
	s := new(shared)
	dir, address := t.TempDir(), rig.FreeAddress(t)
	rig.Tool(t, "prometheus") // which skips a short test before anything has started
	exporter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for name, value := range s.poolUse.Range {
			fmt.Fprintf(w, "pool_use{episode=%q} %s\n", name, value)
		}
	}))
	t.Cleanup(exporter.Close)
	rig.WriteFile(t, filepath.Join(dir, "p.yaml"), fmt.Sprintf(
		"scrape_configs: [{job_name: db, scrape_interval: 500ms, static_configs: [{targets: [%q]}]}]", exporter.Listener.Addr()))
	rig.Run(t, "prometheus", address, "--config.file", filepath.Join(dir, "p.yaml"), "--storage.tsdb.path", dir, "--web.listen-address", address.Address)
	s.prometheus = "http://" + address.Address
	s.kafka = rig.StartKafka(t)
	return s
}

// A poolSeries is the series that one episode's guard reads.
type poolSeries struct {
	*shared
	t    *testing.T
	name string
}

// query rides out a scrape that a busy machine has failed, and so goes blind only some
// time after the series has gone.
func (g poolSeries) query() string {
	return fmt.Sprintf(`last_over_time(pool_use{episode=%q}[1500ms])`, g.name)
}

// export sets the value, or takes the series away if it is "". It returns once Prometheus says so.
func (g poolSeries) export(value string) {
	if g.poolUse.Store(g.name, value); value == "" {
		g.poolUse.Delete(g.name)
	}
	rig.Eventually(g.t, "Prometheus has the guard's value", func() bool {
		resp, err := http.Get(g.prometheus + "/api/v1/query?query=" + url.QueryEscape(g.query()))
		if err != nil {
			return false
		}
		defer resp.Body.Close()
		var answer struct {
			Data struct{ Result []struct{ Value [2]any } }
		}
		if json.NewDecoder(resp.Body).Decode(&answer) != nil {
			return false
		}
		series := answer.Data.Result
		return len(series) == 0 && value == "" || len(series) == 1 && series[0].Value[1] == value
	})
}
