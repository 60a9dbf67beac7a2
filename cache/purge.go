package cache

import (
	"bytes"
	"crypto/sha256"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"seawall/internal/web"
)

// A purge names responses that must not be given out again.
type purge struct {
	Kind purgeKind `json:"kind"`
	// Host is empty for every host. Text is a target, its prefix, or a tag.
	Host string `json:"host,omitempty"`
	Text []byte `json:"text,omitempty"`
	// ID is the start of a response's digest.
	ID []byte `json:"id,omitempty"`
	// Sum, if set, names the one URL of a purge whose Host or Text was too long for the log.
	Sum []byte `json:"sum,omitempty"`
	// By is the replica that applied the purge first.
	By string `json:"by"`
}

type purgeKind string

const (
	byURL    purgeKind = "url"
	byPrefix purgeKind = "prefix"
	byTag    purgeKind = "tag"
	byID     purgeKind = "id" // one response of a URL
)

// everything empties a cache. It stands in for purges that may have been missed.
var everything = purge{Kind: byPrefix}

// longestPurge bounds the host and the text of a purge, and so the log.
const longestPurge = 512

// sum returns the hash by which the log names a URL that is too long for it, or else nil.
func (at location) sum() []byte {
	if max(len(at.host), len(at.target)) <= longestPurge {
		return nil
	}
	sum := sha256.Sum256(keyText(nil).add(at.host).add(at.target))
	return sum[:]
}

// shortened returns the purge as the log holds it. One with a long host or target becomes a
// purge by prefix that covers it. If it was for one URL, Sum then narrows it to that URL again.
func (p purge) shortened() purge {
	sum := location{p.Host, string(p.Text)}.sum()
	if sum == nil || p.Kind == byTag {
		return p
	}
	short := purge{Kind: byPrefix, Text: bytes.Clone(p.Text[:min(len(p.Text), longestPurge)]), ID: p.ID}
	if len(p.Host) <= longestPurge {
		short.Host = p.Host
	}
	if p.Kind != byPrefix {
		short.Sum = sum
	}
	return short
}

// PurgeURL drops every response for a URL, whose route has the given policy.
//
// Like the other purges, it applies here at once and elsewhere soon after. A
// fetch that is under way answers only those who were waiting already.
func (c *Cache) PurgeURL(host, target string, policy *Policy) {
	at := policy.locate(host, target)
	c.purge(purge{Kind: byURL, Host: at.host, Text: []byte(at.target)})
}

// PurgePrefix drops the responses whose target begins with prefix. An empty host
// stands for all.
func (c *Cache) PurgePrefix(host, prefix string) {
	c.purge(purge{Kind: byPrefix, Host: web.Hostname(host), Text: []byte(prefix)})
}

// PurgeTag drops the responses that name a tag in Surrogate-Key or Cache-Tag.
func (c *Cache) PurgeTag(tag string) {
	c.purge(purge{Kind: byTag, Text: []byte(strings.ToLower(tag))})
}

func (c *Cache) purge(p purge) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.apply(p)
	c.announce(p)
}

func (p *purge) equals(other purge) bool {
	return p.Kind == other.Kind && p.Host == other.Host && bytes.Equal(p.Text, other.Text) && bytes.Equal(p.ID, other.ID) &&
		bytes.Equal(p.Sum, other.Sum)
}

func (p *purge) covers(res *resource) bool {
	switch {
	case p.Sum != nil:
		return string(p.Sum) == res.sum
	case p.Kind == byTag || p.Host != "" && p.Host != res.host:
		return false
	case p.Kind == byPrefix:
		return len(res.target) >= len(p.Text) && res.target[:len(p.Text)] == string(p.Text)
	}
	return res.target == string(p.Text)
}

func (p *purge) hits(res *resource, e *entry) bool {
	if p.Kind == byTag {
		return slices.Contains(e.tags, string(p.Text))
	}
	return p.covers(res) && bytes.HasPrefix(e.id[:], p.ID)
}

// announceDrop has the other replicas drop one response. It names only half of
// the digest, since the whole would open the copy in Redis.
func (c *Cache) announceDrop(res *resource, id digest) {
	c.announce(purge{Kind: byID, Host: res.host, Text: []byte(res.target), ID: id[:len(id)/2]})
}

// apply carries out a purge in this cache. It yields c.mu, unless the purge is for one URL.
//
// Until it returns, no copy that the purge covers is adopted from Redis. Only then may the purge
// join the outbox or the log, since a fetch that it has yet to reach may publish an old response,
// which must not pass for one that came after the purge.
func (c *Cache) apply(p purge) {
	c.sweeps[&p] = struct{}{}
	defer delete(c.sweeps, &p)
	res := c.store.resources[location{p.Host, string(p.Text)}]
	if p.Sum != nil {
		res = c.store.bySum[string(p.Sum)]
	}
	switch {
	case p.ID != nil:
		c.dropByID(res, p.ID)
	case p.Kind == byURL, p.Sum != nil:
		c.purgeResource(res)
	case p.Kind == byPrefix:
		for _, res := range c.store.resources {
			if p.covers(res) {
				c.purgeResource(res)
			}
			c.mu.yield(1)
		}
	case p.Kind == byTag:
		next := &tagPurge{tag: string(p.Text), number: c.tagPurges.number + 1}
		c.tagPurges.next.Store(next)
		c.tagPurges = next
		for it := range c.store.tagged[next.tag] {
			c.store.remove(it)
			c.mu.yield(it.steps())
		}
	}
}

// isBeingPurged reports whether a purge that is under way covers an entry. Such an entry must not
// be revalidated, since that would bring it back after the purge has returned.
func (c *Cache) isBeingPurged(res *resource, e *entry) bool {
	for p := range c.sweeps {
		if p.hits(res, e) {
			return true
		}
	}
	return false
}

func (c *Cache) dropByID(res *resource, start []byte) {
	if res == nil {
		return
	}
	res.pins++
	for id, it := range res.items {
		if bytes.HasPrefix(id[:], start) && it.entry != nil {
			c.store.put(res, id, &item{hitForPass: &hitForPass{dropped: time.Now()}})
		}
		c.mu.yield(1)
	}
	res.pins--
	c.store.dropIfUnused(res)
}

// purgeResource empties a resource. One that is being fetched also leaves the store, so
// that later requests start a new resource and join none of its flights.
//
// A URL may have a response for each visitor. They are all out of reach at once, but
// their memory may be freed in the background.
func (c *Cache) purgeResource(res *resource) {
	if res == nil {
		return
	}
	items := res.items
	res.items = map[digest]*item{}
	forEach(c, len(items), maps.Values(items), c.store.remove)
	if res.pins == 0 {
		c.store.dropIfUnused(res)
		return
	}
	res.purged = true
	c.store.drop(res)
	forEach(c, len(res.flights), maps.Values(res.flights), func(f *flight) {
		f.unshared = false
		if f.state == fetching {
			c.leaveFleet(f)
		} else {
			c.finish(f, lookAgain)
		}
	})
}

// A tagPurge is a link in the list of all purges by tag. A fill cannot know its
// tags until it ends, so it keeps the link that was last when it began. Links
// that no fill can reach are garbage-collected.
type tagPurge struct {
	tag    string
	number uint64
	next   atomic.Pointer[tagPurge]
}

// skipMisses returns the link before the first later purge that names one of an entry's tags, or
// else the last link. It needs no lock.
func (t *tagPurge) skipMisses(e *entry) *tagPurge {
	for next := t.next.Load(); next != nil; t, next = next, next.next.Load() {
		if _, found := slices.BinarySearch(e.tags, next.tag); found {
			break
		}
	}
	return t
}
