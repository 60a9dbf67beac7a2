package filter

import (
	"errors"
	"time"

	"seawall/internal/config"
	"seawall/internal/keyring"
	"seawall/room"
)

const (
	tokenHeader = "seawall-token"

	// maxTokens bounds the signatures that one request can make us check for
	// one room. A browser sends several if cookies of one name were set for
	// different domains or paths.
	maxTokens = 4
)

// A gate is a room as a route sees it: where its token travels, and who may
// sign one.
type gate struct {
	name    string
	cookie  string
	signers []room.Signer
}

func newGate(name string, r *config.Room, own keyring.Set, keys remotes) *gate {
	g := &gate{name: name, cookie: string(r.Cookie), signers: []room.Signer{{Keys: own, Audience: name}}}
	if v := r.Verify; v != nil {
		outside := room.Signer{Keys: v.Keys, Audience: v.Audience, Issuer: v.Issuer}
		if remote := keys[v.JWKSURL]; remote != nil {
			outside.Keys = remote
		}
		g.signers = append(g.signers, outside)
	}
	return g
}

// An admission is what a route's rooms make of a request. It is zero if the
// route has none, or if the request needs no token.
type admission struct {
	gate    *gate
	visitor string
	refusal *refusal
}

// admit looks for a token of any of the route's rooms. A browser sends none
// with a preflight, so that needs none.
func (x *Exchange) admit(now time.Time) admission {
	if len(x.route.gates) == 0 || x.req.IsPreflight() {
		return admission{}
	}
	refused := admission{gate: x.route.gates[0], refusal: &tokenMissing}
	for _, g := range x.route.gates {
		for _, token := range x.tokens(g, make([]string, 0, maxTokens)) {
			visitor, err := x.filter.verifier.Verify(now, token, g.signers)
			switch {
			case err == nil:
				return admission{gate: g, visitor: visitor}
			case errors.Is(err, room.ErrExpired):
				refused = admission{gate: g, refusal: &tokenExpired}
			case errors.Is(err, room.ErrNoKeys) && refused.refusal != &tokenExpired:
				refused.refusal = &keysUnavailable
			case refused.refusal == &tokenMissing:
				refused.refusal = &tokenInvalid
			}
		}
	}
	return refused
}

// tokens appends the tokens that the request offers to a gate, the header's
// first, up to the capacity of found.
func (x *Exchange) tokens(g *gate, found []string) []string {
	offer := func(token string) {
		if token != "" && len(found) < cap(found) {
			found = append(found, token)
		}
	}
	for token := range x.req.Header.Values(tokenHeader) {
		offer(token)
	}
	for cookie := range x.req.Header.Cookies() {
		if cookie.Name() == g.cookie {
			offer(cookie.Value())
		}
	}
	return found
}

// turnAway refuses a request that was not admitted, and says where to queue.
func (x *Exchange) turnAway() Decision {
	name := x.admission.gate.name
	return x.refuse(x.admission.refusal, problem{Room: name, PollURL: config.OwnPrefix + "/rooms/" + name + "/poll"})
}
