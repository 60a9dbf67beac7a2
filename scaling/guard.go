package scaling

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"time"
)

const (
	queryEvery    = 2 * time.Second
	queryTimeout  = 5 * time.Second
	largestAnswer = 4 << 20
	// unknownShare is what a guard that cannot be read lets in at most.
	unknownShare = 0.5
	// podsStartWithin is how long after a stop a new pod is taken for one that was
	// starting already. A later one is a rollout's surge, and to keep it would
	// scale out step by step.
	podsStartWithin = 2 * time.Minute
)

// A Guard is a Prometheus query for something that more visitors, or more pods,
// would make worse.
type Guard struct {
	Name       string
	Prometheus string // the server's URL
	Token      string // a bearer token, if it needs one
	Query      string
	// Admission slows from Slow on, and stops at Max.
	Slow, Max float64
	// StopWhenUnknown admits nobody while the query fails, and not half.
	StopWhenUnknown bool
}

// judge returns the share of admissions that a reading allows, and a word for it.
func (g *Guard) judge(r reading) (share float64, state string) {
	switch {
	case !r.good() && g.StopWhenUnknown:
		return 0, "unknown"
	case !r.good():
		return unknownShare, "unknown"
	case r.Value >= g.Max:
		return 0, "stopping"
	case r.Value > g.Slow:
		return (g.Max - r.Value) / (g.Max - g.Slow), "slowing"
	}
	return 1, "healthy"
}

func (g *Guard) subject() string { return g.Query }

func (g *Guard) watch(ctx context.Context, report func(float64, error)) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment}
	defer transport.CloseIdleConnections()
	client := &http.Client{Transport: transport, Timeout: queryTimeout}
	every(ctx, queryEvery, func() { report(g.ask(ctx, client)) })
}

// ask returns the query's value or, if it has several series, the greatest.
func (g *Guard) ask(ctx context.Context, client *http.Client) (float64, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, g.Prometheus, nil)
	if err != nil {
		return 0, errors.Unwrap(err)
	}
	params := req.URL.Query()
	params.Set("query", g.Query)
	req.URL.Path, req.URL.RawQuery = path.Join("/", req.URL.Path, "api/v1/query"), params.Encode()
	if g.Token != "" {
		req.Header.Set("Authorization", "Bearer "+g.Token)
	}
	resp, err := client.Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return 0, failure.Err // the URL may hold a secret
	}
	defer resp.Body.Close()

	var answer struct {
		Error string
		Data  struct {
			ResultType string
			Result     json.RawMessage
		}
	}
	if err := json.NewDecoder(io.LimitReader(resp.Body, largestAnswer)).Decode(&answer); err != nil || resp.StatusCode != http.StatusOK {
		return 0, fmt.Errorf("the server answers %s: %.200s", resp.Status, cmp.Or(answer.Error, "not a result of Prometheus's API, within 4 MiB"))
	}
	return g.worst(answer.Data.ResultType, answer.Data.Result)
}

// worst reads a result. A series that is NaN leaves it unknown, unless another
// is bad enough to stop admission anyway.
func (g *Guard) worst(kind string, result json.RawMessage) (float64, error) {
	series := make([]struct{ Value [2]any }, 1)
	var into any = &series
	if kind == "scalar" {
		into = &series[0].Value
	} else if kind != "vector" {
		return 0, fmt.Errorf("the query gives a %s; expected an instant vector or a scalar", kind)
	}
	if err := json.Unmarshal(result, into); err != nil || len(series) == 0 {
		return 0, errors.New("the query matches no series")
	}
	worst, whole := -math.MaxFloat64, true
	for _, s := range series {
		text, _ := s.Value[1].(string)
		if value, err := strconv.ParseFloat(text, 64); err != nil || math.IsNaN(value) {
			whole = false
		} else {
			worst = max(worst, min(value, math.MaxFloat64)) // JSON has no infinity
		}
	}
	if !whole && worst < g.Max {
		return 0, errors.New("the query gives NaN")
	}
	return worst, nil
}

// A throttle is the effect of all guards. It falls at once and climbs slowly, so
// that a value which hovers at its limit does not switch admission on and off.
type throttle struct {
	// Zero is when the climb to the present share would have started from none.
	// Replicas agree by taking the latest, and a new one joins the climb.
	Zero time.Time `json:"zero,omitzero"`
	// Ceiling, if set, is the most pods that may be asked for.
	Ceiling int64 `json:"ceiling,omitzero"`
}

func (t *throttle) share(now time.Time, recovery time.Duration) float64 {
	if recovery <= 0 {
		return 1
	}
	return min(max(float64(now.Sub(t.Zero))/float64(recovery), 0), 1)
}

func (t *throttle) merge(other throttle) {
	if other.Zero.After(t.Zero) {
		t.Zero = other.Zero
	}
	t.Ceiling = max(t.Ceiling, other.Ceiling)
}

// step holds the share down to allowed. From a stop until a full recovery, it
// holds the pods to those that there are.
func (t *throttle) step(now time.Time, recovery time.Duration, allowed float64, stopping bool, pods int64) {
	if allowed < 1 {
		t.merge(throttle{Zero: now.Add(-time.Duration(allowed * float64(recovery)))})
	}
	if t.share(now, recovery) == 1 {
		t.Ceiling = 0
	} else if stopping || t.Ceiling > 0 {
		t.Ceiling = max(t.Ceiling, pods, 1)
	}
}

// A peak holds when each count of ready pods was last seen. What trips a guard
// often fails readiness first, and that must not turn a stop into a scale-in.
type peak map[int64]time.Time

// note returns the greatest count within memory.
func (p peak) note(now time.Time, pods int64) int64 {
	p[pods] = now
	for count, seen := range p {
		if now.Sub(seen) > memory {
			delete(p, count)
		} else {
			pods = max(pods, count)
		}
	}
	return pods
}
