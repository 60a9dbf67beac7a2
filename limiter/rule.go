package limiter

import "time"

// A Rule describes a family of buckets, one for each key.
type Rule struct {
	// Name identifies the buckets, and holds no NUL. They keep their level when
	// the rule's other fields change, but for Window.
	Name  string
	Rate  float64 // tokens a second
	Burst float64 // the most that a bucket holds

	// Window, if positive, replaces Rate: the bucket fills at every multiple of
	// Window since 1970. As in envoyproxy/ratelimit, a charge that does not fit
	// is counted too, so all that follow it in the window are over.
	Window time.Duration

	// Shadow makes the rule report what it would refuse, and refuse nothing.
	Shadow bool

	// MaxBackoff, if positive, doubles the wait of a client that comes back
	// sooner than it was told to, up to this ceiling.
	MaxBackoff time.Duration

	// Local gives each replica the whole budget, in its own memory.
	Local bool
	// Strict makes Take fail while Redis is down, in place of sharing the budget out.
	Strict bool
}

// windowLeft returns the time from wall to the end of its window.
func (r *Rule) windowLeft(wall time.Time) time.Duration {
	return r.Window - time.Duration(wall.UnixNano())%r.Window
}

// A Charge asks for tokens from one bucket, and receives the answer.
type Charge struct {
	Rule *Rule
	Key  string
	// Cost is the number of tokens. Zero only reads the bucket, and a negative cost is a refund.
	Cost float64
	// Shared says that unrelated clients use this key, so that none of them
	// can earn a backoff for the others.
	Shared bool
	// Spent says that the cost has been incurred already, so that it is counted whatever
	// becomes of the request. It is only for a rule with a Window.
	Spent bool

	// Over reports that the bucket did not have the tokens.
	Over bool
	// Remaining is the number of whole tokens left, or 0 if Over is set.
	Remaining int64
	// Reset is the time until the next try can succeed if Over is set, and
	// until the bucket is full otherwise.
	Reset time.Duration

	// mirror says that the bucket in memory is a copy of one in Redis, and so may be dropped.
	mirror bool
	// counted says that the charge has been made to a window that was not yet overdrawn. Redis
	// must hear of it even if it is refused, or other replicas would find the quota unspent.
	counted bool
	// shortfall is how far below full the bucket is, at least.
	shortfall float64
}

func (c *Charge) refuses() bool { return c.Over && !c.Rule.Shadow }

// answer fills in the charge from its bucket, once Over is known.
func (c *Charge) answer(b bucket) {
	if c.Over {
		c.Remaining, c.Reset = 0, b.until(c.Rule, c.Cost)
	} else {
		c.Remaining, c.Reset = int64(max(b.tokens+slack, 0)), b.until(c.Rule, c.Rule.Burst)
	}
}

// Result returns the word for how a charge has gone: within, over or shadow_over.
func (c Charge) Result() string {
	switch {
	case !c.Over:
		return "within"
	case c.Rule.Shadow:
		return "shadow_over"
	default:
		return "over"
	}
}
