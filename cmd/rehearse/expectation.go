package main

import (
	"bytes"
	"cmp"
	"net/http"
	"strings"
)

// An expectation is how the user's shop says that a request has succeeded. A status cannot tell
// an order's confirmation from a login.
type expectation struct {
	redirect string // the start of a Location, or ""
	text     string // a part of the body, or ""
}

// apply corrects the outcome of a whole answer. hasText says that its body held the text.
func (e expectation) apply(req *http.Request, x *exchange, hasText bool) outcome {
	switch {
	case x.kind == redirected && e.redirect == "":
		return x.outcome
	case x.kind == redirected && e.leadsOn(req, x):
		return successOf(x.status, x.header)
	case x.kind == redirected:
		return outcome{failed, "wrong_redirect"}
	case x.succeeded() && e.text != "" && !hasText:
		return outcome{failed, "wrong_text"}
	case x.succeeded() && e.text == "" && e.redirect != "":
		return outcome{failed, "no_redirect"} // A shop shows its form again when it rejects an order.
	}
	return x.outcome
}

// leadsOn reports whether a redirect is the expected one. A path stands for one on the request's
// own scheme and host. A redirect that asks for the same request again, or leads to a line, is never a success.
func (e expectation) leadsOn(req *http.Request, x *exchange) bool {
	base := *req.URL
	base.User, base.Host = nil, cmp.Or(req.Host, base.Host)
	location := x.header.Get("Location")
	to, err := base.Parse(location)
	if err != nil || location == "" || strings.HasPrefix(to.Path, roomsPath) {
		return false
	}
	if x.status == http.StatusTemporaryRedirect || x.status == http.StatusPermanentRedirect || x.read && to.String() == base.String() {
		return false
	}
	if strings.HasPrefix(e.redirect, "/") {
		return to.Scheme == base.Scheme && to.Host == base.Host && strings.HasPrefix(to.RequestURI(), e.redirect)
	}
	return strings.HasPrefix(to.String(), e.redirect)
}

// A finder looks for a text in all that is written to it, and keeps only as much as could begin a match.
type finder struct {
	text, tail []byte
	found      bool
}

func (f *finder) Write(b []byte) (int, error) {
	if !f.found && len(f.text) > 0 {
		f.tail = append(f.tail, b...)
		f.found = bytes.Contains(f.tail, f.text)
		f.tail = append(f.tail[:0], f.tail[max(len(f.tail)-len(f.text), 0):]...)
	}
	return len(b), nil
}
