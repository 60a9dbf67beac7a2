package filter

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"time"

	"seawall/internal/page"
	"seawall/internal/services"
	"seawall/internal/web"
)

// A problem is the body of a refusal (RFC 9457). It never quotes the request.
type problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
	Reason string `json:"reason"`

	Room       string   `json:"room,omitempty"`
	PollURL    string   `json:"poll_url,omitempty"`
	Reset      bool     `json:"reset,omitempty"`
	Violated   []string `json:"violated-policies,omitempty"`
	Outcome    string   `json:"outcome,omitempty"`
	Receipt    string   `json:"receipt,omitempty"`
	MaxBytes   int64    `json:"max_bytes,omitempty"`
	RetryAfter int64    `json:"retry_after,omitempty"`
}

// refuse answers with a refusal: a page for a person, and JSON for a program. p
// holds the members that are particular to it.
func (c *call) refuse(r *refusal, p problem) Decision {
	p.Title, p.Status, p.Detail, p.Reason = http.StatusText(r.status), r.status, r.detail, r.reason
	if r.status == http.StatusServiceUnavailable {
		p.RetryAfter = max(p.RetryAfter, 1)
	}
	if kind := c.kind(); kind.ShowsHTML() {
		return refused(c.refuseWithPage(kind, r, p.RetryAfter), r, p.RetryAfter)
	}
	body, _ := json.Marshal(p) // strings and numbers cannot fail
	return refused(c.answer(r.status, "application/problem+json", body), r, p.RetryAfter)
}

// refuseWithPage returns a refusal as a page. The page reloads itself only if the request is a
// GET and the refusal is temporary.
func (c *call) refuseWithPage(kind web.Kind, r *refusal, retryAfter int64) Decision {
	report := page.Report{Topic: r.topic, Handoff: kind != web.Navigation}
	switch {
	case c.req.Method != "GET":
		report.Unsent, report.BackURL = r.topic != page.InDoubt, c.req.LocalURL(c.req.Header.Get("referer"))
	case retryAfter > 0 && kind.LoadsPage():
		report.RetryURL, report.RetryAfter = c.ownURL(), time.Duration(retryAfter)*time.Second
	}
	if c.req.Method == "GET" && kind == web.PageFetch && c.req.Header.Has("hx-request") {
		c.responseHeader.Add("hx-redirect", c.ownURL()) // htmx shows no error page, but the browser will
	}
	return c.answerWithReport(r.status, report)
}

// refused marks an answer as a refusal.
func refused(d Decision, r *refusal, retryAfter int64) Decision {
	d.Reason = r.reason
	d.Reply.Header.Add("seawall-reason", r.reason)
	if retryAfter > 0 {
		d.Reply.Header.Add("retry-after", strconv.FormatInt(retryAfter, 10))
	}
	return d
}

func (c *call) answerWithReport(status int, report page.Report) Decision {
	report.Browser = c.browser()
	return c.answerWithPage(status, c.theme().Report(report))
}

func (c *call) browser() page.Browser {
	return page.Browser{AcceptLanguage: c.req.Header.Get("accept-language"), UserAgent: c.req.Header.Get("user-agent")}
}

// theme returns the look of the route's room, or else the built-in one.
func (c *call) theme() *page.Theme {
	if r := c.route; r != nil {
		for _, rm := range slices.Concat(r.Rooms, []*services.Room{r.Entrance, r.EndsSession}) {
			if rm != nil && rm.Line != nil {
				return rm.Page.Theme
			}
		}
	}
	return page.Default()
}

func (c *call) answerWithPage(status int, p page.Page) Decision {
	contentType, body := "text/html; charset=utf-8", p.Body
	if c.req.IsTurboForm() {
		contentType, body = web.TurboStream+"; charset=utf-8", p.TurboStream()
	}
	d := c.answer(status, contentType, body)
	d.Reply.Header.Add("content-language", p.Lang)
	if p.Policy != "" {
		d.Reply.Header.Add("content-security-policy", p.Policy)
	}
	return d
}

func (c *call) redirect(status int, location string) Decision {
	d := c.answer(status, "", nil)
	d.Reply.Header.Add("location", location)
	return d
}

// answer makes a reply of our own, which no cache may keep.
func (c *call) answer(status int, contentType string, body []byte) Decision {
	header := make(web.Header, 0, 12)
	if contentType != "" {
		header.Add("content-type", contentType)
	}
	header.Add("cache-control", "no-store")
	c.addCORS(&header)
	header = append(append(header, c.responseHeader...), c.privateHeader...)
	return Decision{Reply: &web.Response{Status: status, Header: header, Body: body}}
}
