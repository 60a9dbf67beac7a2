package page

import (
	"cmp"
	"time"
)

// A ReceiptState is what the page of a buffered write tells its sender. Each has a title and a hint in text/.
type ReceiptState string

// The states of a receipt's page.
const (
	OnItsWay    ReceiptState = "on_its_way"  // the write is stored, and will be sent
	Untracked   ReceiptState = "untracked"   // what became of it cannot be looked up just now
	Delivered   ReceiptState = "delivered"   // the origin has answered it, and the answer is not kept
	Undelivered ReceiptState = "undelivered" // it did not go through
	Doubtful    ReceiptState = "doubtful"    // the origin may or may not have processed it
	NotYours    ReceiptState = "not_yours"   // another browser sent it
)

// A Receipt holds what the page of a buffered write shows.
type Receipt struct {
	Browser
	ID    string
	State ReceiptState
	// URL is the page's own, which is loaded again after RetryAfter. If that is zero, the page stays as it is.
	URL        string
	RetryAfter time.Duration
	// BackURL is where a page that stays leads. It is the site's home page by default.
	BackURL string
	// Handoff says that a script will put the page into another document.
	Handoff bool
}

// Receipt returns the page of a buffered write.
func (t *Theme) Receipt(r Receipt) Page {
	c := newContent(t.wordingFor(r.Browser), string(r.State))
	c.Reference = r.ID
	switch {
	case r.RetryAfter == 0:
		c.link("back", cmp.Or(r.BackURL, "/"))
	case r.Handoff:
		c.Handoff = refresh(r.RetryAfter, r.URL)
	default:
		c.Refresh, c.script, c.setup = r.reload(r.RetryAfter, r.URL), retryScript, `{"seconds":1}`
	}
	return t.renderBuiltIn(c)
}
