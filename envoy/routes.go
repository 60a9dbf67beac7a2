package envoy

import (
	"slices"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	extauthzv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_authz/v3"
	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_proc/v3"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"seawall/internal/web"
)

// routeConfig returns the whole route table: the bypasses, and then everything else.
func (b *builder) routeConfig(limitRate bool) *routev3.RouteConfiguration {
	host := b.baseVirtualHost()
	host.Name = "all"
	host.Domains = []string{"*"}
	host.Routes = append(b.bypassRoutes(limitRate), b.routesFor(entry{name: "default"}, nil)...)
	if b.relays {
		host.Routes = slices.Insert(host.Routes, 0, relayRoute())
	}
	if b.raisesBuffer {
		host.RequestBodyBufferLimit = wrapperspb.UInt64(bufferLimit)
	}

	if b.holds {
		host.Routes = append(b.heldUploadRoutes(), host.Routes...)
	}

	routeConfig := b.baseRouteConfig()
	if b.wantsNotes() {
		routeConfig.RequestHeadersToRemove = []string{web.NotesHeader} // Seawall does that too, but not on a bypass
	}
	routeConfig.VirtualHosts = []*routev3.VirtualHost{host}
	return routeConfig
}

// baseRouteConfig returns what Seawall needs in any route configuration. Under ext_proc,
// Envoy copies response headers from metadata, which saves a second call to the sidecar.
func (b *builder) baseRouteConfig() *routev3.RouteConfiguration {
	if b.opts.ExtAuthz || b.opts.Module != nil {
		return &routev3.RouteConfiguration{}
	}
	fromMetadata := func(name, key string) *corev3.HeaderValueOption {
		return addHeader(name, "%DYNAMIC_METADATA("+metadataNamespace+":"+key+")%")
	}
	var headers []*corev3.HeaderValueOption
	for _, name := range web.Appended() {
		headers = append(headers, fromMetadata(name, name))
	}
	// These keep a private response out of a CDN, whatever the origin says.
	for _, control := range web.CDNControls() {
		header := fromMetadata(control.Name, control.Key)
		header.AppendAction = corev3.HeaderValueOption_OVERWRITE_IF_EXISTS
		if control.Always() {
			header.AppendAction = corev3.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD
		}
		headers = append(headers, header)
	}
	return &routev3.RouteConfiguration{ResponseHeadersToAdd: headers}
}

// baseVirtualHost returns what Seawall needs in any virtual host.
func (b *builder) baseVirtualHost() *routev3.VirtualHost {
	host := &routev3.VirtualHost{}
	if b.holds {
		host.RetryPolicy = heldRequestRetries()
	}
	if b.opts.ExtAuthz && b.opts.TrustedHops > 0 {
		// ext_authz reports the address of the proxy in front, so the sidecar must read the client's from a header.
		check := &extauthzv3.CheckSettings{ContextExtensions: map[string]string{"client_header": clientAddressHeader}}
		host.TypedPerFilterConfig = map[string]*anypb.Any{
			extAuthzName: b.pack(&extauthzv3.ExtAuthzPerRoute{
				Override: &extauthzv3.ExtAuthzPerRoute_CheckSettings{CheckSettings: check},
			}),
		}
	}
	return host
}

// heldRequestRetries retries a request that waited for a pod, since the pod may be ready
// before the network can reach it. These failures come before any of the request is sent.
func heldRequestRetries() *routev3.RetryPolicy {
	return &routev3.RetryPolicy{
		RetryOn:    "connect-failure,refused-stream",
		NumRetries: wrapperspb.UInt32(30),
		RetryBackOff: &routev3.RetryPolicy_RetryBackOff{
			BaseInterval: durationpb.New(100 * time.Millisecond),
			MaxInterval:  durationpb.New(time.Second),
		},
		RetriableRequestHeaders: []*routev3.HeaderMatcher{{
			Name:                 "seawall-held",
			HeaderMatchSpecifier: &routev3.HeaderMatcher_PresentMatch{PresentMatch: true},
		}},
	}
}

// bypassRoutes returns the routes of each bypass, after those of its exceptions.
func (b *builder) bypassRoutes(limitRate bool) (routes []*routev3.Route) {
	disabled := b.disabledFilters(limitRate)
	for _, bypass := range b.bypasses {
		for _, exception := range bypass.exceptions {
			routes = append(routes, b.routesFor(exception, nil)...)
		}
		if b.onlyBypassesSkipSeawall() {
			bypass.removeHeaders = slices.Concat(bypass.removeHeaders, forgeableHeaders())
		}
		routes = append(routes, b.routesFor(bypass.entry, disabled)...)
	}
	return routes
}

// disabledFilters switches off the filters that a bypass skips.
func (b *builder) disabledFilters(limitRate bool) map[string]*anypb.Any {
	disabled := map[string]*anypb.Any{}
	if limitRate {
		disabled[rateLimitName] = b.pack(&routev3.FilterConfig{Disabled: true})
	}
	switch {
	case b.opts.Module != nil:
		disabled[moduleName] = b.pack(&routev3.FilterConfig{Disabled: true})
	case b.opts.ExtAuthz:
		disabled[extAuthzName] = b.pack(&extauthzv3.ExtAuthzPerRoute{
			Override: &extauthzv3.ExtAuthzPerRoute_Disabled{Disabled: true},
		})
	default:
		disabled[extProcName] = b.pack(&extprocv3.ExtProcPerRoute{
			Override: &extprocv3.ExtProcPerRoute_Disabled{Disabled: true},
		})
	}
	return disabled
}

// routesFor returns the two routes of an entry: one for gRPC calls, and one for the
// rest. A gRPC call needs HTTP/2 upstream, which other origins may not speak.
func (b *builder) routesFor(e entry, filters map[string]*anypb.Any) []*routev3.Route {
	route := func(match *routev3.RouteMatch, action *routev3.RouteAction) *routev3.Route {
		action.Timeout = durationpb.New(0) // a response may last for as long as data flows
		return &routev3.Route{
			Name:                   e.name,
			Match:                  match,
			Action:                 &routev3.Route_Route{Route: action},
			RequestHeadersToRemove: e.removeHeaders,
			TypedPerFilterConfig:   filters,
		}
	}
	grpcMatch := e.match()
	grpcMatch.Grpc = &routev3.RouteMatch_GrpcRouteMatchOptions{}
	return []*routev3.Route{route(grpcMatch, forwardTo(grpcClusterName)), route(e.match(), b.forwardToOrigin())}
}

func (e entry) match() *routev3.RouteMatch {
	match := &routev3.RouteMatch{PathSpecifier: &routev3.RouteMatch_Prefix{Prefix: "/"}}
	if e.prefix != "" {
		match.PathSpecifier = &routev3.RouteMatch_PathSeparatedPrefix{PathSeparatedPrefix: e.prefix}
	}
	if e.mismatch.Name != "" {
		header := matchHeader(e.mismatch.Name, matchRegexp(e.mismatch.Value))
		header.InvertMatch = true
		match.Headers = append(match.Headers, header)
	}
	for _, pattern := range e.patterns {
		match.Headers = append(match.Headers, matchHeader(pattern.Name, matchRegexp(pattern.Value)))
	}
	return match
}

func (b *builder) forwardToOrigin() *routev3.RouteAction {
	action := forwardTo(originClusterName)
	action.RetryPolicy = &routev3.RetryPolicy{}
	if b.holds {
		// A route's own policy replaces the virtual host's, so both need these retries.
		action.RetryPolicy = heldRequestRetries()
	}
	action.RetryPolicy.PerTryIdleTimeout = durationpb.New(b.opts.UpstreamTimeout)
	return action
}

func forwardTo(cluster string) *routev3.RouteAction {
	return &routev3.RouteAction{ClusterSpecifier: &routev3.RouteAction_Cluster{Cluster: cluster}}
}
