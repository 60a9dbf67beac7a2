package main

import (
	"context"
	"errors"
	"net/http"
	"strings"
)

const cpuConfig = `
rooms: {sale: {capacity: 1, session: 1h}}
limits:
  per-ip:    {key: ip, rate: 1000000/s}
  per-token: {key: token, rate: 1000000/s}
  drained:   {key: ip, rate: 1/d}
routes:
  - {name: hit, match: {prefix: /hit}, limits: [per-ip], cache: {ttl: 1h}}
  - {name: refuse, match: {prefix: /refuse}, limits: [drained]}
  - {name: forged, match: {prefix: /forged}, room: sale, limits: [drained]}
  - {name: forward, match: {prefix: /forward}, room: sale, limits: [per-ip, per-token]}
`

// visits are the requests that are measured on cpuConfig.
type visits struct{ forward, poll, pageLoad, refuse, forged func(int64) string }

// prepareVisits fills an edge's room, and drains a bucket.
func prepareVisits(ctx context.Context, e *edge) (visits, error) {
	call, err := throughEnvoy(ctx, e)
	if err != nil {
		return visits{}, err
	}
	// One visitor is admitted, one is called next, and one waits behind that.
	var inside, next, waiter visitor
	for _, v := range []*visitor{&inside, &inside, &next, &next, &waiter, &waiter} {
		if _, err := v.send(call, "POST", pollPath, v.ticket, http.StatusOK); err != nil {
			return visits{}, err
		}
	}
	if _, err := inside.send(call, "GET", "/refuse", "", http.StatusOK); err != nil {
		return visits{}, err
	}
	return visits{
		forward:  always(get("/forward", "Cookie: "+inside.token)),
		poll:     always(request("POST", pollPath, "Content-Length: 0", "Cookie: "+waiter.ticket)),
		pageLoad: always(get("/forward", "Cookie: "+waiter.ticket, "Accept: text/html,application/xml;q=0.9", "Accept-Language: de-DE,de;q=0.9,en;q=0.8")),
		refuse:   always(get("/refuse", forwardedFor(0))),
		// The cookie has the most tokens that are checked, each with a signature that is wrong.
		forged: always(get("/forged", forwardedFor(0), "Cookie: "+strings.Repeat(inside.token[:len(inside.token)-4]+"AAAA; ", 4))),
	}, nil
}

// cpuSuite compares the common paths with the floor, and a hit with other caches. Requests
// carry no more headers than they need, since each one costs the floor more than it costs us.
func cpuSuite(ctx context.Context, l *lab) error {
	bare, err1 := l.bare(ctx)
	floor, err2 := l.floor(ctx)
	ours, err3 := l.seawall(ctx, cpuConfig)
	varnish, _, err4 := l.cacheBehindEnvoy(ctx, l.varnishCommand)
	nginx, _, err5 := l.cacheBehindEnvoy(ctx, l.nginxCommand)
	if err := errors.Join(err1, err2, err3, err4, err5); err != nil {
		return err
	}
	visits, err := prepareVisits(ctx, ours)
	if err != nil {
		return err
	}
	forward := visits.forward
	forwarding := &contender{name: "floor, forwarding", edge: floor, request: forward, status: http.StatusOK, forwards: true}
	answering := &contender{name: "floor, answering", edge: floor, request: always(get("/answer")), status: http.StatusOK}
	hit := always(get("/hit"))
	behindVarnish := &contender{name: "Varnish hit", edge: varnish, request: hit, status: http.StatusOK}
	behindNginx := &contender{name: "nginx hit", edge: nginx, request: hit, status: http.StatusOK}
	refusing := &contender{name: "refusal", edge: ours, request: visits.refuse, status: http.StatusTooManyRequests, peers: []*contender{answering}}
	polling := &contender{name: "poll", edge: ours, request: visits.poll, status: http.StatusOK, peers: []*contender{answering}}
	return l.race(ctx, []*contender{
		{name: "bare Envoy", edge: bare, request: forward, status: http.StatusOK, forwards: true},
		forwarding,
		{name: "token and two limits", edge: ours, request: forward, status: http.StatusOK, forwards: true, peers: []*contender{forwarding}},
		{name: "limited cache hit", edge: ours, request: hit, status: http.StatusOK, peers: []*contender{answering, behindVarnish, behindNginx}},
		answering, behindVarnish, behindNginx,
		polling,
		{name: "waiting page", edge: ours, request: visits.pageLoad, status: http.StatusTooManyRequests, peers: []*contender{polling}},
		refusing,
		{name: "refusal of bad tokens", edge: ours, request: visits.forged, status: http.StatusTooManyRequests, peers: []*contender{refusing}},
	})
}
