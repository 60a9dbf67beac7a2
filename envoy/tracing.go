package envoy

import (
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	tracev3 "github.com/envoyproxy/go-control-plane/envoy/config/trace/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	metadatav3 "github.com/envoyproxy/go-control-plane/envoy/type/metadata/v3"
	tagv3 "github.com/envoyproxy/go-control-plane/envoy/type/tracing/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"seawall/internal/web"
)

const collectorClusterName = "otlp"

// tracing returns nil without Options.OTLP.
func (b *builder) tracing() *hcmv3.HttpConnectionManager_Tracing {
	if !isSet(b.opts.OTLP) {
		return nil
	}
	collector := &tracev3.OpenTelemetryConfig{ServiceName: "seawall", GrpcService: &corev3.GrpcService{
		TargetSpecifier: &corev3.GrpcService_EnvoyGrpc_{EnvoyGrpc: &corev3.GrpcService_EnvoyGrpc{ClusterName: collectorClusterName}},
	}}
	tracing := &hcmv3.HttpConnectionManager_Tracing{
		Provider:       &tracev3.Tracing_Http{Name: "envoy.tracers.opentelemetry", ConfigType: &tracev3.Tracing_Http_TypedConfig{TypedConfig: b.pack(collector)}},
		RandomSampling: &typev3.Percent{Value: 100 * float64(b.opts.TraceShare)},
		// Otherwise any client could force a trace by x-client-trace-id.
		ClientSampling: &typev3.Percent{},
		// The origin's span then begins when Seawall has let the request go.
		SpawnUpstreamSpan: wrapperspb.Bool(true),
		// Envoy would put the query into http.url, and that may hold a code.
		MaxPathTagLength: wrapperspb.UInt32(0),
	}
	for _, note := range web.Notes() {
		tracing.CustomTags = append(tracing.CustomTags, &tagv3.CustomTag{Tag: "seawall." + note, Type: &tagv3.CustomTag_Metadata_{Metadata: &tagv3.CustomTag_Metadata{
			Kind: &metadatav3.MetadataKind{Kind: &metadatav3.MetadataKind_Request_{Request: &metadatav3.MetadataKind_Request{}}},
			MetadataKey: &metadatav3.MetadataKey{
				Key: b.notesNamespace(), Path: []*metadatav3.MetadataKey_PathSegment{{Segment: &metadatav3.MetadataKey_PathSegment_Key{Key: note}}},
			},
		}}})
	}
	return tracing
}
