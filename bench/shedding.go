package main

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	sheddingConfig = "rooms: {sale: {capacity: 1, session: 1h}}\nroutes: [{match: {prefix: /buy}, room: sale}, {cache: {ttl: 1h}}]\n"
	buyersRate     = 50
)

// sheddingSuite times buyers with a session while a crowd offers three times what the edge can serve. With
// cache.replay, as in the chart, the crowd gives way. Each request of the crowd has a forged token.
func sheddingSuite(ctx context.Context, l *lab) error {
	fmt.Println("\n| Edge | The crowd gives way | Offered | Crowd, served a second | Refused | Its p50, p99 ms | Buyers' p50, p99 ms |\n|---|---|---|---|---|---|---|")
	for _, name := range []string{"sidecar", "module"} {
		var peak float64
		for _, givesWay := range []bool{false, true} {
			e, token, err := l.sheddingEdge(ctx, name == "module", givesWay)
			if err != nil {
				return err
			}
			forged := always(get("/", "Cookie: "+token[:len(token)-4]+"AAAA"))
			crowd := load{address: e.address, connections: overloadConnections, duration: overloadFor, request: forged, status: http.StatusOK}
			if !givesWay {
				latencies, err := crowd.run(ctx)
				if err != nil {
					return err
				}
				peak = float64(len(latencies)) / overloadFor.Seconds()
			}
			crowd.rate, crowd.duration = 3*peak, 2*overloadFor
			row, err := floodBuyers(ctx, crowd, token)
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			fmt.Printf("| %s | %v | %.0f | %s |\n", name, givesWay, crowd.rate, row)
			l.KillAll()
		}
	}
	return nil
}

// sheddingEdge returns an edge, and the cookie of a visitor who is inside.
func (l *lab) sheddingEdge(ctx context.Context, module, givesWay bool) (_ *edge, token string, err error) {
	text := sheddingConfig
	if givesWay {
		text += "cache: {replay: 'http://$ENVOY'}\n"
	}
	var e *edge
	if module {
		e, err = l.module(ctx, text, 1)
	} else {
		e, err = l.seawall(ctx, text)
	}
	if err != nil {
		return nil, "", err
	}
	call, err := throughEnvoy(ctx, e)
	var inside visitor
	for i := 0; i < 2 && err == nil; i++ {
		_, err = inside.send(call, "POST", pollPath, inside.ticket, http.StatusOK)
	}
	return e, inside.token, err
}

// floodBuyers runs the crowd's load beside that of some buyers, every one of whose requests must succeed.
func floodBuyers(ctx context.Context, crowd load, token string) (row string, _ error) {
	var (
		refused      atomic.Int64
		crowds, buys []time.Duration
		both         errgroup.Group
	)
	crowd.seen = func(status int, _ time.Duration) {
		if status != http.StatusOK {
			refused.Add(1)
		}
	}
	buyers := load{
		address: crowd.address, connections: 200, duration: crowd.duration, rate: buyersRate,
		request: always(get("/buy", "Cookie: "+token)), status: http.StatusOK,
	}
	began := time.Now()
	both.Go(func() (err error) { crowds, err = crowd.run(ctx); return err })
	both.Go(func() (err error) { buys, err = buyers.run(ctx); return err })
	if err := both.Wait(); err != nil {
		return "", err
	}
	percentiles := func(sorted []time.Duration) string {
		return fmt.Sprintf("%d, %d", sorted[len(sorted)/2].Milliseconds(), sorted[len(sorted)*99/100].Milliseconds())
	}
	served := float64(int64(len(crowds))-refused.Load()) / time.Since(began).Seconds()
	return strings.Join([]string{fmt.Sprintf("%.0f", served), fmt.Sprint(refused.Load()), percentiles(crowds), percentiles(buys)}, " | "), nil
}
