package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"seawall/room"
)

const cpuConfig = `
rooms: {sale: {}}
limits:
  per-ip:    {key: ip, rate: 1000000/s}
  per-token: {key: token, rate: 1000000/s}
  drained:   {key: ip, rate: 1/d}
routes:
  - {name: hit, match: {prefix: /hit}, limits: [per-ip], cache: {ttl: 1h}}
  - {name: refuse, match: {prefix: /refuse}, limits: [drained]}
  - {name: forward, match: {prefix: /forward}, room: sale, limits: [per-ip, per-token]}
`

// cpuSuite sets the three common paths beside the floor. Requests carry no more
// headers than they need, since each one costs the floor more than it costs us.
func cpuSuite(ctx context.Context, l *lab) error {
	bare, err1 := l.bare(ctx)
	floor, err2 := l.floor(ctx)
	ours, err3 := l.seawall(ctx, cpuConfig)
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	token, err := room.Pass(ours.file.Keys, "sale", "visitor", 24*time.Hour)
	if err != nil {
		return err
	}
	forward, refuse := always(get("/forward", "Seawall-Token: "+token)), always(get("/refuse"))

	c, err := connect(ctx, ours.address)
	if err != nil {
		return err
	}
	defer c.Close()
	if _, err := c.exchange(refuse(0), io.Discard); err != nil { // takes the one token
		return err
	}

	forwarding := &contender{name: "floor, forwarding", edge: floor, request: forward, status: http.StatusOK, forwards: true}
	answering := &contender{name: "floor, answering", edge: floor, request: always(get("/answer")), status: http.StatusOK}
	return l.race(ctx, []*contender{
		{name: "bare Envoy", edge: bare, request: forward, status: http.StatusOK, forwards: true},
		forwarding,
		{name: "token and two limits", edge: ours, request: forward, status: http.StatusOK, forwards: true, peer: forwarding},
		{name: "limited cache hit", edge: ours, request: always(get("/hit")), status: http.StatusOK, peer: answering},
		answering,
		{name: "refusal", edge: ours, request: refuse, status: http.StatusTooManyRequests, peer: answering},
	})
}
