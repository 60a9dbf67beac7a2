package cache

import (
	"container/list"
	"strings"
	"time"
)

// itemOverhead is what an item costs beyond its text: itself, its resource, and
// their places in the maps and the list.
const itemOverhead = 1024

// A location is a host's name, and a target exactly as the origin receives it.
// Normalising that further than the origin does would let one URL's response
// answer another. Schemes and ports have their own partitions of one resource.
type location struct{ host, target string }

// A resource is all that is known about one URL.
type resource struct {
	location
	sum     string // of a location that is too long for the purge log
	items   map[digest]*item
	flights map[digest]*flight
	pins    int  // fills and passing flights, which keep the resource in the store
	purged  bool // no longer in the store, though its fills may still be running
	// everSplit says that the resource has held a split, or a response that is not public.
	everSplit bool
	// everVaried says that it has held a response with Vary.
	everVaried bool
}

// An item holds one of entry, vary, hitForPass, failureCount, retryUntil and
// splitUntil. Only an entry that was stale on arrival has a hitForPass beside it.
type item struct {
	entry *entry
	// vary says that the responses of this partition are stored by these
	// request headers.
	vary []string
	// variantsUntil is how long the responses that named those headers are usable.
	variantsUntil time.Time
	hitForPass    *hitForPass
	failureCount  failureCount
	// retryUntil is how long a client that was redirected is expected back.
	retryUntil time.Time
	// splitUntil is how long the responses of a common partition are expected not to be public.
	splitUntil time.Time
	refresh    refreshMode

	resource *resource
	home     map[digest]*item // the resource's items, unless a purge has taken those away since
	id       digest
	size     int64
	element  *list.Element
}

// A store holds resources, and evicts the least recently used items by size.
type store struct {
	resources map[location]*resource
	bySum     map[string]*resource // those that have one
	tagged    map[string]map[*item]struct{}
	recent    list.List // of *item, the most recently used first
	bytes     int64
	entries   int
	evictions uint64
}

func newStore() store {
	return store{resources: map[location]*resource{}, bySum: map[string]*resource{}, tagged: map[string]map[*item]struct{}{}}
}

// resource returns the resource of a URL, and makes it if there is none.
func (s *store) resource(at location) *resource {
	res := s.resources[at]
	if res == nil {
		at = location{strings.Clone(at.host), strings.Clone(at.target)}
		res = &resource{location: at, sum: string(at.sum()), items: map[digest]*item{}}
		s.resources[at] = res
		if res.sum != "" {
			s.bySum[res.sum] = res
		}
	}
	return res
}

func (s *store) dropIfUnused(res *resource) {
	if !res.purged && res.pins == 0 && len(res.items) == 0 && len(res.flights) == 0 {
		s.drop(res)
	}
}

func (s *store) drop(res *resource) {
	if s.resources[res.location] == res { // A purged item may outlast its resource.
		delete(s.resources, res.location)
		delete(s.bySum, res.sum)
	}
}

// find returns the ID of the response that a lookup selects in a partition,
// and the item there, if any.
func (s *store) find(res *resource, lk *lookup, partition digest) (digest, *item) {
	id, it := partition, s.use(res, partition)
	if it != nil && it.vary != nil {
		id = lk.variant(partition, it.vary)
		it = s.use(res, id)
	}
	if !lk.mayUse(it) {
		return id, nil
	}
	return id, it
}

func (s *store) use(res *resource, id digest) *item {
	it := res.items[id]
	if it != nil {
		s.recent.MoveToFront(it.element)
	}
	return it
}

// put replaces the item at id. The caller has a fill or a flight on the resource.
func (s *store) put(res *resource, id digest, it *item) {
	if res.purged {
		return
	}
	if old := res.items[id]; old != nil {
		s.unlink(old) // The ID stays in the map, so a purge that ranges over it cannot miss the new item.
	}
	it.resource, it.home, it.id, it.element = res, res.items, id, s.recent.PushFront(it)
	it.size = int64(itemOverhead + len(res.host) + len(res.target))
	for _, name := range it.vary {
		it.size += int64(fieldOverhead + len(name))
	}
	if it.entry != nil {
		it.size += it.entry.size()
		s.entries++
		for _, tag := range it.entry.tags {
			if s.tagged[tag] == nil {
				s.tagged[strings.Clone(tag)] = map[*item]struct{}{}
			}
			s.tagged[tag][it] = struct{}{}
		}
	}
	res.items[id] = it
	res.everSplit = res.everSplit || !it.splitUntil.IsZero() || it.entry != nil && !it.entry.public
	res.everVaried = res.everVaried || it.vary != nil
	s.bytes += it.size
}

// keep stores an entry of a partition, unless a later fetch has got there first.
func (s *store) keep(res *resource, partition digest, e *entry, keepHitForPass bool) bool {
	it, old := &item{entry: e}, res.items[e.id]
	if old != nil && old.newerThan(e) {
		return false
	}
	if old != nil && keepHitForPass {
		it.hitForPass = old.hitForPass
	}
	if e.id != partition {
		s.noteVary(res, partition, e.vary, time.Time{})
	}
	s.put(res, e.id, it)
	return true
}

// newerThan reports whether the item was stored or dropped after e's fetch began.
func (it *item) newerThan(e *entry) bool {
	return it.entry != nil && it.entry.fetched.After(e.fetched) || it.hitForPass != nil && it.hitForPass.dropped.After(e.fetched)
}

func (s *store) remove(it *item) {
	s.unlink(it)
	delete(it.home, it.id)
	s.dropIfUnused(it.resource)
}

// unlink takes an item out of the order of eviction, the index of tags and the counts.
func (s *store) unlink(it *item) {
	s.recent.Remove(it.element)
	s.bytes -= it.size
	if it.entry != nil {
		s.entries--
		for _, tag := range it.entry.tags {
			delete(s.tagged[tag], it)
			if len(s.tagged[tag]) == 0 {
				delete(s.tagged, tag)
			}
		}
	}
}

// steps returns about how much work it is to remove the item.
func (it *item) steps() int {
	if it.entry == nil {
		return 1
	}
	return 1 + len(it.entry.tags)
}

// selected returns the item that variantAt finds, if the lookup may use it.
func (res *resource) selected(lk *lookup, id digest) *item {
	if it := res.variantAt(lk, id); lk.mayUse(it) {
		return it
	}
	return nil
}

// variantAt returns the item at id or, if responses vary there, the lookup's variant.
func (res *resource) variantAt(lk *lookup, id digest) *item {
	it := res.items[id]
	if it != nil && it.vary != nil {
		return res.items[lk.variant(id, it.vary)]
	}
	return it
}

// staleFallback returns the entry, if any, that may stand in for an error. For a HEAD,
// that of a GET will do.
func (res *resource) staleFallback(now time.Time, id digest, lk *lookup) *entry {
	it := res.selected(lk, id)
	if lk.head && it.usability(now, lk.policy) < usableOnError {
		it = res.selected(lk, lk.partition)
	}
	if it.usability(now, lk.policy) < usableOnError {
		return nil
	}
	return it.entry
}

// state says how the item's entry may be used. A nil item is unusable.
func (it *item) usability(now time.Time, policy *Policy) usability {
	if it == nil || it.entry == nil {
		return unusable
	}
	return it.entry.usability(now, policy)
}
