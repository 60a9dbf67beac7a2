package chaos

import (
	"slices"
	"time"
)

// A visit is all that one visitor did, from its first poll on.
type visit struct {
	who, room string
	calls     []Call
	// placed is the poll that first gave the visitor a number, and admission the one that
	// gave it a token. Either may be nil.
	placed, admission *Call
	// decided is the earliest that the fleet can have admitted it. That is before its last
	// poll if the answer to an earlier one may have been lost.
	decided time.Duration
	// seatedUntil ends the span, from the admission, in which it certainly had a seat.
	seatedUntil time.Duration
	// resumed says that its account's last session may not have been over. The fleet may
	// then give it that session again, or end the visit together with that session.
	resumed bool
	// sharedFrom is when such a later visit began, which may end this one's session.
	sharedFrom time.Duration
}

// findVisits groups the calls of the rooms' visitors, in the order of their first calls.
func (c *checker) findVisits() {
	byWho := map[string]*visit{}
	for _, call := range c.Calls {
		if call.Room == "" {
			continue
		}
		if byWho[call.Who] == nil {
			byWho[call.Who] = &visit{who: call.Who, room: call.Room, sharedFrom: never}
			c.visits = append(c.visits, byWho[call.Who])
		}
		byWho[call.Who].calls = append(byWho[call.Who].calls, call)
	}
	lastOf := map[string]*visit{} // by account
	for _, v := range c.visits {
		if i := slices.IndexFunc(v.calls, func(call Call) bool { return call.Ahead != nil }); i >= 0 {
			v.placed = &v.calls[i]
		}
		if i := slices.IndexFunc(v.calls, Call.admitted); i >= 0 {
			v.admission = &v.calls[i]
			v.decided, v.seatedUntil = c.decidedAt(v.calls[:i], v.calls[i]), c.seatedUntil(v.calls[i:])
		}
		if account := v.calls[0].Account; account != "" {
			if last := lastOf[account]; last != nil && !c.wasOver(last, v) {
				v.resumed, last.sharedFrom = true, v.calls[0].Sent
				last.seatedUntil = min(last.seatedUntil, last.sharedFrom)
			}
			lastOf[account] = v
		}
	}
}

// wasOver reports whether every replica had to know that a visit had ended, when the next began.
func (c *checker) wasOver(last, next *visit) bool {
	i := slices.IndexFunc(last.calls, Call.ended)
	return i >= 0 && !last.resumed && !slices.ContainsFunc(next.calls, func(call Call) bool {
		return call.Action == Poll && !c.mustHaveSeen(last.calls[i], call)
	})
}

// decidedAt returns when the first poll was sent that may have won a visitor its seat.
func (c *checker) decidedAt(earlier []Call, admission Call) time.Duration {
	// A replica without Redis cannot repeat an admission that Redis made.
	local := c.redisSilent(admission)
	for i, poll := range earlier {
		if c.mayHaveLostAdmission(poll, earlier[i+1:]) && (!local || !poll.ok()) {
			return poll.Sent
		}
	}
	return admission.Sent
}

// mayHaveLostAdmission reports whether a poll may have taken a seat without saying so. Its
// answer was lost on the way from the replica or from Redis, and no later poll shows that
// the visitor had not even been called.
func (c *checker) mayHaveLostAdmission(poll Call, later []Call) bool {
	uncalled := func(call Call) bool { return call.Ahead != nil && *call.Ahead > 0 }
	lost := !poll.ok() || poll.Paused && !uncalled(poll) && c.outages.during(poll.Sent, poll.Done)
	return poll.Action == Poll && lost && !slices.ContainsFunc(later, func(call Call) bool {
		return uncalled(call) && call.Sent >= c.dueAt(poll.Done)
	})
}

// redisSilent reports whether Redis certainly gave no answer while a call was under way.
func (c *checker) redisSilent(call Call) bool {
	return slices.ContainsFunc(c.outages, func(o outage) bool {
		return o.Kind.silencesRedis() && o.Injected <= call.Sent && call.Done <= o.Lifting
	})
}

// seatedUntil returns when a visitor asked to end its session, or else when its newest token
// expired. A renewal by a replica that was cut off for long may not have kept the seat. calls
// begins with the admission.
func (c *checker) seatedUntil(calls []Call) time.Duration {
	until := calls[0].ReceivedExpiry
	for _, call := range calls {
		switch {
		case call.Action.ends():
			return min(until, call.Sent)
		case call.Sent >= until:
			return until // only such a renewal can have kept the token good
		case call.renewed() && !c.cutOff(call.Replica, call.Sent, call.Done, seatGrace):
			until = max(until, call.ReceivedExpiry)
		}
	}
	return until
}

// admissionsTo returns the visits that certainly began a new session in a room.
func (c *checker) admissionsTo(room string) []*visit {
	return slices.DeleteFunc(slices.Clone(c.visits), func(v *visit) bool { return v.room != room || v.admission == nil || v.resumed })
}
