package main

import (
	"encoding/json"
	"fmt"
	"io"
	"time"
)

// format is the version of the JSON. It is raised when a member changes its meaning or is
// removed.
const format = 2

// A result is the JSON file. The summary and the report are drawn from it alone.
type result struct {
	Format         int               `json:"format"`
	Scenario       string            `json:"scenario"`
	Load           string            `json:"load"`
	Target         targetResult      `json:"target"`
	Started        time.Time         `json:"started"`
	Seconds        float64           `json:"seconds"`
	Interrupted    bool              `json:"interrupted"`
	Verdict        verdict           `json:"verdict"`
	Planned        int               `json:"planned"`
	Requests       traffic           `json:"requests"`
	SuccessLatency *latency          `json:"success_latency_ms"`
	Unanswered     int               `json:"unanswered"` // requests without a whole answer
	Line           *line             `json:"line,omitempty"`
	Script         *scriptResult     `json:"script,omitempty"`
	Origin         origin            `json:"origin"`
	Harness        harness           `json:"harness"`
	Checks         []check           `json:"checks"`
	Thresholds     []thresholdResult `json:"thresholds"`
	StepSeconds    float64           `json:"step_seconds"`
	Timeline       []step            `json:"timeline"`
}

type targetResult struct {
	Method  string   `json:"method"`
	URL     string   `json:"url"`
	Headers []string `json:"header_names,omitempty"`
	Local   bool     `json:"local"`
}

type traffic struct {
	Count    int             `json:"count"`
	Kinds    map[kind]int    `json:"kinds"`
	Latency  *latency        `json:"latency_ms"`
	Outcomes []outcomeResult `json:"outcomes"`
}

type outcomeResult struct {
	Kind    kind     `json:"kind"`
	Detail  string   `json:"detail"`
	Count   int      `json:"count"`
	Latency *latency `json:"latency_ms"`
}

type latency struct {
	P50  millis `json:"p50"`
	P90  millis `json:"p90"`
	P99  millis `json:"p99"`
	P999 millis `json:"p999"`
	Max  millis `json:"max"`
}

type line struct {
	Visitors  map[visitResult]int `json:"visitors"`
	Wait      *latency            `json:"wait_ms"`
	Calls     traffic             `json:"calls"`
	Estimates *estimates          `json:"estimates,omitempty"`
}

// estimates say how the estimates that visitors were shown compare with the waits that followed.
type estimates struct {
	Checked   int      `json:"checked"`
	Unchecked int      `json:"unchecked"` // those of visitors who were never admitted
	Missing   int      `json:"missing"`   // waiting answers that had none, and were not paused
	InRange   *percent `json:"in_range_percent"`
	TooShort  *percent `json:"too_short_percent"` // the wait outlasted the range
	// Error is the distance from the real wait, and ErrorShare is that as a share of the real wait.
	Error      *latency `json:"error_ms"`
	ErrorShare *spread  `json:"error_percent"`
	// Move is how far the foretold time of admission moved since the visitor's last
	// estimate, and MoveShare is that as a share of the last estimate.
	Move      *latency `json:"move_ms"`
	MoveShare *spread  `json:"move_percent"`
}

type spread struct {
	P50 percent `json:"p50"`
	P90 percent `json:"p90"`
	P99 percent `json:"p99"`
	Max percent `json:"max"`
}

// origin says how often the load made the origin work. A figure that is unknown is null.
type origin struct {
	Fetches *int    `json:"fetches"`
	AtLeast int     `json:"at_least"`
	AtMost  *int    `json:"at_most"`
	Counted bool    `json:"counted"` // by the origin itself, and not inferred from the answers
	Doubts  []doubt `json:"unknown_because,omitempty"`
}

type harness struct {
	LateSends   int          `json:"late_sends"`
	HeldBack    int          `json:"held_back"` // requests that waited for a slot, went unsent or were far too late
	WorstLag    millis       `json:"worst_lag_ms"`
	BusiestCPU  float64      `json:"busiest_cpu"`
	Bottlenecks []bottleneck `json:"bottlenecks"`
}

type bottleneck struct {
	Cause   string `json:"cause"`
	Message string `json:"message"`
}

type step struct {
	Due      int          `json:"due"`
	Latency  *latency     `json:"latency_ms"` // of those that were due
	Ended    map[kind]int `json:"ended"`
	Arrived  int          `json:"arrived,omitempty"`
	Admitted int          `json:"admitted,omitempty"`
}

func (r *result) writeJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}

// millis is a duration in milliseconds.
type millis float64

func toMillis(d time.Duration) millis { return millis(d.Microseconds()) / 1000 }

func (m millis) String() string {
	switch {
	case m >= 1000:
		return fmt.Sprintf("%.2f s", float64(m)/1000)
	case m >= 100:
		return fmt.Sprintf("%.0f ms", float64(m))
	}
	return fmt.Sprintf("%.1f ms", float64(m))
}
