package chaos

import (
	"sync/atomic"
	"time"
)

// failOrigin has the origin answer 503, or hang up, and so leaves the workload without a pod.
func (s *stage) failOrigin(c *cue) {
	c.raise([]*atomic.Bool{&s.shop.refusing, &s.shop.cutting}[c.choice%2])
}

// blindGuard takes the series away once every replica must have seen it over its bound.
func (s *stage) blindGuard(c *cue) {
	c.inject(func() { s.pool.export("0.95") })
	time.Sleep(guardDelay - time.Second) // the query goes on seeing the last value for longer
	s.pool.export("")
	c.hold()
	s.pool.export("0.1")
}

func (s *stage) killKafka(c *cue) {
	c.inject(s.kafka.Process.Kill)
	c.hold()
	s.kafka.Start()
}

// killDrain kills the drain while the origin is processing one write and refusing the others. So it
// dies with an order that it has no word of, and with writes that it has read and not delivered.
func (s *stage) killDrain(c *cue) {
	s.shop.refusingWrites.Store(true)
	s.shop.trapping.Store(true)
	before := s.shop.refusedWrites.Load()
	within(2*time.Second, func() bool { return !s.shop.trapping.Load() && s.shop.refusedWrites.Load() > before }) // another fault may prevent it
	c.inject(s.drain.Kill)
	s.shop.trapping.Store(false)
	s.shop.refusingWrites.Store(false)
	c.hold()
	s.startDrain()
}
