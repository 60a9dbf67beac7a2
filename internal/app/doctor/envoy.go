package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"seawall/internal/config"
	"seawall/internal/probe"
	"seawall/internal/web"
)

const proofInvalid = "proof_invalid"

// checkFilter finds out whether Seawall is in the path, and by which front end.
func (e *examination) checkFilter(ctx context.Context) (reply, bool) {
	const check = "filter"
	r := e.send(ctx, request{})
	e.module = r.Replica.Module
	answer, answered := errors.AsType[unexpectedAnswer](r.err)
	switch jobs := e.File.JobsForExtProc(); {
	case answer.reason == proofInvalid:
		e.fail(check, "Run the doctor with the file, keys and admin token that the replicas have, on a clock within an hour of theirs.",
			"the replica shares no secret with this file")
	case answered:
		e.fail(check, "See that Envoy's filter covers this host and /.seawall/. With a sidecar, see that it is up, and that the filter sends request headers. "+
			"If the edge wants a login, give it with --header.", "%v", r.err)
	case r.err != nil:
		e.fail(check, "Give --url as visitors reach the edge, and --ca-file for a private authority.", "the edge cannot be reached: %v", r.err)
	case !r.ExtAuthz && e.module:
		e.pass(check, "Envoy runs Seawall as a module")
	case !r.ExtAuthz:
		e.pass(check, "Envoy calls the sidecar through ext_proc")
	default:
		e.skipAuthz = true
		both := e.send(ctx, request{})
		e.skipAuthz = both.err == nil
		if e.skipAuthz {
			e.module = both.Replica.Module
			e.checkBothFilters(both)
			return both, true
		}
		if len(jobs) > 0 {
			e.fail(check, "Add the ext_proc filter that `extproc envoy-config --pieces` prints.",
				"Envoy calls the sidecar only through ext_authz, which cannot do these jobs: %s", strings.Join(jobs, ", "))
		} else {
			e.pass(check, "Envoy calls the sidecar through ext_authz")
		}
	}
	return r, r.err == nil
}

func (e *examination) checkBothFilters(r reply) {
	if e.module {
		e.fail("filter", "Remove the ext_authz filter, since the module does all that it does.",
			"Envoy runs the module and also calls Seawall through ext_authz, so each request is charged twice")
		return
	}
	if r.Charged {
		e.pass("filter", "Envoy calls the sidecar through ext_authz and ext_proc, and each request is charged once")
		return
	}
	e.fail("filter", "Add envoy.filters.http.ext_authz to metadata_options.forwarding_namespaces.untyped of the ext_proc filter.",
		"Envoy calls the sidecar through ext_authz and ext_proc, and each request is charged twice")
}

func (e *examination) checkBodyFormat(r reply) {
	if r.body == probe.Sample && r.header.Get("Content-Type") == probe.SampleType {
		e.pass("body format", "%s's answers arrive unchanged", e.frontEnd())
		return
	}
	e.fail("body format", `Remove body_format from local_reply_config, `+
		`or put first the mapper under "With local_reply_config" in docs/cache.md.`,
		"a local reply is rewritten, as every cache hit would be: it came as %q, of type %q", r.body, r.header.Get("Content-Type"))
}

// checkMutationRules checks that Envoy lets the sidecar replace the client address of its own
// requests, such as background refreshes.
func (e *examination) checkMutationRules(r reply) {
	const check = "replay"
	switch {
	case e.File.Cache.Replay == "":
	case r.header.Get(probe.ReservedHeader) == probe.Marker:
		e.pass(check, "the sidecar can give its own requests a stranger's address")
	default:
		e.fail(check, "Give the filter the mutation_rules that `extproc envoy-config --pieces` prints.",
			"the sidecar cannot set %s, so an origin that reads it may take a refresh for a local request", probe.ReservedHeader)
	}
}

// largestBody returns the size of the largest write that any route buffers, or else 1.
func (e *examination) largestBody() int {
	size := 1
	for _, route := range e.File.Routes {
		if route.Buffer != nil {
			size = max(size, int(route.Buffer.MaxBody))
		}
	}
	return size
}

// checkBody sends the module a body. It makes room for that itself, but something before it may not.
func (e *examination) checkBody(ctx context.Context) {
	const check, fix = "body", "Raise the limit of whatever buffers or refuses a body before the module, such as max_request_bytes of a buffer filter."
	size := e.largestBody()
	switch r := e.send(ctx, request{body: size}); {
	case r.err != nil:
		e.fail(check, fix, "a body of %d bytes did not reach the module, so large writes are refused: %v", size, r.err)
	case r.BodyBytes < size:
		e.fail(check, fix, "the module got %d bytes of a body of %d", r.BodyBytes, size)
	default:
		e.pass(check, "the module gets a body as large as any route takes")
	}
}

// checkOverridesAndMetadata sends a body. The sidecar asks for it, and at the same
// time sets metadata, which Envoy should copy to whatever answer follows.
func (e *examination) checkOverridesAndMetadata(ctx context.Context) {
	size := e.largestBody()
	r := e.send(ctx, request{body: size})
	const check = "mode override"
	switch {
	case r.err != nil:
		e.fail(check, "Set allow_mode_override: true on the filter, "+
			"and leave out allowed_override_modes and send_body_without_waiting_for_header_response.",
			"Envoy did not show the body that was asked for, so nothing is cached and buffered writes reach the origin: %v", r.err)
	case r.BodyBytes < size:
		e.fail(check, "Raise per_connection_buffer_limit_bytes on the listener, "+
			"and initial_stream_window_size for HTTP/2, to 1 MiB. Leave request_body_mode at NONE.",
			"Envoy showed %d bytes of a body of %d, so large writes are refused", r.BodyBytes, size)
	default:
		e.pass(check, "Envoy shows a body when it is asked to, as large as any route takes")
	}

	e.checkMetadata(r)
}

func (e *examination) checkMetadata(r reply) {
	const check, fix = "metadata", "Add seawall to metadata_options.receiving_namespaces.untyped of the filter, and give the route configuration " +
		"the response_headers_to_add that `extproc envoy-config --pieces` prints."
	missing := slices.DeleteFunc(web.Appended(), func(name string) bool {
		return strings.Contains(strings.Join(r.header.Values(name), ","), probe.Marker)
	})
	switch {
	case len(missing) > 0:
		e.fail(check, fix, "forwarded responses lack %s", strings.Join(missing, ", "))
	case r.header.Get(web.CDNCacheControl) != "no-store" && slices.ContainsFunc(e.File.Routes, (*config.Route).HasRoom):
		e.fail(check, fix, "forwarded responses keep the origin's CDN-Cache-Control, so a CDN may serve an entrance in place of the line")
	default:
		e.pass(check, "headers reach responses through dynamic metadata")
	}
}

// checkTimeout holds one request for as long as any may be held.
func (e *examination) checkTimeout(ctx context.Context) bool {
	const check = "timeout"
	hold := e.File.LongestHold() + time.Second // a poll may wait for Redis
	r := e.send(ctx, request{hold: hold})
	if r.err != nil {
		setting := e.either("the filter's message_timeout (timeout, for ext_authz)", "Envoy's stream_idle_timeout, and the idle_timeout of a route,")
		e.fail(check, fmt.Sprintf("Set %s to at least %v, and likewise any timeout of a proxy in front.", setting, hold+4*time.Second),
			"a request that was to be held for %v was let go after %v: %v", hold, r.ended.Sub(r.sent).Round(time.Millisecond), r.err)
		return false
	}
	e.pass(check, "a request can be held for %v", hold)
	return true
}

// checkBreakers holds more requests than Envoy's default of 1,024 allows.
func (e *examination) checkBreakers(ctx context.Context) {
	const check = "circuit breaker"
	needed := int(int64(e.File.Cache.MaxWaiters) + e.File.MostHeld())
	if e.File.LongestHold() == 0 || e.Streams == 0 {
		return
	}
	replies := make([]reply, min(e.Streams, needed))
	// While these requests saturate a circuit breaker, real visitors fail too. So the first
	// failure cancels them all.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var sending sync.WaitGroup
	for i := range replies {
		sending.Go(func() {
			replies[i] = e.send(ctx, request{hold: min(e.File.LongestHold(), 5*time.Second)})
			if replies[i].err != nil {
				cancel()
			}
		})
	}
	sending.Wait()

	var most, failed int
	var failure error
	for _, r := range replies {
		most = max(most, r.Held)
		if r.err != nil && !errors.Is(r.err, context.Canceled) {
			failed, failure = failed+1, r.err
		}
	}
	switch {
	case failed > 0:
		setting := e.either("max_requests and max_pending_requests of the sidecar's cluster", "Envoy's limits on its clients' connections")
		e.fail(check, fmt.Sprintf("Raise %s well above %d, and any limit on connections in front.", setting, needed),
			"at least %d of %d requests could not be held: %v", failed, len(replies), failure)
	case most < needed:
		e.pass(check, "one replica held %d requests at once; the file allows %d, which a higher --streams would try", most, needed)
	default:
		e.pass(check, "one replica held %d requests at once", most)
	}
}
