package limiter

import (
	"math"
	"time"
)

// An instant is the time since the table was made, on the monotonic clock.
type instant = time.Duration

// slack forgives the rounding of a refill, so that a client which waits
// exactly as long as it was told to finds a whole token.
const slack = 1e-9

// A bucket holds no pointer, so the collector never scans a table of them.
// take.lua does the same arithmetic in Redis.
type bucket struct {
	tokens float64
	at     instant // when tokens was computed
	full   instant // when the bucket will be full, and can be forgotten
}

// stored returns the bucket as it is kept. A window keeps what has been used,
// since each request may bring a quota of its own.
func (b bucket) stored(r *Rule) bucket {
	if r.Window > 0 {
		b.tokens -= r.Burst
	} else {
		b.full = b.at + b.until(r, r.Burst)
	}
	return b
}

// refilled returns a stored bucket as it stands at now, which is wall on the
// calendar. Callers read the clock before they take a lock, so now may be older
// than b.at. The bucket's time never moves back, or the same interval would be
// credited twice.
func (b bucket) refilled(r *Rule, now instant, wall time.Time) bucket {
	switch {
	case r.Window > 0 && now >= b.full:
		return bucket{tokens: r.Burst, at: now, full: now + r.windowLeft(wall)}
	case r.Window > 0:
		b.tokens += r.Burst
	case now > b.at:
		b.tokens += (now - b.at).Seconds() * r.Rate
	}
	b.tokens, b.at = min(b.tokens, r.Burst), max(b.at, now)
	return b
}

// until returns the time that the bucket needs to hold n tokens.
func (b bucket) until(r *Rule, n float64) time.Duration {
	if r.Window > 0 {
		return b.full - b.at
	}
	const century = 100 * 365 * 24 * time.Hour
	nanos := math.Ceil((n - slack - b.tokens) / r.Rate * float64(time.Second))
	return time.Duration(min(max(nanos, 0), float64(century)))
}
