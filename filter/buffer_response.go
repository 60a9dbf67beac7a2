package filter

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"seawall/buffer"
	"seawall/internal/page"
	"seawall/internal/web"
)

// cookieGrace is how long a browser is given the origin's cookies again with the same response.
// A later reload must not undo what has happened since, such as a logout.
const cookieGrace = 30 * time.Second

// response returns the origin's response, if it is kept and this request may have it.
func (r receiptReader) response() (*buffer.Response, error) {
	return r.services.Buffer.Response(r.receipt, buffer.Reader{
		Header: r.req.Header, Account: r.account(time.Now()), Browser: r.browserID, VisitorIn: r.isVisitor, Sent: r.sent,
	})
}

// isVisitor reports whether the request has a token that was valid for a room's visitor at a time.
// A session that has ended since, as an order ends it, still counts.
func (r receiptReader) isVisitor(room, visitor string, at time.Time) bool {
	rm := r.policy.Rooms[room]
	return rm != nil && slices.ContainsFunc(r.tokens().candidates(rm, make([]admission, 0, maxTokens)), func(a admission) bool {
		admitted, err := r.services.Verifier.Verify(at, a.token, rm.Signers)
		return err == nil && admitted.Visitor == visitor
	})
}

// give answers with the origin's response.
func (r receiptReader) give(resp *buffer.Response) Decision {
	r.endSessionIfTold(resp)
	edits := web.MakePrivate(resp.Header)
	edits.Set = web.Edits{Set: web.Header{
		{Name: "cache-control", Value: "no-store"},
		{Name: stateHeader, Value: r.receipt.State},
	}}.Apply(edits.Set)
	edits.Remove = append(edits.Remove, sessionHeader, stockHeader)

	ago := r.services.Buffer.Given(r.receipt)
	switch {
	case !resp.Proven && (r.kind().ShowsHTML() || r.fromAnotherSite()):
		// Someone else may have sent the write, to log this browser in to their account, or to run a script in it.
		edits.Remove = append(edits.Remove, "set-cookie")
		r.responseHeader.Add("content-security-policy", "sandbox")
	case ago > cookieGrace && r.kind().ShowsHTML():
		edits.Remove = append(edits.Remove, "set-cookie")
	}

	status, header := resp.Status, edits.Apply(resp.Header)
	if (status == http.StatusNoContent || status == http.StatusResetContent) && r.kind().ShowsHTML() {
		// The browser would stay on the page that says that the write is on its way.
		for cookie := range header.Values("set-cookie") {
			r.privateHeader.Add("set-cookie", cookie)
		}
		return r.showPage(http.StatusOK, page.Delivered)
	}
	if app := (appStage{r.call}); app.showsKept(status, header, resp.Room != "") {
		status, header = shownStatus, app.show(status, header).Apply(header)
	}
	if !header.Has("access-control-allow-origin") {
		r.addCORS(&header)
	}
	r.expose(&header, "Seawall-State")
	return Decision{Reply: &web.Response{Status: status, Header: slices.Concat(header, r.responseHeader, r.privateHeader), Body: resp.Body}}
}

// endSessionIfTold ends the session of the write's visitor, if the origin's response says so.
func (r receiptReader) endSessionIfTold(resp *buffer.Response) {
	rm := r.policy.Rooms[resp.Room]
	if rm == nil || rm.Line == nil || !strings.EqualFold(resp.Header.Get(sessionHeader), "end") {
		return
	}
	if a := (tokenReader{call: r.call, anyAccount: true}).verify(time.Now(), rm); a.refusal == nil && a.Visitor == resp.Visitor {
		(&sessionStage{call: r.call}).end(&a, resp.Header.Get("location"))
	}
}
