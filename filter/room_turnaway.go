package filter

import (
	"net/http"
	"strings"

	"seawall/internal/page"
	"seawall/internal/services"
	"seawall/internal/web"
)

// joinHeader tells a script where to send its page in order to queue.
const joinHeader = "seawall-join"

// A lineResponder answers a request that was not admitted, with the waiting page, a redirect
// to the line or a refusal. It also answers the join URL.
type lineResponder struct {
	*call
	admission *admission
}

func (s *roomStage) lineResponder() lineResponder { return lineResponder{s.call, &s.admission} }

// turnAway answers in the way that the request's kind of client can act on.
func (lr lineResponder) turnAway() step {
	a := lr.admission
	switch {
	case a.refusal == &roomUnavailable:
		return decide(lr.refuse(a.refusal, problem{}))
	case a.polled != nil:
		return lr.showLine(page.Return{}, noDetour)
	case a.seatOffered && lr.req.LocalURL(lr.ownURL()) != "":
		// A 307 keeps the method and the body. It leads to the join URL, and not back to this
		// one, so that a client which drops the ticket is detected there and does not loop.
		return decide(lr.redirect(http.StatusTemporaryRedirect, joinURL(a.room, page.Return{Next: lr.ownURL()}, noDetour)))
	case (a.sequel == repeat || a.sequel == revisit) && lr.isPageLoad() && a.refusal != &keysUnavailable:
		return lr.showEnded(lr.req.LocalURL(lr.ownURL()))
	}
	return lr.refuseSeat(lr.req.Path())
}

// refuseSeat answers a request for path that has no seat, and cannot wait for one.
func (lr lineResponder) refuseSeat(path string) step {
	a, kind := lr.admission, lr.kind()
	why, details := a.refusal, problem{Room: a.room.Name, PollURL: a.room.PollPath()}
	// The browser may have missed the response that ended its session. A read is left out: it may
	// have been sent just before that response arrived, and would overwrite the order's end mark.
	if a.ended && a.inCookie && !web.IsSafe(lr.req.Method) {
		lr.cookies().markEnded(a.room, "")
	}
	details.Reset = why == &tokenEnded && !a.ended && a.sequel == noEnd
	onward := noDetour
	if a.sequel != noEnd && why != &keysUnavailable {
		why, onward = &tokenEnded, sayEnded
	}
	switch {
	case a.room.Line == nil, why == &keysUnavailable:
	case kind.ShowsHTML(), kind == web.Script && lr.isEntranceForm(a.room, path):
		return lr.sendFormToLine(kind, path)
	case kind == web.Script && lr.isFromThankYouPage(a.room):
		// guard.js would take the buyer away from the shop's confirmation.
	case kind == web.Script:
		lr.responseHeader.Add(joinHeader, joinURL(a.room, page.Return{}, onward))
	case kind == web.CrossOrigin && lr.isWidget():
		return decide(lr.refuseWidget(*why, details))
	}
	return decide(lr.refuse(why, details))
}

// sendFormToLine leads a form to the line, and from there back to its page. The
// same goes for a part of a page that a library was to fetch.
func (lr lineResponder) sendFormToLine(kind web.Kind, path string) step {
	a := lr.admission
	next, certain := lr.referringPage(a.room, path)
	if a.sequel != noEnd {
		return lr.showEnded(next)
	}
	useHistory := !certain && kind == web.Navigation && lr.req.FromBrowser() && !lr.req.IsCrossOrigin()
	back := page.Return{Next: next, Unsent: !web.IsSafe(lr.req.Method), Back: useHistory}
	visit := page.Visit{State: page.Outside, JoinURL: joinURL(a.room, back, noDetour)}
	if a.refusal == &tokenExpired {
		visit.State = page.Expired
	}
	switch {
	case kind != web.Navigation:
		visit.Handoff = true
	case lr.req.FromBrowser():
		return decide(refused(lr.redirect(http.StatusSeeOther, visit.JoinURL), a.refusal, 0))
	}
	return lr.showPage(a.refusal, visit)
}

// isEntranceForm reports whether a script is sending a whole form of one of the
// room's entrance pages. Such a script, as pretix's does, shows the HTML of an
// error, and can make nothing of our JSON.
func (lr lineResponder) isEntranceForm(rm *services.Room, path string) bool {
	if !lr.req.IsXHR() || !lr.req.HasContentType("multipart/form-data") {
		return false
	}
	from, _ := lr.referringPage(rm, path)
	return lr.isEntrance(rm, from)
}

func (lr lineResponder) isEntrance(rm *services.Room, target string) bool {
	if target == "" {
		return false
	}
	r := lr.policy.RouteOfPage(lr.req.Host, target)
	return r != nil && r.Entrance == rm
}

// referringPage returns the page that made a request for path. Referer may be missing,
// of another site, or cut to "/" by the page's referrer policy. The best guess is
// then the nearest of the room's entrances above path, or else "".
func (lr lineResponder) referringPage(rm *services.Room, path string) (target string, certain bool) {
	if referer := lr.req.LocalURL(lr.req.Header.Get("referer")); referer != "" && referer != "/" {
		return referer, true
	}
	const deepest = 8
	segments := strings.SplitAfterN(lr.req.LocalURL(path), "/", deepest+1)
	for n := len(segments) - 1; n > 0; n-- {
		if above := strings.Join(segments[:n], ""); lr.isEntrance(rm, above) {
			return above, false
		}
	}
	return "", false
}

// isWidget reports whether a cross-origin script is an embedded widget, which does not speak
// the line's protocol. An app that does is listed in cors.origins. If that allows every
// origin, a script counts as a widget only if it sends a form.
func (lr lineResponder) isWidget() bool {
	switch {
	case lr.isNamedOrigin():
		return false
	case lr.allowsAllOrigins():
		return lr.req.HasContentType(web.FormType) || lr.req.HasContentType("multipart/form-data")
	}
	return true
}

// widgetRetry is the Retry-After, in seconds, of a widget's refusal.
const widgetRetry = 30

// refuseWidget answers a script that has no cookie of ours to send. A widget takes
// 429 to mean that the shop is busy, and offers to open it in a tab. Any page may
// read this answer, since it says nothing about the visitor.
func (lr lineResponder) refuseWidget(why refusal, details problem) Decision {
	why.status, details.RetryAfter = http.StatusTooManyRequests, widgetRetry
	lr.responseHeader.Add(joinHeader, lr.admission.room.JoinPath())
	refusal := lr.refuse(&why, details)
	if header := &refusal.Reply.Header; !header.Has("access-control-allow-origin") {
		header.Add("access-control-allow-origin", "*")
		header.Add("access-control-expose-headers", exposedHeaders)
	}
	return refusal
}
