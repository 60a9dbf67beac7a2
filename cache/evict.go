package cache

import "seawall/internal/loop"

// evictionStep is the most by which the store's limit falls at once. It is a slice of the smallest items.
const evictionStep = loop.SliceSteps * itemOverhead

// Resize changes the options, and evicts what no longer fits.
func (c *Cache) Resize(opts Options) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.opts = opts
	c.approachAllowance()
}

// Lend makes the cache leave this many bytes of its Memory unused, in place of any earlier
// loan. It lends at most three quarters. What no longer fits is evicted in the background.
func (c *Cache) Lend(bytes int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lent = bytes
	if c.store.bytes <= c.allowance() {
		c.limit = c.allowance()
	} else {
		c.later(c.approachAllowance)
	}
}

// allowance returns the bytes that the store may have.
func (c *Cache) allowance() int64 { return c.opts.Memory - min(c.lent, c.opts.Memory/4*3) }

// approachAllowance moves the limit to the allowance. It lowers it in steps, so that a request
// which stores a response meanwhile has to make room only for that. It yields c.mu.
func (c *Cache) approachAllowance() {
	for {
		c.limit = max(c.allowance(), min(c.limit, c.store.bytes)-evictionStep)
		c.shrink()
		if c.limit == c.allowance() {
			return
		}
	}
}

// shrink evicts the least recently used items until the rest fit. It yields c.mu, and
// leaves any excess that arises meanwhile to whoever has caused it.
func (c *Cache) shrink() {
	for excess := c.store.bytes - c.limit; excess > 0 && c.store.bytes > c.limit; {
		it := c.store.recent.Back().Value.(*item)
		c.store.remove(it)
		c.store.evictions++
		excess -= it.size
		c.mu.yield(it.steps())
	}
}
