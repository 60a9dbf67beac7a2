package admin

import (
	_ "embed"
	"net/http"

	"seawall/buffer/backlog"
	"seawall/internal/services"
	"seawall/scaling"
)

//go:embed status.html
var statusHTML []byte

func statusPage(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = w.Write(statusHTML)
}

// status serves what the page draws: the rooms, the workloads, the backlogs, and this replica's
// counters, each summed by one label.
func (s server) status(w http.ResponseWriter, _ *http.Request) {
	families, err := s.Services.Metrics.Registry.Gather()
	if err != nil {
		reply(w, http.StatusInternalServerError, Problem{Detail: err.Error()})
		return
	}
	body := struct {
		Degraded  []services.Degradation        `json:"degraded"`
		Rooms     []services.RoomStatus         `json:"rooms"`
		Workloads []scaling.Status              `json:"workloads"`
		Buffers   []backlog.Status              `json:"buffers"`
		Counters  map[string]map[string]float64 `json:"counters"`
	}{
		s.Degraded(), s.Services.Rooms(), s.Services.Workloads(), s.Services.Backlogs(),
		map[string]map[string]float64{"requests": {}, "limits": {}, "cache": {}},
	}
	groups := map[string]string{
		"seawall_requests_total":      "requests",
		"seawall_limit_checks_total":  "limits",
		"seawall_cache_lookups_total": "cache",
	}
	for _, family := range families {
		sums := body.Counters[groups[family.GetName()]]
		for _, metric := range family.GetMetric() {
			for _, label := range metric.GetLabel() {
				if sums != nil && (label.GetName() == "outcome" || label.GetName() == "result") {
					sums[label.GetValue()] += metric.GetCounter().GetValue()
				}
			}
		}
	}
	reply(w, http.StatusOK, body)
}
