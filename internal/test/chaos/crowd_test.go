package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"

	pb "seawall/internal/gen/externalscaler"
	"seawall/internal/test/rig"
)

// A crowd is a fixed number of clients, each of which waits for one answer before
// it asks again. That bounds the load at about 210 requests a second.
type crowd struct {
	clock
	fleet      *fleet
	shop       *origin
	log        journal[Call]
	gala       journal[GalaCall]
	codesTried atomic.Int64
	login      jose.Signer
	// writers are the clients that hold receipts.
	writers []*client

	gathering atomic.Bool // visitors stay inside, so that the rooms fill
	noShow    atomic.Bool // the next visitor who is told its number walks away
	regulars  sync.Map    // the rooms that have a visitor who stays
	closing   atomic.Bool // clients finish what they have begun, and begin no more
	cancel    context.CancelFunc
	clients   sync.WaitGroup
}

func startCrowd(f *fleet, shop *origin, seed uint64) *crowd {
	ctx, cancel := context.WithCancel(f.t.Context())
	c := &crowd{clock: shop.clock, fleet: f, shop: shop, cancel: cancel}
	c.gathering.Store(true)
	var set jose.JSONWebKeySet
	rig.Must(f.t, json.Unmarshal([]byte(f.login), &set))
	var err error
	c.login, err = jose.NewSigner(jose.SigningKey{Algorithm: jose.HS256, Key: set.Keys[0]}, nil)
	rig.Must(f.t, err)
	f.t.Cleanup(c.clients.Wait)

	var stream uint64
	start := func(n int, role string, act func(*client)) {
		for i := range n {
			stream++
			cl := &client{crowd: c, ctx: ctx, name: fmt.Sprint(role, i), random: rand.New(rand.NewPCG(seed, stream))}
			// Each address has only so many ports. Searchers share theirs, to reach its limit.
			if cl.connectFrom(net.IPv4(127, 0, 1, byte(stream))); role == "searcher" {
				cl.connectFrom(net.IPv4(127, 0, 2, byte(1+i%2)))
			}
			if role == "writer" {
				c.writers = append(c.writers, cl)
			}
			c.clients.Go(func() {
				for !c.closing.Load() && cl.pause() {
					act(cl)
				}
			})
		}
	}
	start(22, "buyer", func(c *client) { c.visit("sale", "") })
	start(13, "member", (*client).visitClub)
	start(10, "spender", (*client).spend)
	start(4, "searcher", (*client).search)
	start(7, "reserver", (*client).reserve)
	start(8, "reader", (*client).read)
	start(1, "stocker", (*client).restock)
	start(writers, "writer", (*client).write)
	start(4, "keda", (*client).scale)
	start(4, "fan", (*client).attend)
	start(1, "scalper", (*client).scalp)
	return c
}

// drainLine waits, for a time at most, until those in the line have been admitted. The checker
// reports any who are still waiting afterwards.
func (c *crowd) drainLine(limit time.Duration) {
	c.closing.Store(true)
	defer time.AfterFunc(limit, c.cancel).Stop()
	c.clients.Wait()
}

// allAnsweredSince reports whether everyone in the line has had the answer to a poll that was
// sent after a time.
func (c *crowd) allAnsweredSince(since time.Duration) bool {
	behind := map[string]bool{}
	for _, call := range c.log.read() {
		switch {
		case call.Action == GiveUp, call.admitted(), call.State == "lapsed", call.Action == Poll && call.ok() && call.Sent >= since:
			delete(behind, call.Who)
		case call.Ahead != nil:
			behind[call.Who] = true
		}
	}
	return len(behind) == 0
}

func (c *client) spend() {
	c.send(Call{Action: Spend, Who: c.name, Path: "/api"}, nil)
}

func (c *client) search() {
	c.send(Call{Action: Search, Who: c.name, Path: "/search"}, nil)
}

func (c *client) reserve() {
	c.send(Call{Action: Reserve, Who: c.name, Path: "/reserve"}, nil)
}

// scale asks a replica how many pods a workload needs, as KEDA does.
func (c *client) scale() {
	call, workload := Call{Action: Scale, Who: c.name}, "shop"
	if c.oneIn(2) {
		call.Action, workload = ScaleEvent, "event"
	}
	r := c.fleet.pick(c.random.Int())
	defer r.requests.Done()
	call.Replica, call.Sent = r.Replica, c.now()
	ref := &pb.ScaledObjectRef{Name: workload, Namespace: "shop", ScalerMetadata: map[string]string{"workload": workload}}
	if answer, err := r.scaler.GetMetrics(c.ctx, &pb.GetMetricsRequest{ScaledObjectRef: ref, MetricName: "pods"}); err == nil {
		call.Status, call.Pods = http.StatusOK, int(answer.MetricValues[0].MetricValue)
	}
	call.Done = c.now()
	c.log.add(call)
}

// read asks for the same few URLs as every other member does.
func (c *client) read() {
	call := Call{Action: Browse, Who: c.name, Path: fmt.Sprint(c.oneOf("/catalog/", "/stock/"), c.random.IntN(4))}
	if c.oneIn(2) {
		call.Action, call.Path = BrowsePersonal, c.oneOf("/account", "/my/private", "/my/vary", "/my/cookie")
	}
	c.send(call, header{"Cookie": "member=" + c.name})
}

// restock purges, now and then, a page that would otherwise be cached for the whole run.
func (c *client) restock() {
	if c.oneIn(3) {
		c.send(Call{Action: Purge, Who: c.name, Path: fmt.Sprint("/stock/", c.random.IntN(4))}, nil)
	}
}
