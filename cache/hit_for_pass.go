package cache

import (
	"crypto/sha256"
	"net/netip"
	"slices"
	"time"
)

const (
	hitForPassLifetime = 30 * time.Second
	hitForPassGrace    = time.Second
	quorum             = 3
)

// A hitForPass records which requests have lately had a response that could not be stored,
// so that others like them need not queue for a fetch that they cannot share.
//
// One client can often provoke such a response with its own cookies or headers, and must
// not switch coalescing off for the others. So one sample lets only identical requests
// from the same network pass. It takes a quorum of samples, from different networks, to
// let everyone pass. One stored response ends the hit-for-pass.
//
// Personal requests have a hitForPass of their own. An uncacheable response to a logged-in
// request does not make anonymous requests skip coalescing.
type hitForPass struct {
	samples []sample // the newest last
	why     Reason
	// dropped is when this record replaced an entry. The response to a fetch that
	// began earlier is not stored.
	dropped time.Time
}

// unkeyedIdentityID returns the ID of the item that holds the hitForPass of requests
// that may identify a visitor by headers which are not in their key.
func unkeyedIdentityID(id digest) digest {
	id[0] ^= 1
	return id
}

// A sample is one request whose response could not be stored.
type sample struct {
	network netip.Addr
	request digest
	at      time.Time
}

func (h *hitForPass) add(now time.Time, lk *lookup, why Reason) {
	h.why = why
	s := sample{lk.req.Network(), lk.fingerprint(), now}
	h.samples = slices.DeleteFunc(h.samples, func(old sample) bool { return old.network == s.network })
	if len(h.samples) == quorum {
		h.samples = slices.Delete(h.samples, 0, 1)
	}
	h.samples = append(h.samples, s)
}

// resetHitForPass clears the item's samples, so that a leader tries again. It does nothing
// within hitForPassGrace of the last sample, which bounds the rate of such attempts.
func (it *item) resetHitForPass(now time.Time) {
	if it == nil || it.hitForPass == nil {
		return
	}
	if all := it.hitForPass.samples; len(all) > 0 && now.Sub(all[len(all)-1].at) >= hitForPassGrace {
		it.hitForPass.samples = nil
	}
}

// hitForPassFor returns the record, if any, that lets a request fetch without waiting.
func (res *resource) hitForPassFor(now time.Time, id digest, lk *lookup) *hitForPass {
	if it := res.items[id]; it.letsPass(now, lk) {
		return it.hitForPass
	}
	if it := res.items[unkeyedIdentityID(id)]; lk.unkeyedIdentity && it.letsPass(now, lk) {
		return it.hitForPass
	}
	return nil
}

func (it *item) letsPass(now time.Time, lk *lookup) bool {
	if it == nil || it.hitForPass == nil {
		return false
	}
	live := 0
	for _, s := range it.hitForPass.samples {
		if now.Sub(s.at) > hitForPassLifetime {
			continue
		}
		live++
		if live == quorum || s.network == lk.req.Network() && s.request == lk.fingerprint() {
			return true
		}
	}
	return false
}

// fingerprint hashes the headers with which a request could provoke an answer of
// its own. It leaves out those that differ from one request to the next.
func (lk *lookup) fingerprint() digest {
	if sum := lk.sum.Load(); sum != nil {
		return *sum
	}
	key := make(keyText, 0, 1024)
	for f := range lk.fields {
		if f.Name != "x-request-id" && !isConditional(f.Name) {
			key = key.add(f.Name).add(f.Value)
		}
	}
	sum := digest(sha256.Sum256(key))
	lk.sum.Store(&sum)
	return sum
}
