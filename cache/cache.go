package cache

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"seawall/internal/web"
)

// The reasons for which a lookup neither answers a request nor lets it through.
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
	// InUse says that some route is cached. The cache then watches Redis even while it is
	// empty, so that RedisFault is true before the first request.
	InUse bool
	// Replay, if set, lets the cache fetch without a visitor. It sends a request
	// through the proxy, and reads the whole response.
	Replay func(context.Context, *web.Request) error
}

// A Policy says how a route's responses are cached.
type Policy struct {
	// Route names the limiter that lets MaxFills fetches run at one time.
	Route    string
	MaxFills int

	// These three apply where the origin's response does not give them.
	TTL                  time.Duration
	StaleWhileRevalidate time.Duration
	StaleIfError         time.Duration

	MaxWait     time.Duration // how long a request waits for another's fetch
	FillTimeout time.Duration // how long a fetch runs before a waiter takes over

	// Credentials names the headers, in lower case, that always join the key.
	Credentials []string
	// KeyHeaders and KeyCookies join the key too. StripCookies spares the latter.
	KeyHeaders, KeyCookies []string
	// IgnoreHeaders names the headers, in lower case, that count as harmless.
	IgnoreHeaders []string
	// DropQuery names the parameters that leave the key and the request. A name
	// may end in *.
	DropQuery []string
	// BypassCookies names the cookies with which a request is not looked up. A name
	// may end in *.
	BypassCookies []string
	// AllowNoCache lets a request's Cache-Control send it to the origin.
	AllowNoCache bool

	StripCookies       bool
	StripAuthorization bool
	// OwnCookie reports whether a cookie is Seawall's, and so no credential.
	OwnCookie func(name string) bool
}

// A Cache is a byte-bounded store of responses, and the fetches in flight.
type Cache struct {
	log             *slog.Logger
	fleet           *fleet // nil without Redis
	stopped, closed context.Context
	stop, close     context.CancelFunc
	work            sync.WaitGroup
	captures        capturePool

	// mu guards the fields below, and every resource, item, flight and limiter. Nothing
	// that takes time, such as copying a body or asking Redis, happens under it. See lock.go.
	mu        slicedMutex
	opts      Options
	store     store
	limiters  map[string]*fetchLimiter
	tagPurges *tagPurge // the newest
	waiters   int
	lent      int64 // bytes of opts.Memory
	limit     int64 // of the store's bytes; see approachAllowance
	// sweeps are the purges that are being applied. Redis has yet to hear of them, or the log to take them in.
	sweeps map[*purge]struct{}
	// unsignalled are the waiters that have their decisions, and are to be signalled in the background.
	unsignalled []*waiter
	// bufferLimit is the most of a body that the proxy is thought to hold back.
	bufferLimit int64
	splitLabels map[string]*splitLabels // by route

	sentReplays   map[string]*sentReplay // by marker
	lostReplayLog rate.Sometimes
	lostReplays   uint64
}

// New returns an empty Cache, which must be closed. fleet may be nil.
func New(opts Options, fleet *Fleet, log *slog.Logger) *Cache {
	c := &Cache{
		log: log, opts: opts, limit: opts.Memory, sweeps: map[*purge]struct{}{}, store: newStore(), bufferLimit: defaultBufferLimit,
		limiters: map[string]*fetchLimiter{}, tagPurges: new(tagPurge), sentReplays: map[string]*sentReplay{},
		splitLabels: map[string]*splitLabels{}, lostReplayLog: rate.Sometimes{Interval: time.Minute},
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

// Close sends Redis the purges that it lacks, and waits for all background work, such as
// the release of leases.
func (c *Cache) Close() {
	c.Stop()
	if fault := c.RedisFault(); fault == nil || errors.Is(fault, ErrRedisFull) {
		_ = c.Announce(c.closed) // A failure has been logged, and cannot be retried.
	}
	c.locked(c.close)
	c.work.Wait()
}

// Stats describe a Cache.
type Stats struct {
	Bytes     int64
	Entries   int
	Waiters   int
	Fills     int // fetches that count against a route's MaxFills
	Evictions uint64
	// LostReplays counts the cache's own requests that did not come back through the proxy.
	LostReplays uint64
	// Shared says that the cache has a Redis, and that it answers and has room.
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
	for _, l := range c.limiters {
		stats.Fills += l.active
	}
	return stats
}
