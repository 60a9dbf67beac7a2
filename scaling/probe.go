package scaling

import (
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const probeEvery = time.Second

// A Source counts a workload's ready pods.
type Source interface {
	// subject names what is watched. Readings of one subject can stand in for each other.
	subject() string
	// watch reports values, or failures to get one, until ctx ends.
	watch(ctx context.Context, report func(float64, error))
}

// URLs returns a Source that probes one URL for each pod, every second. A pod is
// ready while it answers in that second with a status below 400, as for the kubelet.
func URLs(urls []string) Source { return probes(urls) }

type probes []string

// The subject does not depend on the list, which changes as pods come and go.
func (probes) subject() string { return "urls" }

func (urls probes) watch(ctx context.Context, report func(float64, error)) {
	transport := new(http.Transport)
	defer transport.CloseIdleConnections()
	client := &http.Client{
		Transport: transport, Timeout: probeEvery,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	every(ctx, probeEvery, func() {
		var ready atomic.Int64
		var probing sync.WaitGroup
		for _, url := range urls {
			probing.Go(func() {
				if isReady(ctx, client, url) {
					ready.Add(1)
				}
			})
		}
		probing.Wait()
		report(float64(ready.Load()), nil)
	})
}

func isReady(ctx context.Context, client *http.Client, url string) bool {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	resp, err := client.Do(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	_, _ = io.CopyN(io.Discard, resp.Body, 64<<10) // so that the connection can be used again
	return resp.StatusCode < http.StatusBadRequest
}
