package envoy

import (
	"errors"
	"fmt"
	"time"

	"seawall/internal/config"
	"seawall/internal/web"
)

// programMemory is about what Envoy takes beside its heap.
const programMemory = 64 << 20

func (opts Options) checkBounds() error {
	if opts.MaxRate.Count > 0 && opts.MaxRate.Per != time.Second {
		return fmt.Errorf("expected Envoy's greatest rate by the second, such as 2000/s, but found %s", opts.MaxRate)
	}
	if opts.MaxMemory > 0 && opts.MaxMemory < 2*programMemory {
		return errors.New("an Envoy with under 128 MiB would refuse nearly every request")
	}
	return nil
}

// CapsRate reports whether these filters enforce MaxRate. The sidecar's own requests
// are spared where they have a filter chain to themselves.
func (v view) CapsRate() bool { return v.MaxRate.Count > 0 && !v.Local }

// MaxHeap returns the part of MaxMemory that Envoy can watch.
func (v view) MaxHeap() config.Size { return v.MaxMemory - programMemory }

// A refusal is the answer of a full Envoy to requests whose headers contain When.
type refusal struct {
	When       web.Header
	Type, Body string
}

// refusals returns them in the order in which Envoy tries them. A page tries again
// by itself, or a visitor who has just been admitted would sit on an error with a seat.
func refusals() []refusal {
	const (
		html = "text/html; charset=utf-8"
		page = `<!doctype html><html lang=en><meta name=viewport content="width=device-width"><meta name=color-scheme content="light dark">` +
			`<link rel=icon href=data:,><title>The site is busy</title><body style="font-family:system-ui;text-align:center;padding:4em 1em"><h1>The site is busy</h1>`
		retry = `<script>setTimeout(() => location.reload(), 1000 + 3000 * Math.random())</script><noscript><meta http-equiv=refresh content=3></noscript>`
	)
	browser := web.Field{Name: "accept", Value: "text/html"}
	return []refusal{
		{web.Header{browser, {Name: ":method", Value: "GET"}}, html, page + "<p>This page will try again by itself.</p>" + retry},
		{web.Header{browser}, html, page + "<p>Your request was not processed. Go back, and send it again.</p>"},
		{nil, "application/problem+json",
			`{"title":"Service Unavailable","status":503,"detail":"The site is too busy. The request was not processed.","reason":"overloaded","retry_after":1}`},
	}
}
