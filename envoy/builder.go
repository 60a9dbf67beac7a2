package envoy

import (
	"fmt"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"seawall/internal/config"
)

// A builder makes the messages of one configuration. It keeps the first error, so
// that its methods can be nested like the messages that they return.
type builder struct {
	settings
	opts          Options
	bypasses      []bypass
	replay        config.URL
	sidecarHasTLS bool
	relays        bool        // Envoy fetches large hits from the sidecar
	smallWindow   bool        // a client's HTTP/2 stream has a window that is smaller than bufferLimit
	raisesBuffer  bool        // the virtual host sets bufferLimit despite that window
	moduleMemory  config.Size // the module's share of MaxMemory
	err           error
}

func newBuilder(file *config.File, opts Options) (*builder, error) {
	opts = opts.withDefaults(file)
	if err := opts.check(file); err != nil {
		return nil, err
	}
	bypasses, err := bypassesOf(file)
	if err != nil {
		return nil, err
	}
	return &builder{
		settings: settingsFor(file), opts: opts, bypasses: bypasses, sidecarHasTLS: file.GRPCTLS != nil, moduleMemory: opts.moduleMemory(file),
		replay: file.Cache.Replay,
	}, nil
}

// A message is any of go-control-plane's types.
type message interface {
	proto.Message
	Validate() error
}

// validate checks a message by the rules that Envoy declares for its fields.
func (b *builder) validate(m message) {
	if err := m.Validate(); err != nil {
		b.fail(fmt.Errorf("the configuration is not valid for Envoy: %w", err))
	}
}

// pack validates an extension's configuration and wraps it in an Any. The Validate
// method of the message around it does not look inside an Any.
func (b *builder) pack(m message) *anypb.Any {
	b.validate(m)
	packed, err := anypb.New(m)
	b.fail(err)
	return packed
}

// fail keeps err, which may be nil, unless there is an earlier error.
func (b *builder) fail(err error) {
	if b.err == nil {
		b.err = err
	}
}
