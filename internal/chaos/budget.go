package chaos

import (
	"cmp"
	"net/http"
	"slices"
	"time"
)

// A charge is a request that passed the limit, at some moment between when its
// client sent it and when the origin had it.
type charge struct {
	sent, arrived time.Duration
	changes       int // of Redis, that had begun by its arrival
}

// checkBudget holds every interval to the bound of docs/limits.md: burst + rate × T,
// and one more burst for each change of Redis that touches the interval. A charge
// counts only if it lies wholly inside. The worst interval is reported.
func (c *checker) checkBudget() {
	charges := c.charges()
	c.Totals.Spent = len(charges)

	var worst struct {
		from, to time.Duration
		spent    int
		excess   float64
	}
	for _, first := range charges {
		over := c.changes(func(f Fault) bool { return f.Ended < first.sent })
		spent := 0
		for _, last := range charges {
			if last.sent < first.sent {
				continue
			}
			spent++
			bound := float64(c.Burst*(1+last.changes-over)) + c.Rate*(last.arrived-first.sent).Seconds()
			if excess := float64(spent) - bound; excess > worst.excess {
				worst.from, worst.to, worst.spent, worst.excess = first.sent, last.arrived, spent, excess
			}
		}
	}
	if worst.excess > 0 {
		c.found(OverBudget, "%d passed from %v to %v, which is %.2f too many", worst.spent, worst.from, worst.to, worst.excess)
	}
}

// charges returns them in the order of their arrival, and counts the refusals.
func (c *checker) charges() (charges []charge) {
	sent := map[string]time.Duration{}
	for _, call := range c.Calls {
		if call.Action == Spend {
			sent[call.ID] = call.Sent
			if call.Status == http.StatusTooManyRequests {
				c.Totals.Limited++
			}
		}
	}
	for _, a := range c.Arrivals {
		if a.Action == Spend {
			charges = append(charges, charge{sent[a.ID], a.At, c.changes(func(f Fault) bool { return f.Began <= a.At })})
		}
	}
	slices.SortFunc(charges, func(a, b charge) int { return cmp.Compare(a.arrived, b.arrived) })
	return charges
}

// changes counts the changes of Redis in the chosen faults.
func (c *checker) changes(chosen func(Fault) bool) (n int) {
	for _, f := range c.Faults {
		if chosen(f) {
			n += f.redisChanges()
		}
	}
	return n
}
