// Package cache answers shared reads from memory, and makes concurrent misses
// of one URL wait for a single fetch.
//
// It has no connection to the origin. A fetch rides on a client's own request:
// Lookup names that request the leader and hands it a Fill, through which the
// caller shows the cache the origin's response as it passes.
package cache

import (
	"context"
	"errors"
	"sync"
	"time"

	"seawall/internal/web"
)

// The reasons for which Lookup neither answers a request nor lets it through.
var (
	ErrTooManyWaiters = errors.New("too many requests are waiting for the origin")
	ErrWaitExpired    = errors.New("the origin did not answer in time")
	ErrOriginFailing  = errors.New("the origin keeps failing")
	ErrNotCached      = errors.New("the request asks only for what is stored")
	ErrStopped        = errors.New("the cache holds no more requests")
)

// Options bound a Cache. All must be above zero.
type Options struct {
	Memory     int64 // bytes of stored responses, bookkeeping included
	MaxEntry   int64 // bytes of one body
	MaxWaiters int
}

// A Policy says how a route's responses are cached.
type Policy struct {
	// These three apply where the origin's response is silent.
	TTL                  time.Duration
	StaleWhileRevalidate time.Duration
	StaleIfError         time.Duration

	MaxWait     time.Duration // how long a request waits for another's fetch
	FillTimeout time.Duration // how long a fetch runs before a waiter takes over

	// Credentials names the headers, in lower case, that always join the key.
	Credentials []string
	// KeyHeaders and KeyCookies join the key too. StripCookies spares the latter.
	KeyHeaders, KeyCookies []string
	// DropQuery names the parameters that leave the key and the request. A name
	// may end in *.
	DropQuery []string
	// AllowNoCache lets a request's Cache-Control send it to the origin.
	AllowNoCache bool

	StripCookies       bool
	StripAuthorization bool
	// OwnCookie reports whether a cookie is Seawall's, and so no credential.
	OwnCookie func(name string) bool
}

// An Outcome says what Lookup made of a request.
type Outcome string

// The first three outcomes answer the request. The others forward it.
const (
	Hit       Outcome = "hit"
	Stale     Outcome = "stale"
	Collapsed Outcome = "collapsed" // answered by the fetch that it waited for
	Miss      Outcome = "miss"      // leads a fetch
	Refresh   Outcome = "refresh"   // leads a fetch, while others get the stale copy
	Pass      Outcome = "pass"      // fetches alone, since answers here are not being stored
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
}

// A Cache is a byte-bounded store of responses, and the fetches in flight.
type Cache struct {
	stopped chan struct{}
	stop    func()

	// mu guards the fields below, and every page, item and flight. Nothing
	// that takes time, such as copying a body, happens under it.
	mu        sync.Mutex
	opts      Options
	store     store
	waiters   int
	capturing int64 // bytes held by fills that are under way
}

// New returns an empty Cache.
func New(opts Options) *Cache {
	c := &Cache{opts: opts, store: store{pages: map[location]*page{}}, stopped: make(chan struct{})}
	c.stop = sync.OnceFunc(func() { close(c.stopped) })
	return c
}

// Stop ends every wait, present and future, as if it had run out.
func (c *Cache) Stop() { c.stop() }

// Resize changes the bounds, and evicts what no longer fits.
func (c *Cache) Resize(opts Options) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.opts = opts
	c.store.shrink(opts.Memory)
}

// Lookup answers a request, lets it through, or waits until it can do one of
// the two. It fails with ctx's error or one of this package's, and the request
// must then not reach the origin.
func (c *Cache) Lookup(ctx context.Context, req *web.Request, policy *Policy) (Result, error) {
	if why := bypassReason(req); why != "" {
		return Result{Outcome: Bypass, Why: why}, nil
	}
	q := newQuery(req, policy)
	if q.noStore && !q.onlyIfCached {
		return Result{Outcome: Bypass, Why: clientsWish}, nil
	}
	now := time.Now()
	deadline := now.Add(policy.MaxWait)
	for {
		v, w := c.arrive(now, q)
		if w != nil {
			v = c.wait(ctx, w, deadline)
			now = time.Now()
		}
		switch {
		case v.err != nil:
			return Result{}, v.err
		case v.fill != nil:
			return Result{Outcome: v.outcome, Fill: v.fill, Edits: v.fill.edits()}, nil
		case v.entry != nil && (v.outcome != Collapsed || q.selects(v.entry)):
			return Result{Outcome: v.outcome, Response: v.entry.respond(now, q, v.outcome)}, nil
		}
		// The fetch was of no use to this request, most often because its
		// answer varies. The request regroups with others of its own kind.
	}
}

// A verdict settles a request with an entry, a fill or an error. With none of
// them, it sends the request to look again.
type verdict struct {
	outcome Outcome
	entry   *entry
	fill    *Fill
	err     error
}

// arrive settles a request at once, or queues it behind a fetch.
func (c *Cache) arrive(now time.Time, q *query) (verdict, *waiter) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.store.page(q.location)
	defer c.store.dropIfUnused(p)

	id, it := c.store.find(p, q, q.partition)
	if q.head && it.state(now, q.policy) < revalidate && p.flights[id] == nil {
		// A GET's response would answer a HEAD, but there is none to be had.
		id, it = c.store.find(p, q, q.headPartition())
	}
	f := p.flights[id]
	state := it.state(now, q.policy)
	var excuse *doubt
	if state < fresh {
		excuse = p.excuse(now, id, q)
	}
	switch {
	case it != nil && it.entry != nil && q.spurns(now, it.entry):
		if q.onlyIfCached {
			return verdict{err: ErrNotCached}, nil
		}
		return c.pass(now, p, id, q, clientsWish), nil
	case state == fresh:
		return verdict{outcome: Hit, entry: it.entry}, nil
	case state == revalidate && (f != nil || q.onlyIfCached || q.head && !it.entry.headOnly),
		state == ifError && f != nil && f.failures > 0:
		if f != nil {
			f.followed = true
		}
		return verdict{outcome: Stale, entry: it.entry}, nil
	case q.onlyIfCached:
		return verdict{err: ErrNotCached}, nil
	case excuse != nil:
		return c.pass(now, p, id, q, excuse.why), nil
	case f == nil:
		return c.appoint(now, c.newFlight(p, id, q.head), q), nil
	case c.waiters >= c.opts.MaxWaiters:
		return f.fallback(now, q, ErrTooManyWaiters), nil
	default:
		return verdict{}, c.enqueue(f, q)
	}
}

// Invalidate forgets every response for the request's URL. Fetches that are
// under way still answer their own waiters, but store nothing.
func (c *Cache) Invalidate(req *web.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.store.void(location{web.Hostname(req.Host), req.Target})
}

// Stats describe a Cache.
type Stats struct {
	Bytes     int64
	Entries   int
	Waiters   int
	Evictions uint64
}

// Stats returns the cache's size now, and its counts so far.
func (c *Cache) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	return Stats{Bytes: c.store.bytes, Entries: c.store.entries, Waiters: c.waiters, Evictions: c.store.evictions}
}
