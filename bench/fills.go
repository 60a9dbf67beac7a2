package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"sync/atomic"
	"text/tabwriter"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	fillsConfig = "routes: [{cache: {ttl: 1h}}]"
	// The hits and the fills come at fixed rates, which every contender can keep up with.
	hitsPerSecond, fillsPerSecond = 2000, 100
)

// fillsSuite measures what large fills, with their evictions and garbage, do to the latency of small hits.
func fillsSuite(ctx context.Context, l *lab) error {
	module, err1 := l.module(ctx, fillsConfig, 1)
	sidecar, err2 := l.seawall(ctx, fillsConfig)
	varnish, _, err3 := l.cacheBehindEnvoy(ctx, l.varnishCommand)
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	var urls atomic.Int64
	fills := func(e *edge) load {
		return load{
			address: e.address, connections: 8, duration: l.duration, rate: fillsPerSecond, status: http.StatusOK,
			request: func(int64) string { return get(fmt.Sprintf("/large/%d?size=%d", urls.Add(1), mib)) },
		}
	}
	rows := []struct {
		name          string
		edge          *edge
		alone, amidst []float64 // each round's p99, in milliseconds
	}{{name: "module", edge: module}, {name: "sidecar", edge: sidecar}, {name: "Varnish behind Envoy", edge: varnish}}
	for _, row := range rows { // A full cache evicts for every fill.
		overfill := fills(row.edge)
		overfill.rate, overfill.count, overfill.duration = 0, 400, time.Minute
		if _, err := overfill.run(ctx); err != nil {
			return err
		}
	}
	for range l.rounds {
		for i := range rows {
			row := &rows[i]
			alone, err1 := l.hitLatency(ctx, row.edge)
			amidst, err2 := l.hitLatency(ctx, row.edge, fills(row.edge))
			if err := errors.Join(err1, err2); err != nil {
				return fmt.Errorf("%s: %w", row.name, err)
			}
			row.alone, row.amidst = append(row.alone, alone), append(row.amidst, amidst)
		}
	}
	fmt.Printf("\np99 of %d hits a second, in milliseconds: the median of %d rounds, and their range.\n", hitsPerSecond, l.rounds)
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(out, "cache\talone\tbeside %d fills of 1 MiB a second\n", fillsPerSecond)
	for _, row := range rows {
		slices.Sort(row.alone)
		slices.Sort(row.amidst)
		fmt.Fprintf(out, "%s\t%s\t%s\n", row.name, withRange(row.alone), withRange(row.amidst))
	}
	return out.Flush()
}

// hitLatency returns the p99 of small hits in milliseconds, while some other loads run.
func (l *lab) hitLatency(ctx context.Context, e *edge, beside ...load) (p99 float64, err error) {
	group, ctx := errgroup.WithContext(ctx)
	for _, other := range beside {
		group.Go(func() error {
			_, err := other.run(ctx)
			return err
		})
	}
	latencies, err := load{
		address: e.address, connections: l.connections, duration: l.duration, rate: hitsPerSecond, request: always(get("/hit")), status: http.StatusOK,
	}.run(ctx)
	if err := errors.Join(err, group.Wait()); err != nil {
		return 0, err
	}
	return latencies[len(latencies)*99/100].Seconds() * 1000, nil
}
