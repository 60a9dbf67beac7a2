package drain

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"seawall/buffer/internal/record"
	"seawall/internal/web"
)

const maxRedirects = 5

// send delivers a write. It follows a 307 or a 308 that stays on the write's host, as the sender would have.
func (o *origin) send(ctx context.Context, w *record.Write) *answer {
	ctx, cancel := context.WithTimeout(ctx, o.timeout)
	defer cancel()
	handled := false
	var cookies web.Header // that the redirects have set
	for target, redirects := w.Target, 0; ; redirects++ {
		a := o.sendTo(ctx, w, target)
		a.afterHandler, a.header = handled, slices.Concat(cookies, a.header)
		next, err := a.location()
		if err != nil {
			return a
		}
		// A framework adds a slash, or asks for HTTPS or its own host, before it looks at the write.
		path, _, _ := strings.Cut(target, "?")
		samePath := strings.TrimSuffix(next.EscapedPath(), "/") == strings.TrimSuffix(path, "/")
		local := next.Host == "" && next.Scheme == "" ||
			strings.HasPrefix(next.Scheme, "http") && (strings.EqualFold(next.Host, w.Host) || o.host != "" && strings.EqualFold(next.Host, o.host))
		switch a.status {
		case http.StatusMovedPermanently:
			a.misdirected = samePath && (next.EscapedPath() != path || !local || next.Scheme == "https" && !strings.HasPrefix(o.url, "https:"))
		case http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
			if local && next.RequestURI() != target && redirects < maxRedirects {
				cookies = a.setCookies()
				w = withCookies(w, cookies)
				target, handled = next.RequestURI(), handled || !samePath || next.EscapedPath() == path
				continue
			}
			a.misdirected = samePath || local
		}
		return a
	}
}

// withCookies returns a copy of a write that has the cookies of some Set-Cookie fields, in place of its own of those names.
func withCookies(w *record.Write, set web.Header) *record.Write {
	if len(set) == 0 {
		return w
	}
	cookies := slices.Collect(w.Envelope.Header.Cookies())
	for line := range set.Values("set-cookie") {
		parsed, err := http.ParseSetCookie(line)
		if err != nil {
			continue
		}
		cookies = slices.DeleteFunc(cookies, func(c web.Cookie) bool { return c.Name() == parsed.Name })
		if pair, _, _ := strings.Cut(line, ";"); parsed.MaxAge >= 0 && (parsed.Expires.IsZero() || parsed.Expires.After(time.Now())) {
			cookies = append(cookies, web.Cookie(pair))
		}
	}
	var pairs []string
	for _, c := range cookies {
		pairs = append(pairs, string(c))
	}
	next := *w
	next.Envelope.Header = web.Edits{Set: web.Header{{Name: "cookie", Value: strings.Join(pairs, "; ")}}}.Apply(slices.Clone(w.Envelope.Header))
	return &next
}

// resolve returns a reference as seen from a request's target.
func resolve(target, reference string) (*url.URL, error) {
	base, err := url.Parse(web.Reference(target))
	if err != nil {
		return nil, err
	}
	return base.Parse(reference)
}
