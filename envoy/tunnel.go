package envoy

import (
	"time"

	bootstrapv3 "github.com/envoyproxy/go-control-plane/envoy/config/bootstrap/v3"
	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	internalv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/bootstrap/internal_listener/v3"
	extauthzv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_authz/v3"
	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_proc/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	tcpproxyv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/tcp_proxy/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"seawall/internal/config"
)

// A first pod may be ready before the network can reach it, so a held request must be tried
// again. Envoy's router does that only while the whole body fits in its buffer. A held upload
// therefore goes through a tunnel inside Envoy: a TCP proxy that tries the connection again,
// and reads nothing until it has one. That works for a body of any size, and keeps no copy of it.
const (
	tunnelName     = "held"
	grpcTunnelName = "held-grpc" // for HTTP/2, which TLS to the origin has to announce

	// smallBody is a size that fits in any buffer of Envoy's.
	smallBody = 16 << 10
)

// heldUploadRoutes send a held request through the tunnel, unless its body is known to be small.
func (b *builder) heldUploadRoutes() []*routev3.Route {
	routes := b.routesFor(entry{name: tunnelName}, nil)
	for _, route := range routes {
		action := route.GetRoute()
		action.ClusterSpecifier = forwardTo(tunnelName).ClusterSpecifier
		if route.Match.Grpc != nil {
			action.ClusterSpecifier = forwardTo(grpcTunnelName).ClusterSpecifier
		}
		read := matchHeader(":method", matchRegexp("GET|HEAD"))
		read.InvertMatch = true
		route.Match.Headers = heldRequestRetries().RetriableRequestHeaders
		route.Match.Headers = append(route.Match.Headers, read, &routev3.HeaderMatcher{
			Name:                 "content-length",
			HeaderMatchSpecifier: &routev3.HeaderMatcher_RangeMatch{RangeMatch: &typev3.Int64Range{End: smallBody}},
			InvertMatch:          true, TreatMissingHeaderAsEmpty: true,
		})
	}
	return routes
}

// reroutingSidecarFilter is sidecarFilter for our own route table. If requests may be held, Envoy
// chooses the route again after the sidecar has edited a request, and so sees that it was held.
func (b *builder) reroutingSidecarFilter() *hcmv3.HttpFilter {
	filter := b.sidecarFilter()
	if !b.holds || b.opts.Module != nil { // the module asks for that itself
		return filter
	}
	settings, err := filter.GetTypedConfig().UnmarshalNew()
	b.fail(err)
	switch settings := settings.(type) {
	case *extprocv3.ExternalProcessor:
		settings.RouteCacheAction = extprocv3.ExternalProcessor_CLEAR
		return b.httpFilter(filter.Name, settings)
	case *extauthzv3.ExtAuthz:
		settings.ClearRouteCache = true
		return b.httpFilter(filter.Name, settings)
	}
	return filter
}

// addTunnels adds the tunnels' listeners, which have no port, and the clusters that lead to them.
func (b *builder) addTunnels(bootstrap *bootstrapv3.Bootstrap) {
	bootstrap.BootstrapExtensions = append(bootstrap.BootstrapExtensions, &corev3.TypedExtensionConfig{
		Name: "envoy.bootstrap.internal_listener", TypedConfig: b.pack(&internalv3.InternalListener{}),
	})
	resources, placeholder := bootstrap.StaticResources, config.Address{Network: "unix", Address: "/"}
	resources.Listeners = append(resources.Listeners, b.tunnel(tunnelName, originClusterName), b.tunnel(grpcTunnelName, grpcClusterName))
	for _, cluster := range []*clusterv3.Cluster{b.cluster(tunnelName, placeholder), b.http2Cluster(grpcTunnelName, placeholder)} {
		cluster.LoadAssignment.Endpoints[0].LbEndpoints[0].GetEndpoint().Address = &corev3.Address{
			Address: &corev3.Address_EnvoyInternalAddress{EnvoyInternalAddress: &corev3.EnvoyInternalAddress{
				AddressNameSpecifier: &corev3.EnvoyInternalAddress_ServerListenerName{ServerListenerName: cluster.Name},
			}},
		}
		resources.Clusters = append(resources.Clusters, cluster)
	}
}

func (b *builder) tunnel(name, originCluster string) *listenerv3.Listener {
	retries := heldRequestRetries()
	proxy := b.pack(&tcpproxyv3.TcpProxy{
		StatPrefix:         name,
		ClusterSpecifier:   &tcpproxyv3.TcpProxy_Cluster{Cluster: originCluster},
		MaxConnectAttempts: wrapperspb.UInt32(retries.NumRetries.Value + 1),
		BackoffOptions:     &corev3.BackoffStrategy{BaseInterval: retries.RetryBackOff.BaseInterval, MaxInterval: retries.RetryBackOff.MaxInterval},
		IdleTimeout:        durationpb.New(max(time.Hour, 2*b.opts.UpstreamTimeout)), // the request's own timers come first
	})
	return &listenerv3.Listener{
		Name:              name,
		ListenerSpecifier: &listenerv3.Listener_InternalListener{InternalListener: &listenerv3.Listener_InternalListenerConfig{}},
		FilterChains: []*listenerv3.FilterChain{{Filters: []*listenerv3.Filter{{
			Name: "envoy.filters.network.tcp_proxy", ConfigType: &listenerv3.Filter_TypedConfig{TypedConfig: proxy},
		}}}},
	}
}
