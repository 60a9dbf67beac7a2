package page

import (
	"cmp"
	"fmt"
	"time"
)

// A Topic is what a Report is about. Each has a title and a hint in text/.
type Topic string

// The topics.
const (
	Limited     Topic = "limited"     // the client is over a limit
	Overloaded  Topic = "overloaded"  // too many are waiting for the origin
	Failing     Topic = "failing"     // the origin fails, or does not answer
	Starting    Topic = "starting"    // the origin has no pod yet
	Unavailable Topic = "unavailable" // something of our own does not work
	NoEntry     Topic = "no_entry"    // the page needs a token from elsewhere
	NotFound    Topic = "not_found"
	BadRequest  Topic = "bad_request"
	TooLarge    Topic = "too_large"
	InDoubt     Topic = "in_doubt" // a write may or may not have been stored
)

// A Report tells a person how a request has gone, where an app would get JSON.
type Report struct {
	Browser
	Topic     Topic
	Reference string

	// Unsent says that the request was a form, and has not been processed.
	Unsent bool
	// RetryURL, if set, is the page's own, which is loaded again after RetryAfter.
	RetryURL   string
	RetryAfter time.Duration
	// BackURL is where a page that does not retry leads. It is the site's home page by default.
	BackURL string
	// Handoff says that a script will put the page into another document.
	Handoff bool
}

// Report returns a report as the built-in page.
func (t *Theme) Report(r Report) Page {
	c := newContent(t.wordingFor(r.Browser), string(r.Topic))
	c.Reference = r.Reference
	if r.Unsent {
		c.Notice = c.wording.text["refused_notice"]
	}
	switch retrying := c.wording.text["retrying_notice"]; {
	case r.RetryURL == "":
		c.link("back", cmp.Or(r.BackURL, "/"))
	case r.Handoff:
		c.Status, c.Handoff = retrying, refresh(max(r.RetryAfter, minDisplayTime), r.RetryURL)
	default:
		c.Status, c.Refresh = retrying, r.reload(r.RetryAfter, r.RetryURL)
		c.script, c.setup = retryScript, fmt.Sprintf(`{"seconds":%d}`, r.RetryAfter/time.Second)
	}
	return t.renderBuiltIn(c)
}
