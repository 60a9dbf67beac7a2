package drain

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"seawall/buffer/internal/record"
	"seawall/buffer/internal/response"
	"seawall/buffer/internal/sender"
	"seawall/internal/web"
)

// longestRetryAfter bounds how long the origin can make a write wait for its next try.
const longestRetryAfter = 5 * time.Minute

// An answer is the end of one try.
type answer struct {
	status int // 0 if there was none
	err    error
	sent   bool // some of the request may have arrived

	header web.Header
	body   []byte
	whole  bool   // body is all of it
	target string // of the request that it answers
	// misdirected says that it is a redirect which has not carried the write out.
	misdirected bool
	// afterHandler says that it came after a redirect which the application may have made once it had carried the write out.
	afterHandler bool
	// ownToken says that the request's Authorization was the drain's.
	ownToken bool
	// expiredToken says that it was a JWT that has expired, as many do in a long backlog.
	expiredToken bool
}

func headerOf(resp *http.Response) (header web.Header) {
	for _, name := range slices.Sorted(maps.Keys(resp.Header)) {
		for _, value := range resp.Header[name] {
			header.Add(strings.ToLower(name), value)
		}
	}
	return header
}

func (a *answer) String() string {
	if a.err != nil {
		return strings.Join(strings.Fields(a.err.Error()), " ")
	}
	return "status " + strconv.Itoa(a.status)
}

func (a *answer) location() (*url.URL, error) {
	if !a.header.Has("location") {
		return nil, http.ErrNoLocation
	}
	return resolve(a.target, a.header.Get("location"))
}

func (a *answer) retryAfter() time.Duration { return retryAfter(a.header.Get("retry-after")) }

// retryAfter reads seconds or a date, and gives 0 for anything else.
func retryAfter(text string) time.Duration {
	var wait time.Duration
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(text); err == nil {
		wait = time.Until(date)
	}
	return min(max(wait, 0), longestRetryAfter)
}

// excerpt returns the start of the body as an operator can read it, or where a redirect leads.
func (a *answer) excerpt() []byte {
	if location := a.header.Get("location"); a.status/100 == 3 {
		return []byte("Location: " + location)
	}
	switch coding := a.header.Get("content-encoding"); coding {
	case "", "identity":
		return a.body
	case "gzip":
		var text bytes.Buffer
		if r, err := gzip.NewReader(bytes.NewReader(a.body)); err == nil {
			_, _ = io.CopyN(&text, r, record.MaxExcerpt) // it may be shorter
		}
		return text.Bytes()
	default:
		return []byte("(compressed with " + coding + ")")
	}
}

// toKeep returns the response for the sender of a write, or nil if there is none to give. It will be
// read at another URL, so what depends on its own is spelled out.
func (a *answer) toKeep(w *record.Write) *response.Kept {
	if !a.whole {
		return nil
	}
	owner := sender.Owner{
		Room: w.Header.Get(record.RoomHeader), Visitor: w.Header.Get(record.VisitorHeader), Account: w.Envelope.Account, Browser: w.Envelope.Browser,
	}
	kept := &response.Kept{Owner: owner.WithCredential(w.Sent()), Sent: w.Time, Target: web.Reference(a.target), Status: a.status, Body: a.body}
	for _, f := range a.header {
		switch {
		case web.IsFraming(f.Name), f.Name == "date", f.Name == "trailer", strings.HasPrefix(f.Name, "x-envoy-"):
			continue
		case f.Name == "location" && !strings.HasPrefix(f.Value, "/"):
			if u, err := a.location(); err == nil && !strings.HasPrefix(f.Value, u.Scheme+":") {
				f.Value = web.Reference(u.String())
			}
		case f.Name == "set-cookie":
			f.Value = withPath(f.Value, kept.Target)
		}
		kept.Header = append(kept.Header, f)
	}
	return kept
}

// setCookies returns the answer's Set-Cookie fields, as they apply at any URL.
func (a *answer) setCookies() (fields web.Header) {
	for line := range a.header.Values("set-cookie") {
		fields.Add("set-cookie", withPath(line, web.Reference(a.target)))
	}
	return fields
}

// withPath gives a Set-Cookie without a Path the one that it has by default (RFC 6265, section 5.1.4).
func withPath(line, target string) string {
	if cookie, err := http.ParseSetCookie(line); err != nil || cookie.Path != "" {
		return line
	}
	path, _, _ := strings.Cut(target, "?")
	path, _, _ = strings.Cut(path, ";") // it would begin another attribute
	return line + "; Path=" + cmp.Or(path[:strings.LastIndexByte(path, '/')], "/")
}

// withoutCookies is for a response that cannot be sealed.
func withoutCookies(header web.Header) web.Header {
	return web.Edits{Remove: []string{"set-cookie"}}.Apply(header)
}
