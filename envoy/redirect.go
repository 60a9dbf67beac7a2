package envoy

import (
	"fmt"

	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// redirectListener sends every request to the same URL with HTTPS. A client that has named this listener's
// own port is sent to the edge's. Any other has come through a load balancer, and is sent to port 443.
func (b *builder) redirectListener() *listenerv3.Listener {
	redirect := func(port uint32, headers ...*routev3.HeaderMatcher) *routev3.Route {
		return &routev3.Route{
			Match: &routev3.RouteMatch{PathSpecifier: &routev3.RouteMatch_Prefix{Prefix: "/"}, Headers: headers},
			Action: &routev3.Route_Redirect{Redirect: &routev3.RedirectAction{
				SchemeRewriteSpecifier: &routev3.RedirectAction_HttpsRedirect{HttpsRedirect: true},
				PortRedirect:           port, ResponseCode: routev3.RedirectAction_PERMANENT_REDIRECT,
			}},
		}
	}
	address := b.listenAddress(b.opts.RedirectHTTP)
	ownPort := &matcherv3.StringMatcher{MatchPattern: &matcherv3.StringMatcher_Suffix{Suffix: fmt.Sprint(":", address.GetSocketAddress().GetPortValue())}}
	host := &routev3.VirtualHost{Name: "redirect", Domains: []string{"*"}, Routes: []*routev3.Route{
		redirect(b.address(b.opts.Listen).GetSocketAddress().GetPortValue(), matchHeader(":authority", ownPort)), redirect(0),
	}}
	manager := &hcmv3.HttpConnectionManager{
		StatPrefix: "redirect", AccessLog: b.accessLogs(),
		UseRemoteAddress: wrapperspb.Bool(true), XffNumTrustedHops: uint32(b.opts.TrustedHops),
		RequestHeadersTimeout: durationpb.New(headersTimeout),
		RouteSpecifier:        &hcmv3.HttpConnectionManager_RouteConfig{RouteConfig: &routev3.RouteConfiguration{VirtualHosts: []*routev3.VirtualHost{host}}},
		HttpFilters:           []*hcmv3.HttpFilter{b.routerFilter()},
	}
	return &listenerv3.Listener{
		Name: "redirect", Address: address, ListenerFilters: b.proxyProtocol(),
		FilterChains: []*listenerv3.FilterChain{{Filters: b.networkFilters(manager)}},
	}
}
