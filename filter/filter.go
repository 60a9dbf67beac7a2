// Package filter is the request path. It matches a request to a route, takes it through
// the stages in their one fixed order, and returns what to do as data. It knows nothing
// of Envoy, starts no goroutine, and leaves what outlives a request to package services.
//
// Begin with Exchange.runStage, which is the order. Each stage has a type of its own, in
// files named for its capability.
package filter

import (
	"cmp"
	"context"
	"hash/maphash"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"

	"seawall/internal/probe"
	"seawall/internal/services"
	"seawall/internal/web"
)

// A Filter begins exchanges.
type Filter struct {
	services *services.Services
	describe func() probe.Replica

	redirects     redirectCounter
	probesHeld    atomic.Int64 // the doctor's requests that are waiting
	warnNoAddress sync.Once
}

// New returns a Filter. describe tells the doctor about this replica, and may be nil.
func New(all *services.Services, describe func() probe.Replica) *Filter {
	f := &Filter{services: all, describe: describe}
	f.redirects.seed = maphash.MakeSeed()
	return f
}

// Begin starts an exchange, which must be closed. It keeps req until then.
func (f *Filter) Begin(req *web.Request) *Exchange {
	x := &Exchange{call: call{filter: f, services: f.services, policy: f.services.Policy(), req: req}}
	c := &x.call
	x.room.call, x.session.call, x.app.call, x.buffer.call, x.hold.call, x.cache.call, x.doctor.call = c, c, c, c, c, c, c
	return x
}

// BeginRequestOnly is Begin for a protocol that shows neither a body nor the response.
// Nothing is cached, and the origin can end no session.
//
// Such a protocol gives the peer's address, which may be a proxy's. The client's
// is then in the header that Envoy names, or else the file.
func (f *Filter) BeginRequestOnly(req *web.Request, clientHeader string) *Exchange {
	x := f.Begin(req)
	x.requestOnly = true
	clientHeader = cmp.Or(clientHeader, string(x.policy.File.ExtAuthz.ClientHeader))
	if client, err := netip.ParseAddr(req.Header.Get(clientHeader)); err == nil {
		req.Client = client.Unmap().WithZone("")
	}
	return x
}

// Stopped is closed when the process is about to end, and nothing may wait any longer.
func (f *Filter) Stopped() <-chan struct{} { return f.services.Stopped() }

// RefuseAsStopped is called in place of Start once the services have closed.
func (x *Exchange) RefuseAsStopped(ctx context.Context) Decision {
	return x.conclude(ctx, decide(x.refuse(&shuttingDown, problem{})))
}

// SendBack is called in place of Start when another process at the same address has taken over. A
// 307 has the client repeat the request as it was. One that follows no redirect is told to try again.
func (x *Exchange) SendBack(ctx context.Context) Decision {
	if x.req.IsGRPC() || x.req.Header.Has("upgrade") || !strings.HasPrefix(x.req.Target, "/") {
		return x.RefuseAsStopped(ctx)
	}
	return x.conclude(ctx, decide(x.redirect(http.StatusTemporaryRedirect, x.ownURL())))
}

// AfterStop calls do in a goroutine of its own once Stopped is closed, unless cancel is called first.
func (f *Filter) AfterStop(do func()) (cancel func() bool) { return f.services.AfterStop(do) }
