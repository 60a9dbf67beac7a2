package cache

import (
	"net/http"
	"slices"
	"time"

	"seawall/internal/web"
)

// maxCapturing bounds the bodies that are being read at one time, which Memory
// does not count yet.
const maxCapturing = 64 << 20

// A Fill carries one response from the origin into the cache. Its methods are
// called by one goroutine, in the order in which they stand here.
type Fill struct {
	cache    *Cache
	page     *page
	id       digest
	query    *query
	flight   *flight // nil for a fill that nobody waits for
	slot     *slot
	started  time.Time
	purges   *tagPurge // the newest when it started
	prior    *entry    // what the fill is to replace
	stale    bool      // prior was still of some use when the fill began
	replayed bool      // the request is the cache's own
	partial  bool      // the request keeps its Range and its conditions

	entry    *entry // the response so far
	length   int64  // as the origin declared it, or -1
	reserved int64  // its share of Cache.capturing
	unshared bool   // the response is stale on arrival
	done     bool
	why      Reason
}

// newFill begins a fetch for a flight, in a slot that it will vacate.
func (c *Cache) newFill(now time.Time, f *flight, q *query, s *slot) *Fill {
	p, id := f.page, f.id
	p.pins++
	fill := &Fill{cache: c, page: p, id: id, query: q, flight: f, slot: s, started: now, purges: c.tagPurges}
	if it := p.selected(q, id); it != nil && it.entry != nil {
		fill.prior, fill.stale = it.entry, it.state(now, q.policy) > useless
	}
	return fill
}

func (f *Fill) outcome() Outcome {
	if f.stale {
		return Refresh
	}
	return Miss
}

// A Step says what to do with the response whose head a Fill has been shown.
type Step struct {
	// Replace, if set, goes to the client in place of the origin's error or 304.
	Replace *web.Response
	// Status is the value to append to the response's Cache-Status.
	Status string
	// Capture asks for the body, through Write.
	Capture bool
}

// Head shows the fill the status and headers of the response. end says that no
// body follows.
func (f *Fill) Head(status int, header web.Header, end bool) Step {
	now := time.Now()
	f.cache.mu.Lock()
	maxEntry := f.cache.opts.MaxEntry
	f.cache.mu.Unlock()

	if status == http.StatusNotModified && f.validating() {
		return f.confirmed(now, header, maxEntry)
	}
	var why Reason
	f.entry, f.length, why = newEntry(now, f.started, f.query, status, header, maxEntry)
	switch {
	case why == originError:
		return f.failed(now, status)
	case why != "":
		f.refuse(why, status)
	case f.query.head && f.length < 0 && status != http.StatusNoContent:
		f.refuse(unknownLength, status)
	case f.query.head:
		// Envoy derives a reply's Content-Length from its body, and then
		// leaves the body out for HEAD.
		f.entry.body, end = make([]byte, max(f.length, 0)), true
		fallthrough
	default:
		if f.shareOrFree(now); end {
			f.Write(nil, true)
		}
	}
	if !f.done {
		f.cache.vacateAfter(f.slot, f.query.policy.FillTimeout)
	}
	return Step{Status: f.status(status), Capture: !f.done}
}

// edits returns the changes to the request on which the fill rides.
func (f *Fill) edits() web.Edits {
	edits := f.query.edits(!f.partial)
	if f.validating() {
		edits.Set = append(edits.Set, f.prior.validators()...)
	}
	return edits
}

func (f *Fill) validating() bool {
	return !f.partial && f.prior.validators() != nil
}

// status returns the fill's Cache-Status.
func (f *Fill) status(status int) string {
	cause := "miss"
	switch {
	case f.prior != nil && f.prior.state(f.started, f.query.policy) == fresh && f.query.picky:
		cause = "request"
	case f.stale || f.validating():
		cause = "stale"
	}
	text := forwardStatus(cause, status, f.why)
	if f.why == "" && (f.done || f.length >= 0) {
		text += "; stored" // a body of unknown length may yet prove too large
	}
	return text
}

func (f *Fill) failed(now time.Time, status int) Step {
	var step Step
	f.finish(originError, func(c *Cache) {
		if e := f.page.spare(now, f.id, f.query); e != nil {
			step.Replace = e.respondForError(now, f.query, status)
		}
		if f.flying() {
			f.flight.suspect = f.query
			c.fail(now, f.flight)
		}
		if f.leads() {
			c.backOff(f.flight, step.Replace != nil)
		}
	})
	step.Status = f.status(status)
	return step
}

// shareOrFree sends the waiters on their way if the response, though it will be
// stored, may answer nobody who has not asked the origin about it.
func (f *Fill) shareOrFree(now time.Time) {
	if f.unshared = f.entry.state(now, f.query.policy) < revalidate; f.unshared {
		f.cache.mu.Lock()
		defer f.cache.mu.Unlock()
		f.distrust(now, expired, f.entry.status)
		f.flight = nil
	}
}

// Write shows the fill a piece of the body, which it does not keep. It reports
// whether the fill wants more.
func (f *Fill) Write(chunk []byte, end bool) bool {
	if f.done {
		return false
	}
	switch why := f.reserve(int64(len(f.entry.body) + len(chunk))); why {
	case "":
		f.entry.body = append(f.entry.body, chunk...)
	case tooLarge:
		f.refuse(why, f.entry.status)
	default:
		f.abandon(why)
	}
	switch {
	case f.done || !end:
	case f.length >= 0 && f.length != int64(len(f.entry.body)) && !f.query.head:
		f.abandon(truncated)
	default:
		f.store()
	}
	return !f.done
}

// reserve makes room for a body of n bytes.
func (f *Fill) reserve(n int64) Reason {
	if n <= f.reserved {
		return ""
	}
	c := f.cache
	c.mu.Lock()
	limit := c.opts.MaxEntry
	want := min(max(n, f.length, 2*f.reserved), limit)
	fits := n <= limit && c.capturing+want-f.reserved <= maxCapturing
	if fits {
		c.capturing += want - f.reserved
	}
	c.mu.Unlock()

	switch {
	case n > limit:
		return tooLarge
	case !fits:
		return busy
	}
	f.reserved = want
	f.entry.body = slices.Grow(slices.Clip(f.entry.body), int(want)-len(f.entry.body))
	return ""
}

// Trailers tells the fill that the response ends in trailers, which an answer
// from the cache could not repeat.
func (f *Fill) Trailers() {
	f.refuse(hasTrailers, http.StatusOK)
}

// Close ends the fill, and returns why nothing was stored, or "". If the fill
// was a leader that has not finished, one waiter takes over.
func (f *Fill) Close() Reason {
	if f.entry != nil {
		f.abandon(truncated)
	}
	f.abandon(abandoned)
	return f.why
}

// finish runs settle under the lock, unless the fill has ended already.
func (f *Fill) finish(why Reason, settle func(*Cache)) {
	if f.done {
		return
	}
	f.done, f.why = true, why
	c := f.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	settle(c)
	c.capturing -= f.reserved
	c.vacate(f.slot)
	f.page.pins--
	c.store.dropIfUnused(f.page)
	c.store.shrink(c.opts.Memory)
}

// flying reports whether the flight that this fill leads, or once led, goes on.
func (f *Fill) flying() bool {
	return f.flight != nil && f.page.flights[f.id] == f.flight
}

func (f *Fill) leads() bool {
	return f.flying() && f.flight.leader == f
}

// store keeps the response, and gives it to the requests that wait for it.
func (f *Fill) store() {
	e := f.entry
	partition, id := f.query.placeOf(e)
	e.id = id
	if f.length < 0 {
		e.body = slices.Clone(e.body) // sheds the spare capacity
	}
	f.finish("", func(c *Cache) {
		purged := f.purges.firstToHit(e)
		if f.page.voided || purged != nil || !f.keep(c, partition, e) {
			f.why = invalidated
		}
		flight := f.page.flights[f.id]
		if f.unshared || flight == nil || e.headOnly && !flight.headOnly || f.why != "" && flight != f.flight {
			return
		}
		if flight.unshared = false; f.why == "" {
			c.publish(flight, partition, e)
		}
		c.land(flight, func(w *waiter) verdict {
			if purged != nil && w.purges.number >= purged.number {
				return lookAgain(w)
			}
			return verdict{outcome: Collapsed, entry: e}
		})
	})
}

func (f *Fill) keep(c *Cache, partition digest, e *entry) bool {
	if e.headOnly {
		f.freshenByHead(c, e)
	}
	c.recovered(f.page, f.id)
	if it := f.page.items[personalPlace(f.id)]; it != nil && f.query.personal && !f.unshared {
		c.store.remove(it)
	}
	return c.store.keep(f.page, partition, e, f.unshared)
}

// refuse ends a fill whose response cannot be stored.
func (f *Fill) refuse(why Reason, status int) {
	now := time.Now()
	f.finish(why, func(*Cache) { f.distrust(now, why, status) })
}

// distrust acts on a response that cannot be shared. It takes the place of what
// was stored, unless it is only a complaint about this request's form.
func (f *Fill) distrust(now time.Time, why Reason, status int) {
	c, id := f.cache, f.id
	if f.replayed {
		// The origin may want a header that only visitors send, so one is to try.
		if f.page.leaveToVisitors(id); f.leads() {
			c.handOver(f.flight)
		}
		return
	}
	if f.query.personal {
		id = personalPlace(id)
	}
	c.recovered(f.page, f.id)
	switch it := f.page.items[id]; {
	case f.partial && why == badStatus:
		// A 206 or a 304 was asked for, and is no news.
	case it != nil && it.doubt != nil && (it.entry == nil || f.unshared || malformed(status)):
		it.doubt.add(now, f.query, why)
	case it == nil, it.entry != nil && !it.entry.received.After(f.started) && (!malformed(status) || !f.stale):
		d := new(doubt)
		if it != nil && f.stale {
			d.dropped = f.started
			c.announceDrop(f.page, id)
		}
		d.add(now, f.query, why)
		c.store.put(f.page, id, &item{doubt: d})
	}
	if f.flying() {
		c.free(f.flight, f, why, blamesRequest(status))
	}
}

// abandon ends a fill that learned nothing. A response that broke off may be
// the fault of its client or of the origin, so only a second one is a failure.
func (f *Fill) abandon(why Reason) {
	f.finish(why, func(c *Cache) {
		switch {
		case !f.leads():
		case why == abandoned:
			c.handOver(f.flight)
		case why == truncated && f.flight.truncated:
			f.flight.suspect = f.query
			c.fail(time.Now(), f.flight)
			c.backOff(f.flight, f.stale)
		default:
			f.flight.truncated = why == truncated
			c.pause(f.flight, failurePause)
		}
	})
}
