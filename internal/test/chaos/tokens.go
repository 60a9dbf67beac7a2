package chaos

import (
	"net/http"
	"slices"
	"time"
)

// clockLag is how far a replica's clock may be behind. It reads the time from
// Redis, and waits a second at most for the answer.
const clockLag = time.Second

// checkTokens makes sure that a token admits for as long as its session lasts,
// and no longer.
func (c *checker) checkTokens() {
	arrived := map[string]bool{}
	for _, a := range c.Arrivals {
		arrived[a.ID] = true
	}
	for _, v := range c.visits {
		refused := v.resumed // one finding is enough for a visit
		for i, call := range v.calls {
			earlier := v.calls[:i]
			switch {
			case call.SentExpiry == 0:
			case call.Sent >= call.SentExpiry+clockLag:
				c.checkRefused(call, "expired", arrived[call.ID], &c.Totals.ExpiredTokens)
			case slices.ContainsFunc(earlier, func(e Call) bool { return e.ended() && c.mustHaveSeen(e, call) }):
				c.checkRefused(call, "ended", arrived[call.ID], &c.Totals.EndedTokens)
			case call.Status == http.StatusForbidden && !refused && call.Done < v.sharedFrom && mustBeAccepted(earlier, call):
				refused = true
				c.report(EndedSession, v.who, "%v refused %s with %s at %v, and its token was good until %v",
					call.Replica, v.who, call.Reason, at(call.Done), at(call.SentExpiry))
			}
		}
	}
}

// checkRefused checks a call whose token had to be refused, and counts the refusal.
func (c *checker) checkRefused(call Call, why string, arrived bool, refusals *int) {
	switch {
	case arrived:
		c.report(StaleTokenAccepted, call.Who, "%s reached the origin with an %s token, sent to %v at %v", call.Who, why, call.Replica, at(call.Sent))
	case call.Status == http.StatusForbidden:
		*refusals++
	}
}

// mustBeAccepted reports whether a call's token had to be accepted, which no fault excuses.
func mustBeAccepted(earlier []Call, call Call) bool {
	return call.Done < call.SentExpiry && !slices.ContainsFunc(earlier, func(e Call) bool { return e.Action.ends() })
}
