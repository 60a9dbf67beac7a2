package limiter

import "time"

// clockSlew is how much slower than real time the fleet's clock runs while it is ahead of
// Redis's. It is far more than two clocks drift, so the fleet's is Redis's own except after a step.
const clockSlew = 0.01

// A fleetClock is this replica's reading of the clock by which buckets in Redis refill.
//
// That is Redis's clock, until it steps back, as it may in a failover. Each replica tells
// take.lua how late it must at least be, going by its own monotonic clock, and the script
// takes the later of the two. So buckets go on refilling, and no interval is credited twice
// if the clock steps forward again.
type fleetClock struct {
	micros float64 // since 1970, or 0 before the first reply
	readAt time.Time
}

// atLeast returns a time that the fleet's clock has reached, in microseconds.
func (c *fleetClock) atLeast(now time.Time) float64 {
	if c.micros == 0 {
		return 0
	}
	return c.micros + float64(int64(float64(now.Sub(c.readAt).Microseconds())*(1-clockSlew)))
}

// observe takes in the time of a script that was sent atLeast. If that is all that the script
// went by, the old reading stays, since a new one would lose the time of the round trip.
func (c *fleetClock) observe(now time.Time, sent, micros float64) {
	if micros != sent {
		c.micros, c.readAt = micros, now
	}
}
