package rig

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"seawall/internal/config"
)

// An AdminPort is where a process serves its metrics and its health.
type AdminPort struct {
	t     testing.TB
	Admin config.Address
}

// AdminGet returns the status and body of a page on the admin port.
func (p AdminPort) AdminGet(path string) (int, string) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), time.Minute)
	defer cancel()
	status, body, err := p.get(ctx, path)
	Must(p.t, err)
	return status, body
}

func (p AdminPort) get(ctx context.Context, path string) (int, string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+p.Admin.Address+path, nil)
	if err != nil {
		return 0, "", err
	}
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return resp.StatusCode, string(body), err
}

// Metric returns the value of a series, written as /metrics writes it. A series
// that does not exist yet is 0.
func (p AdminPort) Metric(series string) float64 {
	p.t.Helper()
	_, page := p.AdminGet("/metrics")
	value, err := strconv.ParseFloat(cmp.Or(valueIn(page, series), "0"), 64)
	Must(p.t, err)
	return value
}

// valueIn returns the value of a series on a page of metrics, or "".
func valueIn(page, series string) string {
	for line := range strings.Lines(page) {
		if text, ok := strings.CutPrefix(line, series+" "); ok {
			return strings.TrimSpace(text)
		}
	}
	return ""
}

// AwaitMetric waits until a series has a value.
func (p AdminPort) AwaitMetric(series string, value float64) {
	p.t.Helper()
	Eventually(p.t, fmt.Sprintf("%s is %g", series, value), func() bool { return p.Metric(series) == value })
}
