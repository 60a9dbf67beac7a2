package admin

import (
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"seawall/buffer/backlog"
	"seawall/internal/page"
	"seawall/internal/services"
	"seawall/scaling"
)

type statusBody struct {
	// Replica says whose Degraded, Origin and Counters these are. The rest is the fleet's.
	Replica   string                        `json:"replica"`
	Time      time.Time                     `json:"time"`
	Degraded  []services.Degradation        `json:"degraded"`
	Origin    services.OriginHealth         `json:"origin"`
	Counters  map[string]map[string]float64 `json:"counters"`
	Rooms     []services.RoomStatus         `json:"rooms,omitzero"`
	Workloads []scaling.Status              `json:"workloads"`
	Buffers   []backlog.Status              `json:"buffers"`
	// Languages are those of Seawall's own pages.
	Languages []string `json:"languages"`
}

// status serves the state of the replica and its fleet. With rooms=false it leaves out the rooms.
func (s server) status(w http.ResponseWriter, r *http.Request) {
	host, _ := os.Hostname() // the process's id still tells replicas apart
	now := time.Now()
	body := statusBody{
		Replica: fmt.Sprintf("%s/%d", host, os.Getpid()), Time: now.UTC(), Degraded: s.Degraded(), Origin: s.Services.Origin.Health(now),
		Workloads: s.Services.Workloads(), Buffers: s.Services.Backlogs(), Languages: page.Languages(),
		Counters: map[string]map[string]float64{},
	}
	if r.FormValue("rooms") != "false" {
		body.Rooms = append([]services.RoomStatus{}, s.Services.Rooms()...)
	}
	m := s.Services.Metrics
	for group, counters := range map[string]prometheus.Collector{"requests": m.Requests, "limits": m.LimitChecks, "cache": m.CacheLookups} {
		var err error
		if body.Counters[group], err = sumByOutcome(counters); err != nil {
			reply(w, http.StatusInternalServerError, Problem{Detail: err.Error()})
			return
		}
	}
	reply(w, http.StatusOK, body)
}

// sumByOutcome sums counters by their outcome or result. It gathers them alone, since the
// process's own registry would also compute every room's gauges.
func sumByOutcome(counters prometheus.Collector) (map[string]float64, error) {
	registry := prometheus.NewRegistry()
	if err := registry.Register(counters); err != nil {
		return nil, err
	}
	families, err := registry.Gather()
	sums := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			for _, label := range metric.GetLabel() {
				if label.GetName() == "outcome" || label.GetName() == "result" {
					sums[label.GetValue()] += metric.GetCounter().GetValue()
				}
			}
		}
	}
	return sums, err
}
