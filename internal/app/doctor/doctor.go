// Package doctor examines a running edge from outside. It sends requests through
// Envoy to an endpoint of Seawall, and compares what each end saw.
package doctor

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"

	"seawall/internal/config"
	"seawall/internal/probe"
	"seawall/internal/web"
)

// Options say what is examined.
type Options struct {
	File *config.File
	// URL is the edge as visitors reach it.
	URL *url.URL
	// Header is sent with every request, for an edge that wants a login or a Host.
	Header web.Header
	TLS    *tls.Config
	// Client, if valid, is the address that the edge should take this machine for.
	Client netip.Addr
	// Streams is how many requests are held at once, at most.
	Streams int
	// Admins query replicas directly on their admin ports, by a name for each. Other replicas
	// are found by sending probes through the edge.
	Admins map[string]func(context.Context) (probe.Replica, error)
}

// A Finding is the result of one check.
type Finding struct {
	Check string `json:"check"`
	// Detail says what was seen.
	Detail string `json:"detail"`
	// Fix is empty if nothing is wrong.
	Fix string `json:"fix,omitzero"`
}

type examination struct {
	Options
	client *http.Client
	report func(Finding)
	// skipAuthz asks the sidecar's ext_authz filter to let each probe through, so that its
	// ext_proc filter answers.
	skipAuthz bool
	// module says that the first answer came from the module, which needs none of the settings of ext_proc.
	module bool
}

// either returns the words that fit the front end.
func (e *examination) either(forSidecar, forModule string) string {
	if e.module {
		return forModule
	}
	return forSidecar
}

func (e *examination) frontEnd() string { return e.either("the sidecar", "the module") }

// Examine runs each check in turn, and calls report with its finding. It fails only if ctx
// ends.
func Examine(ctx context.Context, opts Options, report func(Finding)) error {
	e := &examination{Options: opts, client: newClient(opts.TLS)}
	e.report = func(f Finding) {
		if ctx.Err() == nil {
			report(f)
		}
	}
	replicas := fleet{}
	var failures []error
	if first, reached := e.checkFilter(ctx); reached {
		e.checkAddress(ctx)
		switch {
		case first.ExtAuthz:
		case e.module:
			e.checkBodyFormat(first)
			e.checkBody(ctx)
		default:
			e.checkBodyFormat(first)
			e.checkMutationRules(first)
			e.checkOverridesAndMetadata(ctx)
		}
		e.checkRoutes(ctx)
		// Envoy frees a breaker a moment after its requests are cancelled, so no request
		// may follow those of checkBreakers.
		failures = e.sampleReplicas(ctx, replicas)
		if e.checkTimeout(ctx) {
			e.checkBreakers(ctx)
		}
	}
	e.checkReplicas(ctx, replicas, failures)
	return ctx.Err()
}

func (e *examination) pass(check, format string, args ...any) {
	e.report(Finding{Check: check, Detail: fmt.Sprintf(format, args...)})
}

// fail reports a check that failed. If one of args is errOverloaded, the advice for that
// replaces fix.
func (e *examination) fail(check, fix, format string, args ...any) {
	if slices.Contains(args, any(errOverloaded)) {
		fix = "Run the doctor while the edge is quiet, and with --streams no higher than Envoy's --max-rate."
	}
	e.report(Finding{Check: check, Detail: fmt.Sprintf(format, args...), Fix: fix})
}
