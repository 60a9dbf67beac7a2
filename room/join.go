package room

import (
	"cmp"
	"errors"
	"time"

	"seawall/room/internal/linestate"
)

// join takes a place. old is one that the visitor gives up: an account's that has
// lapsed, or a place in the general lane for which a code buys a better one.
func (p *poll) join(old int64) (Answer, error) {
	switch {
	case p.visit.Intent == ClaimOnly, p.visit.Intent == WalkIn && !p.hasSeat() && p.time-p.ticket.issued > walkInTime:
		return Answer{}, ErrNoSeat
	case p.needsCode():
		return Answer{}, ErrCodeRequired
	}
	switch challenge, err := p.challenge(); {
	case err != nil:
		return Answer{}, err
	case challenge != nil && p.visit.Intent == WalkIn:
		return Answer{}, ErrNoSeat
	case challenge != nil:
		return Answer{State: Challenged, Challenge: challenge}, nil
	case !p.canJoin():
		return p.withoutStore(0)
	}

	a, err := p.sendJoin(old)
	switch {
	case errors.Is(err, ErrCodeInvalid) && p.visit.Code == "" && !p.CodesOnly:
		// The code came with an earlier poll, and must not keep the visitor out of the general lane.
		p.ticket.code, p.sealed, p.codeRefused = 0, "", true
		return p.join(old)
	case errors.Is(err, ErrUnavailable), a.Code == linestate.Again:
		return p.withoutStore(0)
	case err != nil:
		return Answer{}, err
	case a.Code == linestate.Closed:
		return Answer{State: Closed, Sleep: linestate.LongestSleep * time.Millisecond}, nil
	case a.Code == linestate.Full:
		return Answer{}, ErrLineFull
	case a.Code == linestate.NoSeat, a.Code == linestate.Crowded && p.visit.Intent == WalkIn:
		return Answer{}, ErrNoSeat
	case a.Code == linestate.Crowded:
		return Answer{State: Waiting, Sleep: sleepFor(crowdedSleep), NoPlace: true, Crowded: true}, nil
	}
	return p.takePlace(a.Outcome, old)
}

// needsCode reports whether the visitor lacks a code in a room that has no general lane.
func (p *poll) needsCode() bool { return p.CodesOnly && p.ticket.code == 0 && p.ticket.position == 0 }

func (p *poll) canJoin() bool {
	return !p.down && !p.Recovering && (!p.OutOfMemory || p.HasSeat(&p.Lane, &p.Rules, p.time))
}

// mayAskToJoin charges the visitor's address for a join, unless the check of its proof has paid for that.
func (p *poll) mayAskToJoin() error {
	if p.ctx == nil {
		return ErrMustWait
	}
	if p.allowed = p.allowed || p.visit.Allow(p.visitor, true); !p.allowed {
		return ErrTooManyJoins
	}
	return nil
}

func (p *poll) sendJoin(old int64) (reply, error) {
	op := linestate.Op{Kind: linestate.Join, ID: p.visitor, Position: old, WalkIn: p.visit.Intent == WalkIn, Wait: p.waited()}
	if old != 0 {
		op.Rank = p.rank(ticket{generation: p.Generation, position: old})
	}
	if p.ticket.code == 0 && p.line.turnedAway.Contains(p.ticket.id) {
		return p.retryCrowded(op)
	}
	if err := p.mayAskToJoin(); err != nil {
		return reply{}, err
	}
	p.allowed = false
	if p.ticket.code != 0 {
		return p.joinWithCode(op)
	}
	if op.Lane = p.laneOf(p.ticket.position).Name; op.Lane != "" {
		return p.call(op) // the place was superseded, and its ticket does not say which code bought it
	}
	return p.joinGeneralLane(op)
}

// takePlace answers a Join that has found or made a place.
func (p *poll) takePlace(a linestate.Outcome, old int64) (Answer, error) {
	unplaced := p.ticket
	t := ticket{id: unplaced.id, issued: unplaced.issued, epoch: p.Epoch, generation: p.Generation, position: a.Position}
	if key := p.addressKey(); key != 0 && linestate.LaneNumber(t.position) == 0 {
		t.address, t.counted = key, p.Generation
	}
	if a.Code == linestate.Placed {
		t.code = unplaced.code
	}
	p.setTicket(t)
	switch a.Code {
	case linestate.Seated:
		answer, err := p.admit(cmp.Or(a.Began, p.Now), a.Until, false)
		answer.WalkedIn = true
		return answer, err
	case linestate.Placed:
		return p.wait(p.rank(t)), nil
	}
	switch used := a.Code == linestate.Lapsed || p.hasLapsed(t.position); {
	case !used && unplaced.code != 0 && old == 0 && linestate.LaneNumber(t.position) == 0:
		p.ticket.code = unplaced.code // another tab or device has joined without the code
		return p.changeLane()
	case !used:
		return p.checkPlace()
	case p.setup.RequireLogin && old == 0:
		p.setTicket(ticket{id: t.id, issued: t.issued, code: unplaced.code, proven: true})
		return p.join(t.position)
	}
	return Answer{State: Lapsed}, nil
}

// changeLane moves a visitor who has a place in the general lane, and a code, to the code's lane.
// Whatever stands in the way, the visitor keeps the place that it has.
func (p *poll) changeLane() (Answer, error) {
	if p.visit.Intent != Queue || !p.Joining || !p.canJoin() {
		return p.checkPlace()
	}
	a, err := p.sendJoin(p.ticket.position)
	switch {
	case errors.Is(err, ErrMustWait), errors.Is(err, ErrCodeInvalid) && p.visit.Code != "":
		return Answer{}, err
	case errors.Is(err, ErrCodeInvalid):
		p.ticket.code, p.sealed, p.codeRefused = 0, "", true
	case err == nil && a.Position != 0:
		return p.takePlace(a.Outcome, p.ticket.position)
	}
	return p.checkPlace() // the ticket keeps a code that could not be tried, for the next poll
}

// GiveUp takes away the places of some tickets. allow is asked before each reaches the store.
func (l *Line) GiveUp(tickets []string, allow func(visitor string) bool) {
	m := l.snapshot()
	for _, sealed := range tickets {
		t, _ := m.setup.ticketSigner.open(sealed) // a bad ticket has no position
		if t.position == 0 || m.Superseded(t.generation) || m.hasLapsed(t.position) {
			continue
		}
		// The code log speaks of positions, and one that was lost may be another visitor's by now.
		if inLane := linestate.LaneNumber(t.position) != 0; inLane && (m.hasLost(t) || l.codes.wasGivenUp(t.position)) {
			continue
		}
		if allow(t.id.String()) {
			l.crowded.Remove(t.address)
			l.send(linestate.Op{Kind: linestate.GiveUp, ID: t.id.String(), Epoch: t.epoch, Position: t.position, Rank: m.rank(t)})
		}
	}
}
