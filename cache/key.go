package cache

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	"seawall/internal/web"
)

// A digest names a response within a page. It is a hash, so the store holds no
// credential, and a key's size does not depend on the client.
type digest [sha256.Size]byte

// keyText is the input of a digest. Each piece carries its length, so no two
// lists of pieces read the same.
type keyText []byte

func (k keyText) add(piece string) keyText {
	return append(binary.AppendUvarint(k, uint64(len(piece))), piece...)
}

// A query is a request as the origin would see it on a fill.
type query struct {
	location
	req    *web.Request
	policy *Policy
	head   bool

	// cookie is the Cookie header without what is stripped. It is set only if
	// cookieEdited is.
	cookie       string
	cookieEdited bool

	// partition separates the requests that may never share a response.
	partition digest
	// personal says that the request has credentials which are not in its key.
	// An answer that cannot be shared may be due to those alone.
	personal bool
	// sum is the fingerprint, once that has been asked for.
	sum digest
}

func newQuery(req *web.Request, policy *Policy) *query {
	q := &query{location: location{req.Host, req.Target}, req: req, policy: policy, head: req.Method == "HEAD"}
	q.stripCookies()

	// The rule itself is part of the key. Otherwise, after a reload that names
	// a new credential, a response fetched with it would answer requests
	// that lack it.
	key := make(keyText, 0, 256).add(req.Scheme)
	key = strconv.AppendBool(key, policy.TTL > 0)
	key = binary.AppendUvarint(key, uint64(len(policy.Credentials)))
	for _, name := range policy.Credentials {
		key = key.add(name)
	}
	keyed := make(web.Header, 0, 8)
	for f := range q.fields {
		if q.keys(f) {
			keyed = append(keyed, f)
		} else if f.Name == "cookie" || f.Name == "authorization" {
			q.personal = true
		}
	}
	slices.SortStableFunc(keyed, func(a, b web.Field) int { return strings.Compare(a.Name, b.Name) })
	for _, f := range keyed {
		key = key.add(f.Name).add(f.Value)
	}
	q.partition = sha256.Sum256(key)
	return q
}

func (q *query) stripCookies() {
	if q.policy.StripCookies {
		q.cookieEdited = true
		return
	}
	kept := make([]string, 0, 16)
	for c := range q.req.Header.Cookies() {
		if q.policy.OwnCookie != nil && q.policy.OwnCookie(c.Name()) {
			q.cookieEdited = true
		} else {
			kept = append(kept, string(c))
		}
	}
	if q.cookieEdited {
		q.cookie = strings.Join(kept, "; ")
	}
}

// keys reports whether a request header joins the key whatever Vary says.
func (q *query) keys(f web.Field) bool {
	switch f.OriginName() {
	case "authorization", "cookie":
		// Without a ttl, the origin's own headers decide what may be shared.
		if q.policy.TTL > 0 {
			return true
		}
	case "forwarded", "x-forwarded-host", "x-forwarded-port", "x-forwarded-prefix", "x-forwarded-proto",
		"x-forwarded-scheme", "x-forwarded-server", "x-forwarded-ssl", "x-host", "x-original-host", "x-original-url",
		"x-rewrite-url", "x-http-method", "x-http-method-override", "x-method-override":
		// Frameworks let these stand in for the URL or the method, and never
		// say so in Vary.
		return true
	}
	return slices.ContainsFunc(q.policy.Credentials, f.Resembles)
}

// strips reports whether a request header is kept from the origin.
func (q *query) strips(name string) bool {
	return name == "cookie" && q.cookieEdited || name == "authorization" && q.policy.StripAuthorization ||
		strings.HasPrefix(name, "seawall-")
}

// fields yields the request's headers as the origin would receive them.
func (q *query) fields(yield func(web.Field) bool) {
	for _, f := range q.req.Header {
		if !q.strips(f.Name) && !yield(f) {
			return
		}
	}
	if q.cookie != "" {
		yield(web.Field{Name: "cookie", Value: q.cookie})
	}
}

// edits returns the changes that make the request what its key says it is. A
// whole fetch also gives up the headers that would earn it a 206 or a 304, which
// would be of no use to anyone else.
func (q *query) edits(whole bool) web.Edits {
	var edits web.Edits
	for _, f := range q.req.Header {
		if q.strips(f.Name) || whole && isConditional(f.Name) {
			edits.Remove = append(edits.Remove, f.Name)
		}
	}
	if q.cookie != "" {
		edits.Set.Add("cookie", q.cookie)
	}
	return edits
}

func isConditional(name string) bool {
	switch name {
	case "range", "if-range", "if-match", "if-none-match", "if-modified-since", "if-unmodified-since":
		return true
	}
	return false
}

// headPartition is where responses to HEAD are kept, since they have no body to
// give to a GET.
func (q *query) headPartition() digest {
	return sha256.Sum256(append(keyText("HEAD"), q.partition[:]...))
}

// variant returns the place of the response for this query's values of the
// headers in vary (RFC 9111, section 4.1).
func (q *query) variant(partition digest, vary []string) digest {
	if len(vary) == 0 {
		return partition
	}
	key := append(make(keyText, 0, 256), partition[:]...)
	for _, name := range vary {
		key = key.add(name)
		for f := range q.fields {
			if f.Resembles(name) {
				key = append(key, 1).add(f.Name).add(f.Value)
			}
		}
		key = append(key, 0)
	}
	return sha256.Sum256(key)
}

// placeOf returns where an entry belongs if it was fetched by this query.
func (q *query) placeOf(e *entry) (partition, id digest) {
	partition = q.partition
	if e.headOnly {
		partition = q.headPartition()
	}
	return partition, q.variant(partition, e.vary)
}

// selects reports whether the store would have answered this query with e.
func (q *query) selects(e *entry) bool {
	_, id := q.placeOf(e)
	return id == e.id
}
