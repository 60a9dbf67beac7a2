package cache

import (
	"net/http"
	"time"

	"seawall/internal/web"
)

// A Fill carries one response from the origin into the cache. One goroutine
// calls Head, Body, Trailers and Close, in that order.
type Fill struct {
	cache     *Cache
	resource  *resource
	id        digest
	lookup    *lookup
	flight    *flight // nil for a fill that nobody waits for
	slot      *slot
	state     fillState
	started   time.Time
	purges    *tagPurge // the newest purge by tag when it started
	prior     *entry    // what the fill is to replace
	refreshes bool      // prior was still usable when the fill began
	replayed  bool      // the request is the cache's own
	level     editLevel
	// These are the cache's bounds when the fill started.
	maxEntry, bufferLimit int64

	entry   *entry  // the response so far
	length  int64   // as the origin declared it, or -1
	capture capture // its body so far
	why     Reason  // why nothing was stored, once the fill has ended
	// staleOnArrival says that the response is stored only to be revalidated.
	staleOnArrival bool

	slicer      *slicer       // nil unless the client gets a part of the body
	replacement *web.Response // what the client gets once the body has been buffered
}

// A fillState only moves forward. A fill that wants no body skips fillCapturing.
type fillState int

const (
	fillAwaitingHead fillState = iota
	fillCapturing              // It is copying the body into its entry.
	fillEnded                  // It has stored the response or given up. The body may still be passing.
)

func (f *Fill) ended() bool { return f.state == fillEnded }

// newFill begins the fetch of the response at id. The fill frees the slot when it ends.
func (c *Cache) newFill(now time.Time, res *resource, id digest, lk *lookup, s *slot) *Fill {
	res.pins++
	fill := &Fill{cache: c, resource: res, id: id, lookup: lk, slot: s, started: now, purges: c.tagPurges}
	fill.maxEntry, fill.bufferLimit = c.opts.MaxEntry, c.bufferLimit
	if it := res.selected(lk, id); it != nil && it.entry != nil && !c.isBeingPurged(res, it.entry) {
		fill.prior, fill.refreshes = it.entry, it.usability(now, lk.policy) > unusable
	}
	return fill
}

func (f *Fill) outcome() Outcome {
	if f.refreshes {
		return Refresh
	}
	return Miss
}

// Head shows the fill the status and headers of the response. end says that no
// body follows.
func (f *Fill) Head(status int, header web.Header, end bool) Step {
	var step Step
	now := time.Now()
	if status == http.StatusNotModified && f.validating() {
		step = f.revalidated(now, header)
		if f.mustRetry(f.prior.status, header) {
			step = f.retry(status, header)
		}
	} else {
		step = f.decideStorage(now, status, header, end)
		if step.Replace == nil {
			step = f.deliver(step, status, header)
		}
	}
	if step.Replace != nil {
		header = step.Replace.Header
	}
	step.Private = f.isPrivate(header)
	return step
}

// isPrivate reports whether the response with this header belongs to a credential.
// A response without a lifetime counts as public here, since the cache does not store it.
func (f *Fill) isPrivate(header web.Header) bool {
	public := controlOf(header).isPublic() || f.why == noFreshness
	if f.entry != nil {
		public = f.entry.public
	}
	return f.lookup.isPrivate(public, varyOf(f.lookup, header)) || f.direct() && f.lookup.withholdsCredential()
}

// decideStorage decides whether the response is stored.
func (f *Fill) decideStorage(now time.Time, status int, header web.Header, end bool) Step {
	why := f.begin(now, status, header)
	switch {
	case why == originError:
		return f.endFailed(now, status)
	case f.level == editNothing && why == "" && (f.direct() || !f.lookup.keyAllowsEncoding(header)):
		f.discard(now, unedited, true)
	case f.direct(), f.level != editAll && why == partial:
		f.discard(now, why, why == partial)
	case why != "":
		f.endUncacheable(why, status)
	case f.lookup.head && f.length < 0 && status != http.StatusNoContent:
		f.endUncacheable(unknownLength, status)
	case f.lookup.head:
		// Envoy derives a reply's Content-Length from its body, and then
		// leaves the body out for HEAD.
		f.entry.body = make([]byte, max(f.length, 0))
		f.passWaitersIfStale(now)
		f.store()
	default:
		f.passWaitersIfStale(now)
		if end {
			f.write(nil, true)
		}
	}
	if !f.ended() {
		f.state = fillCapturing
		f.cache.freeSlotAfter(f.slot, f.lookup.policy.FillTimeout)
	}
	return Step{Status: f.status(status), Capture: !f.ended()}
}

// begin starts the fill's entry, or returns why there can be none. A 206 is judged
// as the 200 of which it is a part, and is stored as that if it has every byte.
func (f *Fill) begin(now time.Time, status int, header web.Header) (why Reason) {
	complete := true
	if got, ok := spanOf(status, header); ok && status == http.StatusPartialContent {
		// The answer to an If-Range may leave out the fields that describe the body.
		complete = got.length() == got.size && header.Has("content-type")
		status, header = http.StatusOK, headerOfWhole(header, got.size)
	}
	f.entry, f.length, why = newEntry(now, f.started, f.lookup, status, header, f.maxEntry)
	f.capture.route, f.capture.expected, f.capture.limit = f.lookup.policy.Route, f.length, f.maxEntry
	if why == "" && !complete {
		return partial
	}
	return why
}

// status returns the fill's Cache-Status.
func (f *Fill) status(status int) string {
	cause := "miss"
	switch {
	case f.prior != nil && f.prior.usability(f.started, f.lookup.policy) == fresh && f.lookup.constrained:
		cause = "request"
	case f.refreshes || f.validating():
		cause = "stale"
	}
	text := forwardStatus(cause, status, f.why)
	if f.why == "" && (f.ended() || f.length >= 0) {
		text += "; stored" // a body of unknown length may yet prove too large
	}
	return text
}

// write adds a chunk to the entry, and reports whether more is wanted.
func (f *Fill) write(chunk []byte, end bool) bool {
	if f.ended() {
		return false
	}
	switch why := f.cache.captures.add(&f.capture, chunk); {
	case why == tooLarge:
		f.endUncacheable(why, f.entry.status)
	case why != "":
		f.abandon(why)
	case end:
		f.storeCapture()
	}
	return !f.ended()
}

func (f *Fill) storeCapture() {
	body, whole := f.cache.captures.release(&f.capture)
	switch {
	case !whole:
		f.abandon(busy)
	case f.length >= 0 && f.length != int64(len(body)):
		f.abandon(truncated)
	default:
		f.entry.body = body
		f.store()
	}
}

// Trailers tells the fill that the response ends in trailers, which an answer
// from the cache could not repeat.
func (f *Fill) Trailers() {
	f.endUncacheable(hasTrailers, http.StatusOK)
}

// Close ends the fill, and returns why nothing was stored, or "". If the fill
// was a leader that has not finished, one waiter takes over.
func (f *Fill) Close() Reason {
	switch f.state {
	case fillAwaitingHead:
		f.abandon(abandoned)
	case fillCapturing:
		f.abandon(truncated)
	}
	return f.why
}
