package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	overloadFor         = 15 * time.Second
	overloadConnections = 6000
)

// overloadSuite offers three times what can be served, and then half of it.
func overloadSuite(ctx context.Context, l *lab) error {
	var urls atomic.Int64
	fmt.Println("\n| Short of | Can serve | Offered | Sent | Status | A second | p50 ms | p99 ms |\n|---|---|---|---|---|---|---|---|")
	var after []string
	for _, c := range []struct {
		name, config string
		capacity     float64 // 0 is for a closed loop to find
		request      func(int64) string
	}{
		{"A limit", "limits: {all: {key: global, rate: 300/s}}\nroutes: [{limits: [all]}]", 300, always(get("/"))},
		{"Fetches", "routes: [{cache: {ttl: 1s, max_fills: 100, max_wait: 2s}}]", 500, func(int64) string { return get(fmt.Sprintf("/%d?delay=200ms", urls.Add(1))) }},
		{"CPU", "routes: [{cache: {ttl: 1h}}]", 0, always(get("/"))},
	} {
		e, err := l.seawall(ctx, "cache: {memory: 64MiB}\n"+c.config)
		if err != nil {
			return err
		}
		work := load{address: e.address, connections: l.connections, duration: l.duration, request: c.request, status: http.StatusOK}
		if c.capacity == 0 {
			latencies, err := work.run(ctx)
			if err != nil {
				return err
			}
			c.capacity = float64(len(latencies)) / l.duration.Seconds()
		}

		var mu sync.Mutex
		waits := map[int][]time.Duration{}
		flood := work
		flood.connections, flood.duration, flood.rate = overloadConnections, overloadFor, 3*c.capacity
		flood.seen = func(status int, wait time.Duration) {
			mu.Lock()
			defer mu.Unlock()
			waits[status] = append(waits[status], wait)
		}
		began := time.Now()
		sent, err := flood.run(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		elapsed := time.Since(began).Seconds()
		for _, status := range slices.Sorted(maps.Keys(waits)) {
			w := slices.Sorted(slices.Values(waits[status]))
			fmt.Printf("| %s | %.0f | %.0f | %.0f | %d | %.0f | %d | %d |\n", c.name, c.capacity, flood.rate, float64(len(sent))/elapsed,
				status, float64(len(w))/elapsed, w[len(w)/2].Milliseconds(), w[len(w)*99/100].Milliseconds())
		}

		// It has recovered if, a second later, nothing is refused.
		time.Sleep(time.Second)
		work.rate, work.connections = c.capacity/2, 4*l.connections
		calm, err := work.run(ctx)
		if err != nil {
			return fmt.Errorf("after a shortage of %s: %w", c.name, err)
		}
		_, peak, err := usage(e.service)
		_, envoyPeak, envoyErr := usage(e.envoy)
		if err := errors.Join(err, envoyErr); err != nil {
			return err
		}
		after = append(after, fmt.Sprintf("| %s | %d | %d | %d |\n", c.name, peak/mib, envoyPeak/mib, calm[len(calm)*99/100].Milliseconds()))
		l.stopAll()
	}
	fmt.Print("\n| Short of | Sidecar's peak MiB | Envoy's | p99 ms afterwards |\n|---|---|---|---|\n", strings.Join(after, ""))
	return nil
}
