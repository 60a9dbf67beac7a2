package envoy

import (
	"fmt"
	"strings"
	"time"

	mutationv3 "github.com/envoyproxy/go-control-plane/envoy/config/common/mutation_rules/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	earlyv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/http/early_header_mutation/header_mutation/v3"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"seawall/internal/web"
)

const (
	// minStreamIdleTimeout is Envoy's default for stream_idle_timeout.
	minStreamIdleTimeout = 5 * time.Minute
	headersTimeout       = 30 * time.Second
)

// baseManager returns the settings that Seawall needs in any HTTP connection manager.
func (b *builder) baseManager() *hcmv3.HttpConnectionManager {
	return &hcmv3.HttpConnectionManager{
		// Without this, Envoy takes the client's address from a header that the client wrote.
		UseRemoteAddress:              wrapperspb.Bool(true),
		XffNumTrustedHops:             uint32(b.opts.TrustedHops),
		ServerHeaderTransformation:    hcmv3.HttpConnectionManager_PASS_THROUGH,
		EarlyHeaderMutationExtensions: b.earlyHeaderMutations(),
	}
}

// edgeManager returns the whole connection manager of the edge listener. It enforces
// MaxRate if limitRate is set.
func (b *builder) edgeManager(limitRate bool) *hcmv3.HttpConnectionManager {
	manager := b.baseManager()
	manager.StatPrefix = "edge"
	manager.RequestHeadersTimeout = durationpb.New(headersTimeout)
	// This timer alone bounds uploads, WebSockets and gRPC calls. It also runs while a
	// request is held, so it must outlast a hold and the origin's time together.
	manager.StreamIdleTimeout = durationpb.New(max(minStreamIdleTimeout, b.messageTimeout+b.opts.UpstreamTimeout))
	manager.Http2ProtocolOptions = b.clientHTTP2()
	manager.UpgradeConfigs = []*hcmv3.HttpConnectionManager_UpgradeConfig{{UpgradeType: "websocket"}}
	manager.LocalReplyConfig = b.edgeReplies()
	manager.RouteSpecifier = &hcmv3.HttpConnectionManager_RouteConfig{RouteConfig: b.routeConfig(limitRate)}
	manager.HttpFilters = b.httpFilters(limitRate)
	manager.AccessLog, manager.Tracing = b.accessLogs(), b.tracing()
	return manager
}

// forgeable lists the words after "seawall-" in the headers that Seawall sets for the origin.
func forgeable() []string { return []string{"visitor", "room", "held", "receipt", "time", "remaining"} }

// onlyBypassesSkipSeawall reports whether every request passes Seawall, unless it is on one of our bypass routes.
func (b *builder) onlyBypassesSkipSeawall() bool { return b.opts.Module != nil && isSet(b.opts.Listen) }

// forgeableHeaders lists those headers in each spelling that an origin may take for them.
func forgeableHeaders() (names []string) {
	for _, word := range forgeable() {
		names = append(names, "seawall-"+word, "seawall_"+word, "seawall."+word)
	}
	return names
}

// earlyHeaderMutations edit a request's headers before Envoy routes it.
func (b *builder) earlyHeaderMutations() []*corev3.TypedExtensionConfig {
	// A client must not forge the headers that Seawall sets for the origin. Seawall drops them too,
	// but a request may never reach it. Where only a bypass can skip it, that route removes them, and
	// the others are spared the cost of a pattern.
	var mutations []*mutationv3.HeaderMutation
	switch {
	case !b.onlyBypassesSkipSeawall():
		mutations = append(mutations, &mutationv3.HeaderMutation{
			Action: &mutationv3.HeaderMutation_RemoveOnMatch_{RemoveOnMatch: &mutationv3.HeaderMutation_RemoveOnMatch{
				KeyMatcher: matchRegexp("seawall[-_.](" + strings.Join(forgeable(), "|") + ")"),
			}},
		})
	case b.holds: // This one chooses a route.
		mutations = append(mutations, &mutationv3.HeaderMutation{Action: &mutationv3.HeaderMutation_Remove{Remove: "seawall-held"}})
	}
	if b.opts.TrustedHops == 0 {
		// Envoy overwrites X-Forwarded-Proto unless it trusts the proxy that ended TLS,
		// so the sidecar gets a copy of the original.
		mutations = append(mutations, setHeader("seawall-forwarded-proto", "%REQ(x-forwarded-proto)%"))
	} else {
		mutations = append(mutations, setHeader("x-forwarded-for", withoutClientPort(b.opts.TrustedHops)))
	}
	if b.wantsNotes() {
		mutations = append(mutations, setHeader(web.NotesHeader, "1"))
	}
	if len(mutations) == 0 {
		return nil
	}
	return []*corev3.TypedExtensionConfig{{
		Name:        "envoy.http.early_header_mutation.header_mutation",
		TypedConfig: b.pack(&earlyv3.HeaderMutation{Mutations: mutations}),
	}}
}

// setHeader leaves the header as it is if the value comes out empty.
func setHeader(name, value string) *mutationv3.HeaderMutation {
	option := addHeader(name, value)
	option.AppendAction = corev3.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD
	return &mutationv3.HeaderMutation{Action: &mutationv3.HeaderMutation_Append{Append: option}}
}

// withoutClientPort returns the format of an X-Forwarded-For in which the entry that Envoy takes for the client has neither
// a port nor brackets, or of nothing if it had none. Azure's gateway writes 198.51.100.1:50001, which Envoy cannot
// read, and Envoy then takes the proxy for the client. \C is any byte, since a client can begin the header with any.
func withoutClientPort(trustedHops uint) string {
	const header = "request.headers['x-forwarded-for']"
	pattern := fmt.Sprintf(`^(\C*,)?\s*(?:([0-9.]+):[0-9]+|\[([0-9A-Fa-f:.]+)\](?::[0-9]+)?)\s*((?:,[^,]*){%d})$`, trustedHops-1)
	return fmt.Sprintf(`%%CEL('x-forwarded-for' in request.headers && %s.contains(':') && %[1]s.matches(r'%s') ? re.extract(%[1]s, r'%[2]s', r'\1\2\3\4') : '')%%`,
		header, pattern)
}
