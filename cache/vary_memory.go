package cache

import (
	"slices"
	"time"
)

// Some origins leave Vary off their default response. S3, for example, names Origin only in the
// answer to a request that has that header. Stored as it is, such a response would displace the
// variants and answer everyone (RFC 9111, section 4.1). So a partition remembers the headers that
// its responses have named, and a response that omits one is stored as if it had named it.

const (
	// varyMemory is how long a header is remembered after the last response that named it has
	// ceased to be usable. It must outlast the gaps between the requests for a rare variant.
	varyMemory = time.Hour
	// mostRemembered bounds the headers of a partition whose responses keep naming new ones.
	mostRemembered = 32
)

// completeVary adds the remembered headers to an entry that is about to be stored, and gives it
// the ID that follows from them. The caller holds c.mu.
func (f *Fill) completeVary(partition digest, e *entry) {
	it := f.resource.items[partition]
	if it == nil || it.vary == nil || slices.Equal(it.vary, e.vary) || f.originDroppedVary(time.Now(), it, e) {
		return
	}
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(it.vary, e.vary))))
	if len(all) > len(e.vary) && len(all) <= mostRemembered {
		e.vary, e.varyAdded = all, len(all) == len(it.vary)
		e.id = f.lookup.variant(partition, all)
	}
}

// originDroppedVary reports whether the headers of a partition's item may be forgotten. That is
// never so while a response that named them is usable. After that, it is so once the very request
// that got such a response gets one without them, or once varyMemory has passed.
func (f *Fill) originDroppedVary(now time.Time, it *item, e *entry) bool {
	if now.Before(it.variantsUntil) {
		return false
	}
	prior := f.prior
	changed := prior != nil && !prior.varyAdded && prior.status == e.status && slices.Equal(prior.vary, it.vary)
	return changed || now.Sub(it.variantsUntil) > varyMemory
}

// noteVary records the headers by which the responses of a partition are stored, and that some
// which named them are usable until the given time.
func (s *store) noteVary(res *resource, partition digest, vary []string, until time.Time) {
	if old := res.items[partition]; old != nil && slices.Equal(old.vary, vary) && old.variantsUntil.After(until) {
		until = old.variantsUntil
	}
	s.put(res, partition, &item{vary: vary, variantsUntil: until})
}

// renewVary remembers a partition's headers for longer, if an entry that was just stored named them.
func (res *resource) renewVary(now time.Time, partition digest, e *entry, policy *Policy) {
	it := res.items[partition]
	if it == nil || it.vary == nil || e.varyAdded || !slices.Equal(it.vary, e.vary) {
		return
	}
	if until := now.Add(max(e.usableFor(now, policy), 0)); until.After(it.variantsUntil) {
		it.variantsUntil = until
	}
}
