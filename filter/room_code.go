package filter

import (
	"errors"
	"net/http"
	"time"

	"seawall/internal/config"
	"seawall/internal/page"
	"seawall/internal/services"
	"seawall/limiter"
	"seawall/room"
)

// A poll carries a presale code, and the answer to a challenge, in these headers.
const codeHeader, proofHeader = "seawall-code", "seawall-proof"

// guessCharge is what a wrong code costs the request's address.
func (s *roomStage) guessCharge(rm *services.Room) limiter.Charge {
	return limiter.Charge{Rule: &rm.GuessRule, Key: s.addressKey(), Cost: 1}
}

// mayGuess returns the function that reports whether the request's address may try another code.
func (s *roomStage) mayGuess(now time.Time, rm *services.Room) func() bool {
	return func() bool { return !s.services.Limiter.Drained(now, new(s.guessCharge(rm))) }
}

func (s *roomStage) countGuess(now time.Time, rm *services.Room) {
	s.services.Limiter.TakeLocal(now, []limiter.Charge{s.guessCharge(rm)})
}

// voucherName is that of the cookie in which a browser keeps a good code until it has bought a place.
func voucherName(rm *services.Room) string { return config.CookiePrefix + rm.Name + "~code" }

const voucherLife = 24 * time.Hour

func (j cookieJar) voucher(rm *services.Room) string {
	if len(rm.Lanes) == 0 {
		return ""
	}
	for cookie := range j.req.Header.Cookies() {
		if cookie.Name() == voucherName(rm) {
			return cookie.Value()
		}
	}
	return ""
}

// settleCode does what follows from a poll for the visit's code, and for its voucher.
func (s *roomStage) settleCode(now time.Time, rm *services.Room, visit *room.Visit, a *room.Answer, err error) {
	invalid := errors.Is(err, room.ErrCodeInvalid)
	// A code that buys a second place is charged too. That bounds what its holder can add to the code log by leaving and joining again.
	if visit.Code != "" && invalid || a.CodeReused {
		s.countGuess(now, rm)
	}
	switch {
	case a.Voucher != "" && a.State != room.Admitted && s.req.IsSameOrigin():
		s.cookies().set(voucherName(rm), a.Voucher, voucherLife)
	case visit.Voucher == "":
	case a.Lane != "", a.State == room.Admitted, a.CodeRefused, invalid && visit.Code == "":
		s.cookies().drop(voucherName(rm))
	}
}

// redeemCode answers a join URL that has a code. It moves the code into a cookie, and redirects
// to the same URL without it. No page is ever shown at a URL with a code, so no Referer can hold one.
func (s *roomStage) redeemCode(now time.Time, rm *services.Room, back page.Return, code string) Decision {
	onward := checkVoucher
	switch voucher, err := rm.Line.Voucher(code, s.mayGuess(now, rm)); {
	case errors.Is(err, room.ErrTooManyCodes):
		onward = sayTooManyCodes
	case err != nil:
		s.countGuess(now, rm)
		onward = sayCodeInvalid
	default:
		s.cookies().set(voucherName(rm), voucher, voucherLife)
	}
	return s.redirect(http.StatusFound, joinURL(rm, back, onward))
}

// codeForm returns the form that takes a code, or nil if the visitor has no use for one.
func (lr lineResponder) codeForm(back page.Return, d detour) *page.CodeForm {
	rm, q := lr.admission.room, lr.admission.polled
	if len(rm.Lanes) == 0 || q.Lane != "" || q.refusal == &loginRequired {
		return nil
	}
	form := &page.CodeForm{Action: rm.JoinPath(), Next: back.Next}
	form.Hidden = q.State == room.Closed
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
