package envoy

import (
	"slices"
	"time"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	httpv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/upstreams/http/v3"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"seawall/internal/config"
)

const (
	sidecarClusterName = "seawall"
	originClusterName  = "origin"
	grpcClusterName    = "origin-grpc" // the origin again, over HTTP/2
	adminClusterName   = "admin"
)

func (b *builder) clusters() []*clusterv3.Cluster {
	origin, grpcOrigin := b.cluster(originClusterName, b.opts.Upstream), b.http2Cluster(grpcClusterName, b.opts.Upstream)
	if b.opts.UpstreamTLS {
		origin.TransportSocket, grpcOrigin.TransportSocket = b.originTLS("http/1.1"), b.originTLS("h2")
	}
	clusters := []*clusterv3.Cluster{origin, grpcOrigin}
	if isSet(b.opts.OTLP) {
		clusters = append(clusters, b.http2Cluster(collectorClusterName, b.opts.OTLP))
	}
	if b.opts.Module == nil {
		clusters = slices.Insert(clusters, 0, b.sidecarCluster())
	}
	if b.relays {
		clusters = append(clusters, b.relayCluster())
	}
	if isSet(b.opts.Stats) {
		clusters = append(clusters, b.cluster(adminClusterName, b.opts.Admin.Dialable()))
	}
	return clusters
}

func (b *builder) sidecarCluster() *clusterv3.Cluster {
	cluster := b.http2Cluster(sidecarClusterName, b.opts.Sidecar)
	if b.sidecarHasTLS {
		cluster.TransportSocket = b.sidecarTLS()
	}
	return cluster
}

func (b *builder) http2Cluster(name string, address config.Address) *clusterv3.Cluster {
	return b.http2ClusterWith(name, address, &corev3.Http2ProtocolOptions{})
}

func (b *builder) http2ClusterWith(name string, address config.Address, options *corev3.Http2ProtocolOptions) *clusterv3.Cluster {
	http2 := &httpv3.HttpProtocolOptions_ExplicitHttpConfig{
		ProtocolConfig: &httpv3.HttpProtocolOptions_ExplicitHttpConfig_Http2ProtocolOptions{
			Http2ProtocolOptions: options,
		},
	}
	cluster := b.cluster(name, address)
	cluster.TypedExtensionProtocolOptions = map[string]*anypb.Any{
		"envoy.extensions.upstreams.http.v3.HttpProtocolOptions": b.pack(&httpv3.HttpProtocolOptions{
			UpstreamProtocolOptions: &httpv3.HttpProtocolOptions_ExplicitHttpConfig_{ExplicitHttpConfig: http2},
		}),
	}
	return cluster
}

func (b *builder) cluster(name string, address config.Address) *clusterv3.Cluster {
	endpoint := &endpointv3.LbEndpoint{
		HostIdentifier: &endpointv3.LbEndpoint_Endpoint{Endpoint: &endpointv3.Endpoint{Address: b.address(address)}},
	}
	cluster := &clusterv3.Cluster{
		Name:                 name,
		ClusterDiscoveryType: &clusterv3.Cluster_Type{Type: clusterv3.Cluster_STATIC},
		ConnectTimeout:       durationpb.New(2 * time.Second),
		CircuitBreakers:      b.circuitBreakers(),
		LoadAssignment: &endpointv3.ClusterLoadAssignment{
			ClusterName: name,
			Endpoints:   []*endpointv3.LocalityLbEndpoints{{LbEndpoints: []*endpointv3.LbEndpoint{endpoint}}},
		},
	}
	if isHostName(address) {
		cluster.ClusterDiscoveryType = &clusterv3.Cluster_Type{Type: clusterv3.Cluster_STRICT_DNS}
		cluster.DnsLookupFamily = clusterv3.Cluster_V4_PREFERRED
		if b.holds {
			// Held requests are released as soon as a pod is ready, so Envoy must find it soon.
			cluster.DnsRefreshRate = durationpb.New(time.Second) //nolint:staticcheck // its successor needs another cluster type
		}
	}
	return cluster
}

func (b *builder) circuitBreakers() *clusterv3.CircuitBreakers {
	limit := wrapperspb.UInt32(uint32(b.concurrency))
	thresholds := &clusterv3.CircuitBreakers_Thresholds{MaxConnections: limit, MaxPendingRequests: limit, MaxRequests: limit}
	if b.holds {
		thresholds.MaxRetries = limit
	}
	return &clusterv3.CircuitBreakers{Thresholds: []*clusterv3.CircuitBreakers_Thresholds{thresholds}}
}
