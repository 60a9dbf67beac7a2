package envoy

import (
	"fmt"
	"slices"
	"strings"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"

	"seawall/internal/config"
)

// webOrigins are those of cors.origins, in order, whose scripts may read Envoy's own errors. The
// rules are the sidecar's: a named origin may send credentials, and "*" allows all others without.
//
// The expressions depend on the origins only through list, so the chart can put in its own.
type webOrigins []string

func webOriginsOf(file *config.File) (origins webOrigins) {
	for _, origin := range file.CORS.Origins {
		// These would end an expression, and no site has them in its name.
		if !strings.ContainsAny(string(origin), `'"%`) {
			origins = append(origins, string(origin))
		}
	}
	slices.Sort(origins)
	return slices.Compact(origins)
}

func (o webOrigins) list() string { return "['" + strings.Join(o, "', '") + "']" }

// nameRequest returns the CEL for a request whose origin is listed by its name.
func (o webOrigins) nameRequest() string {
	return "'origin' in request.headers && request.headers['origin'] != '*' && request.headers['origin'] in " + o.list()
}

// allowRequest returns the CEL for a request from an origin that may read the answer.
func (o webOrigins) allowRequest() string {
	return fmt.Sprintf("'origin' in request.headers && (request.headers['origin'] in %s || '*' in %[1]s)", o.list())
}

func (o webOrigins) errorHeaders() []*corev3.HeaderValueOption {
	if len(o) == 0 {
		return nil
	}
	return append(o.permission(), addHeader("access-control-expose-headers", "Retry-After, Seawall-Reason"))
}

// preflightHeaders allow what the browser asks for. The browser must not keep that
// answer, since only the origin knows what it allows once it can be asked again.
func (o webOrigins) preflightHeaders() []*corev3.HeaderValueOption {
	return append(o.permission(),
		addHeader("access-control-allow-methods", "%REQ(access-control-request-method)%"),
		addHeader("access-control-allow-headers", "%REQ(access-control-request-headers)%"),
		addHeader("access-control-max-age", "0"),
		addHeader("cache-control", "no-store"),
	)
}

// permission returns the headers that say who may read. Envoy leaves out one whose value is empty.
func (o webOrigins) permission() []*corev3.HeaderValueOption {
	reader := addHeader("access-control-allow-origin",
		"%CEL("+o.nameRequest()+" ? request.headers['origin'] : '*' in "+o.list()+" ? '*' : '')%")
	credentials := addHeader("access-control-allow-credentials", "%CEL("+o.nameRequest()+" ? 'true' : '')%")
	// An operator's routes may add these too, and a browser refuses a response that has one twice.
	reader.AppendAction, credentials.AppendAction = corev3.HeaderValueOption_ADD_IF_ABSENT, corev3.HeaderValueOption_ADD_IF_ABSENT
	return []*corev3.HeaderValueOption{addHeader("vary", "Origin"), reader, credentials}
}
