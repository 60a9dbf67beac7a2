// Package envoy writes the Envoy configuration that fits a Seawall file.
//
// [Bootstrap] and [Pieces] build it from go-control-plane's types, validate it, and
// print it as YAML. The files follow Envoy's own nesting: bootstrap.go, listeners.go,
// manager.go (the HTTP connection manager), then filters.go and routes.go, with
// clusters.go and overload.go beside them. relay.go has the way of large cache hits, and
// module.go has Seawall inside Envoy.
// redirect.go, accesslog.go and tracing.go have what their names say.
// bypass.go and overrides.go work out which requests skip the sidecar.
// replies.go has what Envoy answers by itself, for the failures in failures.go.
// [Fit] tells whether a changed file needs a new bootstrap.
package envoy

import (
	bootstrapv3 "github.com/envoyproxy/go-control-plane/envoy/config/bootstrap/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/protobuf/types/known/structpb"

	"seawall/envoy/internal/protoyaml"
	"seawall/internal/config"
)

const bootstrapComment = "Made by `extproc envoy-config`. Make it again when a bypass route, a route before\n" +
	"one or with a query, a max_wait, a hold, cors, or the first room, buffer or cache changes."

// Bootstrap returns a whole Envoy configuration, as YAML.
func Bootstrap(file *config.File, opts Options) ([]byte, error) {
	b, err := newBuilder(file, opts)
	if err != nil {
		return nil, err
	}
	b.planRelay(file)
	bootstrap := b.bootstrap()
	b.validate(bootstrap)
	if b.err != nil {
		return nil, b.err
	}
	return protoyaml.Marshal(bootstrapComment, bootstrap)
}

func (b *builder) bootstrap() *bootstrapv3.Bootstrap {
	bootstrap := &bootstrapv3.Bootstrap{
		OverloadManager: b.overloadManager(),
		LayeredRuntime:  b.runtime(),
		StaticResources: &bootstrapv3.Bootstrap_StaticResources{Listeners: b.listeners(), Clusters: b.clusters()},
	}
	if b.opts.Module != nil {
		bootstrap.BootstrapExtensions = append(bootstrap.BootstrapExtensions, b.moduleExtension())
	}
	if b.holds {
		b.addTunnels(bootstrap)
	}
	if isSet(b.opts.Admin) {
		bootstrap.Admin = &bootstrapv3.Admin{Address: b.address(b.opts.Admin), IgnoreGlobalConnLimit: true}
	}
	if b.opts.TLSSecret != "" {
		// Envoy reads no SDS secret unless it has a node.
		bootstrap.Node = &corev3.Node{Id: "seawall", Cluster: "edge"}
	}
	return bootstrap
}

func (b *builder) runtime() *bootstrapv3.LayeredRuntime {
	flags := map[string]*structpb.Value{
		// The patterns of bypass routes are larger than Envoy allows by default.
		"re2.max_program_size.error_level": structpb.NewNumberValue(10_000),
	}
	if b.opts.minorVersion() == 36 {
		// Envoy 1.36 otherwise hides its own 503 and 504 from the sidecar, which could then
		// not answer for a dead origin with a stale copy. Envoy 1.40 logs this flag as a bug.
		flags["envoy.reloadable_features.skip_ext_proc_on_local_reply"] = structpb.NewBoolValue(false)
	}
	return &bootstrapv3.LayeredRuntime{Layers: []*bootstrapv3.RuntimeLayer{{
		Name:           "seawall",
		LayerSpecifier: &bootstrapv3.RuntimeLayer_StaticLayer{StaticLayer: &structpb.Struct{Fields: flags}},
	}}}
}
