package filter

import (
	"context"
	"errors"
	"slices"
	"time"

	"seawall/internal/route"
	"seawall/internal/services"
	"seawall/internal/web"
	"seawall/room"
)

// A grant is what lets a request into a room. It is the label of seawall_room_entries_total.
type grant string

const (
	bySession   grant = "session"
	byPass      grant = "pass"
	byExemption grant = "exempt"
	roomIsOff   grant = "off"
	byObserving grant = "observed"
)

// An admission is the result of checking a request against its route's rooms. It is zero if
// the route has none, or if the request needs no token.
type admission struct {
	room  *services.Room
	grant grant // empty for a request that was not let in

	room.Admission
	token    string // the newest that the visitor has
	inCookie bool

	refusal *refusal
	// ended says that the token's own session was left or revoked.
	ended bool
	// sequel is set for a request that has been taken to the line.
	sequel sequel
	// polled is the line's answer to a page load, or to any request that it let in.
	polled *pollResult
	// seatOffered says that a seat is free, and that the request has been given a ticket with
	// which to take it at the join URL.
	seatOffered bool
}

func (a *admission) admitted() bool { return a.grant != "" }

// roomStage decides whether a request may enter its route's room, and serves the line's endpoints.
type roomStage struct {
	*call
	admission admission
	// waitCtx is nil until the stage may block. From then on it bounds the stage's polls.
	waitCtx context.Context
}

// withLine runs work that may poll a line. It first tries without blocking, since nearly every
// poll is answered from memory. A poll that joins or claims a seat fails with ErrMustWait
// before it has changed anything, and work is then run again as the stage's wait.
func (s *roomStage) withLine(work func() step) step {
	if first := work(); !errors.Is(first.err, room.ErrMustWait) {
		return first
	}
	return s.againBlocking(work)
}

// againBlocking returns the step that runs work with polls that may block.
func (s *roomStage) againBlocking(work func() step) step {
	return step{wait: func(ctx context.Context) step {
		s.waitCtx = ctx
		return work()
	}}
}

// admit looks for a token of any of the route's rooms, then for a room that needs none, and
// then polls the line for a browser. It only records the result: a request that was not
// admitted is answered later, by lineResponder.turnAway.
func (s *roomStage) admit(now time.Time) step {
	r := s.route
	// A preflight carries no token, so it needs none.
	if r.Entrance == nil && len(r.Rooms) == 0 || s.isOnlyAPreflight() {
		return step{}
	}
	var err error
	if r.Entrance != nil {
		s.admission, err = s.admitAtEntrance(now, r.Entrance)
	} else {
		s.admission, err = s.admitTo(now, r.Rooms...)
	}
	if errors.Is(err, room.ErrMustWait) {
		return s.againBlocking(func() step { return s.admit(now) })
	}
	if s.admission.grant == bySession && s.admission.room.Line != nil {
		s.checkAfterEnd(&s.admission)
	}
	if a := &s.admission; a.admitted() {
		s.services.Metrics.RoomEntries.WithLabelValues(a.room.Name, string(a.grant)).Inc()
	}
	return step{err: err}
}

func (s *roomStage) admitTo(now time.Time, rooms ...*services.Room) (admission, error) {
	a := s.admitWithoutLine(now, rooms...)
	i := slices.IndexFunc(rooms, func(rm *services.Room) bool { return rm.Line != nil })
	if !a.admitted() && rooms[0].Unavailable {
		a.refusal = &roomUnavailable
	}
	if a.admitted() || i < 0 {
		return a, nil
	}
	a.room = rooms[i]
	err := s.tryLine(now, &a)
	return a, err
}

// admitWithoutLine admits a request that has a token, or that needs none.
func (s *roomStage) admitWithoutLine(now time.Time, rooms ...*services.Room) admission {
	a := s.tokens().verify(now, rooms...)
	for _, rm := range rooms {
		switch {
		case a.admitted():
		case isExempt(s.req, rm.Exempt):
			a = admission{room: rm, grant: byExemption}
		case rm.Line != nil && rm.Line.Mode() == room.Off:
			a = admission{room: rm, grant: roomIsOff}
		}
	}
	return a
}

// tryLine takes a browser's request to the line of a.room. A page load can wait
// there. A form or a script's request cannot, and so only takes a free seat.
func (s *roomStage) tryLine(now time.Time, a *admission) (err error) {
	observing := a.room.Line.Mode() == room.Observing
	a.sequel = s.sequelOf(a)
	switch kind := s.kind(); {
	case a.refusal == &keysUnavailable:
	case a.sequel == repeat:
		// This may be a second tap on Pay, and must not get a new seat.
	case a.sequel == revisit:
		err = s.queue(now, a, room.WalkIn)
	case s.isPageLoad():
		err = s.queue(now, a, room.Queue)
	case observing:
		// Only page loads are counted while the room observes.
	case kind == web.Script, kind.ShowsHTML() && (kind != web.Navigation || s.req.FromBrowser()):
		err = s.queue(now, a, room.WalkIn)
	}
	if err == nil && !a.admitted() && observing {
		*a = admission{room: a.room, grant: byObserving}
	}
	return err
}

// admitAtEntrance queues a page load only while the room's entrance is shut. Other requests
// always pass, since they come from a page that is already showing.
func (s *roomStage) admitAtEntrance(now time.Time, rm *services.Room) (a admission, err error) {
	a = s.admitWithoutLine(now, rm)
	if a.admitted() {
		return a, nil
	}
	if rm.Unavailable {
		if s.isPageLoad() {
			return admission{room: rm, refusal: &roomUnavailable}, nil
		}
	} else if rm.Line.EntranceOpen() {
		// The entrance may be open just because this visitor has been called.
		if len(s.cookies().tickets(rm)) > 0 && s.kind().LoadsPage() {
			err = s.queue(now, &a, room.ClaimOnly)
		}
	} else if kind := s.kind(); s.req.Method == "GET" && (kind.LoadsPage() || kind == web.Prefetch) {
		err = s.tryLine(now, &a)
		return a, err
	}
	if !a.admitted() {
		a = admission{}
	}
	return a, err
}

// queue polls the line with the browser's cookies. If the visitor is admitted, the
// request goes straight on, and the token comes back with the origin's response.
func (s *roomStage) queue(now time.Time, a *admission, intent room.Intent) error {
	rm := a.room
	result, err := s.poll(now, rm, room.Visit{Tickets: s.cookies().tickets(rm), Intent: intent})
	if err == nil && result.State == room.Lapsed && intent != room.ClaimOnly {
		// A visitor who returns with a lapsed ticket joins the line again.
		result, err = s.poll(now, rm, room.Visit{Intent: intent})
	}
	if err != nil {
		return err
	}
	s.updateCookies(rm, result.Answer)
	if intent == room.Queue && result.State != room.New {
		s.filter.redirects.forget(s.call)
	}
	switch {
	case result.State == room.Admitted:
		*a = admission{room: rm, token: result.Token, inCookie: true, polled: &result}
		return s.tokens().check(now, a)
	case result.refusal == &keysUnavailable:
		a.refusal = result.refusal
	case intent == room.Queue:
		a.polled = &result
	default:
		a.seatOffered = result.State == room.New
	}
	return nil
}

// updateCookies gives a browser what the line's answer holds. The ticket and the token
// have separate cookies, so that a slow poll cannot overwrite an admission.
func (s *roomStage) updateCookies(rm *services.Room, a room.Answer) {
	switch {
	case a.State == room.Admitted:
		s.cookies().dropTickets(rm, "")
		s.tokens().sendToken(&admission{room: rm, token: a.Token, inCookie: true})
	case a.State == room.Lapsed:
		s.cookies().dropTickets(rm, "")
	case a.Reissued:
		s.cookies().setTicket(rm, a)
	}
}

// isOnlyAPreflight reports whether the request is a CORS preflight that no origin can read as another method.
// A browser sends no token with one, even for a visitor who has a session.
func (c *call) isOnlyAPreflight() bool { return c.req.IsPreflight() && !route.OverridesMethod(c.req) }
