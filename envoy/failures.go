package envoy

import (
	"fmt"
	"strings"
	"time"

	"seawall/internal/page"
)

// A failure is a kind of error that Envoy answers by itself.
//
// Clients rely on the reason. Every reason but outcome_unknown promises that the request has
// not reached the origin and never will, so a case that is in any doubt belongs under that one.
type failure struct {
	reason string
	// cause is a CEL expression that holds for the failure's local replies. It reads their
	// details, because Envoy sets no response flag for the sidecar, and others too late.
	cause  string
	detail string     // what an app is told
	topic  page.Topic // what a person is told
	// retryAfter is the least time after which a page loads itself again.
	retryAfter time.Duration
}

const (
	unknownOutcome = "outcome_unknown"

	replyDetails = "response.code_details"
	// attempts counts the times that Envoy has tried to send the request to the origin.
	attempts = "int(upstream.request_attempt_count)"

	extProcFailed = replyDetails + ".startsWith('ext_proc_error')"
	sidecarFailed = extProcFailed + " || " + replyDetails + " == 'ext_authz_error'"
	originFailed  = replyDetails + ".startsWith('upstream_') || " +
		replyDetails + " in ['no_healthy_upstream', 'response_timeout', 'stream_idle_timeout']"
	envoyIsFull = replyDetails + " in ['local_rate_limited', 'overload']"
)

func overloaded() failure {
	return failure{"overloaded", envoyIsFull,
		"The site is too busy. The request was not processed.", page.Overloaded, time.Second}
}

// sidecarUnavailable is a failure of the sidecar before Envoy has forwarded the request, and
// before the sidecar can have stored it as a buffered write. Under ext_authz it stores none.
func sidecarUnavailable() failure {
	const (
		onlyReads = "request.method in ['GET', 'HEAD', 'OPTIONS']"
		// The sidecar gets a body only after it has answered the headers, whereas it stores a
		// write without a body at once. A gateway has its own name for the filter's state.
		bodyWithheld = "request.size > 0 && (" + replyDetails + ".contains('reset_before_headers') || " +
			"filter_state['" + extProcName + "'].request_header_call_status != 0)"
	)
	cause := fmt.Sprintf("%s == 'ext_authz_error' || %s && %s == 0 && (%s || %s || %s)",
		replyDetails, extProcFailed, attempts, onlyReads, neverConnected(), bodyWithheld)
	return failure{"sidecar_unavailable", cause,
		"The site cannot take requests just now. The request was not processed.", page.Unavailable, 2 * time.Second}
}

// originUnreachable is a failure to connect at the first attempt. After a retry, the details
// no longer tell what became of the earlier attempts.
func originUnreachable() failure {
	cause := fmt.Sprintf("(%s) && %s <= 1 && (%s)", originFailed, attempts, neverConnected())
	return failure{"origin_unreachable", cause,
		"The site cannot be reached. The request was not processed.", page.Failing, 3 * time.Second}
}

// outcomeUnknown is what remains of a cause after the failures above.
func outcomeUnknown(cause string) failure {
	return failure{unknownOutcome, cause,
		"No answer came. The request may or may not have been processed.", page.Failing, 5 * time.Second}
}

// neverConnected returns the CEL for a request that found no connection. The details of
// a failed call to the sidecar quote those of Envoy's own request to it.
func neverConnected() string {
	var cases []string
	for _, sign := range []string{"no_healthy_upstream", "_connection_failure", "{connection_timeout", "{overflow"} {
		cases = append(cases, replyDetails+".contains('"+sign+"')")
	}
	return strings.Join(cases, " || ")
}

// isCertain reports whether the request is known to have had no effect.
func (f failure) isCertain() bool { return f.reason != unknownOutcome }

// problem returns the body for an app, in the form of the sidecar's refusals, as one of Envoy's formats.
func (f failure) problem() string {
	if !f.isCertain() {
		return fmt.Sprintf(`{"title":"Outcome Unknown","status":%%RESPONSE_CODE%%,"detail":%q,"reason":%q}`, f.detail, f.reason)
	}
	return fmt.Sprintf(`{"title":"Service Unavailable","status":503,"detail":%q,"reason":%q,"retry_after":%.0f}`,
		f.detail, f.reason, f.retryAfter.Seconds())
}

func (f failure) pageForGet() page.Fallback {
	return page.Fallback{Topic: f.topic, RetryAfter: f.retryAfter}
}

func (f failure) pageForForm() page.Fallback {
	if !f.isCertain() {
		return page.Fallback{Topic: page.InDoubt}
	}
	return page.Fallback{Topic: f.topic}
}
