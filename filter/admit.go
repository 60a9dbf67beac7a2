package filter

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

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

// An admission is what a route's rooms make of a request. It is zero if the
// route has none, or if the request needs no token.
type admission struct {
	gate *gate
	// by says what let the request in: a session, a pass, or the lack of need
	// for either. It is empty for a request that was not let in.
	by string

	room.Admission
	token    string // the newest that the visitor has
	inCookie bool

	refusal *refusal
	// queued is the line's word on a page load that was not let in.
	queued *queued
}

// admit looks for a token of any of the route's rooms, then for a room that
// asks for none, and then takes a browser to the line. A preflight carries no
// token, so it needs none.
func (x *Exchange) admit(ctx context.Context, now time.Time) (admission, error) {
	gates := x.route.gates
	if len(gates) == 0 || x.req.IsPreflight() {
		return admission{}, nil
	}
	a := x.verify(now, gates...)
	for i := 0; a.by == "" && i < len(gates); i++ {
		if g := gates[i]; contains(g.Exempt, x.req.Client) {
			a = admission{gate: g, by: "exempt"}
		} else if g.line != nil && g.line.Mode() == room.Off {
			a = admission{gate: g, by: "off"}
		}
	}
	if i := slices.IndexFunc(gates, func(g *gate) bool { return g.line != nil }); a.by == "" && i >= 0 {
		a.gate = gates[i]
		if x.req.Method == "GET" && x.req.IsNavigation() && a.refusal != &keysUnavailable {
			if err := x.queue(ctx, now, &a); err != nil {
				return a, err
			}
		}
		if a.by == "" && a.gate.line.Mode() == room.Observing {
			a = admission{gate: a.gate, by: "observed"}
		}
	}
	if a.by != "" {
		x.filter.metrics.RoomEntries.WithLabelValues(a.gate.name, a.by).Inc()
	}
	return a, nil
}

// verify returns the admission that the request's tokens give, or else the most
// telling reason that they give none. A renewed token goes back the way it came.
func (x *Exchange) verify(now time.Time, gates ...*gate) admission {
	refused := admission{gate: gates[0], refusal: &tokenMissing}
	for _, g := range gates {
		for _, a := range x.offers(g, make([]admission, 0, maxTokens)) {
			switch err := x.check(now, &a); {
			case err == nil:
				return a
			case errors.Is(err, room.ErrExpired):
				refused = admission{gate: g, refusal: &tokenExpired}
			case errors.Is(err, room.ErrEnded):
				refused = admission{gate: g, refusal: &tokenEnded}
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

// offers appends the tokens that the request offers to a gate, the header's
// first, up to the capacity of found.
func (x *Exchange) offers(g *gate, found []admission) []admission {
	offer := func(token string, inCookie bool) {
		if token != "" && len(found) < cap(found) {
			found = append(found, admission{gate: g, token: token, inCookie: inCookie})
		}
	}
	for token := range x.req.Header.Values(tokenHeader) {
		offer(token, false)
	}
	for cookie := range x.req.Header.Cookies() {
		if cookie.Name() == string(g.Cookie) {
			offer(cookie.Value(), true)
		}
	}
	return found
}

// check completes an admission that has only its token.
func (x *Exchange) check(now time.Time, a *admission) (err error) {
	line := a.gate.line
	if line != nil {
		now = line.Now()
	}
	if a.Admission, err = x.filter.verifier.Verify(now, a.token, a.gate.signers); err != nil {
		return err
	}
	if line != nil {
		renewed, err := line.Use(a.Admission)
		if err != nil {
			return err
		}
		if renewed != "" {
			a.token = renewed
			x.giveToken(a)
		}
	}
	if a.by = "pass"; a.Leased {
		a.by = "session"
	}
	return nil
}

// giveToken sends the admission's token with the response.
func (x *Exchange) giveToken(a *admission) {
	if a.inCookie {
		x.setCookie(string(a.gate.Cookie), a.token, a.gate.Session+tokenCookieAfterlife)
		return
	}
	x.personal.Add(tokenHeader, a.token)
	if x.req.Header.Has("origin") {
		x.personal.Add("access-control-expose-headers", "Seawall-Token")
	}
}

// account returns who the request is logged in as, or "".
func (x *Exchange) account(now time.Time) string {
	id := x.policy.identity
	if id == nil {
		return ""
	}
	scheme, token, _ := strings.Cut(x.req.Header.Get("authorization"), " ")
	if !strings.EqualFold(scheme, "bearer") {
		token = ""
	}
	for cookie := range x.req.Header.Cookies() {
		if token == "" && id.Cookie != "" && cookie.Name() == string(id.Cookie) {
			token = cookie.Value()
		}
	}
	if token == "" {
		return ""
	}
	a, _ := x.filter.verifier.Verify(now, strings.TrimSpace(token), id.signers)
	return a.Visitor
}

// turnAway refuses a request that was not admitted, and says where to queue.
func (x *Exchange) turnAway() (Decision, error) {
	a := &x.admission
	switch {
	case a.queued != nil:
		return x.showLine(a.gate, a.queued)
	case a.gate.line != nil && x.req.IsNavigation() && a.refusal != &keysUnavailable:
		return x.showNotProcessed(a)
	}
	return x.refuse(a.refusal, problem{Room: a.gate.name, PollURL: a.gate.pollURL()}), nil
}
