package filter

import (
	"errors"
	"time"

	"seawall/internal/services"
	"seawall/room"
)

const (
	tokenHeader  = "seawall-token"
	ticketHeader = "seawall-ticket"

	// maxTokens bounds the signatures that one request can make us check for
	// one room. A browser sends several if cookies of one name were set for
	// different domains or paths.
	maxTokens = 4
)

// A tokenReader reads a request's tokens, and sends new ones back.
type tokenReader struct {
	*call
	// anyAccount accepts a session whoever the request is logged in as.
	anyAccount bool
	// looking leaves a session as it is, and does not renew it.
	looking bool
}

func (c *call) tokens() tokenReader { return tokenReader{call: c} }

var errAnotherAccount = errors.New("the session is another account's")

// verify returns the admission that the request's tokens give, or else the most specific
// reason that they give none. A renewed token is sent back in the header or cookie that it
// came in.
func (t tokenReader) verify(now time.Time, rooms ...*services.Room) admission {
	refused := admission{room: rooms[0], refusal: &tokenMissing}
	for _, rm := range rooms {
		for _, a := range t.candidates(rm, make([]admission, 0, maxTokens)) {
			switch err := t.check(now, &a); {
			case err == nil:
				return a
			case errors.Is(err, room.ErrEnded) && !errors.Is(err, room.ErrReset):
				refused = admission{room: rm, refusal: &tokenEnded, ended: true, inCookie: a.inCookie}
			case refused.ended:
				// An older token must not hide that this request may repeat a purchase.
			case errors.Is(err, room.ErrExpired):
				refused = admission{room: rm, refusal: &tokenExpired}
			case errors.Is(err, room.ErrReset):
				refused = admission{room: rm, refusal: &tokenEnded, inCookie: a.inCookie}
			case refused.refusal != &tokenMissing && refused.refusal != &tokenInvalid:
			case errors.Is(err, room.ErrNoKeys):
				refused.refusal = &keysUnavailable
			default:
				refused.refusal = &tokenInvalid
			}
		}
	}
	return refused
}

// candidates appends the request's tokens for a room to found, those in the header first. It
// stops at the capacity of found.
func (t tokenReader) candidates(rm *services.Room, found []admission) []admission {
	offer := func(token string, inCookie bool) {
		if token != "" && len(found) < cap(found) {
			found = append(found, admission{room: rm, token: token, inCookie: inCookie})
		}
	}
	for token := range t.req.Header.Values(tokenHeader) {
		offer(token, false)
	}
	if t.ignoresCookie(rm) {
		return found
	}
	for cookie := range t.req.Header.Cookies() {
		if cookie.Name() == string(rm.Cookie) {
			offer(cookie.Value(), true)
		}
	}
	return found
}

// ignoresCookie reports whether the room's cookie must not admit the request. An app may send its
// login only with its polls, so on a route nothing shows that the cookie is not the last account's.
// The poll that follows the refusal hands the cookie's token to the app, if it is its own.
func (t tokenReader) ignoresCookie(rm *services.Room) bool {
	return rm.RequireLogin && t.route != nil && t.req.Header.Has(tokenHeader)
}

// check verifies a.token, renews it if that is due, and fills in the rest of the admission.
func (t tokenReader) check(now time.Time, a *admission) (err error) {
	line := a.room.Line
	lineTime := now
	if line != nil {
		lineTime = line.Now()
	}
	if a.Admission, err = t.services.Verifier.Verify(lineTime, a.token, a.room.Signers); err != nil {
		return err
	}
	if !t.anyAccount && t.isAnotherAccounts(now, a) {
		return errAnotherAccount
	}
	if line != nil && t.looking {
		return line.Check(&a.Admission)
	}
	if line != nil {
		renewed, err := line.Use(a.Admission)
		if err != nil {
			return err
		}
		if renewed != "" {
			a.token = renewed
			t.sendToken(a)
		}
	}
	a.grant = byPass
	if a.Leased {
		a.grant = bySession
	}
	return nil
}

// sendToken sends the admission's token with the response. An app on the site's
// own pages gets it in the cookie too, which the visitor's page loads need.
func (t tokenReader) sendToken(a *admission) {
	if a.inCookie || t.req.IsSameOrigin() {
		t.cookies().set(string(a.room.Cookie), a.token, a.room.Session+tokenCookieGrace)
	}
	if a.inCookie {
		return
	}
	t.privateHeader.Add(tokenHeader, a.token)
	t.expose(&t.privateHeader, "Seawall-Token")
}
