package envoy

import (
	"google.golang.org/protobuf/proto"

	"seawall/envoy/internal/protoyaml"
	"seawall/internal/config"
)

// Pieces returns the parts of Bootstrap that an existing Envoy needs, as a YAML
// mapping. A comment says where each of them goes.
func Pieces(file *config.File, opts Options) ([]byte, error) {
	opts.Listen, opts.Upstream = config.Address{}, config.Address{}
	b, err := newBuilder(file, opts)
	if err != nil {
		return nil, err
	}
	pieces := b.pieces()
	if b.err != nil {
		return nil, b.err
	}
	return protoyaml.MarshalSections(pieces)
}

// pieces validates those that are whole messages. The ones to be merged lack
// required fields, which the user's own configuration has.
func (b *builder) pieces() (pieces []protoyaml.Section) {
	add := func(key, place string, piece proto.Message) {
		pieces = append(pieces, protoyaml.Section{Key: key, Comment: place, Message: piece})
	}

	if b.opts.Module != nil {
		add("bootstrap_extension", "Add this to bootstrap_extensions, so that held requests are answered when Envoy stops.", b.moduleExtension())
	} else {
		cluster := b.sidecarCluster()
		b.validate(cluster)
		add("cluster", "Add this to the clusters.", cluster)
	}

	filter := b.sidecarFilter()
	b.validate(filter)
	add("http_filter", "Add this to http_filters, after authentication and just before the router.", filter)

	add("http_connection_manager", "Merge these into the connection manager.", b.baseManager())
	if routeConfig := b.baseRouteConfig(); proto.Size(routeConfig) > 0 {
		add("route_config", "Merge this into its route configuration.", routeConfig)
	}
	if host := b.baseVirtualHost(); proto.Size(host) > 0 {
		add("virtual_host", "Merge this into each virtual host that Seawall serves.", host)
	}

	if len(b.bypasses) > 0 {
		routes := protoyaml.Section{
			Key:     "routes",
			Comment: "Put these before that host's routes, with your clusters in place of origin and origin-grpc.",
		}
		for _, route := range b.bypassRoutes(b.opts.MaxRate.Count > 0) {
			b.validate(route)
			routes.List = append(routes.List, route)
		}
		pieces = append(pieces, routes)
	}
	if len(b.bypasses) > 0 || b.opts.minorVersion() == 36 {
		runtime := b.runtime()
		b.validate(runtime)
		add("layered_runtime", "Merge this into the bootstrap.", runtime)
	}

	// These come last, since their pages are long.
	mappers := protoyaml.Section{Key: "mappers", Comment: "Add these to the connection manager's local_reply_config, after your own."}
	for _, mapper := range b.guestReplies() {
		b.validate(mapper)
		mappers.List = append(mappers.List, mapper)
	}
	if len(mappers.List) == 0 {
		return pieces
	}
	return append(pieces, mappers)
}
