package limiter

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"seawall/internal/test/rig"
)

// daily refills too slowly for a test to see.
const daily = 1.0 / 86400

// A fleet is three replicas on one real Redis.
type fleet struct {
	*testing.T
	redis    *rig.Deployment
	replicas []*Limiter
	turn     atomic.Int64
	// dropReply loses the reply to the next charge, after Redis has made it.
	dropReply atomic.Bool
	// lag, if set, returns how long a command is on its way.
	lag atomic.Pointer[func(charge bool) time.Duration]
}

func newFleet(t *testing.T, d *rig.Deployment, timeout time.Duration) *fleet {
	c := startFleet(t, d, timeout)
	c.awaitRedis()
	return c
}

// startFleet is newFleet for a Redis that may be down.
func startFleet(t *testing.T, d *rig.Deployment, timeout time.Duration) *fleet {
	c := &fleet{T: t, redis: d}
	for range 3 {
		client := d.Dial()
		if cluster, ok := client.(*redis.ClusterClient); ok {
			cluster.OnNewNode(func(node *redis.Client) { node.AddHook(lossy{c}) })
		} else {
			client.AddHook(lossy{c})
		}
		l := New(Options{Redis: client, Prefix: "test", Timeout: timeout, Log: slog.New(slog.DiscardHandler)})
		t.Cleanup(l.Close)
		c.replicas = append(c.replicas, l)
	}
	return c
}

func onServerAndCluster(t *testing.T, script func(*fleet)) {
	t.Run("server", func(t *testing.T) { script(newFleet(t, rig.StartRedis(t), time.Second)) })
	t.Run("cluster", func(t *testing.T) { script(newFleet(t, rig.StartCluster(t), time.Second)) })
}

func (c *fleet) awaitRedis() {
	c.Helper()
	for _, l := range c.replicas {
		rig.Eventually(c, "all replicas are up", func() bool { return !l.RedisStats().Down && l.RedisStats().Replicas == 3 })
	}
}

func charge(key string, rules ...*Rule) (charges []Charge) {
	for _, r := range rules {
		charges = append(charges, Charge{Rule: r, Key: key, Cost: 1})
	}
	return charges
}

// admits sends n requests to each replica in turn, and counts those allowed.
func (c *fleet) admits(n int, charges []Charge) (allowed int) {
	for range n {
		ok, err := c.replicas[c.turn.Add(1)%3].Take(time.Now(), append([]Charge(nil), charges...))
		if err != nil {
			c.Error(err)
		}
		if ok {
			allowed++
		}
	}
	return allowed
}

func (c *fleet) wantAdmits(want int, charges []Charge) {
	c.Helper()
	if got := c.admits(want+9, charges); got != want {
		c.Fatalf("%d were admitted, want %d", got, want)
	}
}

func (c *fleet) roundTrips() (n uint64) {
	for _, l := range c.replicas {
		n += l.RedisStats().RoundTrips
	}
	return n
}

type lossy struct{ *fleet }

func (lossy) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }
func (lossy) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (l lossy) DialHook(next redis.DialHook) redis.DialHook {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := next(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		return &lossyConn{Conn: conn, fleet: l.fleet}, nil
	}
}

type lossyConn struct {
	net.Conn
	*fleet
	doomed bool
}

func (c *lossyConn) Write(b []byte) (int, error) {
	charge := strings.Contains(string(b), ":limit:{")
	if lag := c.lag.Load(); lag != nil {
		time.Sleep((*lag)(charge))
	}
	c.doomed = charge && c.dropReply.Swap(false)
	return c.Conn.Write(b)
}

func (c *lossyConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	if c.doomed {
		return 0, io.EOF
	}
	return n, err
}

// Each replica's mirror is bypassed, so that the script itself has to answer.
func TestRedisKeepsTheSameAccountsAsMemory(t *testing.T) {
	c := newFleet(t, rig.StartRedis(t), time.Second)
	const decade = 3650 * 24 * time.Hour
	rules := []*Rule{
		{Name: "a", Rate: daily, Burst: 9}, {Name: "b", Rate: daily, Burst: 30}, {Name: "trial", Rate: daily, Burst: 4, Shadow: true},
		{Name: "w", Window: decade, Burst: 12}, {Name: "w", Window: decade, Burst: 20}, {Name: "none", Window: decade},
		{Name: "trial window", Window: decade, Burst: 5, Shadow: true},
	}
	table, random, verdicts := newTable(defaultCapacity), rand.New(rand.NewPCG(1, 1)), map[bool]int{}
	for step := range 4000 {
		var want []Charge
		for range 1 + random.IntN(3) {
			rule := rules[random.IntN(len(rules))]
			spent := rule.Window > 0 && random.IntN(4) == 0
			want = append(want, Charge{Rule: rule, Key: strconv.Itoa(step / 30), Cost: float64(random.IntN(6) - 1), Spent: spent})
		}
		got, l := append([]Charge(nil), want...), c.replicas[step%3]
		for i := range got {
			got[i].mirror = true
		}
		ops, _ := l.exchange(l.operations(got, true))
		verdicts[table.take(time.Now(), want)]++
		for i, op := range ops {
			got[i].Over = op.verdict == over
			got[i].answer(op.bucket)
			if got[i].Over != want[i].Over || got[i].Remaining != want[i].Remaining || (got[i].Reset-want[i].Reset).Abs() > time.Second {
				t.Fatalf("step %d, charge %d of %+v: Redis says %+v", step, i, want, got[i])
			}
		}
	}
	if verdicts[true] < 1000 || verdicts[false] < 1000 {
		t.Errorf("the verdicts were %v", verdicts)
	}
}

func TestFleetAdmitsTheBudgetAndNoMore(t *testing.T) {
	onServerAndCluster(t, func(c *fleet) {
		fixed, flowing := &Rule{Name: "fixed", Rate: daily, Burst: 500}, &Rule{Name: "flowing", Rate: 100, Burst: 300}
		var fromFixed, fromFlowing atomic.Int64
		var wg sync.WaitGroup
		began := time.Now()
		for range 50 {
			wg.Go(func() {
				for time.Since(began) < time.Second {
					fromFixed.Add(int64(c.admits(5, charge("", fixed))))
					fromFlowing.Add(int64(c.admits(5, charge("", flowing))))
					time.Sleep(time.Millisecond)
				}
			})
		}
		for range 20 {
			c.redis.Holder().ScriptFlush(c.Context())
		}
		wg.Wait()
		fromFixed.Add(int64(c.admits(600, charge("", fixed))))
		drained := time.Since(began)
		fromFlowing.Add(int64(c.admits(400, charge("", flowing))))
		// The bucket was full until the first request, which may have come late.
		least, most := 300+100*(drained.Seconds()-0.3), 300+100*time.Since(began).Seconds()
		if n := float64(fromFlowing.Load()); fromFixed.Load() != 500 || n < least || n > most {
			c.Errorf("%d were admitted of 500, and %.0f of %.0f to %.0f", fromFixed.Load(), n, least, most)
		}
	})
}

func TestRefusalDrainsNoOtherLimit(t *testing.T) {
	onServerAndCluster(t, func(c *fleet) {
		site, user := &Rule{Name: "site", Rate: daily, Burst: 40}, &Rule{Name: "user", Rate: daily, Burst: 1}
		local := &Rule{Name: "local", Rate: daily, Burst: 30, Local: true}
		for i := range 20 {
			c.wantAdmits(1, append(charge("", site, local), charge(fmt.Sprint("user ", i), user)...))
		}
		c.wantAdmits(20, charge("", site))
		trips := c.roundTrips()
		if n := c.admits(300, charge("", local)); n != 3*30-20 || c.roundTrips() != trips {
			c.Errorf("the local limits had %d left, and made %d round trips", n, c.roundTrips()-trips)
		}
	})
}

func TestLostReplyChargesOnce(t *testing.T) {
	onServerAndCluster(t, func(c *fleet) {
		rule := charge("a", &Rule{Name: "r", Rate: daily, Burst: 12})
		c.admits(3, rule)
		c.dropReply.Store(true)
		if c.admits(1, rule) != 1 || c.dropReply.Load() {
			c.Fatal("the request was refused, or its reply was not dropped")
		}
		c.awaitRedis()
		c.wantAdmits(8, rule)
	})
}

func TestFloodStaysOffRedis(t *testing.T) {
	c := newFleet(t, rig.StartRedis(t), time.Second)
	rule := &Rule{Name: "r", Rate: daily, Burst: 10}
	big := []Charge{{Rule: rule, Cost: 6}}
	c.wantAdmits(1, big)
	trips := c.roundTrips()
	if c.admits(10_000, big) != 0 || c.roundTrips() != trips {
		t.Errorf("a flood made %d round trips", c.roundTrips()-trips)
	}
	c.wantAdmits(4, charge("", rule))
}

func TestConcurrentChecksShareARoundTrip(t *testing.T) {
	c := newFleet(t, rig.StartRedis(t), time.Second)
	l, rule := c.replicas[0], &Rule{Name: "r", Rate: daily, Burst: 1}
	rig.Must(t, c.redis.Servers[0].ClientPause(t.Context(), 300*time.Millisecond).Err())
	var wg sync.WaitGroup
	for i := range 400 {
		wg.Go(func() { _, _ = l.Take(time.Now(), charge(fmt.Sprint("}{", i), rule)) })
	}
	wg.Wait()
	keys := c.redis.Servers[0].Keys(t.Context(), "*}:*").Val()
	if len(keys) != 400 || c.roundTrips() > 20 {
		t.Fatalf("%d buckets took %d round trips", len(keys), c.roundTrips())
	}
	for _, key := range keys {
		if life := c.redis.Servers[0].TTL(t.Context(), key).Val(); life.Round(time.Minute) != 24*time.Hour ||
			!regexp.MustCompile(`^test:v1:limit:\{[0-9a-l]{2}\}:[\w-]{22}$`).MatchString(key) {
			t.Fatalf("the key %q lives for %v", key, life)
		}
	}
}

func TestBudgetIsSharedOutWhileRedisIsFrozen(t *testing.T) {
	c := newFleet(t, rig.StartRedis(t), time.Second)
	rule, window := &Rule{Name: "r", Rate: daily, Burst: 30}, &Rule{Name: "w", Window: 3650 * 24 * time.Hour, Burst: 30}
	c.wantAdmits(30, charge("drained", rule, window))
	c.redis.Servers[0].Process.Signal(syscall.SIGSTOP)

	c.wantAdmits(30, charge("new", rule))
	c.wantAdmits(30, charge("new", window))
	c.wantAdmits(0, charge("drained", rule))
	c.wantAdmits(0, charge("drained", window))
	c.wantAdmits(3, charge("", &Rule{Name: "tiny", Rate: daily, Burst: 1}))
	c.wantAdmits(0, charge("", &Rule{Name: "never", Window: time.Hour}))
	if _, err := c.replicas[0].Take(time.Now(), charge("", &Rule{Name: "strict", Rate: 1, Burst: 1, Strict: true})); !errors.Is(err, errUnavailable) {
		t.Errorf("a strict rule gives %v", err)
	}

	c.redis.Servers[0].Process.Signal(syscall.SIGCONT)
	c.awaitRedis()
	c.wantAdmits(30, charge("later", rule))
	c.wantAdmits(0, charge("drained", rule))
}

// The start of an outage can add a burst, since a replica's mirror may have missed what
// the others took. Its end adds none.
func TestOutageAddsABurstOnlyAtItsStart(t *testing.T) {
	c := newFleet(t, rig.StartRedis(t), time.Second)
	rule := &Rule{Name: "r", Rate: daily, Burst: 30}
	if ok, err := c.replicas[0].Take(time.Now(), []Charge{{Rule: rule, Key: "before", Cost: 30}}); !ok {
		t.Fatalf("a whole burst was refused: %v", err)
	}

	c.redis.Servers[0].Process.Signal(syscall.SIGSTOP)
	c.wantAdmits(20, charge("before", rule)) // the shares of the two that did not see it
	c.wantAdmits(30, charge("during", rule))

	c.redis.Servers[0].Process.Signal(syscall.SIGCONT)
	c.awaitRedis()
	c.wantAdmits(0, charge("before", rule))
	c.wantAdmits(0, charge("during", rule))
}
