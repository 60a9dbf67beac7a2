package filter

import (
	"hash/maphash"
	"sync/atomic"
	"time"
)

const (
	// maxRedirects is low enough that one of several replicas shows the page about cookies
	// before the browser gives up, which it does after 16 or 20 redirects.
	maxRedirects   = 4
	redirectWindow = 16 * time.Second
)

// A redirectCounter counts the redirects after which a browser has not come back with its
// cookie. The redirect goes to the very same URL, so nothing else can show that
// it is going round in a circle.
//
// The table is fixed in size, and counts browsers of the same make behind one address as one. That
// does little harm: a browser that is over the count is redirected once more, to have its cookies checked.
type redirectCounter struct {
	seed  maphash.Seed
	slots [1 << 18]atomic.Uint32 // the window's number in the high 24 bits, and a count in the low 8
}

func (r *redirectCounter) slot(c *call) *atomic.Uint32 {
	key := [...]string{c.addressKey(), c.req.Header.Get("user-agent"), c.req.Host, c.req.Target}
	return &r.slots[maphash.Comparable(r.seed, key)%uint64(len(r.slots))]
}

// allow counts a redirect, unless there have been too many.
func (r *redirectCounter) allow(c *call) bool {
	slot, window := r.slot(c), uint32(time.Now().UnixNano()/int64(redirectWindow))<<8
	count := slot.Load() - window
	if count > maxRedirects {
		count = 0 // it is of another window
	}
	slot.Store(window + min(count+1, maxRedirects))
	return count < maxRedirects
}

func (r *redirectCounter) forget(c *call) { r.slot(c).Store(0) }
