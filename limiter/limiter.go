// Package limiter counts requests in token buckets.
//
// Over any interval T, a rule admits at most Burst + Rate × T requests for one
// key, however many other keys there are.
package limiter

import (
	"math"
	"time"
)

// A Rule describes a family of buckets, one for each key.
type Rule struct {
	// Name identifies the buckets. They keep their level when the rule's
	// other fields change.
	Name  string
	Rate  float64 // tokens a second
	Burst float64 // the most that a bucket holds

	// Shadow makes the rule report what it would refuse, and refuse nothing.
	Shadow bool

	// MaxBackoff, if positive, doubles the wait of a client that comes back
	// sooner than it was told to, up to this ceiling.
	MaxBackoff time.Duration
}

// A Charge asks for one token from one bucket, and receives the answer.
type Charge struct {
	Rule *Rule
	Key  string
	// Shared says that unrelated clients use this key, so that none of them
	// can earn a backoff for the others.
	Shared bool

	// Over reports that the bucket had no token to give.
	Over bool
	// Remaining is the number of whole tokens left.
	Remaining int64
	// Reset is the time until the next try can succeed if Over is set, and
	// until the bucket is full otherwise.
	Reset time.Duration
}

// An instant is the time since the table was made, on the monotonic clock.
type instant = time.Duration

// slack forgives the rounding of a refill, so that a client which waits
// exactly as long as it was told to finds a whole token.
const slack = 1e-9

// A bucket holds no pointer, so the collector never scans a table of them.
type bucket struct {
	tokens float64
	at     instant // when tokens was right
	full   instant // when the bucket will be as good as new
}

// refilled returns the bucket as it stands at now. Callers read the clock
// before they take a lock, so now may be older than b.at. The bucket's time
// never moves back, or the same interval would be credited twice.
func (b bucket) refilled(r *Rule, now instant) bucket {
	if now > b.at {
		b.tokens += (now - b.at).Seconds() * r.Rate
		b.at = now
	}
	b.tokens = min(b.tokens, r.Burst)
	return b
}

// until returns the time that the bucket needs to hold n tokens.
func (b bucket) until(r *Rule, n float64) time.Duration {
	const century = 100 * 365 * 24 * time.Hour
	nanos := math.Ceil((n - slack - b.tokens) / r.Rate * float64(time.Second))
	return time.Duration(min(max(nanos, 0), float64(century)))
}
