package limiter

import (
	"fmt"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"seawall/internal/test/rig"
)

func wantStaysDown(t *testing.T, l *Limiter) {
	t.Helper()
	for began := time.Now(); time.Since(began) < 5*heartbeatEvery; time.Sleep(10 * time.Millisecond) {
		if !l.RedisStats().Down {
			t.Fatal("the breaker is closed, though Redis is no better")
		}
	}
}

// Each time that the breaker closes and opens, there is a log line and a burst.
func TestSlowRedisIsOneOutage(t *testing.T) {
	const timeout = 300 * time.Millisecond
	for name, lag := range map[string]func(bool) time.Duration{
		"two round trips are too long": func(bool) time.Duration { return timeout * 3 / 4 },
		"only the buckets' shard is slow": func(charge bool) time.Duration {
			if charge {
				return timeout * 3 / 2
			}
			return 0
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newFleet(t, rig.StartRedis(t), timeout)
			l, rule := c.replicas[0], &Rule{Name: "r", Rate: 1e6, Burst: 1e6}
			c.admits(3, charge("", rule))
			c.lag.Store(&lag)
			var wg sync.WaitGroup
			rig.Eventually(t, "the breaker opens", func() bool {
				wg.Go(func() { _, _ = l.Take(time.Now(), charge("", rule)) })
				return l.RedisStats().Down
			})
			wg.Wait()
			wantStaysDown(t, l)
			c.lag.Store(nil)
			c.awaitRedis()
		})
	}
}

// A far Redis may still serve a quiet replica, so it is tried again in the end.
func TestBreakerClosesOnASteadilySlowRedis(t *testing.T) {
	c := newFleet(t, rig.StartRedis(t), time.Second)
	l := c.replicas[0]
	l.Close()
	l.queue.Fail(io.EOF)
	// The lag is just over half of the timeout, which leaves the rest to a busy machine.
	lag := func(bool) time.Duration { return 510 * time.Millisecond }
	c.lag.Store(&lag)
	l.heartbeat.inTime = slowHeartbeatsToClose - 2
	l.sendHeartbeat()
	if !l.RedisStats().Down {
		t.Fatal("the breaker closed early")
	}
	l.sendHeartbeat()
	if l.RedisStats().Down {
		t.Fatal("the breaker stayed open")
	}
}

func TestDemotedPrimaryIsAnOutage(t *testing.T) {
	c := newFleet(t, rig.StartRedis(t), time.Second)
	server, rule := c.redis.Servers[0], &Rule{Name: "r", Rate: daily, Burst: 30}
	host, port, _ := net.SplitHostPort(rig.StartRedis(t).Servers[0].Address.Address)
	rig.Must(t, server.Do(t.Context(), "replicaof", host, port).Err())
	c.wantAdmits(30, charge("a", rule))
	rig.Must(t, server.Do(t.Context(), "replicaof", "no", "one").Err())
	c.awaitRedis()
	c.wantAdmits(30, charge("b", rule))
}

func TestFullShardIsOneOutage(t *testing.T) {
	c := newFleet(t, rig.StartCluster(t), time.Second)
	l, rule := c.replicas[0], &Rule{Name: "r", Rate: daily, Burst: 30}
	full := c.redis.Servers[0]
	if full == c.redis.Holder() { // of the heartbeats
		full = c.redis.Servers[1]
	}
	rig.Must(t, full.ConfigSet(t.Context(), "maxmemory", "1").Err())
	key := 0
	rig.Eventually(t, "a bucket lies in the full shard", func() bool {
		key++
		_, _ = l.Take(time.Now(), charge(fmt.Sprint(key), rule))
		return l.RedisStats().Down
	})
	wantStaysDown(t, l)
	rig.Must(t, full.ConfigSet(t.Context(), "maxmemory", "0").Err())
	c.awaitRedis()
	c.wantAdmits(29, charge(fmt.Sprint(key), rule)) // a share admitted one
}

// The request has been charged to its replica's share.
func TestAbandonedBatchIsNotSent(t *testing.T) {
	c := newFleet(t, rig.StartRedis(t), time.Second)
	l, rule := c.replicas[0], &Rule{Name: "r", Rate: daily, Burst: 30}
	l.Close()
	if allowed, err := l.Take(time.Now(), charge("", rule)); !allowed || err != nil {
		t.Fatalf("got %t, %v", allowed, err)
	}
	l.sendHeartbeat()
	l.flush()
	if l.RedisStats().Down || c.roundTrips() != 0 {
		t.Errorf("got %+v", l.RedisStats())
	}
}
