package cache

import (
	"crypto/sha256"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"seawall/internal/web"
)

// varyOf returns the request headers, sorted, by which a response is selected.
// It adds those on which the response plainly depends, though Vary omits them.
func varyOf(lk *lookup, header web.Header) []string {
	var vary []string
	for line := range header.Values("vary") {
		// Origins also separate the names by semicolons or spaces, or put them in quotes.
		for name := range strings.FieldsFuncSeq(line, func(r rune) bool { return r == '\'' || !httpguts.IsTokenRune(r) }) {
			vary = append(vary, strings.Clone(strings.ToLower(name)))
		}
	}
	if header.Has("content-encoding") {
		vary = append(vary, "accept-encoding")
	}
	if origin := lk.req.Header.Get("origin"); origin != "" && origin == header.Get("access-control-allow-origin") {
		vary = append(vary, "origin")
	}
	if referer := lk.req.Header.Get("referer"); referer != "" && referer == header.Get("location") {
		vary = append(vary, "referer")
	}
	if header.Has("content-language") && !expectsCaches(header) && !slices.Contains(lk.policy.IgnoreHeaders, "accept-language") {
		vary = append(vary, "accept-language")
	}
	slices.Sort(vary)
	return slices.Compact(vary)
}

// expectsCaches reports whether a response was made to be stored. One that only a
// route's ttl stores had no reason to send Vary.
func expectsCaches(header web.Header) bool {
	control := controlOf(header)
	return control.isPublic() || control.has("max-age") || header.Has("expires")
}

// A variant is the ID that a request selects in a partition whose responses vary by these headers.
type variant struct {
	partition, id digest
	vary          []string
}

// hashVariants works out the variants that a lookup may select in a resource, so that no header is
// hashed under c.mu. It unlocks c.mu to do so, and reports whether it has.
func (c *Cache) hashVariants(res *resource, lk *lookup) (unlocked bool) {
	var variants []variant
	consider := func(partition digest) {
		if it := res.items[partition]; it != nil && it.vary != nil {
			variants = append(variants, variant{partition: partition, vary: it.vary})
		}
	}
	for i, partition := range [...]digest{lk.common, lk.own} {
		if i > 0 && (lk.isAnonymous() || !res.everSplit) {
			break
		}
		if consider(partition); lk.head {
			consider(headPartition(partition))
		}
	}
	if variants == nil {
		return false
	}
	c.mu.Unlock()
	defer c.mu.Lock()
	for i, v := range variants {
		variants[i].id = lk.variant(v.partition, v.vary)
	}
	lk.variants = variants
	return true
}

// variant returns the ID of the response for this request's values of the
// headers in vary (RFC 9111, section 4.1).
func (lk *lookup) variant(partition digest, vary []string) digest {
	if len(vary) == 0 {
		return partition
	}
	for i := range lk.variants {
		if v := &lk.variants[i]; v.partition == partition && slices.Equal(v.vary, vary) {
			return v.id
		}
	}
	key := append(make(keyText, 0, 256), partition[:]...)
	for _, name := range vary {
		key = key.add(name)
		if name == "accept-encoding" {
			key = key.add(lk.codings())
		}
		lines := make([]string, 0, 4)
		for f := range lk.fields {
			switch {
			case f.Name == name && name != "accept-encoding":
				lines = append(lines, f.Value)
			case f.Name != name && f.Resembles(name):
				key = append(key, 1).add(f.Name).add(f.Value)
			}
		}
		if len(lines) > 0 {
			key = append(key, 2).add(normalise(name, lines))
		}
		key = append(key, 0)
	}
	return sha256.Sum256(key)
}

// normalise gives one spelling to the values that a header's grammar makes equal.
func normalise(name string, lines []string) string {
	switch name {
	case "cookie":
		return strings.Join(lines, "; ")
	case "accept-language", "accept-charset":
		return strings.ToLower(strings.Join(strings.Fields(strings.Join(lines, ",")), ""))
	}
	return strings.Join(lines, ", ")
}

// idsOf returns the partition and the ID that an entry has if this request fetched it.
func (lk *lookup) idsOf(e *entry) (partition, id digest) {
	partition = lk.partitionOf(e)
	if e.headOnly {
		partition = headPartition(partition)
	}
	return partition, lk.variant(partition, e.vary)
}

// selects reports whether the store would have answered this request with e.
func (lk *lookup) selects(e *entry) bool {
	_, id := lk.idsOf(e)
	return id == e.id
}
