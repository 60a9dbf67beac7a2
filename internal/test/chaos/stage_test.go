package chaos

import (
	"sync"
	"sync/atomic"
	"time"
)

// A stage puts faults on a fleet. Its sleeps only say when a fault comes and how long it lasts.
// The checker goes by the times that were noted, so nothing rests on them.
type stage struct {
	clock
	*fleet
	shop  *origin
	crowd *crowd
	// spared is how many of the first slots are never restarted, so that a soak can measure them.
	spared int

	faults     journal[Fault]
	commands   journal[Command]
	restarts   journal[Restart]
	letters    []Letter // the operator's list, as it was last read
	background sync.WaitGroup
}

// An act stages one fault. It calls its cue's inject, then a hold, and then undoes the fault.
type act func(*cue)

func (s *stage) acts() map[Kind]act {
	return map[Kind]act{
		RedisDown:     s.stopRedis,
		RedisEmpty:    s.killRedis(func() []byte { return nil }),
		RedisRecent:   s.killRedis(func() []byte { return s.redis.recent }),
		RedisPresale:  s.killRedis(func() []byte { return s.redis.presale }),
		RedisFlushed:  s.flushRedis,
		RedisFrozen:   s.freezeRedis,
		RedisFailover: s.failOver,
		RedisSentinel: s.failOverBySentinel,
		RedisFull:     s.fillRedis,
		RedisNoClient: s.forbidClient,

		LinksSlow: s.slowLinks,
		LinksCut:  s.cutLinks,
		LinkDown:  s.cutOffReplica,

		ReplicaKilled:    s.killReplica,
		ReplicaRestarted: s.restartDuringOrder,
		ReplicasRolled:   s.rollReplicas,
		ReplicaThrottled: s.throttleReplica,

		RoomsPaused:  s.shutRooms(Pause),
		RoomsClosed:  s.shutRooms(Close),
		RoomsOpened:  s.openRooms,
		RoomsResized: s.resizeRooms,
		FileReloaded: s.reloadFile,
		FileBroken:   s.breakFile,
		KeysRotated:  s.rotateKeys,

		OriginFailing:   s.failOrigin,
		OriginSlow:      func(c *cue) { c.raise(&s.shop.slow) },
		OriginMisspells: func(c *cue) { c.raise(&s.shop.misspelling) },
		GuardBlind:      s.blindGuard,
		KafkaKilled:     s.killKafka,
		DrainKilled:     s.killDrain,
	}
}

// A scene is what the faults of one plan share.
type scene struct {
	clock
	plan      plan
	victims   []int          // the slots whose replicas are killed or restarted
	injecting sync.WaitGroup // the faults that are not yet in force
	passing   sync.WaitGroup // those that have not ended, and do not wait for the others
}

// A cue keeps one fault in step with the others, and notes its times.
type cue struct {
	*scene
	step
	Fault
	injected func()
}

// play stages a plan, and returns when its last fault has ended.
func (s *stage) play(p plan) {
	sc, victim := &scene{clock: s.clock, plan: p}, p[0].choice
	var cues []*cue
	for _, step := range p {
		sc.injecting.Add(1)
		if !step.kind.lasts() {
			sc.passing.Add(1)
		}
		c := &cue{scene: sc, step: step, Fault: Fault{Kind: step.kind}, injected: sync.OnceFunc(sc.injecting.Done)}
		if step.kind == ReplicaKilled || step.kind == ReplicaRestarted {
			victim++ // so that the two never take the same slot
			c.Slot = s.spared + victim%(fleetSize-s.spared)
			sc.victims = append(sc.victims, c.Slot)
		}
		cues = append(cues, c)
	}

	var all sync.WaitGroup
	for _, c := range cues {
		all.Go(func() {
			defer func() { // an act that fails the test must not hold up the others
				c.injected()
				c.Ended = s.now()
				s.faults.add(c.Fault)
				if !c.kind.lasts() {
					sc.passing.Done()
				}
			}()
			time.Sleep(c.delay)
			s.acts()[c.kind](c)
		})
	}
	all.Wait()
}

// inject puts the fault in force.
func (c *cue) inject(fault func()) {
	c.Began = c.now()
	fault()
	c.Injected = c.now()
	c.injected()
}

// hold waits until all faults of the plan are in force, and then for this one's length.
func (c *cue) hold() { c.holdFor(c.length) }

func (c *cue) holdFor(d time.Duration) {
	c.injecting.Wait()
	time.Sleep(d)
	c.Lifting = c.now()
}

// holdWhile does something again and again, for as long as hold waits.
func (c *cue) holdWhile(period time.Duration, do func()) {
	over := make(chan struct{})
	go func() {
		c.hold()
		close(over)
	}()
	tick := time.NewTicker(period)
	defer tick.Stop()
	for {
		do()
		select {
		case <-over:
			return
		case <-tick.C:
		}
	}
}

// raise stages a fault that is a flag.
func (c *cue) raise(flag *atomic.Bool) {
	c.inject(func() { flag.Store(true) })
	c.hold()
	flag.Store(false)
}

// pulse stages a fault that comes and goes.
func (c *cue) pulse(period time.Duration, beat func()) {
	c.inject(func() {})
	c.holdWhile(period, beat)
}

// outlast waits until the other faults have ended, and returns that time.
func (c *cue) outlast() time.Duration {
	c.passing.Wait()
	return c.now()
}
