package chaos

import (
	"maps"
	"slices"
)

// checkCoverage fails a run that put some promise to no test, since such a run would pass
// without proving anything.
func (c *checker) checkCoverage() {
	t := c.Totals
	c.need(t.Full, "no room was ever full")
	c.need(t.EndedTokens > 0, "no ended token was refused")
	c.need(t.ExpiredTokens > 0, "no expired token was refused")
	for _, action := range slices.Sorted(maps.Keys(c.Limits)) {
		c.need(t.Spent[action] > 0, "the limit on %s let nothing through", action)
		c.need(t.Limited[action] > 0, "the limit on %s was never reached", action)
	}
	c.need(t.SharedHits > 0, "no shared page came from the cache")
	c.need(t.PersonalHits > 0, "no personal page came from the cache")
	c.need(t.Purges > 0, "nothing was purged")
	c.need(t.Accepted > 0, "no write was accepted")
	c.need(t.Failed > 0, "no accepted write failed")
	c.need(t.Responses > 0, "no sender got the origin's response")
	c.need(t.PriesRefused > 0, "no response was kept from another sender")
	c.need(t.ScalerAnswers > 0, "the scaler never answered while visitors were inside")

	rounds := c.rounds()
	c.need(len(rounds) > 0, "no fault was staged")
	for _, r := range rounds {
		c.checkRound(r)
	}
}

// checkRound makes sure that a round's faults were all in force at once, and that there was
// something to lose.
func (c *checker) checkRound(r round) {
	from, to := r.began, r.ended
	for _, f := range r.faults {
		from, to = max(from, f.Injected), min(to, f.Lifting)
	}
	c.need(len(r.faults) >= 2 && from < to, "the faults that began at %v did not overlap", at(r.began))

	for _, room := range slices.Sorted(maps.Keys(c.Rooms)) {
		c.need(slices.ContainsFunc(c.visits, func(v *visit) bool {
			return v.room == room && !v.resumed && v.placed != nil && v.placed.Done <= r.began && (v.admission == nil || v.admission.Done >= r.began)
		}), "nobody had a place in %s at %v", room, at(r.began))
		c.need(slices.ContainsFunc(c.visits, func(v *visit) bool {
			return v.room == room && v.admission != nil && v.admission.Done <= r.began && slices.ContainsFunc(v.calls, func(call Call) bool {
				return call.Done >= r.began && call.Sent < call.SentExpiry
			})
		}), "nobody had a session in %s at %v", room, at(r.began))
	}
	for _, action := range []Action{Poll, Shop, Spend, Reserve, BrowsePersonal, Write, Scale} {
		c.need(slices.ContainsFunc(c.Calls, func(call Call) bool { return call.Action == action && call.during(r.began, r.ended) }),
			"no request to %s met the faults that began at %v", action, at(r.began))
	}
}

func (c *checker) need(met bool, lack string, args ...any) {
	if !met {
		c.report(Vacuous, "", lack, args...)
	}
}
