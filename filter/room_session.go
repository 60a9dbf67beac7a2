package filter

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	"seawall/internal/services"
	"seawall/internal/web"
	"seawall/limiter"
)

// sessionHeader is how the origin says that a visitor has finished.
const sessionHeader = "seawall-session"

// sessionStage ends a visitor's session: when the visitor leaves, when a page of an
// ends_session route has loaded, or when the origin says so.
type sessionStage struct {
	*call
	ending *admission // the session that ends if this page loads, or nil
	// awaiting says that the request has been forwarded, and that its response may end a session.
	awaiting bool
}

// leave ends the session whose token the request carries, and gives up the places of its
// tickets. The login is not looked at, since an app may leave after its user has changed.
func (s *sessionStage) leave(now time.Time, rm *services.Room) Decision {
	a := tokenReader{call: s.call, anyAccount: true}.verify(now, rm)
	if a.refusal == nil && a.inCookie && s.fromAnotherSite() {
		return s.refuse(&crossSite, problem{})
	}
	if a.refusal == nil {
		s.end(&a, "")
	}
	wasWaiting := s.giveUpPlaces(now, rm)
	switch {
	case a.refusal == nil, a.refusal == &tokenMissing && wasWaiting:
	case a.refusal != &tokenExpired && a.refusal != &tokenEnded:
		// A token that no longer admits has nothing to free, so leaving twice is fine.
		return s.refuse(a.refusal, problem{Room: rm.Name, PollURL: rm.PollPath()})
	}
	return s.answer(http.StatusNoContent, "", nil)
}

// giveUpPlaces reports whether the request had a ticket.
func (s *sessionStage) giveUpPlaces(now time.Time, rm *services.Room) bool {
	var tickets []string
	if !s.fromAnotherSite() {
		tickets = s.cookies().tickets(rm)
		s.cookies().dropTickets(rm, "")
	}
	if own := s.req.Header.Get(ticketHeader); own != "" {
		tickets = append(tickets, own)
	}
	rm.Line.GiveUp(tickets, func(visitor string) bool {
		return s.services.Limiter.TakeLocal(now, []limiter.Charge{{Rule: &rm.ClaimRule, Key: visitor, Cost: 1}})
	})
	return len(tickets) > 0
}

// end frees a seat, and discards any token that was about to be sent with the response.
// location is where that response leads, or "".
func (s *sessionStage) end(a *admission, location string) {
	a.room.Line.Leave(a.Admission)
	s.privateHeader = nil
	if a.inCookie || s.req.IsSameOrigin() {
		s.cookies().markEnded(a.room, location)
	}
}

// prepareEnd notes which session to end if this page of an ends_session route loads. A pass
// holds no seat, and is left alone.
func (s *sessionStage) prepareEnd(now time.Time, visitor *admission) {
	rm := s.route.EndsSession
	if rm == nil || s.requestOnly || !s.loadsTopLevelPage() {
		return
	}
	a := *visitor
	if a.room != rm {
		a = s.tokens().verify(now, rm)
	}
	if a.Leased && a.refusal == nil {
		s.ending = &a
	}
}

// needsResponse reports whether the response may end a session.
func (s *sessionStage) needsResponse() bool { return s.ending != nil || s.endsByHeader() }

// await makes a sidecar that is stopping wait for the head of the response, if that may end the visitor's session.
func (s *sessionStage) await(visitor *admission) {
	if s.ending != nil || s.endsByHeader() && visitor.Visitor != "" {
		s.awaiting = true
		s.services.Endings.Add(1)
	}
}

func (s *sessionStage) stopAwaiting() {
	if s.awaiting {
		s.awaiting = false
		s.services.Endings.Add(-1)
	}
}

func (s *sessionStage) endsByHeader() bool {
	return s.route != nil && s.route.Config.EndsSession.ByHeader
}

// endIfHeaderSays ends the visitor's session if the origin's response says so. It returns the
// edits that keep that header from the client.
func (s *sessionStage) endIfHeaderSays(header web.Header, a *admission) web.Edits {
	if !s.endsByHeader() || !header.Has(sessionHeader) {
		return web.Edits{}
	}
	forged := a.inCookie && s.fromAnotherSite() && !s.loadsTopLevelPage()
	if a.Visitor != "" && a.room.Line != nil && !forged && strings.EqualFold(header.Get(sessionHeader), "end") {
		s.end(a, header.Get("location"))
	}
	return web.Edits{Remove: []string{sessionHeader}}
}

// endIfLoaded ends the session that prepareEnd found, if its page came.
func (s *sessionStage) endIfLoaded(status int) {
	if s.ending != nil && status/100 == 2 {
		s.end(s.ending, "")
		s.ending = nil
	}
}

// loadsTopLevelPage reports whether the request is for the page that fills a tab.
func (s *sessionStage) loadsTopLevelPage() bool {
	switch kind, dest := s.req.Kind(), s.req.Header.Get("sec-fetch-dest"); {
	case kind != web.Navigation:
		return kind == web.PageFetch && s.req.Method == "GET" && s.req.IsFromLibrary()
	case dest != "":
		// A service worker makes it "empty", in a browser that partitions our cookies.
		return dest == "document" || dest == "empty"
	}
	// Without Sec-Fetch-Dest, a frame looks the same. Another site's frame gets our
	// cookies only over HTTPS, and only in a browser that does not partition them.
	return !s.secure() || !s.req.HasForeignReferer()
}

// fromAnotherSite reports whether a site that the operator has not named made the request.
func (c *call) fromAnotherSite() bool {
	switch site := c.req.Header.Get("sec-fetch-site"); {
	case c.isNamedOrigin():
		return false
	case site != "":
		return site == "cross-site"
	case !c.req.Header.Has("origin"):
		return c.req.HasForeignReferer()
	}
	origin, err := url.Parse(c.req.Header.Get("origin"))
	return !c.req.IsSameOrigin() && (err != nil || !c.cookies().inDomain(origin.Host))
}
