package web

import (
	"cmp"
	"slices"
	"strings"
)

// A Kind says who makes a request, and so which answers it can act on.
type Kind int

// The kinds of request.
const (
	// Other is an app, a tool, or a part of a page such as an image.
	Other Kind = iota
	// Navigation is a browser loading a page or sending a form, in a tab or a
	// frame, perhaps through a service worker.
	Navigation
	// PageFetch is a library such as Turbo fetching a page, to put it in place of
	// the one that is showing.
	PageFetch
	// FragmentFetch is such a library fetching a part of the page that is showing.
	FragmentFetch
	// Script is any other fetch or XHR by one of the site's own pages.
	Script
	// CrossOrigin is a fetch or an XHR by a page of another origin.
	CrossOrigin
	// Prefetch is a speculative load of a page that the visitor has not asked for.
	Prefetch
)

// ShowsHTML reports whether a person will see the HTML that such a request gets.
func (k Kind) ShowsHTML() bool { return k == Navigation || k == PageFetch || k == FragmentFetch }

// LoadsPage reports whether such a request takes a person to another page.
func (k Kind) LoadsPage() bool { return k == Navigation || k == PageFetch }

// Kind works out the request's kind.
//
// Sec-Fetch-* says the most, but browsers send it only to secure sites, some CDNs
// drop it, and a service worker changes it. So Accept and the libraries' own
// headers decide wherever it does not.
func (r *Request) Kind() Kind {
	mode, dest := r.Header.Get("sec-fetch-mode"), r.Header.Get("sec-fetch-dest")
	switch {
	case r.isPrefetch():
		return Prefetch
	case r.Header.Has("upgrade"), r.IsGRPC():
		return Other
	case r.Method != "HEAD" && (mode == "navigate" || dest == "document" || dest == "iframe" || dest == "frame"):
		return Navigation
	case mode != "" && mode != "cors" && mode != "same-origin", dest != "" && dest != "empty":
		return Other
	}

	accept := r.Header.Get("accept")
	wantsHTML := r.Method != "HEAD" && r.prefers("text/html") && !strings.HasPrefix(accept, javaAccept)
	library := r.library()
	fromScript := library != Other || r.IsXHR() || mode == "cors" && !strings.Contains(accept, navigationAccept)
	switch {
	case wantsHTML && !fromScript:
		return Navigation
	case r.IsCrossOrigin():
		return CrossOrigin
	case library != Other:
		return library
	case !r.IsSameOrigin(), mode == "" && r.prefers("image/", "text/css", "video/", "audio/", "font/", "application/font"):
		return Other
	case wantsHTML && !r.IsXHR():
		return PageFetch
	}
	return Script
}

const (
	// navigationAccept is in the Accept that browsers send for a page, and that no
	// library does. It survives a service worker that copies the headers.
	navigationAccept = "application/xml;q=0.9"
	// javaAccept begins the Accept that Java's HttpURLConnection sends unasked.
	javaAccept = "text/html, image/gif"
	// turboAccept is the Accept of Turbo, Turbolinks and Inertia.
	turboAccept = "text/html, application/xhtml+xml"
)

// IsFromLibrary reports whether one of the libraries that are known to load pages
// makes the request.
func (r *Request) IsFromLibrary() bool { return r.library() != Other }

// TurboStream is the media type of Turbo's orders to change a page.
const TurboStream = "text/vnd.turbo-stream.html"

// IsTurboForm reports whether Turbo is sending a form, or following the redirect
// that answered one. Turbo 8 numbers its requests, and Turbo 7 adds the page's
// CSRF token. Any other client with that Accept is safer with plain HTML.
func (r *Request) IsTurboForm() bool {
	return (r.Header.Has("x-turbo-request-id") || r.Header.Has("x-csrf-token")) && r.prefers(TurboStream)
}

// library returns the kind of a request that a known library makes, or else Other.
func (r *Request) library() Kind {
	has := r.Header.Has
	switch {
	case has("turbo-frame"), has("hx-request") && !has("hx-boosted") && !has("hx-history-restore-request"):
		return FragmentFetch
	case has("hx-request"), has("x-inertia"), has("x-pjax"), has("x-up-version"), has("x-livewire-navigate"),
		r.prefers(TurboStream), r.Header.Get("accept") == turboAccept:
		return PageFetch
	}
	return Other
}

func (r *Request) isPrefetch() bool {
	return slices.ContainsFunc(r.Header, func(f Field) bool {
		switch f.Name {
		case "sec-purpose", "x-sec-purpose", "next-router-prefetch", "hx-preloaded":
			return true
		case "purpose", "x-purpose", "x-moz":
			return f.Value == "prefetch" || f.Value == "preview"
		}
		return false
	})
}

// prefers reports whether the first type in Accept begins with one of prefixes.
// A client that would rather have something else names HTML after that.
func (r *Request) prefers(prefixes ...string) bool {
	for first := range r.Header.Members("accept") {
		first = strings.ToLower(first)
		_, weight, _ := strings.Cut(first, "q=")
		return strings.Trim(cmp.Or(weight, "1"), "0. ") != "" &&
			slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(first, prefix) })
	}
	return false
}

// IsXHR reports whether the request has the X-Requested-With value that jQuery and similar
// libraries send. The value matters, since an Android web view puts the name of its app in the
// same header.
func (r *Request) IsXHR() bool { return r.Header.Get("x-requested-with") == "XMLHttpRequest" }

// IsRefresh reports whether a page load comes from a page at the same URL, as when that refreshes itself.
func (r *Request) IsRefresh() bool {
	return r.Method == "GET" && r.Header.Has("referer") && r.LocalURL(r.Header.Get("referer")) == Reference(r.Target)
}

// IsForm reports whether the request posts a form.
func (r *Request) IsForm() bool {
	return r.Method == "POST" && r.HasBody && slices.ContainsFunc(r.Header, func(f Field) bool {
		// Rack also cuts the type at a comma, and reads every kind of multipart.
		return f.Name == "content-type" && (hasFoldedPrefix(f.Value, FormType) || hasFoldedPrefix(f.Value, "multipart/"))
	})
}

// FormType is the media type of a form without files.
const FormType = "application/x-www-form-urlencoded"

func hasFoldedPrefix(s, prefix string) bool {
	return strings.EqualFold(s[:min(len(s), len(prefix))], prefix)
}

// HasContentType reports whether the body is of this media type.
func (r *Request) HasContentType(mediaType string) bool {
	given, _, _ := strings.Cut(r.Header.Get("content-type"), ";")
	return strings.EqualFold(TrimSpace(given), mediaType)
}
