package filter

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"seawall/buffer"
	"seawall/internal/config"
	"seawall/internal/page"
	"seawall/internal/web"
)

const (
	receiptsPath = "receipts/"
	// stateHeader marks an answer about a buffered write, and holds its receipt's state.
	stateHeader = "seawall-state"
	// receiptParameter ends the query of the URL at which a browser is given the origin's response.
	receiptParameter = "seawall-receipt="

	// browserCookie tells the browser that sent a write from others.
	browserCookie     = config.CookiePrefix + "~browser"
	browserCookieLife = 30 * 24 * time.Hour
)

// browserCookie returns the value of our cookie, or "".
func (c *call) browserCookie() string {
	for cookie := range c.req.Header.Cookies() {
		if strings.HasPrefix(string(cookie), browserCookie+"=") && buffer.IsReceiptID(cookie.Value()) { // the two have one form
			return cookie.Value()
		}
	}
	return ""
}

// cutReceiptParameter returns a target without receiptParameter, and the ID that it had, or "".
func cutReceiptParameter(target string) (rest, id string) {
	i := strings.LastIndex(target, receiptParameter)
	if i < 1 || target[i-1] != '?' && target[i-1] != '&' || !strings.Contains(target[:i], "?") || !buffer.IsReceiptID(target[i+len(receiptParameter):]) {
		return target, ""
	}
	return target[:i-1], target[i+len(receiptParameter):]
}

// answerReceipt answers a request for a path under /.seawall/receipts/.
func (c *call) answerReceipt(path string) step {
	id, wantsResponse := strings.CutSuffix(path, "/response")
	switch {
	case c.req.Method != "GET" && c.req.Method != "HEAD":
		c.responseHeader.Add("allow", "GET, HEAD")
		return decide(c.refuse(&wrongMethod, problem{}))
	case !buffer.IsReceiptID(id):
		return decide(c.refuse(&notFound, problem{}))
	case wantsResponse:
		return c.readReceipt(id, receiptReader.answerWithResponse)
	case c.kind().ShowsHTML():
		return c.readReceipt(id, receiptReader.leadToResponse)
	}
	return c.readReceipt(id, func(r receiptReader) Decision { return r.answerWithJSON(http.StatusOK) })
}

// readReceipt waits for Redis, and then answers.
func (c *call) readReceipt(id string, answer func(receiptReader) Decision) step {
	return step{wait: func(context.Context) step {
		receipt := c.services.Buffer.Lookup(id, c.kind().ShowsHTML())
		return decide(answer(receiptReader{call: c, receipt: receipt, browserID: c.browserCookie()}))
	}}
}

// A receiptReader answers a request that has a write's receipt.
type receiptReader struct {
	*call
	receipt   buffer.Receipt
	browserID string
	// sent says that the request is the write itself.
	sent bool
}

func (r receiptReader) url() string { return config.OwnPrefix + "/" + receiptsPath + r.receipt.ID }

// answerAccepted answers a write with its receipt. A form is led to the receipt's page, so that a
// reload does not send it again.
func (r receiptReader) answerAccepted() Decision {
	if r.kind().LoadsPage() {
		return r.redirect(http.StatusSeeOther, r.url())
	}
	r.responseHeader.Add("location", r.url())
	if r.kind() != web.FragmentFetch {
		return r.answerWithJSON(http.StatusAccepted)
	}
	if r.req.Header.Has("hx-request") {
		r.responseHeader.Add("hx-redirect", r.url())
	}
	return r.showPage(http.StatusAccepted, page.OnItsWay)
}

// answerInPlaceOfReceipt answers a write that has waited. It returns false if the receipt must do.
func (r receiptReader) answerInPlaceOfReceipt() (Decision, bool) {
	if !r.receipt.Finished() {
		return Decision{}, false
	}
	switch resp, err := r.response(); {
	case r.kind().LoadsPage() && (err != nil || !isRedirectToGet(resp.Status)):
		return Decision{}, false // A page that answers the form itself would send it again on a reload.
	case err == nil:
		return r.give(resp), true
	case errors.Is(err, buffer.ErrNotKept) && r.receipt.State != buffer.Done:
		return r.answerWithoutResponse(err), true // A 202 would pass for a success.
	}
	return Decision{}, false
}

func isRedirectToGet(status int) bool {
	return status == http.StatusFound || status == http.StatusSeeOther
}

func (r receiptReader) answerWithJSON(status int) Decision {
	text, _ := json.Marshal(r.receipt) // strings and numbers cannot fail
	r.responseHeader.Add(stateHeader, r.receipt.State)
	return r.answer(status, "application/json", text)
}

// answerWithResponse gives the origin's response, or says why there is none.
func (r receiptReader) answerWithResponse() Decision {
	return r.withResponse(r.give)
}

// leadToResponse is answerWithResponse for the receipt's page. It gives the response at the write's
// own URL, where that page's relative links, its forms and its cookies' paths work.
func (r receiptReader) leadToResponse() Decision {
	return r.withResponse(func(resp *buffer.Response) Decision {
		there := web.Request{Method: "GET", Scheme: r.req.Scheme, Host: r.req.Host, Target: resp.Target + "?" + receiptParameter + r.receipt.ID}
		if strings.Contains(resp.Target, "?") {
			there.Target = resp.Target + "&" + receiptParameter + r.receipt.ID
		}
		if route, _, _ := r.policy.Match(&there); route != nil && route.Config.Bypass {
			return r.give(resp) // Envoy would not ask us.
		}
		return r.redirect(http.StatusSeeOther, there.Target)
	})
}

func (r receiptReader) withResponse(use func(*buffer.Response) Decision) Decision {
	if !r.receipt.Finished() {
		return r.answerUnfinished()
	}
	if r.receipt.State == buffer.InDoubt && r.kind().ShowsHTML() {
		return r.answerWithoutResponse(buffer.ErrNotKept) // The origin's error page would invite a second order.
	}
	resp, err := r.response()
	if err != nil {
		return r.answerWithoutResponse(err)
	}
	return use(resp)
}

func (r receiptReader) answerUnfinished() Decision {
	switch {
	case !r.kind().ShowsHTML():
		r.responseHeader.Add("retry-after", "1")
		return r.answerWithJSON(http.StatusAccepted)
	case r.receipt.State == buffer.Unknown && r.services.Buffer.Tracks():
		return r.showPage(http.StatusOK, page.Untracked)
	}
	return r.showPage(http.StatusOK, page.OnItsWay)
}

func (r receiptReader) answerWithoutResponse(err error) Decision {
	why, state := &responseNotKept, page.Delivered
	switch {
	case errors.Is(err, buffer.ErrNotSender):
		why, state = &notTheSender, page.NotYours
	case errors.Is(err, buffer.ErrUnavailable):
		why, state = &responseUnavailable, page.Untracked
	case r.receipt.State == buffer.InDoubt:
		why, state = &writeInDoubt, page.Doubtful
	case r.receipt.State == buffer.Failed:
		state = page.Undelivered
	}
	if r.kind().ShowsHTML() {
		return refused(r.showPage(why.status, state), why, 0)
	}
	r.responseHeader.Add(stateHeader, r.receipt.State)
	return r.refuse(why, problem{Outcome: r.receipt.State, Receipt: r.receipt.ID})
}

func (r receiptReader) showPage(status int, state page.ReceiptState) Decision {
	p := page.Receipt{Browser: r.browser(), ID: r.receipt.ID, State: state, URL: r.url(), Handoff: r.kind() != web.Navigation}
	if !r.sent {
		p.URL = r.ownURL()
	}
	switch {
	case state == page.Untracked:
		p.RetryAfter = 5 * time.Second
	case state == page.OnItsWay && r.services.Buffer.Tracks():
		// A long backlog has many such pages, and each then asks less often.
		p.RetryAfter = min(max(r.receipt.Age()/5, time.Second), 10*time.Second).Truncate(time.Second)
	}
	r.responseHeader.Add(stateHeader, r.receipt.State)
	return r.answerWithPage(status, r.receiptTheme().Receipt(p))
}

// receiptTheme returns the look of the room that the write came through.
func (r receiptReader) receiptTheme() *page.Theme {
	if rm := r.policy.Rooms[r.receipt.Room()]; rm != nil && rm.Line != nil {
		return rm.Page.Theme
	}
	return r.theme()
}
