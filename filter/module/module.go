// Package module runs the request path inside Envoy, as the HTTP filter of a dynamic module. It
// translates between Envoy's events and the core, and decides nothing. The C side is in
// cmd/libseawall, which gives each stream a Host.
//
// Envoy calls a Stream on one of its workers, which serves thousands of other requests and must
// never wait. So a request that needs no wait is decided there and then. One that must wait lends
// its exchange to a goroutine, which posts the decision back to the worker.
//
// stream.go has that hand-over, request.go and response.go have Envoy's events, and reply.go
// has our own answers. life.go has what changes when Envoy restarts or stops.
package module

import (
	"context"
	"sync"
	"sync/atomic"

	"seawall/filter"
	"seawall/filter/internal/pace"
)

// Options configure a Module. Filter and Budget are required.
type Options struct {
	Filter *filter.Filter
	Budget *filter.HoldBudget
	// Edge says that Envoy has the routes that envoy-config prints. A held request is then routed anew.
	Edge bool
	// Standby holds every request until Serve is called.
	Standby bool
}

// A Module begins the streams of all of Envoy's workers.
type Module struct {
	Options
	pacer  *pace.Pacer
	pieces sync.Pool // of *[]byte, each for one piece of a response at a time

	mode       atomic.Int32
	standby    context.Context // ends when the mode is no longer standingBy
	endStandby context.CancelFunc

	streams atomic.Int64 // those that Envoy still tells us about
	waited  atomic.Int64 // those of them that have had to wait, and that Close waits for
}

// New returns a Module.
func New(opts Options) *Module {
	m := &Module{Options: opts, pacer: pace.New()}
	m.pieces.New = func() any { return new([]byte) }
	m.standby, m.endStandby = context.WithCancel(context.Background())
	if !opts.Standby {
		m.Serve()
	}
	return m
}

// Streams returns the number of streams that are kept in memory.
func (m *Module) Streams() int64 { return m.streams.Load() }
