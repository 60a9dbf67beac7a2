package envoy

import (
	"encoding/json"
	"errors"
	"fmt"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	extensionv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/bootstrap/dynamic_modules/v3"
	modulev3 "github.com/envoyproxy/go-control-plane/envoy/extensions/dynamic_modules/v3"
	filterv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/dynamic_modules/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/structpb"

	"seawall/internal/config"
)

const (
	// moduleName is that of the module's filter and of its bootstrap extension.
	moduleName = "seawall"
	// oldestForModule is the first minor version of Envoy that loads a bootstrap extension by its path.
	oldestForModule = 39
	// moduleMargin is what the module may take beyond cache.memory and kafka.memory.
	moduleMargin = 256 << 20
)

// Module says where Envoy finds Seawall as a dynamic module, and how that is run.
type Module struct {
	// Library is the path of libseawall.so.
	Library string
	ModuleSettings
}

// ModuleSettings are what the module reads from Envoy's configuration, as JSON.
type ModuleSettings struct {
	// Config is the path of the configuration file.
	Config string `json:"config"`
	// Flags are any others of extproc serve.
	Flags []string `json:"flags,omitempty"`

	// Bootstrap sets the rest. Edge says that Envoy has its routes, and MemoryMiB is the module's share of MaxMemory.
	Edge      bool  `json:"edge,omitempty"`
	MemoryMiB int64 `json:"memory_mib,omitempty"`
}

// moduleMemory returns what Envoy's heap must leave to the module, which Envoy does not count.
func (opts Options) moduleMemory(file *config.File) config.Size {
	if opts.Module == nil || opts.MaxMemory == 0 {
		return 0
	}
	return config.Size(file.MemoryBudget() + moduleMargin)
}

func (opts Options) checkModule(file *config.File) error {
	least := opts.moduleMemory(file) + 2*programMemory
	switch {
	case opts.minorVersion() < oldestForModule:
		return fmt.Errorf("the module needs Envoy 1.%d or later, but found %q; an older one can use the sidecar", oldestForModule, opts.Version)
	case isSet(opts.Sidecar) || opts.SidecarCA != "" || opts.SidecarCert != "":
		return errors.New("an Envoy with the module calls no sidecar, so it takes neither its address nor its certificates")
	case opts.MaxMemory > 0 && opts.MaxMemory < least:
		return fmt.Errorf("Envoy and the module need at least %d MiB: %d for cache.memory and kafka.memory, %d for the rest of the module, and %d for Envoy", //nolint:staticcheck // Envoy is a name
			(least+1<<20-1)>>20, file.MemoryBudget()>>20, moduleMargin>>20, 2*programMemory>>20)
	}
	return nil
}

func (b *builder) moduleFilter() *hcmv3.HttpFilter {
	return b.httpFilter(moduleName, &filterv3.DynamicModuleFilter{
		DynamicModuleConfig: b.moduleLibrary(), FilterName: moduleName, FilterConfig: b.moduleSettings(),
	})
}

// moduleExtension tells the module when Envoy is stopping, while that can still send answers.
func (b *builder) moduleExtension() *corev3.TypedExtensionConfig {
	return &corev3.TypedExtensionConfig{Name: "envoy.bootstrap.dynamic_modules", TypedConfig: b.pack(&extensionv3.DynamicModuleBootstrapExtension{
		DynamicModuleConfig: b.moduleLibrary(), ExtensionName: moduleName, ExtensionConfig: b.moduleSettings(),
	})}
}

func (b *builder) moduleLibrary() *modulev3.DynamicModuleConfig {
	file := &corev3.DataSource{Specifier: &corev3.DataSource_Filename{Filename: b.opts.Module.Library}}
	return &modulev3.DynamicModuleConfig{
		Module:     &corev3.AsyncDataSource{Specifier: &corev3.AsyncDataSource_Local{Local: file}},
		DoNotClose: true, // Go's runtime cannot be unloaded.
	}
}

func (b *builder) moduleSettings() *anypb.Any {
	settings, value := b.opts.Module.ModuleSettings, new(structpb.Struct)
	settings.Edge, settings.MemoryMiB = isSet(b.opts.Listen), int64(b.moduleMemory>>20)
	text, _ := json.Marshal(settings) // strings and numbers cannot fail
	b.fail(value.UnmarshalJSON(text))
	packed, err := anypb.New(value)
	b.fail(err)
	return packed
}
