// Package cache answers shared reads from memory, and makes concurrent misses
// of one URL wait for a single fetch, across a fleet if it has a Redis.
//
// It has no connection to the origin. A fetch rides on a request that passes
// through the proxy, a client's or one that the cache has sent there. Lookup or
// Redeem hands that request a Fill, through which the caller shows the cache the
// origin's response as it passes.
package cache

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"seawall/internal/web"
)

// The reasons for which Lookup neither answers a request nor lets it through.
var (
	ErrTooManyWaiters = errors.New("too many requests are waiting for the origin")
	ErrWaitExpired    = errors.New("the origin did not answer in time")
	ErrOriginFailing  = errors.New("the origin keeps failing")
	ErrOriginBusy     = errors.New("the route has too many fetches under way")
	ErrNotCached      = errors.New("the request asks only for what is stored")
	ErrStopped        = errors.New("the cache holds no more requests")
)

// Options bound a Cache. The numbers must be above zero.
type Options struct {
	Memory     int64 // bytes of stored responses, bookkeeping included
	MaxEntry   int64 // bytes of one body
	MaxWaiters int
	// SharedMemory bounds the bytes of the copies in Redis.
	SharedMemory int64
	// Replay, if set, lets the cache fetch without a visitor.
	Replay Replay
}

// A Policy says how a route's responses are cached.
type Policy struct {
	// Route names the gate that lets MaxFills fetches run at one time.
	Route    string
	MaxFills int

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

// The first four outcomes answer the request. The others forward it.
const (
	Hit       Outcome = "hit"
	Shared    Outcome = "shared" // a hit in Redis
	Stale     Outcome = "stale"
	Collapsed Outcome = "collapsed" // answered by the fetch that it waited for
	Miss      Outcome = "miss"      // leads a fetch
	Refresh   Outcome = "refresh"   // leads a fetch, while others get the stale copy
	Pass      Outcome = "pass"      // fetches alone, since answers here are not being stored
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
}

// A Cache is a byte-bounded store of responses, and the fetches in flight.
type Cache struct {
	log             *slog.Logger
	fleet           *fleet // nil for a cache that is alone
	stopped, closed context.Context
	stop, close     context.CancelFunc
	work            sync.WaitGroup

	// mu guards the fields below, and every page, item, flight and gate. Nothing
	// that takes time, such as copying a body or asking Redis, happens under it.
	mu        sync.Mutex
	opts      Options
	store     store
	gates     map[string]*gate
	tagPurges *tagPurge // the newest
	waiters   int
	capturing int64 // bytes held by fills that are under way

	dispatches   map[string]*dispatch // by marker
	warnedOfLoss time.Time
	lostReplays  uint64
}

// New returns an empty Cache, which must be closed. fleet may be nil.
func New(opts Options, fleet *Fleet, log *slog.Logger) *Cache {
	c := &Cache{
		log: log, opts: opts, store: newStore(),
		gates: map[string]*gate{}, tagPurges: new(tagPurge), dispatches: map[string]*dispatch{},
	}
	c.stopped, c.stop = context.WithCancel(context.Background())
	c.closed, c.close = context.WithCancel(context.Background())
	if fleet != nil {
		c.join(fleet)
	}
	return c
}

// Stop ends every wait, present and future, as if it had run out.
func (c *Cache) Stop() { c.stop() }

// Close hands the fleet the purges and the locks that are still here, and ends
// all background work.
func (c *Cache) Close() {
	c.Stop()
	if c.sharing() {
		_ = c.Announce(c.closed) // a failure is logged, and there is no later
	}
	c.mu.Lock()
	c.close()
	c.mu.Unlock()
	c.work.Wait()
}

// background runs work that Close waits for. The caller holds the lock.
func (c *Cache) background(work func()) {
	if c.closed.Err() == nil {
		c.work.Go(work)
	}
}

// Resize changes the options, and evicts what no longer fits.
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
	return c.lookup(ctx, req, policy, false)
}

// Peek is Lookup for a request that cannot go to the origin just now. It takes any
// copy that could stand in for an error, and fails with ErrNotCached without one.
func (c *Cache) Peek(ctx context.Context, req *web.Request, policy *Policy) (Result, error) {
	return c.lookup(ctx, req, policy, true)
}

func (c *Cache) lookup(ctx context.Context, req *web.Request, policy *Policy, peek bool) (Result, error) {
	if why := bypassReason(req); why != "" {
		return Result{Outcome: Bypass, Why: why}, nil
	}
	q := newQuery(req, policy)
	q.onlyIfCached = q.onlyIfCached || peek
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
		case v.entry != nil && (v.outcome == Hit || v.outcome == Stale || q.selects(v.entry) && (v.outcome == Collapsed || !q.spurns(now, v.entry))):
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

// arrive settles a request at once, or queues it in a flight.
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
	spurned := q.picky && it != nil && it.entry != nil && q.spurns(now, it.entry)
	if outcome := c.fromStore(now, it, q); outcome != "" && !spurned {
		return verdict{outcome: outcome, entry: it.entry}, nil
	}

	f, w := p.flights[id], c.newWaiter(q)
	switch excuse := p.excuse(now, id, q); {
	case q.onlyIfCached && spurned:
		return verdict{err: ErrNotCached}, nil
	case q.onlyIfCached && (f == nil && !c.sharing() || f != nil && !f.asking || excuse != nil):
		return p.fallback(now, id, q, ErrNotCached), nil
	case spurned:
		c.pass(w, p, id, clientsWish)
	case excuse != nil:
		c.pass(w, p, id, excuse.why)
	case f == nil:
		f = c.newFlight(now, p, id, q)
		if c.enqueue(f, w); q.onlyIfCached {
			c.consult(f)
		} else {
			c.handOver(f)
		}
	case f.vacant:
		c.enqueue(f, w)
		c.lead(f)
	case c.waiters >= c.opts.MaxWaiters:
		return f.fallback(now, q, ErrTooManyWaiters), nil
	default:
		f.followed = true
		c.enqueue(f, w)
	}
	if w.held = w.element != nil; w.held {
		return verdict{}, w
	}
	return <-w.verdict, nil
}

// fromStore returns the outcome with which an item answers a request, if it does.
// It sees to a refresh that no visitor has to lead.
func (c *Cache) fromStore(now time.Time, it *item, q *query) Outcome {
	state := it.state(now, q.policy)
	if state == useless {
		return ""
	}
	f := it.page.flights[it.id]
	switch {
	case state == fresh:
		if f == nil && c.opts.Replay != nil && it.entry.due(now, q.policy) {
			c.refreshBehind(now, it, q)
		}
		return Hit
	case f != nil && f.vacant && !q.head && !q.onlyIfCached:
		return ""
	case f != nil && (state == revalidate || f.troubled()):
		f.followed = true
		return Stale
	case f != nil, state == ifError && it.page.failures(now, it.id) == 0:
		return ""
	case c.refreshBehind(now, it, q), q.onlyIfCached, q.head && !it.entry.headOnly:
		return Stale
	}
	return ""
}

// Stats describe a Cache.
type Stats struct {
	Bytes     int64
	Entries   int
	Waiters   int
	Fills     int // fetches that count against a route's MaxFills
	Evictions uint64
	// LostReplays counts the cache's own requests that did not come by.
	LostReplays uint64
	// Shared says that the cache has a Redis, and that it answers.
	Shared bool
}

// Stats returns the cache's size now, and its counts so far.
func (c *Cache) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	stats := Stats{
		Bytes: c.store.bytes, Entries: c.store.entries, Waiters: c.waiters, Evictions: c.store.evictions,
		LostReplays: c.lostReplays, Shared: c.sharing(),
	}
	for _, g := range c.gates {
		stats.Fills += g.active
	}
	return stats
}
