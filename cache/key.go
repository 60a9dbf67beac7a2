package cache

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"seawall/internal/web"
)

// A digest names a response within a resource. It is a hash, so the store holds no
// credential, and a key's size does not depend on the client.
type digest [sha256.Size]byte

// keyText is the input of a digest. Each piece carries its length, so no two
// lists of pieces read the same.
type keyText []byte

func (k keyText) add(piece string) keyText {
	return append(binary.AppendUvarint(k, uint64(len(piece))), piece...)
}

// addFields sorts the fields by name, and adds them.
func (k keyText) addFields(fields web.Header) keyText {
	slices.SortStableFunc(fields, func(a, b web.Field) int { return strings.Compare(a.Name, b.Name) })
	for _, f := range fields {
		k = k.add(f.Name).add(f.Value)
	}
	return k
}

// A lookup is a request with its key worked out. The key describes the request as the
// origin would see it on a fill.
type lookup struct {
	location
	requestDirectives
	req         *web.Request
	policy      *Policy
	head        bool
	conditional bool

	// cookie is the Cookie header without what is stripped. It is set only if
	// cookieEdited is.
	cookie       string
	cookieEdited bool
	// unnamedCookies says that the origin gets cookies which the route does not name.
	unnamedCookies bool

	// A partition separates the requests that may never share a response. common is
	// that of public responses, and own that of the rest. partition is the one of
	// the two that the lookup has entered.
	common, own, partition digest
	// unkeyedIdentity says that the request has headers which may identify it and are not in
	// partition. An answer that cannot be shared may be due to those alone.
	unkeyedIdentity bool
	// keyedByCredential says that there is a credential in common, and
	// maybeCredential that own holds a header which could be one.
	keyedByCredential, maybeCredential bool
	// sum is the fingerprint, once that has been asked for.
	sum atomic.Pointer[digest]
	// variants are the IDs that hashVariants has worked out.
	variants []variant
}

func newLookup(req *web.Request, policy *Policy) *lookup {
	lk := &lookup{
		location: policy.locate(req.Host, req.Target), requestDirectives: requestDirectivesOf(req.Header, policy),
		req: req, policy: policy, head: req.Method == "HEAD",
	}
	keyed, identifying := lk.sortCookies(make(web.Header, 0, 8)), make(web.Header, 0, 8)
	forwarded := false
	for f := range lk.fields {
		switch {
		case isHarmless(f.Name):
			lk.conditional = lk.conditional || isConditional(f.Name)
			if policy.namesHeader(f) {
				keyed = append(keyed, f)
			}
		case f.Name == "forwarded" && !policy.namesHeader(f):
			forwarded = true
		case f.Name == "x-forwarded-server" && !policy.namesHeader(f) && namesFastlyNodes(f.Value):
			keyed = append(keyed, web.Field{Name: f.Name, Value: "cache-"}) // one value for all nodes
		case lk.keys(f):
			keyed = append(keyed, f)
			lk.maybeCredential = lk.maybeCredential || policy.namesHeader(f) && !isContext(f.Name) && !overridesURL(f.Name)
		case lk.identifies(f):
			identifying = append(identifying, f)
			lk.maybeCredential = lk.maybeCredential || !isContext(f.Name)
		}
	}
	if forwarded {
		keyed = lk.appendForwarded(keyed)
	}
	lk.keyedByCredential = slices.ContainsFunc(keyed, policy.isCredential)

	buffer := make(keyText, 0, 1024)
	lk.common = sha256.Sum256(policy.appendRule(buffer).add(req.Scheme).add(req.Host).addFields(keyed))
	lk.own = lk.common
	if len(identifying) > 0 {
		lk.own = sha256.Sum256(append(buffer.add("own"), lk.common[:]...).addFields(identifying))
	}
	lk.enter(lk.common)
	return lk
}

// appendRule makes the rule for keys a part of each key. Otherwise, after a
// reload that names a new credential, a response that was fetched with it would
// answer requests that lack it.
func (p *Policy) appendRule(key keyText) keyText {
	key = strconv.AppendBool(key, p.TTL > 0)
	for _, names := range [...][]string{p.Credentials, p.KeyHeaders, p.KeyCookies, p.IgnoreHeaders} {
		key = binary.AppendUvarint(key, uint64(len(names)))
		for _, name := range names {
			key = key.add(name)
		}
	}
	return key
}

// locate returns the location of a URL, without the parameters that the route drops.
func (p *Policy) locate(host, target string) location {
	if path, params, ok := strings.Cut(target, "?"); ok && len(p.DropQuery) > 0 {
		target = path
		if kept := slices.DeleteFunc(strings.Split(params, "&"), p.drops); len(kept) > 0 {
			target += "?" + strings.Join(kept, "&")
		}
	}
	return location{web.Hostname(host), target}
}

func (p *Policy) drops(param string) bool {
	name, _, _ := strings.Cut(param, "=")
	return slices.ContainsFunc(p.DropQuery, func(pattern string) bool { return matchesName(pattern, name) })
}

// sortCookies decides which cookies reach the origin, and appends to keyed those
// that the route names.
func (lk *lookup) sortCookies(keyed web.Header) web.Header {
	p := lk.policy
	lk.cookieEdited = p.StripCookies
	if p.StripCookies && len(p.KeyCookies) == 0 {
		return keyed
	}
	kept := make([]string, 0, 16)
	for c := range lk.req.Header.Cookies() {
		switch name := c.Name(); {
		case p.ownsCookie(name):
			lk.cookieEdited = true
		case slices.Contains(p.KeyCookies, name):
			kept = append(kept, string(c))
			keyed.Add("cookie", string(c))
		case !p.StripCookies:
			kept = append(kept, string(c))
			lk.unnamedCookies = true
		}
	}
	if lk.cookieEdited {
		lk.cookie = strings.Join(kept, "; ")
	}
	return keyed
}

// keys reports whether a request header joins the key whatever the response says.
func (lk *lookup) keys(f web.Field) bool {
	name := f.OriginName()
	// A route with a ttl does not rely on the origin to mark what is personal.
	return (name == "authorization" || name == "cookie") && lk.policy.TTL > 0 || overridesURL(name) || lk.policy.namesHeader(f)
}

// identifies reports whether a request header joins the key unless the response is
// public. No list of credentials is complete, so every unknown header does.
func (lk *lookup) identifies(f web.Field) bool {
	if f.Name == "cookie" && !lk.unnamedCookies {
		return false
	}
	return !isHarmless(f.Name) && !lk.keys(f) && !slices.Contains(lk.policy.IgnoreHeaders, f.Name)
}

// overridesURL reports whether frameworks let a header stand in for a part of the
// URL, or for the method. They never say so in Vary.
func overridesURL(name string) bool {
	switch name {
	case "forwarded", "x-forwarded-host", "x-forwarded-port", "x-forwarded-prefix", "x-forwarded-proto",
		"x-forwarded-scheme", "x-forwarded-server", "x-forwarded-ssl", "x-host", "x-original-host", "x-original-url",
		"x-original-uri", "x-forwarded-path", "x-forwarded-uri", "x-forwarded-protocol", "x-url-scheme", "front-end-https",
		"x-rewrite-url", "x-http-host-override", "x-http-method", "x-http-method-override", "x-method-override":
		return true
	}
	return false
}

// namesHeader reports whether the route itself puts a header in the key.
func (p *Policy) namesHeader(f web.Field) bool {
	return slices.ContainsFunc(p.Credentials, f.Resembles) || slices.ContainsFunc(p.KeyHeaders, f.Resembles)
}

func (lk *lookup) authorized() bool {
	return lk.req.Header.Has("authorization") && !lk.strips("authorization")
}

// strips reports whether a request header is kept from the origin.
func (lk *lookup) strips(name string) bool {
	return name == "cookie" && lk.cookieEdited || name == "authorization" && lk.policy.StripAuthorization || isOwnHeader(name)
}

// fields yields the request's headers as the origin would receive them.
func (lk *lookup) fields(yield func(web.Field) bool) {
	for _, f := range lk.req.Header {
		if lk.repeatsDroppedQuery(f) {
			f.Value = lk.target
		}
		if !lk.strips(f.Name) && !yield(f) {
			return
		}
	}
	if lk.cookie != "" {
		yield(web.Field{Name: "cookie", Value: lk.cookie})
	}
}

// headPartition is where responses to HEAD are kept, since they have no body to
// give to a GET.
func headPartition(partition digest) digest {
	return sha256.Sum256(append(keyText("HEAD"), partition[:]...))
}
