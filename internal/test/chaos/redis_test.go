package chaos

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"seawall/internal/test/rig"
)

// A redisSite is the fleet's Redis. It is either one server behind a link for each client,
// or a master and its standby under Sentinel, which has no links.
type redisSite struct {
	*rig.Deployment
	master *rig.Redis
	// links has one for each slot, and a last one that only a failover touches.
	links           []*link
	presale, recent []byte // snapshots
}

func startRedisSite(t *testing.T, sentinel bool) *redisSite {
	if sentinel {
		d := rig.StartSentinel(t)
		return &redisSite{Deployment: d, master: d.Servers[0]}
	}
	site := &redisSite{Deployment: rig.StartRedis(t)}
	site.master = site.Servers[0]
	for range fleetSize + 1 {
		site.links = append(site.links, startLink(t, site.master.Address.Address))
	}
	return site
}

// config returns the redis section for the client of a link.
func (r *redisSite) config(link int) string {
	if r.links == nil {
		return strings.Replace(r.Config, "{", fmt.Sprintf("{timeout: %v, ", redisTimeout), 1)
	}
	return fmt.Sprintf("redis: {url: 'redis://%s', timeout: %v}\n", r.links[link].address, redisTimeout)
}

// watchForStalls notes each time that Redis is slow although no fault makes it so, as on a
// busy machine. A replica may rightly take that for an outage.
func (s *stage) watchForStalls(ctx context.Context) {
	var client redis.UniversalClient
	if s.redis.links == nil {
		client = s.redis.Dial()
	} else {
		client = redis.NewClient(&redis.Options{Addr: s.redis.links[fleetSize].address, MaxRetries: -1, DialerRetries: 1})
	}
	s.background.Go(func() {
		defer client.Close()
		for last := s.now(); ctx.Err() == nil; time.Sleep(20 * ms) {
			client.Ping(ctx) // only a staged fault makes it fail
			kind, late, now := RedisLagged, last+redisTimeout*3/4, s.now()
			if now > last+publishDelay*3/4 {
				kind = RedisStalled
			}
			if last = now; now > late {
				s.faults.add(Fault{Kind: kind, Began: late, Injected: late, Lifting: now, Ended: now})
			}
		}
	})
}

func (s *stage) stopRedis(c *cue) {
	master := s.redis.master
	c.inject(func() {
		master.ShutdownSave(s.t.Context()) // which closes the connection in place of an answer
		<-master.Process.Exited()
	})
	c.hold()
	master.Start()
}

// killRedis returns the act that kills Redis, and brings it back from a snapshot. As a
// rule, the replicas that have restarted then reach it first, as when they share its node.
func (s *stage) killRedis(snapshot func() []byte) act {
	return func(c *cue) {
		c.inject(s.redis.master.Process.Kill)
		c.hold()
		var late []*link
		if len(c.victims) > 0 && !c.plan.has(LinkDown) && c.choice%4 != 0 {
			for slot, l := range s.redis.links[:fleetSize] {
				if !slices.Contains(c.victims, slot) {
					late = append(late, l)
					l.change(func(l *link) { l.dead = true })
				}
			}
		}
		s.redis.master.StartFrom(snapshot())
		if late != nil {
			time.Sleep(1200 * ms)
		}
		for _, l := range late {
			l.change((*link).reviveLocked)
		}
	}
}

// flushRedis comes as late as any fault does, since it takes no time.
func (s *stage) flushRedis(c *cue) {
	time.Sleep(1600*ms - c.delay)
	c.inject(func() { rig.Must(s.t, s.redis.master.FlushAll(s.t.Context()).Err()) })
	c.holdFor(100 * ms)
}

func (s *stage) freezeRedis(c *cue) {
	c.inject(func() { s.redis.master.Process.Signal(syscall.SIGSTOP) })
	c.hold()
	s.redis.master.Process.Signal(syscall.SIGCONT)
}

// failOver does what a managed Redis does, whose address stays the same. The standby misses
// the last second of writes.
func (s *stage) failOver(c *cue) {
	old, standby := s.redis.master, rig.StartRedis(s.t).Servers[0]
	host, port, err := net.SplitHostPort(old.Address.Address)
	rig.Must(s.t, err)
	rig.Must(s.t, standby.Do(s.t.Context(), "replicaof", host, port).Err())
	s.redis.AwaitReplica(standby)
	rig.Must(s.t, standby.Do(s.t.Context(), "replicaof", "no", "one").Err())
	time.Sleep(time.Second)

	c.inject(old.Process.Kill)
	c.hold()
	s.redis.master = standby
	for _, l := range s.redis.links {
		l.change(func(l *link) { l.target = standby.Address.Address })
	}
}

// failOverBySentinel cuts the standby off first, so that the last writes are lost.
func (s *stage) failOverBySentinel(c *cue) {
	master, ctx := s.redis.Holder(), s.t.Context()
	rig.Must(s.t, master.Do(ctx, "acl", "setuser", "default", "-psync", "-sync").Err())
	rig.Must(s.t, master.ClientKillByFilter(ctx, "type", "replica").Err())
	time.Sleep(500 * ms)
	c.inject(master.Process.Kill)
	c.holdFor(500 * ms)
	s.redis.AwaitFailover()
}

func (s *stage) fillRedis(c *cue) {
	limit := func(bytes string) { rig.Must(s.t, s.redis.master.ConfigSet(s.t.Context(), "maxmemory", bytes).Err()) }
	c.inject(func() { limit("512kb") }) // an empty Redis needs more
	s.holdUntilLinesMove(c)
	limit("0")
}

// forbidClient also cuts the connections, since a client sends that command as it connects.
func (s *stage) forbidClient(c *cue) {
	allow := func(rule string) {
		rig.Must(s.t, s.redis.master.Do(s.t.Context(), "acl", "setuser", "default", rule).Err())
	}
	c.inject(func() {
		allow("-client")
		s.eachLink(func(l *link) { l.change((*link).cutLocked) })
	})
	s.holdUntilLinesMove(c)
	allow("+client")
}

// holdUntilLinesMove keeps a fault in force until the others have ended, and each room has
// admitted someone since. The checker reports a room that has not.
func (s *stage) holdUntilLinesMove(c *cue) {
	c.hold()
	alone := c.outlast()
	within(patience, func() bool { return len(stalled(s.crowd.log.read(), bounds, alone, s.now())) == 0 })
	c.Lifting = s.now()
}

func (s *stage) slowLinks(c *cue) {
	c.pulse(1200*ms, func() {
		until := time.Now().Add(redisTimeout + 200*ms)
		s.eachLink(func(l *link) { l.change(func(l *link) { l.lateUntil = until }) })
		time.Sleep(time.Until(until))
	})
}

// cutLinks loses the answers to joins and to claims in turn, which Redis has carried out.
func (s *stage) cutLinks(c *cue) {
	beats := c.choice
	c.pulse(900*ms, func() {
		beats++
		op := []string{`"join"`, `"claim"`}[beats%2]
		s.eachLink(func(l *link) { l.atNextAnswer(op, (*link).cutLocked) })
	})
}

func (s *stage) cutOffReplica(c *cue) {
	c.Slot = c.choice % fleetSize
	l := s.redis.links[c.Slot]
	c.inject(func() { l.change(func(l *link) { l.dead = true }) })
	c.hold()
	l.change((*link).reviveLocked)
}

// eachLink does something to the links of all replicas at once.
func (s *stage) eachLink(do func(*link)) {
	var all sync.WaitGroup
	for _, l := range s.redis.links[:fleetSize] {
		all.Go(func() { do(l) })
	}
	all.Wait()
}
