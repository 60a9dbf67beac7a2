package limiter

import (
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"seawall/internal/redisbatch"
	"seawall/internal/test/rig"
)

// flood charges each rule on each replica 500 times a second, and counts what each admits.
func (c *fleet) flood(length time.Duration, rules ...*Rule) (admitted []atomic.Int64, took time.Duration) {
	admitted = make([]atomic.Int64, len(rules))
	var wg sync.WaitGroup
	began := time.Now()
	for _, l := range c.replicas {
		for i, rule := range rules {
			wg.Go(func() {
				for ; time.Since(began) < length; time.Sleep(2 * time.Millisecond) {
					if ok, _ := l.Take(time.Now(), charge("", rule)); ok {
						admitted[i].Add(1)
					}
				}
			})
		}
	}
	wg.Wait()
	return admitted, time.Since(began)
}

// Redis answers 80 ms late for 150 ms in every 750.
func TestLimitHoldsWhileRedisFlaps(t *testing.T) {
	t.Parallel()
	c := newFleet(t, rig.StartRedis(t), 50*time.Millisecond)
	began := time.Now()
	lag := func(bool) time.Duration {
		if time.Since(began)%(750*time.Millisecond) >= 600*time.Millisecond {
			return 80 * time.Millisecond
		}
		return 0
	}
	c.lag.Store(&lag)
	rules := []*Rule{{Name: "deep", Rate: 50, Burst: 150}, {Name: "usual", Rate: 100, Burst: 100}, {Name: "shallow", Rate: 200, Burst: 20}}
	admitted, took := c.flood(6*time.Second, rules...)
	for i, r := range rules {
		got, bound := float64(admitted[i].Load()), r.Burst+r.Rate*took.Seconds()
		t.Logf("%s: %.0f admitted, %.2f of the bound", r.Name, got, got/bound)
		// Redis has yet to hear of the last round trip's worth.
		if got > bound+r.Rate/10 || got < bound/2 {
			t.Errorf("%s: %.0f were admitted, and the bound is %.0f", r.Name, got, bound)
		}
	}
}

// stepClock returns a function that moves the clock which the fleet's scripts read. A real
// server would need the machine's own clock to be set.
func (c *fleet) stepClock() (step func(time.Duration)) {
	const read = "local time = call('TIME')\n"
	if !strings.Contains(takeLua, read) {
		c.Fatal("take.lua reads the clock in another way")
	}
	for _, l := range c.replicas {
		l.Close() // so that no worker reads the script meanwhile
	}
	for i := range c.replicas {
		l := &Limiter{table: newTable(defaultCapacity), store: newStore(c.redis.Dial(), "test")}
		l.store.takeScript = redisbatch.NewScript(strings.Replace(takeLua, read, read+"time[1] = time[1] + (call('GET', 'step') or 0)\n", 1))
		l.start(Options{Timeout: time.Second, Log: slog.New(slog.DiscardHandler)})
		c.Cleanup(l.Close)
		c.replicas[i] = l
	}
	return func(by time.Duration) {
		rig.Must(c, c.redis.Servers[0].IncrBy(c.Context(), "step", int64(by.Seconds())).Err())
	}
}

func TestBucketsRefillAfterRedisClockStepsBack(t *testing.T) {
	t.Parallel()
	for _, by := range []time.Duration{15 * time.Second, 24 * time.Hour} {
		t.Run(by.String(), func(t *testing.T) {
			t.Parallel()
			c := newFleet(t, rig.StartRedis(t), time.Second)
			step := c.stepClock()
			// The keys must outlive the test, as they would if their expiry followed the clock.
			bucket, window := &Rule{Name: "bucket", Rate: 20, Burst: 600}, &Rule{Name: "window", Window: time.Second, Burst: 10}
			began := time.Now()
			if ok, _ := c.replicas[0].Take(began, []Charge{{Rule: bucket, Cost: 600}, {Rule: window, Cost: 10}}); !ok {
				t.Fatal("a whole burst was refused")
			}
			for _, key := range c.redis.Servers[0].Keys(t.Context(), "*}:*").Val() {
				c.redis.Servers[0].Persist(t.Context(), key)
			}
			step(-by)
			// A bucket that waited for the clock would admit nothing, and one that refills admits about 100.
			admitted, _ := c.flood(5*time.Second, bucket, window)
			took := time.Since(began).Seconds()
			if n := float64(admitted[0].Load()); n < 30 || n > 20*took {
				t.Errorf("a bucket of 20/s admitted %.0f in %.1f s", n, took)
			}
			// A span of just over five seconds can touch seven windows.
			if n := float64(admitted[1].Load()); n < 10 || n > 10*(math.Ceil(took)+1) {
				t.Errorf("a window of 10 a second admitted %.0f in %.1f s", n, took)
			}
		})
	}
}

// Failovers between two servers must not credit the difference of their clocks again and again.
func TestClockThatStepsToAndFroRefillsNothing(t *testing.T) {
	t.Parallel()
	c := newFleet(t, rig.StartRedis(t), time.Second)
	step, rule := c.stepClock(), &Rule{Name: "r", Rate: 1.0 / 100, Burst: 20}
	admitted := 0
	for range 10 {
		admitted += c.admits(3, charge("", rule))
		step(-200 * time.Second)
		admitted += c.admits(3, charge("", rule))
		step(200 * time.Second)
	}
	if admitted != 20 {
		t.Errorf("%d were admitted of 20", admitted)
	}
}

// A replica that starts now must count the others, or it would take the whole limit.
func TestFullRedisStillCountsTheReplicas(t *testing.T) {
	t.Parallel()
	d := rig.StartRedis(t)
	rig.Must(t, d.Servers[0].ConfigSet(t.Context(), "maxmemory", "1").Err())
	c := startFleet(t, d, time.Second)
	for _, l := range c.replicas {
		rig.Eventually(t, "the replicas have met", func() bool { return l.RedisStats().Replicas == 3 })
		if stats := l.RedisStats(); !stats.Down || !strings.Contains(fmt.Sprint(stats.Cause), "OOM") {
			t.Fatalf("got %+v", stats)
		}
	}
	rule := &Rule{Name: "r", Rate: daily, Burst: 30}
	c.wantAdmits(30, charge("", rule))
	rig.Must(t, d.Servers[0].ConfigSet(t.Context(), "maxmemory", "0").Err())
	c.awaitRedis()
	c.wantAdmits(0, charge("", rule))
}

// Replicas lose Redis and find it again at random. In the end, Redis has been charged
// for each request that was admitted, and for no other.
func TestRedisLearnsOfAllThatSharesAdmit(t *testing.T) {
	t.Parallel()
	c := newFleet(t, rig.StartRedis(t), time.Second)
	rules := []*Rule{{Name: "bucket", Rate: daily / 100, Burst: 60}, {Name: "window", Window: 3650 * 24 * time.Hour, Burst: 6000}}
	for _, l := range c.replicas {
		l.Close() // the test decides when a heartbeat is sent
		ctx := t.Context()
		worker := redisbatch.NewWorker()
		l.wake = worker.Wake
		l.queue = redisbatch.NewQueue[op](redisbatch.Options{Breaker: &l.breaker, Wake: worker.Wake, MaxBatch: maxBatch})
		go worker.Run(ctx, redisbatch.Jobs{Flush: l.flush})
		l.replicas.Store(3)
	}
	for seed := range uint64(20) {
		random, key, admitted := rand.New(rand.NewPCG(seed, 17)), fmt.Sprint(seed), int64(0)
		for range 150 {
			switch l := c.replicas[random.IntN(3)]; random.IntN(10) {
			case 0:
				l.breaker.Trip(errUnavailable)
			case 1:
				l.breaker.Reset()
			default:
				if ok, _ := l.Take(time.Now(), charge(key, rules...)); ok {
					admitted++
				}
			}
		}
		rig.Eventually(t, fmt.Sprintf("Redis knows of the %d that seed %d admitted", admitted, seed), func() bool {
			var reads []op
			for _, c := range charge(key, rules...) {
				reads = append(reads, op{digest: digestOf(&c), rule: c.Rule})
			}
			rig.Must(t, newStore(c.redis.Servers[0].Client, "test").take(reads, 0))
			return int64(60.5-reads[0].bucket.tokens) == admitted && int64(6000.5-reads[1].bucket.tokens) == admitted
		})
		if admitted > 2*60 {
			t.Errorf("seed %d admitted %d", seed, admitted)
		}
	}
}

// A response has been served whether or not Redis is up, so its cost must not be lost.
func TestSpentCostOutlastsAnOutage(t *testing.T) {
	t.Parallel()
	c := newFleet(t, rig.StartRedis(t), time.Second)
	server := c.redis.Servers[0]
	rules := []*Rule{{Name: "share", Window: 3650 * 24 * time.Hour, Burst: 90}, {Name: "strict", Window: 3650 * 24 * time.Hour, Burst: 90, Strict: true}}
	rig.Must(t, server.ConfigSet(t.Context(), "maxmemory", "1").Err())
	for _, rule := range rules {
		if ok, _ := c.replicas[0].Take(time.Now(), []Charge{{Rule: rule, Cost: 85, Spent: true}}); ok {
			t.Errorf("85 fitted a third of %s", rule.Name)
		}
	}
	rig.Must(t, server.ConfigSet(t.Context(), "maxmemory", "0").Err())
	c.awaitRedis()
	for _, rule := range rules {
		c.wantAdmits(5, charge("", rule))
	}
}
