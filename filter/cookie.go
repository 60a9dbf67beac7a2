package filter

import (
	"net/http"
	"strings"
	"time"

	"seawall/internal/config"
	"seawall/internal/web"
	"seawall/room"
)

const (
	// tokenCookieAfterlife keeps an expired token in the browser, so that its
	// holder can be told that it has expired.
	tokenCookieAfterlife = 24 * time.Hour

	newTicketCookieLife = 2 * time.Minute
	ticketCookieLife    = 30 * 24 * time.Hour

	// maxTickets bounds the tickets that are read of one request.
	maxTickets = 16
)

// ticketPrefix begins the names of a room's ticket cookies.
//
// Tabs that open together are each given a ticket, and if those shared a name,
// each would replace the last, after that one had perhaps joined. So each has a
// name of its own. A browser lists its cookies oldest first (RFC 6265, section
// 5.4), which makes all tabs join with the same one. The others soon expire.
func (g *gate) ticketPrefix() string { return config.CookiePrefix + g.name + "." }

// tickets returns the tickets that the request holds for a room.
func (x *Exchange) tickets(g *gate) (tickets []string, inHeader bool) {
	if ticket := x.req.Header.Get(ticketHeader); ticket != "" {
		return []string{ticket}, true
	}
	for cookie := range x.req.Header.Cookies() {
		if strings.HasPrefix(cookie.Name(), g.ticketPrefix()) && len(tickets) < maxTickets {
			tickets = append(tickets, cookie.Value())
		}
	}
	return tickets, false
}

// keepTicket stores the answer's ticket in the browser.
func (x *Exchange) keepTicket(g *gate, a room.Answer) {
	life := ticketCookieLife
	if a.State == room.New {
		life = newTicketCookieLife
	}
	if a.Reissued {
		x.setCookie(g.ticketPrefix()+a.Visitor[:6], a.Ticket, life)
	}
}

// dropTickets removes from the browser the tickets that it sent.
func (x *Exchange) dropTickets(g *gate) {
	dropped := 0
	for cookie := range x.req.Header.Cookies() {
		if name := cookie.Name(); strings.HasPrefix(name, g.ticketPrefix()) && dropped < maxTickets {
			x.setCookie(name, "", 0)
			dropped++
		}
	}
}

// setCookie sets a cookie, or with no value removes it.
func (x *Exchange) setCookie(name, value string, life time.Duration) {
	cookie := http.Cookie{
		Name: name, Value: value, Path: "/", MaxAge: int(life / time.Second), HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: x.req.Scheme == "https" || x.req.Header.Get("x-forwarded-proto") == "https",
	}
	if value == "" {
		cookie.MaxAge = -1
	}
	// A browser throws away a cookie for a domain that the host is not in.
	if domain := string(x.policy.cookieDomain); domain != "" && strings.HasSuffix("."+web.Hostname(x.req.Host), "."+domain) {
		cookie.Domain = domain
	}
	if line := cookie.String(); line != "" { // it is empty if a client sent a name that is none
		x.personal.Add("set-cookie", line)
	}
}
