package main

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// roomsPath is where the calls of every line are.
const roomsPath = "/.seawall/rooms/"

// A target is the request that a rehearsal repeats. Its URL and headers may
// hold secrets, so no error quotes them.
type target struct {
	method string
	url    *url.URL
	header http.Header
	body   []byte
	roots  *x509.CertPool // nil for the system's

	expected expectation
}

func newTarget(o *options) (t *target, err error) {
	t = &target{method: strings.ToUpper(cmp.Or(o.method, http.MethodGet)), body: []byte(o.body), expected: o.expected}
	if o.method == "" && o.body != "" {
		t.method = http.MethodPost
	}
	if !httpguts.ValidHeaderFieldName(t.method) { // both are tokens
		return nil, fmt.Errorf("--method %q is not a method", o.method)
	}
	if t.url, err = parseURL(cmp.Or(o.url, "http://127.0.0.1"), o.path); err != nil {
		return nil, err
	}
	if t.header, err = parseHeaders(o.headers); err != nil {
		return nil, err
	}
	if file, ok := strings.CutPrefix(o.body, "@"); ok {
		if t.body, err = os.ReadFile(file); err != nil {
			return nil, fmt.Errorf("--body: %w", err)
		}
	}
	if o.ca != "" {
		if t.roots, err = readRoots(o.ca); err != nil {
			return nil, fmt.Errorf("--ca: %w", err)
		}
	}
	return t, nil
}

func parseURL(edge, path string) (*url.URL, error) {
	u, err := url.Parse(edge)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("--url must be a URL that starts with http:// or https:// and a host")
	}
	if _, err := strconv.ParseUint(cmp.Or(u.Port(), "0"), 10, 16); err != nil {
		return nil, errors.New("--url has a port above 65535")
	}
	if path == "" {
		return u, nil
	}
	if len(u.Path) > 1 || u.RawQuery != "" {
		return nil, errors.New("--url has a path or a query already, so leave out --path")
	}
	p, err := url.ParseRequestURI(path)
	if err != nil || path[0] != '/' {
		return nil, errors.New("--path must start with a slash, and have only valid escapes")
	}
	u.Path, u.RawPath, u.RawQuery = p.Path, p.RawPath, p.RawQuery
	return u, nil
}

func parseHeaders(lines []string) (http.Header, error) {
	header := make(http.Header)
	for i, line := range lines {
		name, value, ok := strings.Cut(line, ":")
		if !ok || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("--header number %d is not of the form 'Name: value'", i+1)
		}
		header.Add(name, strings.TrimSpace(value))
	}
	return header, nil
}

func readRoots(file string) (*x509.CertPool, error) {
	pem, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", file)
	}
	return roots, nil
}

// String returns the URL without its user, password and query.
func (t *target) String() string {
	return t.url.Scheme + "://" + t.url.Host + t.url.EscapedPath()
}

func (t *target) headerNames() []string { return slices.Sorted(maps.Keys(t.header)) }

func (t *target) request() *http.Request {
	req := t.newRequest(t.method, t.url)
	if len(t.body) > 0 {
		req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(t.body)), int64(len(t.body))
	}
	return req
}

// roomRequest returns a call of the line's protocol, such as poll. It has the
// user's headers too, since they may name the host or hold a login.
func (t *target) roomRequest(room, call string) *http.Request {
	u := &url.URL{Scheme: t.url.Scheme, User: t.url.User, Host: t.url.Host, Path: roomsPath + room + "/" + call}
	return t.newRequest(http.MethodPost, u)
}

func (t *target) newRequest(method string, u *url.URL) *http.Request {
	return &http.Request{Method: method, URL: u, Host: t.header.Get("Host"), Header: t.header.Clone()}
}
