package chaos

import "time"

// overbooking is how many visitors an emergency may call for each one that its rate admits.
// The line calls extra visitors to make up for no-shows, of which a run has few.
const overbooking = 1.25

// checkPlaces follows everyone who was given a number to the end of their wait.
func (c *checker) checkPlaces() {
	for room := range c.Rooms {
		admissions := c.admissionsTo(room)
		for _, v := range c.visits {
			if v.room == room && v.placed != nil && !v.resumed {
				c.Totals.Queued++
				c.checkWait(v)
				c.checkOrder(v, admissions)
			}
		}
	}
}

// checkWait checks that one visitor kept its place.
//
// Each replica answers from its own view of the line, and one may be behind
// another. Only the numbers from one replica are therefore compared.
func (c *checker) checkWait(v *visit) {
	ahead := map[Replica]int{} // what each replica said last
	for _, call := range v.calls {
		switch {
		case call.Action == GiveUp:
			return
		case call.Sent < v.placed.Sent, !call.ok(), call.State == "closed" && c.wasClosed(v.room, call.Done):
			continue
		case call.Visitor != v.placed.Visitor, call.State != "waiting" && !call.admitted():
			c.report(LostPlace, v.who, "%s had a place from %v, and at %v %v told it %q", v.who, at(v.placed.Done), at(call.Done), call.Replica, call.State)
			return
		case call.admitted():
			return
		case call.Ahead == nil:
			continue
		}
		if before, ok := ahead[call.Replica]; ok && *call.Ahead > before {
			c.report(LostPlace, v.who, "%v told %s of %d ahead, and at %v of %d", call.Replica, v.who, before, at(call.Done), *call.Ahead)
			return
		}
		ahead[call.Replica] = *call.Ahead
	}
	c.report(NoRecovery, v.who, "%s had a place from %v, kept polling, and was never admitted", v.who, at(v.placed.Done))
}

// checkOrder looks for anyone who came after a visitor had its place, but was admitted before
// that visitor was called. Those who are called together enter in the order of their polls,
// so a visitor with nobody ahead does not count as overtaken.
func (c *checker) checkOrder(v *visit, admissions []*visit) {
	last := v.calls[len(v.calls)-1].Sent
	for _, later := range admissions {
		if later.calls[0].Sent <= v.placed.Done || later.admission.Done >= last || c.jumped[later] {
			continue
		}
		reach, emergency := c.emergencyReach(later)
		if poll, ok := numberAfter(v, *later.admission, emergency); ok && float64(*poll.Ahead) > reach {
			c.jumped[later] = true
			c.report(Jump, later.who, "%v admitted %s at %v, and %s, who came earlier, still had %d ahead at %v",
				later.admission.Replica, later.who, at(later.admission.Done), v.who, *poll.Ahead, at(poll.Sent))
		}
	}
}

// emergencyReach returns how far beyond the called a replica without Redis may have got when
// it admitted a visitor. Such a replica does not lower the numbers that it shows.
func (c *checker) emergencyReach(v *visit) (reach float64, emergency bool) {
	open, ok := c.openDuring(v.room, v.decided, v.admission.Done)
	if !ok || !c.outages.during(v.decided, v.admission.Done) {
		return 0, false
	}
	return overbooking * open.Rate * (time.Second + v.admission.Done - open.Sent).Seconds(), true
}

// numberAfter finds the next number that a visitor got from the replica that made an
// admission. In an emergency that replica may show none, since it does not know the line,
// and then any other's counts.
func numberAfter(v *visit, admission Call, emergency bool) (poll Call, ok bool) {
	ignorant := false
	for _, call := range v.calls {
		if call.Sent <= admission.Done || call.State != "waiting" {
			continue
		}
		switch same := call.Replica == admission.Replica; {
		case same && call.Ahead != nil:
			return call, true
		case same:
			ignorant = true
		case call.Ahead != nil && !ok:
			poll, ok = call, true
		}
		if emergency && ignorant && ok {
			return poll, true
		}
	}
	return Call{}, false
}
