package web

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
)

// RequestFor returns the GET that a browser would send for a URL as a person
// types it. The URL may be only a path, and the request then has no Host.
func RequestFor(text string) (*Request, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil {
		return nil, err
	}
	absolute := (u.Scheme == "http" || u.Scheme == "https") && u.Host != ""
	if u.User != nil || !absolute && (u.Scheme != "" || u.Host != "" || !strings.HasPrefix(u.Path, "/")) {
		return nil, errors.New("neither an http or https URL nor a path")
	}
	host := strings.TrimSuffix(strings.ToLower(u.Host), map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
	u.RawQuery = escapeQuery(u.RawQuery)
	return &Request{Method: "GET", Scheme: u.Scheme, Host: host, Target: u.RequestURI()}, nil
}

// escapeQuery escapes what the URL Standard has a browser escape, which is less
// than url.QueryEscape does.
func escapeQuery(query string) string {
	var out strings.Builder
	for _, b := range []byte(query) {
		if b <= ' ' || b > '~' || strings.IndexByte(`"'<>`, b) >= 0 {
			fmt.Fprintf(&out, "%%%02X", b)
		} else {
			out.WriteByte(b)
		}
	}
	return out.String()
}
