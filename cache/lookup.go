package cache

import (
	"context"
	"time"

	"seawall/internal/web"
)

// An Outcome says what a lookup made of a request.
type Outcome string

// The first four outcomes answer the request. The others forward it.
const (
	Hit       Outcome = "hit"
	Shared    Outcome = "shared" // a hit in Redis
	Stale     Outcome = "stale"
	Collapsed Outcome = "collapsed" // answered by the fetch that it waited for
	Miss      Outcome = "miss"      // leads a fetch
	Refresh   Outcome = "refresh"   // leads a fetch, while others get the stale copy
	Pass      Outcome = "pass"      // fetches alone, since its response is not expected to be shared
	Replayed  Outcome = "replay"    // the cache's own request
	Bypass    Outcome = "bypass"    // of a kind that the cache never answers
)

// A Result is either a Response, or a request to forward with Edits.
type Result struct {
	Outcome  Outcome
	Response *web.Response
	Edits    web.Edits
	// Fill must be shown the origin's response, and then closed.
	Fill *Fill
	// Why is the reason for a Bypass.
	Why Reason
	// Private says that the response belongs to a credential of the request. With a
	// Fill, that is known only from its Head.
	Private bool
	// Direct says that a Fill's response will not be shared, so that the origin may
	// be told who is asking.
	Direct bool
}

// A Wait finishes a lookup whose request has been queued. It must be called once, and
// blocks. It fails with ctx's error or one of this package's, and the request must
// then not reach the origin.
type Wait func(ctx context.Context) (Result, error)

// TryLookup answers a request or lets it through, and never blocks. If it can do neither
// yet, it queues the request and returns a Wait. Its errors are those of a Wait.
func (c *Cache) TryLookup(req *web.Request, policy *Policy) (Result, Wait, error) {
	return c.tryLookup(req, policy, false)
}

// Peek is a lookup for a request that cannot go to the origin just now, and may block.
// It takes any copy that could stand in for an error, and fails with ErrNotCached without one.
func (c *Cache) Peek(ctx context.Context, req *web.Request, policy *Policy) (Result, error) {
	result, wait, err := c.tryLookup(req, policy, true)
	if wait != nil {
		return wait(ctx)
	}
	return result, err
}

func (c *Cache) tryLookup(req *web.Request, policy *Policy, peek bool) (Result, Wait, error) {
	if why := policy.bypassReason(req); why != "" {
		return Result{Outcome: Bypass, Why: why, Private: why == bypassCookie}, nil, nil
	}
	lk := newLookup(req, policy)
	lk.onlyIfCached = lk.onlyIfCached || peek
	if lk.noStore && !lk.onlyIfCached {
		return Result{Outcome: Bypass, Why: clientDirective, Private: lk.keyedByCredential}, nil, nil
	}
	now := time.Now()
	for {
		d, w := c.arrive(now, lk)
		if w != nil {
			return Result{}, func(ctx context.Context) (Result, error) { return c.await(ctx, w, now.Add(policy.MaxWait)) }, nil
		}
		if result, ok := d.resultFor(now, lk); ok {
			return result, nil, d.err
		}
	}
}

// await blocks until a waiter gets a decision that suits its request. A response may not
// suit it, most often because it varies or is not public. The request then looks again,
// and joins the flight of the requests that share its key.
func (c *Cache) await(ctx context.Context, w *waiter, deadline time.Time) (Result, error) {
	lk, d := w.lookup, decision{}
	for {
		if w != nil {
			d = c.wait(ctx, w, deadline)
		}
		now := time.Now()
		if result, ok := d.resultFor(now, lk); ok {
			return result, d.err
		}
		d, w = c.arrive(now, lk)
	}
}

// A decision gives a request an entry, a fill or an error. With none of them, it tells
// the request to look again.
type decision struct {
	outcome Outcome
	entry   *entry
	fill    *Fill
	err     error
}

// resultFor turns a decision into a Result, or reports false if the request has to look again.
func (d decision) resultFor(now time.Time, lk *lookup) (Result, bool) {
	switch {
	case d.err != nil:
		return Result{}, true
	case d.fill != nil:
		return Result{Outcome: d.outcome, Fill: d.fill, Edits: d.fill.edits(), Direct: d.fill.direct()}, true
	case d.entry == nil:
		return Result{}, false
	case d.outcome == Hit, d.outcome == Stale:
		// The entry was chosen for this very request.
	case !lk.selects(d.entry), d.outcome != Collapsed && lk.rejects(now, d.entry):
		return Result{}, false
	}
	private := lk.isPrivate(d.entry.public, d.entry.vary)
	return Result{Outcome: d.outcome, Response: d.entry.respond(now, lk, d.outcome), Private: private}, true
}

// arrive decides on a request at once, or queues it in a flight and returns its waiter.
func (c *Cache) arrive(now time.Time, lk *lookup) (decision, *waiter) {
	c.mu.Lock()
	defer c.mu.Unlock()
	res := c.store.resource(lk.location)
	if res.everVaried && c.hashVariants(res, lk) {
		res = c.store.resource(lk.location)
	}
	defer c.store.dropIfUnused(res)

	lk.enter(res.partitionFor(now, lk))
	id, it := c.store.find(res, lk, lk.partition)
	if lk.head && it.usability(now, lk.policy) < usableStale && res.flights[id] == nil {
		// A GET's response would answer this HEAD, but none is stored or being fetched.
		id, it = c.store.find(res, lk, headPartition(lk.partition))
	}
	rejected := it != nil && it.entry != nil && lk.rejects(now, it.entry)
	outcome := c.fromStore(now, it, lk)
	if outcome != "" && !rejected {
		return decision{outcome: outcome, entry: it.entry}, nil
	}
	return c.miss(now, lk, res, id, rejected)
}

// miss handles a request that memory cannot answer. The request starts a flight, joins
// one, or passes. rejected says that there is an entry, which the request has ruled out.
func (c *Cache) miss(now time.Time, lk *lookup, res *resource, id digest, rejected bool) (decision, *waiter) {
	f, w, passing := res.flights[id], c.newWaiter(lk), res.hitForPassFor(now, id, lk)
	redisMayAnswer := f == nil && c.sharing() || f != nil && f.isClaiming()
	switch {
	case lk.onlyIfCached && rejected:
		return decision{err: ErrNotCached}, nil
	case lk.onlyIfCached && (!redisMayAnswer || passing != nil):
		return res.fallback(now, id, lk, ErrNotCached), nil
	case !lk.onlyIfCached && res.expectsRetry(now, lk):
		c.pass(w, res, id, retried)
	case rejected:
		c.pass(w, res, id, clientDirective)
	case passing != nil:
		c.pass(w, res, id, passing.why)
	case !lk.onlyIfCached && lk.mostEdits(c.opts.MaxEntry) != editAll:
		c.pass(w, res, id, partial) // Its response may be only a part, or have no body.
	case f == nil:
		f = c.newFlight(now, res, id, lk)
		c.enqueue(f, w)
		if lk.onlyIfCached {
			c.claimShared(f)
		} else {
			c.nextAttempt(f)
		}
	case f.state == vacant:
		c.enqueue(f, w)
		c.startFetch(f)
	case c.waiters >= c.opts.MaxWaiters:
		return f.fallback(now, lk, ErrTooManyWaiters), nil
	default:
		f.wanted = true
		c.enqueue(f, w)
	}
	if w.state == waiterWoken {
		return w.decision, nil
	}
	w.state = waiterParked
	return decision{}, w
}

// fromStore returns the outcome with which an item answers a request, or "" if it does
// not. It starts a background refresh of an entry that is stale, or soon will be.
func (c *Cache) fromStore(now time.Time, it *item, lk *lookup) Outcome {
	use := it.usability(now, lk.policy)
	if use == unusable {
		return ""
	}
	f := it.resource.flights[it.id]
	switch {
	case use == fresh:
		if f == nil && c.opts.Replay != nil && it.entry.due(now, lk.policy) {
			c.refreshInBackground(now, it, lk)
		}
		return Hit
	case f != nil && f.state == vacant && !lk.head && !lk.onlyIfCached:
		return "" // This request has to lead the refresh.
	case f != nil && (use == usableStale || f.originFailing()):
		f.wanted = true
		return Stale
	case f != nil, use == usableOnError && it.resource.failures(now, it.id) == 0:
		return "" // The copy may only hide an error, and there has been none.
	}
	refreshing := c.refreshInBackground(now, it, lk)
	if refreshing || lk.onlyIfCached || lk.head && !it.entry.headOnly {
		return Stale
	}
	return ""
}
