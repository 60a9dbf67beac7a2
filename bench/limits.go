package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"seawall/internal/app/proc"
)

//go:embed ratelimit.yaml
var rateLimitBootstrap string

const limitRules = `
domain: edge
descriptors:
  - {key: user, rate_limit: {unit: year, requests_per_unit: 1000000000}}
  - {key: user, value: flood, rate_limit: {unit: year, requests_per_unit: 1}}
`

// limitsSuite compares the rate limit service with envoyproxy/ratelimit, on one file of rules
// and one Redis. The peer runs both with its defaults and tuned.
func limitsSuite(ctx context.Context, l *lab) error {
	redis, err := l.startRedis(ctx)
	if err != nil {
		return err
	}
	stock, tuned, err := l.rateLimitPeers(ctx, redis)
	if err != nil {
		return err
	}
	ours, err := l.seawallRLS(ctx, redis, redis.patientConfig())
	if err != nil {
		return err
	}

	var contenders []*contender
	var users atomic.Int64
	for _, c := range []contender{
		{name: "hot key", status: http.StatusOK, request: always(get("/", "X-User: hot"))},
		{name: "100,000 keys", status: http.StatusOK, request: func(int64) string { return get("/", "X-User: "+strconv.FormatInt(users.Add(1)%100_000, 10)) }},
		{name: "flood", status: http.StatusTooManyRequests, request: always(get("/", "X-User: flood"))},
	} {
		enter := func(who string, e *edge, peers ...*contender) *contender {
			contenders = append(contenders, &contender{
				name: c.name + ", " + who, edge: e, request: c.request, status: c.status,
				forwards: c.status == http.StatusOK, peers: peers, needsRedis: e == ours,
			})
			return contenders[len(contenders)-1]
		}
		enter("Seawall", ours, enter("stock peer", stock), enter("tuned peer", tuned))
	}
	for _, e := range []*edge{stock, tuned, ours} { // drains the flood's quota
		first := load{
			address: e.address, connections: 1, count: 1, duration: time.Minute,
			request: always(get("/", "X-User: flood")), status: http.StatusOK,
		}
		if _, err := first.run(ctx); err != nil {
			return err
		}
	}
	if err := l.race(ctx, contenders); err != nil {
		return err
	}
	return l.freeze(ctx, redis)
}

// rateLimitPeers writes the folder of rules, and starts envoyproxy/ratelimit on it twice.
func (l *lab) rateLimitPeers(ctx context.Context, redis *redisServer) (stock, tuned *edge, err error) {
	rules := filepath.Join(l.Dir, "rules")
	if err := errors.Join(os.Mkdir(rules, 0o700), os.WriteFile(filepath.Join(rules, "edge.yaml"), []byte(limitRules), 0o600)); err != nil {
		return nil, nil, err
	}
	stock, stockErr := l.rateLimit(ctx, redis, rules, "CACHE_KEY_PREFIX=stock")
	tuned, tunedErr := l.rateLimit(ctx, redis, rules, "LOCAL_CACHE_SIZE_IN_BYTES=16000000", "REDIS_POOL_SIZE=1", "REDIS_PIPELINE_WINDOW=150us")
	return stock, tuned, errors.Join(stockErr, tunedErr)
}

func (l *lab) rateLimit(ctx context.Context, redis *redisServer, rules string, settings ...string) (*edge, error) {
	listen, err := l.Ports.Next()
	if err != nil {
		return nil, err
	}
	service, err := l.Keep(proc.Start(ctx, proc.RateLimit(l.ratelimit, rules, listen, redis.address, settings...), listen))
	if err != nil {
		return nil, err
	}
	return l.fixedEnvoy(ctx, &edge{service: service, redis: redis}, rateLimitBootstrap, listen)
}

func (l *lab) seawallRLS(ctx context.Context, redis *redisServer, redisConfig string) (*edge, error) {
	e, err := l.startSidecar(ctx, "rls: {rules: rules}\n"+redisConfig)
	if err != nil {
		return nil, err
	}
	e.redis = redis
	return l.fixedEnvoy(ctx, e, rateLimitBootstrap, e.file.Listen.GRPC)
}

// freeze stops Redis in the middle of a load, and prints the longest wait.
func (l *lab) freeze(ctx context.Context, redis *redisServer) error {
	ours, err := l.seawallRLS(ctx, redis, redis.config())
	if err != nil {
		return err
	}
	c := &contender{edge: ours, request: always(get("/", "X-User: hot")), status: http.StatusOK}
	if err := l.warm(ctx, c); err != nil {
		return err
	}
	defer time.AfterFunc(time.Second, func() { redis.Signal(syscall.SIGSTOP) }).Stop()
	latencies, err := l.loadFor(c, 5*time.Second).run(ctx)
	if err != nil {
		return err
	}
	if !strings.Contains(ours.service.Output(), "no answer within") {
		return errors.New("the sidecar did not notice that Redis was frozen")
	}
	fmt.Printf("\nWith Redis frozen for the last 4 s of 5, the slowest of %d requests took %s.\n",
		len(latencies), latencies[len(latencies)-1].Round(time.Millisecond))
	return nil
}
