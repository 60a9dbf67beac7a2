// Package turnstile checks the tokens of Cloudflare Turnstile with its siteverify API.
package turnstile

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	// maxTokenBytes is Cloudflare's own limit.
	maxTokenBytes  = 2048
	maxAnswerBytes = 64 << 10
	// A check is tried twice, for this long each time. Envoy waits only five seconds for the whole poll.
	attempts, timeout = 2, 1900 * time.Millisecond
	// maxChecks bounds the requests that wait for Cloudflare, so that its outage cannot use up a replica.
	maxChecks = 512
)

// A Widget is one of a Cloudflare account's.
type Widget struct {
	SiteKey, Secret string
	// URL is that of the API, which ends before /siteverify and /api.js.
	URL string
}

// ScriptURL returns the script that shows the widget.
func (w *Widget) ScriptURL() string { return w.URL + "/api.js?render=explicit" }

// A Response is what a visitor brings from the widget, with what is expected of it.
type Response struct {
	Token  string
	Client netip.Addr
	// Data is the cData that the widget was to be given.
	Data string
	// IsOwnHost reports whether a page on this host may show the widget.
	IsOwnHost func(hostname string) bool
}

// A Checker asks Cloudflare about tokens.
type Checker struct {
	client *http.Client
	slots  chan struct{}
}

// NewChecker returns a Checker, which makes no connection until it is used.
func NewChecker() *Checker {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 64
	return &Checker{client: &http.Client{Transport: transport, Timeout: timeout}, slots: make(chan struct{}, maxChecks)}
}

type verdict struct {
	Success  bool     `json:"success"`
	Hostname string   `json:"hostname"`
	Data     string   `json:"cdata"`
	Errors   []string `json:"error-codes"`
	Metadata struct {
		// Testing marks the verdict of one of Cloudflare's test secrets, which names no real host and no data.
		Testing bool `json:"result_with_testing_key"`
	} `json:"metadata"`
}

// Check spends a token, and reports whether it was good. An error says that nobody can tell.
func (c *Checker) Check(ctx context.Context, w *Widget, r Response) (bool, error) {
	if len(r.Token) > maxTokenBytes {
		return false, nil
	}
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	default:
		return false, errors.New("too many checks are waiting for Turnstile")
	}

	// A token is good once. With this key, a second attempt gets the first one's verdict.
	form := url.Values{"secret": {w.Secret}, "response": {r.Token}, "idempotency_key": {newUUID()}}
	if r.Client.IsValid() {
		form.Set("remoteip", r.Client.String())
	}
	var v verdict
	var err error
	for range attempts {
		if v, err = c.ask(ctx, w, form); err == nil || ctx.Err() != nil {
			break
		}
	}
	switch {
	case err != nil:
		return false, err
	case slices.ContainsFunc(v.Errors, func(code string) bool { return strings.Contains(code, "secret") }):
		return false, fmt.Errorf("the secret in secret_file is refused: %v", v.Errors)
	}
	return v.Success && (v.Metadata.Testing || v.Data == r.Data && r.IsOwnHost(strings.ToLower(v.Hostname))), nil
}

// ask fails if it is worth asking again. Cloudflare sends some of its verdicts with a status of 400.
func (c *Checker) ask(ctx context.Context, w *Widget, form url.Values) (v verdict, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, w.URL+"/siteverify", strings.NewReader(form.Encode()))
	if err != nil {
		return v, err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp, err := c.client.Do(req)
	if err != nil {
		return v, err
	}
	defer resp.Body.Close()
	err = json.NewDecoder(io.LimitReader(resp.Body, maxAnswerBytes)).Decode(&v)
	if err != nil || !v.Success && len(v.Errors) == 0 || slices.Contains(v.Errors, "internal-error") {
		return v, fmt.Errorf("siteverify gave no verdict: %s %v", resp.Status, v.Errors)
	}
	return v, nil
}

// newUUID returns a random one, of version 4.
func newUUID() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // it never fails
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}
