package filter

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"seawall/cache"
	"seawall/internal/web"
)

const (
	preloadInterval = 100 * time.Millisecond
	// preloadRetries is how often the pause between fruitless tries doubles, and
	// preloadWarning is the try that is logged.
	preloadRetries = 9
	preloadWarning = 7
	// longestWarmUp keeps a failing origin from holding back new replicas.
	longestWarmUp = 10 * time.Second
)

// browserCodings are the values of Accept-Encoding that nearly all clients come
// to. They cost three fetches only if the response varies by them.
var browserCodings = []string{"br, gzip, zstd", "br, gzip", "gzip"}

// A preload is a request whose answer is to be in the cache at all times.
type preload struct {
	req    *web.Request
	policy *cache.Policy

	// Only KeepWarm uses these.
	tries int
	next  time.Time
}

func (p *policy) addPreloads(r *route) {
	for _, text := range r.Cache.Preload {
		for _, codings := range browserCodings {
			req, _ := web.RequestFor(string(text)) // the file has been checked
			for _, name := range slices.Sorted(maps.Keys(r.Cache.PreloadHeaders)) {
				req.Header.Add(strings.ToLower(name), r.Cache.PreloadHeaders[name])
			}
			for _, f := range []web.Field{{Name: "x-forwarded-proto", Value: req.Scheme}, {Name: "accept-encoding", Value: codings}} {
				if !req.Header.Has(f.Name) {
					req.Header = append(req.Header, f)
				}
			}
			if policy := p.routes.cacheOf(req); policy != nil {
				p.preloads = append(p.preloads, &preload{req: req, policy: policy})
			}
		}
	}
}

// KeepWarm keeps each route's preload list in the cache, until ctx ends.
func (f *Filter) KeepWarm(ctx context.Context) {
	ticker := time.NewTicker(preloadInterval)
	defer ticker.Stop()
	for began := time.Now(); ; {
		now, warm := time.Now(), true
		for _, p := range f.policy.Load().preloads {
			warm = f.tend(now, p) && warm
		}
		if warm || now.Sub(began) > longestWarmUp {
			f.warmedUp.Store(true)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// WarmedUp reports whether the preload lists have once been in the cache, or have
// had their time to get there.
func (f *Filter) WarmedUp() bool {
	return f.warmedUp.Load() || len(f.policy.Load().preloads) == 0
}

// tend tries a cold URL ever more rarely. To be warm for a moment is not enough to
// start afresh, since a list that does not fit keeps evicting itself.
func (f *Filter) tend(now time.Time, p *preload) bool {
	warm, started := f.cache.Warm(p.req, p.policy, preloadInterval, !now.Before(p.next))
	switch {
	case warm && (started || now.Sub(p.next) > time.Minute):
		p.tries = 0
	case started:
		p.next = now.Add(preloadInterval / 2 << min(p.tries, preloadRetries))
		if p.tries++; p.tries == preloadWarning {
			f.log.Warn("a URL of preload does not stay warm: it fails, cannot be stored, or does not fit in cache.memory",
				"route", p.policy.Route, "host", p.req.Host, "path", p.req.Path())
		}
	}
	return warm
}
