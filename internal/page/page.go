// Package page holds what Seawall sends to browsers: the waiting page, the pages
// that explain a refusal, and the scripts that a shop may include.
//
// A Theme renders a Visit, which is a visitor's state in a room's line, a Receipt, which is what has become of
// a buffered write, or a Report, which is how any other request has gone.
// Each text is in text/, with one file for each language.
package page

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// minDisplayTime is the shortest time before a page reloads itself, so that it can be read.
const minDisplayTime = 5 * time.Second

// A Page is an HTML document, with the values for its response headers.
type Page struct {
	Body []byte
	Lang string
	// Policy is the Content-Security-Policy that fits it, if one is known.
	Policy string
}

// TurboStream wraps the page in a Turbo Stream action that shows it, which Turbo obeys
// whatever the status. Given a plain page with a 4xx in answer to a form, Turbo would reload
// the form's page instead, unless both pages name the same tracked assets.
func (p Page) TurboStream() []byte {
	return slices.Concat([]byte(`<turbo-stream action="update" targets="body"><template>`), p.Body, []byte(`</template></turbo-stream>`))
}

// A Browser is what a request says of the browser that will show the page.
type Browser struct{ AcceptLanguage, UserAgent string }

// refresh returns the refresh directive that loads url after a delay.
func refresh(after time.Duration, url string) string {
	return fmt.Sprintf("%d; url=%s", after/time.Second, url)
}

// reload returns the refresh directive that loads the page again, whose own URL is url.
//
// Only a directive without a URL keeps the page's fragment, which no request carries. Firefox
// reloads on that. Chromium only scrolls to the fragment, and would wait for ever.
func (b Browser) reload(after time.Duration, url string) string {
	after = max(after, minDisplayTime)
	if strings.Contains(b.UserAgent, " Firefox/") {
		return strconv.Itoa(int(after / time.Second))
	}
	return refresh(after, url)
}
