package filter

import (
	"errors"
	"net/http"
	"time"

	"seawall/internal/page"
	"seawall/internal/services"
	"seawall/internal/web"
	"seawall/limiter"
	"seawall/room"
)

// A poll carries a presale code, and the answer to a challenge, in these headers.
const codeHeader, proofHeader = "seawall-code", "seawall-proof"

// guessCharge is what a wrong code costs the request's address.
func (s *roomStage) guessCharge(rm *services.Room) limiter.Charge {
	return limiter.Charge{Rule: &rm.GuessRule, Key: s.addressKey(), Cost: 1}
}

// countGuess charges an address for a wrong code. It also charges for a code that buys its second
// place, which bounds what a holder can add to the code log by leaving and joining again.
func (s *roomStage) countGuess(now time.Time, rm *services.Room, visit *room.Visit, a *room.Answer, err error) {
	if visit.Code != "" && errors.Is(err, room.ErrCodeInvalid) || a.CodeReused {
		s.services.Limiter.TakeLocal(now, []limiter.Charge{s.guessCharge(rm)})
	}
}

// redeemCode answers a join URL that has a code. It moves the code into the browser's ticket, and redirects
// to the same URL without it. No page is ever shown at a URL with a code, so no Referer can hold one.
func (s *roomStage) redeemCode(now time.Time, rm *services.Room, back page.Return, code string) step {
	onward := func(d detour) step { return decide(s.redirect(http.StatusFound, joinURL(rm, back, d))) }
	if a := s.tokens().verify(now, rm); a.admitted() || !s.isPageLoad() {
		return onward(noDetour) // a code is not spent on a visitor who has a seat, or by a prefetch
	}
	return s.withLine(func() step {
		result, err := s.poll(now, rm, room.Visit{Tickets: s.cookies().tickets(rm), Code: code})
		if err == nil && result.State == room.Lapsed {
			result, err = s.poll(now, rm, room.Visit{Code: code})
		}
		switch {
		case err != nil:
			return step{err: err}
		case result.refusal == &codeInvalid:
			return onward(sayCodeInvalid)
		case result.refusal == &tooManyCodes:
			return onward(sayTooManyCodes)
		case result.refusal == nil:
			s.updateCookies(rm, result.Answer)
		}
		return onward(noDetour)
	})
}

// codeForm returns the form that takes a code, or nil if the visitor has no use for one.
func (lr lineResponder) codeForm(back page.Return, d detour) *page.CodeForm {
	rm, q := lr.admission.room, lr.admission.polled
	if len(rm.Lanes) == 0 || q.Lane != "" || q.State == room.Closed || q.refusal == &loginRequired {
		return nil
	}
	form := &page.CodeForm{Action: rm.JoinPath(), Next: back.Next}
	if form.Next == "" {
		form.Next = lr.req.LocalURL(lr.ownURL())
	}
	switch {
	case d == sayTooManyCodes:
		form.Error = page.TooManyCodes
	case d == sayCodeInvalid, q.CodeRefused, q.refusal == &codeInvalid:
		form.Error = page.CodeInvalid
	}
	return form
}

// isOwnHost reports whether a page on a host belongs to the site: the request's own, or one that cors.origins allows.
func (c *call) isOwnHost(hostname string) bool {
	for _, origin := range c.policy.File.CORS.Origins {
		if origin == "*" || origin.Hostname() == hostname {
			return true
		}
	}
	return hostname == web.Hostname(c.req.Host)
}
