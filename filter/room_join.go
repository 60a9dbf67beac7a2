package filter

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"time"

	"seawall/internal/page"
	"seawall/internal/services"
	"seawall/internal/web"
	"seawall/room"
)

// A detour is what the join URL does in place of waiting. It is that URL's parameter "do".
type detour string

const (
	noDetour detour = ""
	// sayEnded says that the last session has ended, and lets the visitor choose whether to join.
	sayEnded detour = "ended"
	// joinAgain is that choice.
	joinAgain detour = "again"
	// checkCookies finds out whether the browser has kept the ticket that it has just been given.
	checkCookies detour = "cookies"
	// checkVoucher does the same for the cookie that holds a code.
	checkVoucher detour = "code"
	// With these two the visitor waits as usual, and is told why its code was refused.
	sayCodeInvalid, sayTooManyCodes detour = "refused", "limited"
)

// joinURL returns the link that queues a browser, and then returns it to the shop.
func joinURL(rm *services.Room, r page.Return, d detour) string {
	query := url.Values{}
	if r.Next != "" {
		query.Set("next", r.Next)
	}
	if r.Unsent {
		query.Set("unsent", "1")
	}
	if r.Back {
		query.Set("back", "1")
	}
	if d != noDetour {
		query.Set("do", string(d))
	}
	if len(query) == 0 {
		return rm.JoinPath()
	}
	return rm.JoinPath() + "?" + query.Encode()
}

// readJoinURL returns what the request's query asks for, unless it is malformed or
// leads off the site.
func (s *roomStage) readJoinURL() (r page.Return, query url.Values, ok bool) {
	_, rawQuery, _ := strings.Cut(s.req.Target, "?")
	query, err := url.ParseQuery(strings.ReplaceAll(rawQuery, ";", "%3B")) // net/url refuses a plain semicolon
	r = page.Return{Next: s.req.LocalURL(cmp.Or(query.Get("next"), "/")), Unsent: query.Has("unsent"), Back: query.Has("back")}
	return r, query, err == nil && r.Next != ""
}

// answerJoin answers the join URL. A page load waits there for its turn. Any other
// request has been sent by turnAway to take a free seat, and goes back with it.
func (s *roomStage) answerJoin(now time.Time, rm *services.Room) step {
	back, query, ok := s.readJoinURL()
	if code := query.Get("code"); code != "" {
		back.Next = cmp.Or(back.Next, "/") // a bad next must cost neither the code nor its secrecy
		return decide(s.redeemCode(now, rm, back, code))
	}
	if !ok {
		return decide(s.refuse(&nextInvalid, problem{}))
	}
	d := detour(query.Get("do"))
	switch d {
	case sayEnded:
		s.admission = admission{room: rm}
		return s.lineResponder().showEnded(back.Next)
	case joinAgain:
		s.cookies().acknowledgeEnd(new(s.tokens().verify(now, rm)))
		return decide(s.redirect(http.StatusFound, joinURL(rm, back, noDetour)))
	case checkVoucher:
		if s.admission = (admission{room: rm}); s.cookies().voucher(rm) == "" && len(s.cookies().tickets(rm)) == 0 && s.isPageLoad() {
			return s.lineResponder().showCookiesAreNeeded(back)
		}
		return decide(s.redirect(http.StatusFound, joinURL(rm, back, noDetour)))
	case noDetour, checkCookies, sayCodeInvalid, sayTooManyCodes:
	}
	return s.withLine(func() step {
		var err error
		if s.admission, err = s.admitTo(now, rm); err != nil {
			return step{err: err}
		}
		return s.lineResponder().afterJoin(back, d)
	})
}

// answerJoinOfDeletedRoom sends a visitor on who was still waiting, or has followed an old link.
func (s *roomStage) answerJoinOfDeletedRoom() Decision {
	back, _, _ := s.readJoinURL()
	return s.redirect(http.StatusTemporaryRedirect, cmp.Or(back.Next, "/"))
}

// afterJoin shows the waiting page to a visitor who is not yet admitted, and redirects one who
// is back to the shop.
func (lr lineResponder) afterJoin(back page.Return, d detour) step {
	visit := page.Visit{Return: back}
	switch a, loadsPage := lr.admission, lr.isPageLoad(); {
	case a.admitted() && !loadsPage:
		return decide(lr.redirect(http.StatusTemporaryRedirect, back.Next))
	case a.admitted() && visit.Unsent && lr.kind() == web.Navigation && (a.polled == nil || a.polled.WalkedIn):
		// No waiting page has told this visitor that its form was not sent.
		visit.State = page.Admitted
		p, err := lr.renderVisit(visit)
		if err != nil {
			return step{err: err}
		}
		return decide(lr.answerWithPage(http.StatusOK, p))
	case a.admitted(), d == checkCookies && a.polled != nil && a.polled.State != room.New:
		return decide(lr.redirect(http.StatusFound, back.Next))
	case d == checkCookies && a.polled != nil:
		return lr.showCookiesAreNeeded(back)
	case a.polled != nil:
		return lr.showLine(back, d)
	case loadsPage && a.sequel == repeat:
		return lr.showEnded(back.Next)
	}
	path, _, _ := strings.Cut(back.Next, "?")
	return lr.refuseSeat(path)
}
