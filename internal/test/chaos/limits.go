package chaos

import (
	"cmp"
	"net/http"
	"slices"
	"time"
)

// A Limit is the size of each of its buckets, and how fast they refill.
type Limit struct {
	Rate  float64 // tokens a second
	Burst int
}

// A bucket is one client's part of the limit on an action.
type bucket struct {
	action Action
	client string // empty if all share it
}

func bucketOf(call Call) bucket {
	switch call.Action {
	case Search:
		return bucket{Search, call.Address}
	case Shop:
		return bucket{Shop, call.Who}
	}
	return bucket{action: call.Action}
}

// A charge is a request that passed a limit, at some moment between two times.
type charge struct{ from, to time.Duration }

// An allowance is what the manual lets a limit exceed its bound by, during a span.
type allowance struct {
	from, to time.Duration
	bursts   int
	share    float64 // of the rate
}

// checkLimits holds each bucket of each limit to the bound of docs/limits.md.
func (c *checker) checkLimits() {
	extras := c.limitAllowances()
	for b, charges := range c.charges() {
		c.Totals.Spent[b.action] += len(charges)
		if worst := worstExcess(charges, c.Limits[b.action], extras); worst.excess > 0 {
			c.report(OverLimit, "", "%d passed the limit on %s, for %s, from %v to %v, which is %.1f too many",
				worst.spent, b.action, cmp.Or(b.client, "everyone"), at(worst.from), at(worst.to), worst.excess)
		}
	}
}

// limitAllowances lists the exceptions of docs/limits.md. An outage adds one burst, however
// often Redis comes and goes in it, and so does a loss of data. While only some replicas are
// without Redis, their shares come on top of the whole limit. A replica that stops in an
// outage loses its debts, and one that starts in it has the whole limit.
func (c *checker) limitAllowances() (extras []allowance) {
	others := float64(c.Replicas - 1)
	for _, o := range slices.Concat(c.limitOutages, c.unexplainedOutages()) {
		all := allowance{from: o.Began, to: o.over, bursts: 1}
		if o.Kind.losesData() && o.Kind != RedisFlushed {
			all.bursts++
		}
		some := allowance{from: o.Lifting, to: o.over, share: others / float64(c.Replicas)}
		switch o.Kind {
		case LinkDown:
			some.from, some.share = o.Began, 1/others
		case LinksCut, RedisLagged, RedisStalled:
			some.from = o.Began
		}
		extras = append(extras, all, some)
		for _, r := range c.Restarts {
			if r.Stopping <= o.over && o.Began <= r.Ready+propagationDelay {
				extras = append(extras, allowance{from: min(max(r.Starting, o.Began), o.over), to: o.over, bursts: 1, share: 1})
			}
		}
	}
	return extras
}

// unexplainedOutages are those that only the clients saw, as on a busy machine.
func (c *checker) unexplainedOutages() (found outages) {
	for _, call := range c.Calls {
		if c.blamesRedis(call) && !found.during(call.Sent, call.Done) {
			found = append(found, c.outageOf(Fault{Kind: RedisLagged, Began: call.Sent - publishDelay, Ended: call.Done}))
		}
	}
	return found
}

// An interval is a span in which a limit let more through than it should have.
type interval struct {
	from, to time.Duration
	spent    int
	excess   float64
}

// worstExcess holds every interval to burst + rate × T, and the allowances that touch it.
// A charge counts only if it lies wholly inside.
func worstExcess(charges []charge, limit Limit, extras []allowance) (worst interval) {
	slices.SortFunc(charges, func(a, b charge) int { return cmp.Compare(a.to, b.to) })
	// earned returns the tokens from the start of the run until a time. An allowance's bursts
	// may come at any moment in it, so they count from its start for the end of an interval.
	earned := func(t time.Duration, isEnd bool) float64 {
		tokens := limit.Rate * t.Seconds()
		for _, a := range extras {
			tokens += a.share * limit.Rate * max(min(t, a.to)-a.from, 0).Seconds()
			if a.to < t || isEnd && a.from <= t {
				tokens += float64(a.bursts * limit.Burst)
			}
		}
		return tokens
	}
	byEnd := make([]float64, len(charges))
	for i, last := range charges {
		byEnd[i] = earned(last.to, true)
	}
	for _, first := range charges {
		before, spent := earned(first.from, false), 0
		for i, last := range charges {
			if last.from < first.from {
				continue
			}
			spent++
			// The margin covers rounding in the sums.
			if excess := float64(spent-limit.Burst) - (byEnd[i] - before); excess > max(worst.excess, 1e-6) {
				worst = interval{first.from, last.to, spent, excess}
			}
		}
	}
	return worst
}

// charges groups the requests that passed a limit by their bucket, and counts the refusals.
func (c *checker) charges() map[bucket][]charge {
	limited := map[string]Call{}
	for _, call := range c.Calls {
		if _, ok := c.Limits[call.Action]; ok {
			limited[call.ID] = call
		}
		if call.Status == http.StatusTooManyRequests {
			c.Totals.Limited[call.Action]++
		}
	}
	charges := map[bucket][]charge{}
	for _, a := range c.Arrivals {
		if call, ok := limited[a.ID]; ok {
			b := bucketOf(call)
			charges[b] = append(charges[b], charge{call.Sent, a.At})
		}
	}
	return charges
}
