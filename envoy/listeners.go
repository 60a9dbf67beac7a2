package envoy

import (
	"errors"
	"net/netip"
	"net/url"
	"strings"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	proxyv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/listener/proxy_protocol/v3"
	inspectorv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/listener/tls_inspector/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"

	"seawall/internal/config"
)

func (b *builder) listeners() []*listenerv3.Listener {
	listeners := []*listenerv3.Listener{b.edgeListener()}
	if isSet(b.opts.RedirectHTTP) {
		listeners = append(listeners, b.redirectListener())
	}
	if isSet(b.opts.Stats) {
		listeners = append(listeners, b.statsListener())
	}
	return listeners
}

// edgeListener returns the listener that clients connect to.
func (b *builder) edgeListener() *listenerv3.Listener {
	clients := &listenerv3.FilterChain{Name: "clients", Filters: b.networkFilters(b.edgeManager(b.opts.MaxRate.Count > 0))}
	listener := &listenerv3.Listener{
		Name:            "edge",
		Address:         b.listenAddress(b.opts.Listen),
		ListenerFilters: b.proxyProtocol(),
		FilterChains:    []*listenerv3.FilterChain{clients},
	}
	b.addReplayAddress(listener)
	if b.opts.TLSCert == "" && b.opts.TLSSecret == "" {
		return listener
	}
	clients.FilterChainMatch = &listenerv3.FilterChainMatch{TransportProtocol: "tls"}
	clients.TransportSocket = b.edgeTLS()
	listener.FilterChains = append(listener.FilterChains, b.localChain())
	listener.ListenerFilters = append(listener.ListenerFilters, b.listenerFilter("envoy.filters.listener.tls_inspector", &inspectorv3.TlsInspector{}))
	return listener
}

// proxyProtocol refuses a connection without the header. If that were optional, nobody would notice
// a load balancer that sends none, and any client behind it could send its own.
func (b *builder) proxyProtocol() []*listenerv3.ListenerFilter {
	if !b.opts.ProxyProtocol {
		return nil
	}
	return []*listenerv3.ListenerFilter{b.listenerFilter("envoy.filters.listener.proxy_protocol", &proxyv3.ProxyProtocol{})}
}

// addReplayAddress opens the port of a cache.replay on a loopback address, where no PROXY header is wanted.
func (b *builder) addReplayAddress(listener *listenerv3.Listener) {
	replay, _ := url.Parse(string(b.replay)) // the file has been checked
	address, err := netip.ParseAddrPort(strings.Replace(replay.Host, "localhost", "127.0.0.1", 1))
	if !b.opts.ProxyProtocol || err != nil || !address.Addr().IsLoopback() {
		return
	}
	port := int32(address.Port())
	if uint32(port) == listener.Address.GetSocketAddress().GetPortValue() {
		b.fail(errors.New("with the PROXY protocol, cache.replay needs another port than the listener's, which Envoy then opens for it"))
	}
	listener.AdditionalAddresses = []*listenerv3.AdditionalAddress{{Address: b.address(config.Address{Network: "tcp", Address: address.String()})}}
	listener.ListenerFilters[0].FilterDisabled = &listenerv3.ListenerFilterChainMatchPredicate{
		Rule: &listenerv3.ListenerFilterChainMatchPredicate_DestinationPortRange{DestinationPortRange: &typev3.Int32Range{Start: port, End: port + 1}},
	}
}

func (b *builder) listenerFilter(name string, settings message) *listenerv3.ListenerFilter {
	return &listenerv3.ListenerFilter{Name: name, ConfigType: &listenerv3.ListenerFilter_TypedConfig{TypedConfig: b.pack(settings)}}
}

// localChain lets the sidecar send its own requests, for cache.replay, to a TLS
// listener without TLS. They count as HTTPS, and MaxRate does not apply to them.
func (b *builder) localChain() *listenerv3.FilterChain {
	manager := b.edgeManager(false)
	manager.LocalReplyConfig = nil // no person or app reads its errors
	manager.SchemeHeaderTransformation = &corev3.SchemeHeaderTransformation{
		Transformation: &corev3.SchemeHeaderTransformation_SchemeToOverwrite{SchemeToOverwrite: "https"},
	}
	return &listenerv3.FilterChain{
		Name: "local",
		FilterChainMatch: &listenerv3.FilterChainMatch{
			TransportProtocol: "raw_buffer",
			SourceType:        listenerv3.FilterChainMatch_SAME_IP_OR_LOOPBACK,
		},
		Filters: b.networkFilters(manager),
	}
}

// statsListener exposes the two paths of the admin interface that probes and Prometheus need.
func (b *builder) statsListener() *listenerv3.Listener {
	host := &routev3.VirtualHost{Name: "stats", Domains: []string{"*"}}
	for _, path := range []string{"/ready", "/stats/prometheus"} {
		host.Routes = append(host.Routes, &routev3.Route{
			Match:  &routev3.RouteMatch{PathSpecifier: &routev3.RouteMatch_Path{Path: path}},
			Action: &routev3.Route_Route{Route: forwardTo(adminClusterName)},
		})
	}
	manager := &hcmv3.HttpConnectionManager{
		StatPrefix: "stats",
		RouteSpecifier: &hcmv3.HttpConnectionManager_RouteConfig{
			RouteConfig: &routev3.RouteConfiguration{VirtualHosts: []*routev3.VirtualHost{host}},
		},
		HttpFilters: []*hcmv3.HttpFilter{b.routerFilter()},
	}
	return &listenerv3.Listener{
		Name:         "stats",
		Address:      b.listenAddress(b.opts.Stats),
		FilterChains: []*listenerv3.FilterChain{{Filters: b.networkFilters(manager)}},
		// An overloaded Envoy must still pass its probes.
		IgnoreGlobalConnLimit: true,
		BypassOverloadManager: true,
	}
}

func (b *builder) networkFilters(manager *hcmv3.HttpConnectionManager) []*listenerv3.Filter {
	return []*listenerv3.Filter{{
		Name:       "envoy.filters.network.http_connection_manager",
		ConfigType: &listenerv3.Filter_TypedConfig{TypedConfig: b.pack(manager)},
	}}
}
