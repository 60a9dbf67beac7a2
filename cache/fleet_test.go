package cache

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"seawall/cache/internal/redisstore"
	"seawall/internal/test/rig"
	"seawall/internal/web"
)

func startCaches(t *testing.T, d *rig.Deployment, n int) (caches []*Cache) {
	for range n {
		c := New(roomy, &Fleet{Redis: d.Dial(), Prefix: "test", Timeout: 10 * time.Second}, failOnError(t))
		t.Cleanup(c.Close)
		caches = append(caches, c)
	}
	return caches
}

// Once a replica has heard of a purge, no reader who comes later gets what was
// purged, however fills, copies and notices interleave. Nothing is left behind.
func TestFleetNeverRevivesPurgedContent(t *testing.T) {
	caches := startCaches(t, rig.StartRedis(t), 3)
	policy := &Policy{TTL: time.Hour, MaxWait: time.Minute, FillTimeout: time.Minute, MaxFills: 2}
	var origin, purged [3]atomic.Int64 // each URL's version, and the newest that every replica knows of

	var readers sync.WaitGroup
	var done atomic.Bool
	for seed := range uint64(12) {
		readers.Go(func() {
			for random := rand.New(rand.NewPCG(seed, 0)); !done.Load(); time.Sleep(time.Duration(random.IntN(1000)) * time.Microsecond) {
				url := random.IntN(len(origin))
				floor := purged[url].Load()
				req := request("GET", fmt.Sprint("/", url), fmt.Sprint("X-Lang: ", random.IntN(2)))
				result, err := caches[random.IntN(len(caches))].Lookup(t.Context(), req, policy)
				switch {
				case err != nil:
					t.Error(err)
				case result.Fill != nil:
					version := fmt.Sprint(origin[url].Load())
					time.Sleep(time.Duration(random.IntN(8)) * time.Millisecond)
					if random.IntN(10) > 0 {
						(&visit{Result: result}).answer(200, version, fmt.Sprint("Cache-Tag: t", url), []string{"Vary: X-Lang", "X-A: 1"}[url%2])
					}
					result.Fill.Close()
				default:
					if got, _ := strconv.ParseInt(string(result.Response.Body), 10, 64); got < floor {
						t.Errorf("/%d: a %s gave version %d, after the purge for %d", url, result.Outcome, got, floor)
					}
				}
			}
		})
	}
	random := rand.New(rand.NewPCG(0, 1))
	for range 300 {
		url, c := random.IntN(len(origin)), caches[random.IntN(len(caches))]
		version := origin[url].Add(1)
		switch target := fmt.Sprint("/", url); random.IntN(3) {
		case 0:
			c.PurgeURL("shop", target, policy)
		case 1:
			c.PurgePrefix("", target)
		default:
			c.PurgeTag(fmt.Sprint("t", url))
		}
		rig.Must(t, c.Announce(t.Context()))
		for _, c := range caches {
			rig.Must(t, c.syncUnless(t.Context(), func() bool { return false }))
		}
		purged[url].Store(version)
		time.Sleep(time.Duration(random.IntN(10)) * time.Millisecond)
	}
	done.Store(true)
	readers.Wait()
	for _, c := range caches {
		rig.Eventually(t, "no lease, watch or fill is left", func() bool {
			c.mu.Lock()
			defer c.mu.Unlock()
			return len(c.fleet.leases)+len(c.fleet.watching)+c.waiters+c.limiters[""].active == 0
		})
	}
}

func TestPurgeLostInAFailoverIsRepeated(t *testing.T) {
	d := rig.StartRedis(t)
	c, log := startCaches(t, d, 1)[0], "test:v1:{cache}:purges"
	c.PurgeTag("lost")
	rig.Must(t, c.Announce(t.Context()))
	server := d.Servers[0]
	lost := server.XRevRangeN(t.Context(), log, "+", "-", 1).Val()[0]
	rig.Must(t, server.XDel(t.Context(), log, lost.ID).Err())
	rig.Must(t, c.syncUnless(t.Context(), func() bool { return false }))
	rig.Must(t, c.Announce(t.Context()))
	if again := server.XRevRangeN(t.Context(), log, "+", "-", 1).Val()[0]; again.Values["purge"] != lost.Values["purge"] {
		t.Errorf("the log ends in %v, want %v", again, lost)
	}
}

var patient = Policy{TTL: time.Hour, MaxWait: 20 * time.Second, FillTimeout: time.Minute, MaxFills: 1}

// read looks up a URL. If it is told to fetch, origin gives the answer.
func read(t *testing.T, c *Cache, policy Policy, req *web.Request, origin func(*visit)) Outcome {
	result, _ := c.Lookup(t.Context(), req, &policy)
	if result.Fill != nil {
		origin(&visit{Result: result})
		result.Fill.Close()
	}
	return result.Outcome
}

func healthy(v *visit) { v.answer(200, "body") }

func TestSickReplicaLetsOthersTry(t *testing.T) {
	for name, sick := range map[string]func(*visit){
		"refused": func(v *visit) { v.answer(503, "") },
		"silent":  func(*visit) { time.Sleep(time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			caches, policy := startCaches(t, rig.StartRedis(t), 2), patient
			policy.FillTimeout, policy.MaxFills = 300*time.Millisecond, 100
			var readers sync.WaitGroup
			defer readers.Wait()
			var served atomic.Bool
			began := time.Now()
			rig.Eventually(t, "the healthy replica has fetched", func() bool {
				readers.Go(func() { read(t, caches[0], policy, get(), sick) })
				if time.Since(began) > 100*time.Millisecond {
					readers.Go(func() { read(t, caches[1], policy, get(), func(v *visit) { healthy(v); served.Store(true) }) })
				}
				return served.Load()
			})
		})
	}
}

func TestLeaseIsNotKeptWhileQueuedForASlot(t *testing.T) {
	caches := startCaches(t, rig.StartRedis(t), 2)
	queued := make(chan Outcome)
	read(t, caches[0], patient, request("GET", "/slow"), func(*visit) {
		go func() { queued <- read(t, caches[0], patient, get(), healthy) }()
		rig.Eventually(t, "the request is queued for a slot", func() bool {
			caches[0].mu.Lock()
			defer caches[0].mu.Unlock()
			return caches[0].limiters[""].queue.Len() == 1
		})
		if got := read(t, caches[1], patient, get(), healthy); got != Miss {
			t.Errorf("the idle replica got %q", got)
		}
	})
	if got := <-queued; got != Collapsed {
		t.Errorf("the busy replica got %q", got)
	}
}

func TestPeekAsksTheFleetAndNeverFetches(t *testing.T) {
	caches := startCaches(t, rig.StartRedis(t), 2)
	if _, err := caches[1].Peek(t.Context(), get(), &patient); !errors.Is(err, ErrNotCached) {
		t.Errorf("got %v", err)
	}
	read(t, caches[0], patient, get(), healthy)
	rig.Eventually(t, "the copy is found", func() bool {
		result, _ := caches[1].Peek(t.Context(), get(), &patient)
		return result.Response != nil
	})
}

func TestFullRedisIsOneOutage(t *testing.T) {
	d := rig.StartRedis(t)
	c := startCaches(t, d, 1)[0]
	read(t, c, patient, get(), healthy)
	rig.Must(t, d.Servers[0].ConfigSet(t.Context(), "maxmemory", "1").Err())
	read(t, c, patient, request("GET", "/full"), healthy)
	if err := c.syncUnless(t.Context(), func() bool { return false }); err != nil || c.Stats().Shared {
		t.Errorf("a full Redis counts as healthy, or a sync fails with %v", err)
	}

	d.Servers[0].Process.Kill()
	for range redisstore.LogLength {
		c.PurgeURL("shop", "/cart", &patient)
	}
	d.Servers[0].Start()
	syncAll(t, c)
	if log := d.Servers[0].XRange(t.Context(), "test:v1:{cache}:purges", "-", "+").Val(); len(log) > 3 || strings.Contains(fmt.Sprint(log), "prefix") {
		t.Errorf("one URL's writes became %.300s", fmt.Sprint(log))
	}
}

// The origin changes its mind about whom a page is for, while replicas pass copies
// and splits to each other. Nobody gets another's page, and every wait ends.
func TestNoResponseCrossesCredentialsInAFleet(t *testing.T) {
	caches := startCaches(t, rig.StartRedis(t), 3)
	policy := &Policy{TTL: 10 * time.Millisecond, StaleWhileRevalidate: 10 * time.Millisecond, MaxWait: time.Minute, FillTimeout: time.Minute, MaxFills: 3}
	var readers sync.WaitGroup
	for seed := range uint64(12) {
		readers.Go(func() {
			random := rand.New(rand.NewPCG(seed, 2))
			for range 150 {
				line := []string{"Accept: */*", "X-Api-Key: a", "X-Api-Key: b", "X-User: a"}[random.IntN(4)]
				result, err := caches[random.IntN(len(caches))].Lookup(t.Context(), request("GET", fmt.Sprint("/", random.IntN(2)), line), policy)
				switch vary := []string{"Vary: Accept-Language", "X-A: 1"}[random.IntN(2)]; {
				case err != nil:
					t.Error(err)
				case result.Fill != nil && random.IntN(4) == 0:
					(&visit{Result: result}).answer(200, "public", vary, "Cache-Control: public")
				case result.Fill != nil:
					(&visit{Result: result}).answer(200, line, vary)
				case string(result.Response.Body) != "public" && string(result.Response.Body) != line:
					t.Errorf("a %s gave %s the page of %s", result.Outcome, line, result.Response.Body)
				}
				time.Sleep(time.Duration(random.IntN(4)) * time.Millisecond)
			}
		})
	}
	readers.Wait()
}
