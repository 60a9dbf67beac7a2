package envoy

import (
	"time"

	mutationv3 "github.com/envoyproxy/go-control-plane/envoy/config/common/mutation_rules/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	extauthzv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_authz/v3"
	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_proc/v3"
	localratelimitv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/local_ratelimit/v3"
	routerv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/router/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"seawall/internal/relay"
)

const (
	extProcName   = "envoy.filters.http.ext_proc"
	extAuthzName  = "envoy.filters.http.ext_authz"
	rateLimitName = "envoy.filters.http.local_ratelimit"

	// metadataNamespace is where the sidecar puts the values of response headers.
	metadataNamespace = "seawall"

	// clientAddressHeader is where Envoy writes the address of the client.
	clientAddressHeader = "x-envoy-external-address"
)

// httpFilters returns the filters in the order in which a request passes them.
// Authentication would belong before the sidecar, since a cache hit skips all later filters.
func (b *builder) httpFilters(limitRate bool) (filters []*hcmv3.HttpFilter) {
	if limitRate {
		filters = append(filters, b.rateLimitFilter())
	}
	return append(filters, b.reroutingSidecarFilter(), b.routerFilter())
}

// rateLimitFilter enforces MaxRate. A refusal here costs Envoy a fraction of a call to the sidecar.
func (b *builder) rateLimitFilter() *hcmv3.HttpFilter {
	rate := uint32(b.opts.MaxRate.Count)
	always := &corev3.RuntimeFractionalPercent{DefaultValue: &typev3.FractionalPercent{Numerator: 100}}
	return b.httpFilter(rateLimitName, &localratelimitv3.LocalRateLimit{
		StatPrefix: "edge",
		Status:     &typev3.HttpStatus{Code: typev3.StatusCode_ServiceUnavailable},
		TokenBucket: &typev3.TokenBucket{
			MaxTokens:     rate,
			TokensPerFill: wrapperspb.UInt32(rate),
			FillInterval:  durationpb.New(time.Second),
		},
		FilterEnabled:  always,
		FilterEnforced: always,
	})
}

func (b *builder) sidecarFilter() *hcmv3.HttpFilter {
	switch {
	case b.opts.Module != nil:
		return b.moduleFilter()
	case b.opts.ExtAuthz:
		return b.extAuthzFilter()
	}
	return b.extProcFilter()
}

func (b *builder) extProcFilter() *hcmv3.HttpFilter {
	service := sidecarService()
	if b.relays {
		service.InitialMetadata = []*corev3.HeaderValue{{Key: relay.ProtocolKey, Value: "%PROTOCOL%"}}
	}
	return b.httpFilter(extProcName, &extprocv3.ExternalProcessor{
		GrpcService:      service,
		FailureModeAllow: !b.failClosed,
		StatusOnError:    &typev3.HttpStatus{Code: typev3.StatusCode_ServiceUnavailable},
		MessageTimeout:   durationpb.New(b.messageTimeout),
		// The sidecar sees a request's headers, and asks for more only when it needs it.
		ProcessingMode: &extprocv3.ProcessingMode{
			RequestHeaderMode:  extprocv3.ProcessingMode_SEND,
			ResponseHeaderMode: extprocv3.ProcessingMode_SKIP,
		},
		AllowModeOverride: true,
		RequestAttributes: []string{"source.address"},
		// The sidecar makes its own requests look like an outside client's, in this header too.
		MutationRules: &mutationv3.HeaderMutationRules{AllowExpression: &matcherv3.RegexMatcher{Regex: clientAddressHeader}},
		MetadataOptions: &extprocv3.MetadataOptions{
			ReceivingNamespaces: &extprocv3.MetadataOptions_MetadataNamespaces{Untyped: []string{metadataNamespace}},
			// If ext_authz has called the sidecar too, this keeps a request from being charged twice.
			ForwardingNamespaces: &extprocv3.MetadataOptions_MetadataNamespaces{Untyped: []string{extAuthzName}},
		},
	})
}

func (b *builder) extAuthzFilter() *hcmv3.HttpFilter {
	service := sidecarService()
	service.Timeout = durationpb.New(b.messageTimeout)
	return b.httpFilter(extAuthzName, &extauthzv3.ExtAuthz{
		Services:         &extauthzv3.ExtAuthz_GrpcService{GrpcService: service},
		FailureModeAllow: !b.failClosed,
		StatusOnError:    &typev3.HttpStatus{Code: typev3.StatusCode_ServiceUnavailable},
		// Without this, Envoy joins repeated headers, and replaces bytes that are not UTF-8.
		EncodeRawHeaders: true,
	})
}

func sidecarService() *corev3.GrpcService {
	return &corev3.GrpcService{TargetSpecifier: &corev3.GrpcService_EnvoyGrpc_{
		EnvoyGrpc: &corev3.GrpcService_EnvoyGrpc{ClusterName: sidecarClusterName},
	}}
}

func (b *builder) routerFilter() *hcmv3.HttpFilter {
	return b.httpFilter("envoy.filters.http.router", &routerv3.Router{})
}

func (b *builder) httpFilter(name string, settings message) *hcmv3.HttpFilter {
	return &hcmv3.HttpFilter{Name: name, ConfigType: &hcmv3.HttpFilter_TypedConfig{TypedConfig: b.pack(settings)}}
}
