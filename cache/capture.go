package cache

import (
	"container/list"
	"slices"
	"sync"
	"time"
)

const (
	// maxCapturing bounds the bodies that are being read at one time, which Memory
	// does not count yet.
	maxCapturing = 64 << 20
	// slowCapture is how long a body may keep its memory from one that began later.
	slowCapture = time.Second
)

// A capture is the copy of a body that is passing on its way to the client.
type capture struct {
	route    string
	expected int64 // the length that the origin declared, or -1
	limit    int64
	size     int64 // of the body so far

	// capturePool.mu guards the rest, since another fill may take the memory away.
	began    time.Time
	reserved int64
	element  *list.Element // its place among its route's, or nil while it has no memory
	body     []byte
	evicted  bool
}

// A capturePool shares maxCapturing among the captures. A body moves at the pace of its origin and
// its client, so the memory cannot simply go to those that come first. When it runs out, the route
// that holds the most gives up its oldest capture, whose response still reaches its client.
type capturePool struct {
	mu     sync.Mutex // guards the fields below
	bytes  int64
	routes map[string]*routeCaptures
}

type routeCaptures struct {
	bytes    int64
	captures list.List // of *capture, the oldest first
}

// add appends a chunk to a capture, or returns why it cannot. It copies outside the lock.
func (p *capturePool) add(c *capture, chunk []byte) Reason {
	if c.size += int64(len(chunk)); c.size > c.limit {
		return tooLarge
	}
	body, reserved, ok := p.reserve(c, c.size)
	if !ok {
		return busy
	}
	body = append(slices.Grow(body, int(reserved)-len(body)), chunk...)

	p.mu.Lock()
	defer p.mu.Unlock()
	if c.evicted {
		return busy
	}
	c.body = body
	return ""
}

// reserve makes room for size bytes of a capture. It returns its body, and how many bytes it now has room for.
func (p *capturePool) reserve(c *capture, size int64) (body []byte, reserved int64, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case size <= c.reserved:
		return c.body, c.reserved, true
	case c.began.IsZero():
		c.began = time.Now()
	case c.element == nil: // It has been evicted.
		return nil, 0, false
	}
	if p.routes == nil {
		p.routes = map[string]*routeCaptures{}
	}
	own := p.routes[c.route]
	if own == nil {
		own = new(routeCaptures)
		p.routes[c.route] = own
	}
	more := min(max(size, c.expected, 2*c.reserved), c.limit) - c.reserved
	for p.bytes+more > maxCapturing {
		victim := p.victimLocked(c, more)
		if victim == nil {
			return nil, 0, false
		}
		p.removeLocked(victim)
		victim.body, victim.evicted = nil, true
	}
	if c.element == nil {
		c.element = own.captures.PushBack(c)
	}
	c.reserved, own.bytes, p.bytes = c.reserved+more, own.bytes+more, p.bytes+more
	return c.body, c.reserved, true
}

// victimLocked returns the capture that must give way to one that needs more bytes, or nil. Captures
// of a like size, age and route leave each other alone, or in a burst none of them would finish.
func (p *capturePool) victimLocked(c *capture, more int64) *capture {
	own := p.routes[c.route]
	heaviest := own
	for _, route := range p.routes {
		if route.bytes > heaviest.bytes {
			heaviest = route
		}
	}
	if heaviest.captures.Len() == 0 {
		return nil
	}
	oldest := heaviest.captures.Front().Value.(*capture)
	overShare := heaviest.bytes > own.bytes+more
	if overShare || c.began.Sub(oldest.began) >= slowCapture || oldest.reserved >= 2*(c.reserved+more) {
		return oldest
	}
	return nil
}

func (p *capturePool) removeLocked(c *capture) {
	if c.element == nil {
		return
	}
	route := p.routes[c.route]
	route.captures.Remove(c.element)
	route.bytes, p.bytes = route.bytes-c.reserved, p.bytes-c.reserved
	c.element, c.reserved = nil, 0
}

// release ends a capture, and returns its body. whole is false if the capture was evicted.
func (p *capturePool) release(c *capture) (body []byte, whole bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.removeLocked(c)
	body, c.body = c.body, nil
	return body, !c.evicted
}
