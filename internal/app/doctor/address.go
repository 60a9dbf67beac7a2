package doctor

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"seawall/internal/web"
)

// forgedAddress lies in a range that is kept for documentation (RFC 5737).
const forgedAddress = "192.0.2.77"

// checkAddress sends a forged client address in every common header, and checks which address
// Seawall ends up with.
func (e *examination) checkAddress(ctx context.Context) {
	const check = "client address"
	var claims web.Header
	for _, name := range []string{"x-envoy-external-address", "x-real-ip", "true-client-ip", string(e.File.ExtAuthz.ClientHeader)} {
		if name != "" {
			claims.Add(name, forgedAddress)
		}
	}
	claims.Add("forwarded", "for="+forgedAddress)
	claims.Add("x-forwarded-for", strings.Repeat(forgedAddress+", ", 7)+forgedAddress)
	r := e.send(ctx, request{header: claims})

	// The entries after our forged ones were appended by proxies. The first of them is this
	// machine's address, as the outermost proxy saw it.
	hops := slices.DeleteFunc(r.ForwardedFor, func(hop string) bool { return hop == forgedAddress })
	var first netip.Addr
	if len(hops) > 1 { // the last is Envoy's, which writes its own address for a peer on loopback
		first, _ = netip.ParseAddr(hops[0]) // some proxies write a name
	}
	const (
		trust    = "Set xff_num_trusted_hops (--trusted-hops) to the number of proxies in front of Envoy"
		balancer = "Have the load balancer keep the client's address, as externalTrafficPolicy: Local does. " + trust + "."
	)
	switch {
	case r.err != nil:
		e.fail(check, "See what refuses a request that has X-Forwarded-For.", "%v", r.err)
	case !r.Client.IsValid():
		e.fail(check, e.either("Add source.address to the filter's request_attributes.", trust+", since the listener's own peers have no address."),
			"Envoy sends none, so all clients share one bucket")
	case r.Client.String() == forgedAddress:
		e.fail(check, trust+", and set use_remote_address: true. If there are proxies, let nobody reach Envoy without them.",
			"a client can choose its own, and so escape every limit by address")
	case first.IsValid() && first.Unmap() != r.Client:
		e.fail(check, trust+e.either(". With ext_authz, also set ext_authz.client_header.", "."),
			"%s sees %v, which is a proxy's, where the first proxy saw %v", e.frontEnd(), r.Client, first)
	case e.Client.IsValid() && e.Client != r.Client:
		e.fail(check, balancer, "%s sees %v, and not %v", e.frontEnd(), r.Client, e.Client)
	case r.Client.IsPrivate() && !e.Client.IsValid():
		e.pass(check, "it cannot be forged; %s sees %v, which must be this machine and no load balancer (--client checks that)",
			e.frontEnd(), r.Client)
	default:
		e.pass(check, "it cannot be forged, and %s sees %v", e.frontEnd(), r.Client)
	}
}
