package filter

import (
	"cmp"
	"net/http"
	"time"

	"seawall/internal/config"
	"seawall/internal/page"
	"seawall/internal/services"
	"seawall/internal/web"
	"seawall/room"
)

// showLine answers a page load that has to wait. back says where it leads, unless that is its own URL.
func (lr lineResponder) showLine(back page.Return, d detour) step {
	rm, q := lr.admission.room, lr.admission.polled
	visit := lr.waitingVisit(back)
	visit.State, visit.Place = page.State(q.State), page.Place{
		Ahead: q.Ahead, OpensAt: q.OpensAt, OpensIn: q.OpensIn, Paused: q.Paused, Sleep: q.Sleep,
		Message: lr.message(rm, &q.Answer), Reference: reference(q.Visitor), KeptFor: rm.CallWindow,
	}
	visit.WaitLow, visit.WaitHigh = waitRange(q.Wait)
	visit.InLane, visit.CodeForm = q.Lane != "", lr.codeForm(back, d)

	why := &inLine
	switch {
	case q.refusal == &loginRequired && lr.policy.File.Identity.LoginURL != "" && !visit.Handoff:
		return decide(lr.redirect(http.StatusFound, string(lr.policy.File.Identity.LoginURL)))
	case q.refusal == &loginRequired:
		lr.responseHeader.Add("www-authenticate", "Bearer")
		why, visit.State = q.refusal, page.Login
	case q.refusal == &codeRequired, q.refusal == &codeInvalid:
		why, visit.State = q.refusal, page.Code
	case q.refusal != nil:
		why, visit.State, visit.Sleep = q.refusal, page.Busy, time.Duration(q.retryAfter)*time.Second
	case q.Crowded:
		visit.State = page.Crowded
	case q.NoPlace:
		visit.State = page.Busy
	case q.State == room.New:
		return lr.redirectWithTicket(back)
	case q.SoldOut:
		why, visit.State = &roomClosed, page.SoldOut
	case q.State == room.Closed:
		why = &roomClosed
	}
	return lr.showPage(why, visit)
}

// waitingVisit returns what is common to the pages that answer a page load with the line's own answer.
func (lr lineResponder) waitingVisit(back page.Return) page.Visit {
	rm, next := lr.admission.room, page.Return{Next: cmp.Or(back.Next, lr.ownURL())}
	visit := page.Visit{Return: back, Handoff: lr.kind() == web.PageFetch}
	switch {
	case !visit.Handoff:
		visit.JoinURL = joinURL(rm, next, joinAgain)
	case back.Next == "":
		visit.JoinURL = joinURL(rm, next, noDetour)
	default:
		visit.JoinURL = lr.ownURL()
	}
	return visit
}

// redirectWithTicket redirects a browser that has been given its first ticket, so that it returns with it.
func (lr lineResponder) redirectWithTicket(back page.Return) step {
	own := lr.ownURL()
	switch {
	case lr.filter.redirects.allow(lr.call):
		return decide(lr.redirect(http.StatusFound, own))
	case lr.req.LocalURL(own) != "":
		// Either the browser drops cookies, or several of the same make have come from one address.
		return decide(lr.redirect(http.StatusFound, joinURL(lr.admission.room, page.Return{Next: own}, checkCookies)))
	}
	return lr.showCookiesAreNeeded(back)
}

func (lr lineResponder) showCookiesAreNeeded(back page.Return) step {
	visit := lr.waitingVisit(back)
	visit.State = page.Cookies
	return lr.showPage(&cookiesRequired, visit)
}

// showEnded answers a visitor who has probably bought already, and so queues only if it chooses to.
func (lr lineResponder) showEnded(next string) step {
	visit, onward := page.Visit{State: page.Ended}, joinAgain
	if lr.kind() != web.Navigation {
		// A library may not show this page, so it is sent to load it as a page of its own.
		visit.Handoff, onward = true, sayEnded
	}
	visit.JoinURL = joinURL(lr.admission.room, page.Return{Next: next}, onward)
	return lr.showPage(&tokenEnded, visit)
}

// showPage refuses a request with the room's waiting page.
func (lr lineResponder) showPage(why *refusal, visit page.Visit) step {
	rm := lr.admission.room
	p, err := lr.renderVisit(visit)
	if err != nil {
		return step{err: err}
	}
	status := why.status
	if why == &inLine {
		status = int(rm.Page.Status)
	}
	// htmx and Inertia do not show an error as a page, but go where a header says. A
	// script that we do not know may have guard.js do the same for it.
	switch {
	case !visit.Handoff:
	case lr.req.Header.Has("hx-request"):
		lr.responseHeader.Add("hx-redirect", visit.JoinURL)
	case lr.req.Header.Has("x-inertia"):
		status = http.StatusConflict
		lr.responseHeader.Add("x-inertia-location", visit.JoinURL)
	case !lr.req.IsFromLibrary():
		lr.responseHeader.Add(joinHeader, rm.JoinPath())
	}
	return decide(refused(lr.answerWithPage(status, p), why, web.Seconds(visit.Sleep)))
}

func (lr lineResponder) renderVisit(visit page.Visit) (page.Page, error) {
	a := lr.admission
	visit.Browser, visit.Room, visit.URL, visit.PollURL = lr.browser(), a.room.Name, lr.ownURL(), a.room.PollPath()
	visit.Framed = lr.req.Header.Get("sec-fetch-dest") == "iframe" || lr.kind() == web.FragmentFetch
	mark := lr.cookies().endMark(a.room)
	switch {
	case a.ended, len(mark.requests) > 0 && mark.within(recentlyEnded, a.room):
		visit.Before = page.Ended
	case a.refusal == &tokenExpired:
		visit.Before = page.Expired
	}
	if visit.Fair = a.room.IsFair(); visit.Fair {
		visit.WidgetOrigin = a.room.WidgetOrigin()
	}
	if lr.req.IsRefresh() || visit.Fair {
		visit.Folder = config.RoomFolder(a.room.Name)
	}
	if !mark.exists() {
		visit.PollURL += stopOnceEnded
	}
	return a.room.Page.Theme.Visit(visit)
}

// message returns the operator's message in the visitor's language.
func (c *call) message(rm *services.Room, a *room.Answer) string {
	if a.Message == "" {
		return ""
	}
	return rm.Page.Theme.Message(c.req.Header.Get("accept-language"), a.Message, a.Translations)
}
