package envoy

import (
	"net/netip"
	"slices"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"seawall/internal/config"
	"seawall/internal/relay"
)

const (
	relayClusterName = "seawall-relay"

	// bufferLimit is how much of a body Envoy holds back for the sidecar. A buffered write must fit it.
	bufferLimit = 1 << 20
	// maxClientStreams bounds the requests on one HTTP/2 connection of a client, and with that
	// Envoy's memory for it. RFC 9113 recommends at least 100. Further requests wait in the client.
	maxClientStreams = 128
)

// planRelay decides whether Envoy fetches large hits from the sidecar, as package relay explains.
// Envoy must be sure to reach the same process again, which it is only on its own machine.
func (b *builder) planRelay(file *config.File) {
	address, _ := netip.ParseAddrPort(b.opts.Sidecar.Address) // A host name gives no address.
	local := b.opts.Sidecar.Network == "unix" || address.Addr().IsLoopback()
	caches := slices.ContainsFunc(file.Routes, func(r *config.Route) bool { return r.Cache != nil })
	b.relays = caches && local && !b.sidecarHasTLS
	paces := b.relays || caches && b.opts.Module != nil // The module sends large hits piece by piece itself.
	// Envoy 1.36 holds back no more of a request than its window, whatever the virtual host says.
	b.smallWindow = paces && (b.opts.minorVersion() > 36 || file.Kafka == nil)
	// Over HTTP/2, the window is also the most that Envoy holds back of a body. Writes and the
	// ranges of browsers, which speak HTTP/2 only over TLS, must not suffer from that. Elsewhere the
	// limit is left alone, since raising it overrides an operator's per_connection_buffer_limit_bytes.
	b.raisesBuffer = b.smallWindow && (file.Kafka != nil || b.holds || b.opts.TLSCert != "" || b.opts.TLSSecret != "")
}

// clientHTTP2 returns the settings of a client's HTTP/2 connection.
//
// Envoy buffers about one window of a response for each stream, and reads no more from upstream
// until the client has taken half of that. With the default of 16 MiB, a slow client would also
// look like a silent origin.
func (b *builder) clientHTTP2() *corev3.Http2ProtocolOptions {
	window := uint32(bufferLimit)
	if b.smallWindow {
		window = relay.Threshold
	}
	return &corev3.Http2ProtocolOptions{
		InitialStreamWindowSize: wrapperspb.UInt32(window),
		MaxConcurrentStreams:    wrapperspb.UInt32(maxClientStreams),
	}
}

// relayRoute takes a request back to the sidecar, after that has asked for it in the metadata.
func relayRoute() *routev3.Route {
	action := forwardTo(relayClusterName)
	action.Timeout = durationpb.New(0)
	// The sidecar's HTTP server would refuse some paths that Envoy and an origin accept.
	action.RegexRewrite = &matcherv3.RegexMatchAndSubstitute{Pattern: &matcherv3.RegexMatcher{Regex: `^\C*$`}, Substitution: "/"}
	return &routev3.Route{
		Name: "relay",
		Match: &routev3.RouteMatch{
			PathSpecifier: &routev3.RouteMatch_Prefix{Prefix: "/"},
			DynamicMetadata: []*matcherv3.MetadataMatcher{{
				Filter: metadataNamespace,
				Path:   []*matcherv3.MetadataMatcher_PathSegment{{Segment: &matcherv3.MetadataMatcher_PathSegment_Key{Key: relay.MetadataKey}}},
				Value:  &matcherv3.ValueMatcher{MatchPattern: &matcherv3.ValueMatcher_PresentMatch{PresentMatch: true}},
			}},
		},
		Action:                  &routev3.Route_Route{Route: action},
		ResponseHeadersToRemove: []string{"x-envoy-upstream-service-time"},
	}
}

// relayCluster is the sidecar again. A stream whose client reads nothing keeps its part of the
// connection's window, so that window has room for all of its streams.
func (b *builder) relayCluster() *clusterv3.Cluster {
	const streams, window = 100, 64 << 10
	return b.http2ClusterWith(relayClusterName, b.opts.Sidecar, &corev3.Http2ProtocolOptions{
		MaxConcurrentStreams:        wrapperspb.UInt32(streams),
		InitialStreamWindowSize:     wrapperspb.UInt32(window),
		InitialConnectionWindowSize: wrapperspb.UInt32(2 * streams * window),
		CustomSettingsParameters: []*corev3.Http2ProtocolOptions_SettingsParameter{
			{Identifier: wrapperspb.UInt32(relay.Setting), Value: wrapperspb.UInt32(1)},
		},
	})
}
