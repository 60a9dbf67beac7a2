package filter

import (
	"context"
	"fmt"
	"hash/maphash"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"seawall/internal/page"
	"seawall/room"
)

// queue takes a page load without a token through the line. If it is admitted,
// it goes straight on, and the token comes back with the origin's page.
func (x *Exchange) queue(ctx context.Context, now time.Time, a *admission) error {
	g := a.gate
	tickets, _ := x.tickets(g)
	q, err := x.poll(ctx, now, g, tickets, false)
	if err == nil && q.State == room.Lapsed {
		q, err = x.poll(ctx, now, g, nil, false) // loading the page is asking for a new place
	}
	if err != nil {
		return err
	}
	if q.State != room.New {
		x.filter.bounces.forget(x)
	}
	if x.updateCookies(g, q.Answer); q.State != room.Admitted {
		a.queued = &q
		return nil
	}
	*a = admission{gate: g, token: q.Token, inCookie: true}
	return x.check(now, a)
}

// showLine answers a page load that has to wait.
func (x *Exchange) showLine(g *gate, q *queued) (Decision, error) {
	low, high := waitRange(q.Wait)
	visit := page.Visit{
		State: string(q.State), Sleep: q.Sleep, Ahead: q.Ahead, WaitLow: low, WaitHigh: high, OpensIn: q.OpensIn,
		Paused: q.Paused, Message: q.Message, Reference: reference(q.Visitor),
	}
	why := &inLine
	switch {
	case q.refusal == &loginRequired && x.policy.identity.LoginURL != "":
		return x.redirect(string(x.policy.identity.LoginURL)), nil
	case q.refusal == &loginRequired:
		x.extra.Add("www-authenticate", "Bearer")
		why, visit.State = q.refusal, "login"
	case q.refusal != nil:
		why, visit.State, visit.Sleep = q.refusal, "busy", time.Duration(q.retryAfter)*time.Second
	case q.State == room.New && x.filter.bounces.allow(x):
		return x.redirect(x.here()), nil
	case q.State == room.New:
		why, visit.State, visit.Reference = &cookiesRequired, "cookies", ""
	case q.State == room.Closed:
		why = &roomClosed
	}
	return x.showPage(g, why, visit)
}

// showNotProcessed answers a form that was sent without a good token. It must
// be neither a redirect nor a page that would send the form again.
func (x *Exchange) showNotProcessed(a *admission) (Decision, error) {
	return x.showPage(a.gate, a.refusal, page.Visit{State: "expired"})
}

func (x *Exchange) showPage(g *gate, why *refusal, visit page.Visit) (Decision, error) {
	visit.Room, visit.URL, visit.PollURL, visit.AcceptLanguage = g.name, x.here(), g.pollURL(), x.req.Header.Get("accept-language")
	body, lang, err := g.Page.Template.Render(visit)
	if err != nil {
		return Decision{}, err
	}
	status := why.status
	if why == &inLine {
		status = int(g.Page.Status)
	}
	d := x.answer(status, "text/html; charset=utf-8", body)
	d.Reason = why.reason
	header := &d.Reply.Header
	header.Add("seawall-reason", why.reason)
	header.Add("content-language", lang)
	if visit.Sleep > 0 {
		header.Add("retry-after", strconv.FormatInt(seconds(visit.Sleep), 10))
	}
	if policy := g.Page.Template.Policy; policy != "" {
		header.Add("content-security-policy", policy)
	}
	return d, nil
}

// here returns a reference to the request's own URL, in ASCII.
func (x *Exchange) here() string {
	var url []byte
	if target := x.req.Target; strings.HasPrefix(target, "//") || strings.HasPrefix(target, `/\`) {
		url = []byte("/.") // two slashes would lead to another site
	}
	for _, c := range []byte(x.req.Target) {
		if c > unicode.MaxASCII {
			url = fmt.Appendf(url, "%%%02X", c)
		} else {
			url = append(url, c)
		}
	}
	return string(url)
}

func (x *Exchange) redirect(location string) Decision {
	d := x.answer(http.StatusFound, "", nil)
	d.Reply.Header.Add("location", location)
	return d
}

const (
	// maxBounces leaves a browser, which gives up at 16 or 20 redirects, enough
	// to be told why by one of several replicas.
	maxBounces   = 4
	bounceWindow = 16 * time.Second
)

// bounces counts the redirects after which a browser has not come back with its
// cookie. The redirect goes to the very same URL, so nothing else can show that
// it is going round in a circle.
//
// The table is fixed in size, and a collision does little harm: that browser
// gets the page without the redirect, and its script carries on from there.
type bounces struct {
	seed  maphash.Seed
	slots [1 << 18]atomic.Uint32 // the number of a window, above eight bits of count
}

func (b *bounces) slot(x *Exchange) *atomic.Uint32 {
	key := [...]string{x.addressKey(), x.req.Header.Get("user-agent"), x.req.Host, x.req.Target}
	return &b.slots[maphash.Comparable(b.seed, key)%uint64(len(b.slots))]
}

// allow counts a redirect, unless there have been too many.
func (b *bounces) allow(x *Exchange) bool {
	slot, window := b.slot(x), uint32(time.Now().UnixNano()/int64(bounceWindow))<<8
	count := slot.Load() - window
	if count > maxBounces {
		count = 0 // it is of another window
	}
	slot.Store(window + min(count+1, maxBounces))
	return count < maxBounces
}

func (b *bounces) forget(x *Exchange) { b.slot(x).Store(0) }
