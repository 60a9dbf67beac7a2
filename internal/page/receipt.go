package page

import (
	"cmp"
	"encoding/json"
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

	// received takes the place of OnItsWay on a page that stays as it is, and so cannot promise the answer.
	received ReceiptState = "received"
)

// A Receipt holds what the page of a buffered write shows.
type Receipt struct {
	Browser
	ID    string
	State ReceiptState
	// URL is the page's own. After RetryAfter, the page's script begins to poll the receipt, and a
	// browser without scripts loads the page again. If RetryAfter is zero, the page stays as it is.
	URL        string
	RetryAfter time.Duration
	// BackURL is where a page that stays leads. It is the site's home page by default.
	BackURL string
	// Handoff says that a script will put the page into another document.
	Handoff bool

	// preview says that the page stays as it is only because it is a preview.
	preview bool
}

// handoffDelay keeps the loop slow if a browser is mistaken for a script, and so is handed the same page again.
const handoffDelay = time.Second

// Receipt returns the page of a buffered write.
func (t *Theme) Receipt(r Receipt) Page {
	if r.State == OnItsWay && r.RetryAfter == 0 && !r.preview {
		r.State = received
	}
	c := newContent(t.wordingFor(r.Browser), string(r.State))
	c.Reference = r.ID
	switch {
	case r.RetryAfter == 0:
		c.link("back", cmp.Or(r.BackURL, "/"))
	case r.Handoff:
		c.Handoff, c.LeaveFrame = refresh(handoffDelay, r.URL), true
		c.link("continue", r.URL)
	default:
		c.Status, c.Refresh = c.wording.lookOf(r.State).Status, r.reload(r.RetryAfter, r.URL)
		c.script, c.setup = receiptScript, r.setup(c.wording)
	}
	return t.renderBuiltIn(c)
}

// A look is what the page says of a write that has not finished. Its JSON names are those of the page's fields.
type look struct {
	State  ReceiptState `json:"state"`
	Title  string       `json:"title"`
	Hint   string       `json:"hint"`
	Status string       `json:"status"`
	Home   string       `json:"home"`
}

func (w *wording) lookOf(state ReceiptState) look {
	l := look{State: state, Title: w.text[string(state)+"_title"], Hint: w.text[string(state)+"_hint"]}
	if state == Untracked {
		// The receipt may never be found, so the visitor is offered a way out.
		l.Status, l.Home = w.text["retrying_notice"], w.text["back"]
	}
	return l
}

// setup returns the Setup of receipt.js.
func (r *Receipt) setup(w *wording) string {
	text, _ := json.Marshal(struct { // text cannot fail
		ID           string          `json:"id"`
		Seconds      float64         `json:"seconds"`
		Looks        map[string]look `json:"looks"`
		Reconnecting string          `json:"reconnecting"`
	}{r.ID, r.RetryAfter.Seconds(), map[string]look{"queued": w.lookOf(OnItsWay), "unknown": w.lookOf(Untracked)}, w.text["reconnecting_status"]})
	return string(text)
}
