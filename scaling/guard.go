package scaling

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
)

const (
	queryEvery    = 2 * time.Second
	queryTimeout  = 5 * time.Second
	largestAnswer = 4 << 20
	// unknownShare is what a guard that cannot be read lets in at most.
	unknownShare = 0.5
	// podsStartWithin is how long after a guard stops scale-out a new pod still raises the
	// ceiling, since it was probably starting already. A later pod is a rollout's surge, and
	// counting those would raise the ceiling step by step.
	podsStartWithin = 2 * time.Minute
)

// A Guard is a Prometheus query for something that more visitors, or more pods,
// would make worse.
type Guard struct {
	Name       string
	Prometheus string // the server's URL
	Token      string // a bearer token, if it needs one
	// Username and Password are for a server that needs basic authentication.
	Username, Password string
	Query              string
	// Admission slows from Slow on, and stops at Max.
	Slow, Max float64
	// StopWhenUnknown admits nobody while the query fails. The default is to admit half,
	// or as few as before if that was less.
	StopWhenUnknown bool
}

// A GuardState says what a guard does to admission.
type GuardState string

// The states of a guard.
const (
	GuardHealthy  GuardState = "healthy"
	GuardSlowing  GuardState = "slowing"
	GuardStopping GuardState = "stopping"
	GuardUnknown  GuardState = "unknown" // its query cannot be read
)

// judge returns the most that a reading allows of admission, and the guard's state.
func (g *Guard) judge(r reading) (share float64, state GuardState) {
	switch {
	case !r.good() && g.StopWhenUnknown:
		return 0, GuardUnknown
	case !r.good():
		return g.shareWhileUnknown(r), GuardUnknown
	case r.Value >= g.Max:
		return 0, GuardStopping
	case r.Value > g.Slow:
		return g.shareAt(r.Value), GuardSlowing
	}
	return 1, GuardHealthy
}

func (g *Guard) shareAt(value float64) float64 {
	switch {
	case value >= g.Max:
		return 0
	case value > g.Slow:
		return (g.Max - value) / (g.Max - g.Slow)
	}
	return 1
}

func (g *Guard) shareWhileUnknown(r reading) float64 { return min(unknownShare, g.shareAt(r.AtLeast)) }

func (g *Guard) subject() string { return g.Query }

func (g *Guard) watch(ctx context.Context, _ *slog.Logger, report func(float64, error)) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment}
	defer transport.CloseIdleConnections()
	client, err := api.NewClient(api.Config{Address: g.Prometheus, RoundTripper: guardTransport{transport, g.authorization()}})
	if err != nil {
		report(0, withoutURL(err))
		return
	}
	every(ctx, queryEvery, func() { report(g.query(ctx, v1.NewAPI(client))) })
}

// authorization returns the value of that header, or "".
func (g *Guard) authorization() string {
	switch {
	case g.Token != "":
		return "Bearer " + g.Token
	case g.Username != "":
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(g.Username+":"+g.Password))
	}
	return ""
}

// A guardTransport sends each query as a GET with the guard's login, and bounds its answer.
// The API client would post it, and a redirect or a read-only proxy would then lose it.
type guardTransport struct {
	http.RoundTripper
	authorization string
}

func (t guardTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	if req.Method == http.MethodPost {
		if err := req.ParseForm(); err != nil {
			return nil, err
		}
		req.Method, req.URL.RawQuery = http.MethodGet, req.Form.Encode()
		req.Body, req.GetBody, req.ContentLength = nil, nil, 0
		req.Header.Del("Content-Type")
	}
	// A request that follows a redirect may be for another host.
	redirect := req.Response
	sameHost := redirect == nil || redirect.Request.URL.Host == req.URL.Host && redirect.Request.Header.Get("Authorization") != ""
	if t.authorization != "" && sameHost {
		req.Header.Set("Authorization", t.authorization)
	}
	resp, err := t.RoundTripper.RoundTrip(req)
	if err == nil {
		resp.Body = http.MaxBytesReader(nil, resp.Body, largestAnswer)
	}
	return resp, err
}

// withoutURL removes from an error the URL, which may hold a secret.
func withoutURL(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}

// query returns the query's value or, if it has several series, the greatest. With an error,
// the value is the least that the true one can be, or 0.
func (g *Guard) query(ctx context.Context, prometheus v1.API) (float64, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	result, warnings, _, err := prometheus.Query(ctx, g.Query, time.Time{})
	if err != nil {
		return 0, fmt.Errorf("the query fails: %.200s", withoutURL(err).Error())
	}
	switch result := result.(type) {
	case nil:
		return 0, errors.New("the answer is not a result of Prometheus's API")
	case *model.Scalar:
		return g.worst(model.Vector{{Value: result.Value}}, warnings)
	case model.Vector:
		return g.worst(result, warnings)
	}
	return 0, fmt.Errorf("the query gives a %s; expected an instant vector or a scalar", result.Type())
}

// worst returns the greatest value. A warning, or a series that is NaN or a histogram, leaves
// it unknown, unless what did come is bad enough to stop admission anyway.
func (g *Guard) worst(series model.Vector, warnings v1.Warnings) (float64, error) {
	if len(series) == 0 {
		return 0, errors.New("the query matches no series")
	}
	worst := -math.MaxFloat64
	var incomplete error
	for _, s := range series {
		if value := float64(s.Value); math.IsNaN(value) || s.Histogram != nil {
			incomplete = errors.New("the query gives NaN")
		} else {
			worst = max(worst, min(value, math.MaxFloat64)) // JSON has no infinity
		}
	}
	// Prometheus 2 also puts its advice on a query's style among the warnings.
	warnings = slices.DeleteFunc(warnings, func(w string) bool { return strings.HasPrefix(w, "PromQL info:") })
	if len(warnings) > 0 {
		incomplete = fmt.Errorf("the answer is partial: %.200s", warnings[0])
	}
	if incomplete != nil && worst < g.Max {
		return max(worst, 0), incomplete
	}
	return worst, nil
}
