package chaos

import "time"

// checkSeats holds each admission to its room's capacity, rate and mode, and makes sure that
// the origin served nobody else.
func (c *checker) checkSeats() {
	for room := range c.Rooms {
		c.checkAdmissions(room)
	}
	admitted := map[string]bool{}
	for _, v := range c.visits {
		if v.admission != nil {
			admitted[v.admission.Visitor] = true
		}
	}
	// Every client's request has an ID. One without is the sidecar's own, by which
	// it learns that Envoy has found a workload's first pod.
	for _, a := range c.Arrivals {
		if a.Action.guarded() && a.ID != "" && !admitted[a.For] {
			c.report(OverCapacity, "", "%s reached the origin at %v as %q, who was never admitted", a.ID, at(a.At), a.For)
		}
	}
}

// checkAdmissions checks one room. While `open` may be in force, an admission needs no seat,
// but those that nothing else explains must keep to the rate of that command.
func (c *checker) checkAdmissions(room string) {
	admissions := c.admissionsTo(room)
	c.Totals.Admitted += len(admissions)
	var all, opened []charge
	rate, openRate := c.Rooms[room].Rate, 0.0
	for _, v := range admissions {
		from, to := v.decided, v.admission.Done
		inside, seats := c.insideWith(v, admissions), c.mostSeats(room, from, to)
		c.Totals.Full = c.Totals.Full || inside >= seats
		shutBy := c.shutBy(room, from, to)
		all = append(all, charge{from, to})

		switch open, ok := c.openDuring(room, from, to); {
		case ok && (inside > seats || shutBy != "" || c.redisSilent(*v.admission)):
			opened, openRate = append(opened, charge{from, to}), max(openRate, open.Rate)
		case ok:
		case inside > seats:
			c.report(OverCapacity, v.who, "%v admitted %s at %v, which made %d inside %s, with seats for %d", v.admission.Replica, v.who, at(to), inside, room, seats)
		case shutBy != "":
			c.report(Disobeyed, v.who, "%v admitted %s at %v, although %s", v.admission.Replica, v.who, at(to), shutBy)
		}
	}
	c.Totals.Opened += len(opened)
	c.checkRate("the rate of "+room, max(rate, openRate), all)
	c.checkRate("the rate at which "+room+" was opened", openRate, opened)
}

// insideWith counts the sessions that certainly had seats when a visitor got its token, its own
// included. One that `open` may have let in counts only if Redis had to know of it first.
func (c *checker) insideWith(v *visit, admissions []*visit) int {
	inside, now := 1, v.admission.Done
	for _, other := range admissions {
		if other == v || other.admission.Done > now || other.seatedUntil <= now {
			continue
		}
		_, opened := c.openDuring(other.room, other.decided, other.admission.Done)
		if !opened || other.admission.Done < v.decided && !c.undelivered(*other.admission) {
			inside++
		}
	}
	return inside
}

// checkRate holds admissions to a rate. One second's worth may enter together, and again
// whenever the replicas go over from Redis's count to their own, or back.
func (c *checker) checkRate(what string, rate float64, admissions []charge) {
	limit := Limit{Rate: rate, Burst: int(max(rate, 1))}
	var extras []allowance
	for _, o := range c.outages {
		extras = append(extras, allowance{from: o.Began, to: o.over, bursts: o.Kind.redisChanges()})
	}
	if worst := worstExcess(admissions, limit, extras); worst.excess > 0 {
		c.report(OverRate, "", "%d were admitted from %v to %v, which is %.1f more than %s allows", worst.spent, at(worst.from), at(worst.to), worst.excess, what)
	}
}

// seatedThrough reports whether anyone certainly had a seat in a room for the whole of a span.
func (c *checker) seatedThrough(room string, from, to time.Duration) bool {
	for _, v := range c.visits {
		if v.room == room && v.admission != nil && !v.resumed && v.admission.Done <= from && v.seatedUntil >= to && !c.undelivered(*v.admission) {
			return true
		}
	}
	return false
}
