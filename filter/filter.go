// Package filter is the decision core. It matches a request to a route, takes
// it through the stages in their one fixed order, and returns what to do as
// data. It knows nothing of Envoy.
package filter

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"seawall/cache"
	"seawall/internal/config"
	"seawall/internal/metrics"
	"seawall/limiter"
	"seawall/room"
)

// Options configure a Filter. All are required.
type Options struct {
	Config  *config.File
	Metrics *metrics.Metrics
	Log     *slog.Logger
}

// A Filter decides requests. What it has learned, such as the level of each
// bucket, outlives a reload.
type Filter struct {
	metrics  *metrics.Metrics
	log      *slog.Logger
	verifier *room.Verifier
	buckets  *limiter.Table
	cache    *cache.Cache

	policy atomic.Pointer[policy]

	reloading sync.Mutex // guards remotes
	remotes   remotes

	warnNoAddress sync.Once
	stopped       context.Context
	stop          context.CancelFunc
}

// New returns a Filter, which must be stopped. Like Reload, it may take a few
// seconds to fetch keys.
func New(opts Options) *Filter {
	f := &Filter{
		metrics:  opts.Metrics,
		log:      opts.Log,
		verifier: room.NewVerifier(),
		buckets:  limiter.NewTable(limiter.Options{}),
		cache:    cache.New(cacheOptions(opts.Config)),
	}
	f.stopped, f.stop = context.WithCancel(context.Background())
	f.exportLevels()
	f.Reload(opts.Config)
	return f
}

// Reload puts a configuration in force. Requests that are under way finish
// under the one that they began with. A jwks_url that is new is tried once
// first, so that its tokens are not refused in between.
func (f *Filter) Reload(file *config.File) {
	f.reloading.Lock()
	defer f.reloading.Unlock()
	next := f.follow(file)
	f.policy.Store(newPolicy(file, next))
	f.cache.Resize(cacheOptions(file))
	f.remotes.closeAllBut(next)
	f.remotes = next
}

// Stop ends all background work, and refuses the requests that are waiting or
// would have to wait.
func (f *Filter) Stop() {
	f.cache.Stop()
	f.stop()
	f.reloading.Lock()
	defer f.reloading.Unlock()
	f.remotes.closeAllBut(nil)
}

// Held returns the number of requests that are waiting.
func (f *Filter) Held() int { return f.cache.Stats().Waiters }

// Stopped is closed once Stop has been called.
func (f *Filter) Stopped() <-chan struct{} { return f.stopped.Done() }

func cacheOptions(file *config.File) cache.Options {
	c := file.Cache
	return cache.Options{Memory: int64(c.Memory), MaxEntry: int64(c.MaxEntry), MaxWaiters: int(c.MaxWaiters)}
}

func (f *Filter) exportLevels() {
	m := f.metrics
	m.Gauge("limit_buckets", "Token buckets in memory.",
		func() float64 { return float64(f.buckets.Stats().Buckets) })
	m.Counter("limit_overflows_total", "Checks that used a shared bucket because the table was full.",
		func() float64 { return float64(f.buckets.Stats().Overflows) })
	m.Gauge("cache_bytes", "Bytes in the cache, as cache.memory counts them.",
		func() float64 { return float64(f.cache.Stats().Bytes) })
	m.Gauge("cache_entries", "Responses in the cache.",
		func() float64 { return float64(f.cache.Stats().Entries) })
	m.Gauge("cache_waiters", "Requests that are waiting for another's fetch.",
		func() float64 { return float64(f.cache.Stats().Waiters) })
	m.Counter("cache_evictions_total", "Items dropped to stay within cache.memory.",
		func() float64 { return float64(f.cache.Stats().Evictions) })
}
