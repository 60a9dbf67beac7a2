package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"

	"seawall/envoy"
	"seawall/internal/app/proc"
)

// sharedLimitConfig does what limitRules and ratelimit.yaml do for envoyproxy/ratelimit.
const sharedLimitConfig = `
limits: {user: {key: "header:x-user", rate: 1000000/s}}
routes: [{limits: [user]}]
`

// module starts an Envoy with Seawall inside. It trusts one hop, as the sidecar's does.
func (l *lab) module(ctx context.Context, text string, workers int) (*edge, error) {
	listen, listenErr := l.Ports.Next()
	configured, err := l.Configure(keysLine + strings.ReplaceAll(text, "$ENVOY", listen.Address))
	library, libraryErr := filepath.Abs(l.library)
	if err := errors.Join(err, listenErr, libraryErr); err != nil {
		return nil, err
	}
	e := &edge{address: listen.Address, file: configured.File, path: configured.Path}
	bootstrap, err := envoy.Bootstrap(e.file, envoy.Options{Listen: listen, Upstream: l.Origin, TrustedHops: 1, Module: &envoy.Module{
		Library: library, ModuleSettings: envoy.ModuleSettings{Config: e.path, Flags: []string{"--pprof"}},
	}})
	if err != nil {
		return nil, err
	}
	state := filepath.Join(l.Dir, port(listen)) // so that no two edges keep their lines in one file
	e.envoy, err = l.Keep(proc.Envoy{Program: l.envoy, Workers: workers, Dir: state}.Start(ctx, bootstrap, listen))
	return e, err
}

// moduleSuite compares the whole path through the module with that through each peer.
func moduleSuite(ctx context.Context, l *lab) error {
	l.wholePath = true
	bare, err1 := l.bare(ctx)
	direct, err2 := l.direct(ctx, 1)
	varnish, _, err3 := l.cacheBehindEnvoy(ctx, l.varnishCommand)
	nginx, _, err4 := l.cacheBehindEnvoy(ctx, l.nginxCommand)
	module, err5 := l.module(ctx, cpuConfig, 1)
	sidecar, err6 := l.seawall(ctx, cpuConfig)
	if err := errors.Join(err1, err2, err3, err4, err5, err6); err != nil {
		return err
	}
	inModule, err1 := prepareVisits(ctx, module)
	inSidecar, err2 := prepareVisits(ctx, sidecar)
	limited, err3 := l.sharedLimitContenders(ctx)
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}

	hit := always(get("/hit"))
	proxying := &contender{name: "bare Envoy", edge: bare, request: inModule.forward, status: http.StatusOK, forwards: true}
	behindNginx := &contender{name: "nginx", edge: nginx, request: hit, status: http.StatusOK}
	behindVarnish := &contender{name: "Varnish", edge: varnish, request: hit, status: http.StatusOK}
	answering := &contender{name: "direct_response", edge: direct, request: hit, status: http.StatusOK, peers: []*contender{behindNginx}}
	sidecarPoll := &contender{name: "poll, sidecar", edge: sidecar, request: inSidecar.poll, status: http.StatusOK}
	return l.race(ctx, append([]*contender{
		behindNginx, behindVarnish, answering,
		{name: "hit, module", edge: module, request: hit, status: http.StatusOK, peers: []*contender{behindNginx, behindVarnish, answering}},
		{name: "hit, sidecar", edge: sidecar, request: hit, status: http.StatusOK, peers: []*contender{behindNginx, behindVarnish}},
		proxying,
		{name: "forward, module", edge: module, request: inModule.forward, status: http.StatusOK, forwards: true, peers: []*contender{proxying}},
		{name: "forward, sidecar", edge: sidecar, request: inSidecar.forward, status: http.StatusOK, forwards: true, peers: []*contender{proxying}},
		{name: "poll, module", edge: module, request: inModule.poll, status: http.StatusOK, peers: []*contender{answering, sidecarPoll}},
		sidecarPoll,
		{name: "waiting page, module", edge: module, request: inModule.pageLoad, status: http.StatusTooManyRequests, peers: []*contender{answering}},
		{name: "refusal, module", edge: module, request: inModule.refuse, status: http.StatusTooManyRequests, peers: []*contender{answering}},
	}, limited...))
}

// sharedLimitContenders forward requests of 100,000 users, each of whom has a limit in Redis.
func (l *lab) sharedLimitContenders(ctx context.Context) ([]*contender, error) {
	redis, err := l.startRedis(ctx)
	if err != nil {
		return nil, err
	}
	stock, tuned, err1 := l.rateLimitPeers(ctx, redis)
	text := redis.patientConfig() + sharedLimitConfig
	module, err2 := l.module(ctx, text, 1)
	sidecar, err3 := l.seawall(ctx, text)
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}
	module.redis, sidecar.redis = redis, redis
	var users atomic.Int64
	enter := func(name string, e *edge, peers ...*contender) *contender {
		return &contender{
			name: name, edge: e, status: http.StatusOK, forwards: true, peers: peers, needsRedis: len(peers) > 0,
			request: func(int64) string { return get("/", "X-User: "+strconv.FormatInt(users.Add(1)%100_000, 10)) },
		}
	}
	peers := []*contender{enter("ratelimit, stock", stock), enter("ratelimit, tuned", tuned)}
	return append(peers, enter("Redis limit, module", module, peers...), enter("Redis limit, sidecar", sidecar, peers...)), nil
}

// workersSuite compares two of Envoy's workers with one. The load shares the machine with them, so
// direct_response shows how much a second worker can add there at all.
func workersSuite(ctx context.Context, l *lab) error {
	l.wholePath = true
	var contenders []*contender
	for _, kind := range []struct {
		name  string
		start func(workers int) (*edge, error)
	}{
		{"direct_response", func(workers int) (*edge, error) { return l.direct(ctx, workers) }},
		{"hit", func(workers int) (*edge, error) { return l.module(ctx, cpuConfig, workers) }},
	} {
		one, err1 := kind.start(1)
		two, err2 := kind.start(2)
		if err := errors.Join(err1, err2); err != nil {
			return err
		}
		alone := &contender{name: kind.name + ", one worker", edge: one, request: always(get("/hit")), status: http.StatusOK}
		contenders = append(contenders, alone,
			&contender{name: kind.name + ", two workers", edge: two, request: alone.request, status: http.StatusOK, peers: []*contender{alone}})
	}
	return l.race(ctx, contenders)
}

// direct starts an Envoy that answers by itself, which is the least that a hit could cost.
func (l *lab) direct(ctx context.Context, workers int) (*edge, error) {
	listen, err := l.Ports.Next()
	if err != nil {
		return nil, err
	}
	bootstrap := strings.NewReplacer("$LISTEN", port(listen), "$ORIGIN", port(l.Origin), "route: {cluster: origin}",
		fmt.Sprintf("direct_response: {status: 200, body: {inline_string: %s}}", strings.Repeat("x", bodyBytes))).Replace(bareBootstrap)
	process, err := l.Keep(proc.Envoy{Program: l.envoy, Workers: workers}.Start(ctx, []byte(bootstrap), listen))
	return &edge{address: listen.Address, envoy: process}, err
}
