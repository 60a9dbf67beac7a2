package filter

import (
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"seawall/internal/web"
)

// A refusal is one of a closed list. Its reason is the Seawall-Reason header,
// the metric's label and the log's field.
type refusal struct {
	reason string
	status int
	detail string
}

// The list of refusals. Nothing changes them.
var (
	ambiguousPath = refusal{"ambiguous_path", http.StatusBadRequest,
		"This path can be read in more than one way. Send it in its plain form."}
	pathTooLong = refusal{"path_too_long", http.StatusRequestURITooLong,
		"A path that holds escapes, parameters or dot segments may have at most 4096 bytes."}
	unknownHost = refusal{"unknown_host", http.StatusMisdirectedRequest,
		"This path is not served under this host name."}
	notFound = refusal{"not_found", http.StatusNotFound,
		"There is nothing at this path."}
	wrongMethod = refusal{"wrong_method", http.StatusMethodNotAllowed,
		"This path takes only the methods that Allow names."}

	proofInvalid = refusal{"proof_invalid", http.StatusForbidden,
		"This path answers only extproc doctor, run with this replica's keys or admin token."}

	tokenMissing = refusal{"token_missing", http.StatusForbidden,
		"This request needs a token from the waiting room, and was not processed."}
	tokenInvalid = refusal{"token_invalid", http.StatusForbidden,
		"The token is not valid for this waiting room."}
	tokenExpired = refusal{"token_expired", http.StatusForbidden,
		"The token has expired. The request was not processed."}
	tokenEnded = refusal{"token_ended", http.StatusForbidden,
		"The session has ended. The request was not processed."}
	keysUnavailable = refusal{"keys_unavailable", http.StatusServiceUnavailable,
		"Tokens cannot be checked just now. Try again with the same one."}

	loginRequired = refusal{"login_required", http.StatusUnauthorized,
		"This line gives places only to those who are logged in."}
	tooManyJoins = refusal{"too_many_joins", http.StatusTooManyRequests,
		"Too many have joined from this address. Poll again with the same ticket."}
	lineFull = refusal{"line_full", http.StatusServiceUnavailable,
		"The line is full. Try again later."}

	// Only a browser gets these, as pages.
	inLine          = refusal{"queued", http.StatusTooManyRequests, ""}
	roomClosed      = refusal{"closed", http.StatusForbidden, ""}
	cookiesRequired = refusal{"cookies_required", http.StatusForbidden, ""}

	rateLimited = refusal{"rate_limited", http.StatusTooManyRequests,
		"Too many requests. Wait for as long as Retry-After says."}
	limitsUnavailable = refusal{"limits_unavailable", http.StatusServiceUnavailable,
		"The request's limits cannot be checked just now. It was not processed."}

	tooManyWaiters = refusal{"too_many_waiters", http.StatusServiceUnavailable,
		"Too many requests are waiting for the origin."}
	waitExpired = refusal{"wait_expired", http.StatusServiceUnavailable,
		"The origin did not answer in time."}
	originFailing = refusal{"origin_failing", http.StatusServiceUnavailable,
		"The origin keeps failing."}
	originBusy = refusal{"origin_busy", http.StatusServiceUnavailable,
		"The origin is busy with other requests. This one was not processed."}
	notCached = refusal{"not_cached", http.StatusGatewayTimeout,
		"The request is marked only-if-cached, and no stored response answers it."}

	noPod = refusal{"no_pod", http.StatusServiceUnavailable,
		"The service is starting, and was not ready in time. The request was not processed."}
	tooManyHeld = refusal{"too_many_held", http.StatusServiceUnavailable,
		"The service is starting, and too many requests are waiting for it. This one was not processed."}

	keyInvalid = refusal{"key_invalid", http.StatusBadRequest,
		"Send at most one Idempotency-Key, of 1 to 255 printable ASCII characters."}
	keyReused = refusal{"key_reused", http.StatusUnprocessableEntity,
		"This Idempotency-Key belongs to a request with another method, URL or body. This one was not stored."}
	notBufferable = refusal{"not_bufferable", http.StatusBadRequest,
		"This path stores plain writes, and takes no gRPC call, upgrade or tunnel."}
	bodyTooLarge = refusal{"body_too_large", http.StatusRequestEntityTooLarge,
		"The body is larger than this path takes. The write was not stored."}
	bodyNotWhole = refusal{"body_not_whole", http.StatusRequestEntityTooLarge,
		"The body is larger than the proxy's buffer, or has trailers and no Content-Length. The write was not stored."}
	bodyTimeout = refusal{"body_timeout", http.StatusRequestTimeout,
		"The body did not arrive within 30 seconds. The write was not stored."}
	bufferFull = refusal{"buffer_full", http.StatusServiceUnavailable,
		"Too many writes are waiting. This one was not stored."}
	writeNotStored = refusal{"write_not_stored", http.StatusServiceUnavailable,
		"The write was not stored. It is safe to send it again."}
	writeUnknown = refusal{"write_unknown", http.StatusServiceUnavailable,
		"Whether the write was stored is unknown: retry with the same key in Idempotency-Key."}
	writeLoop = refusal{"write_loop", http.StatusLoopDetected,
		"This write comes from a drain, whose url must name the origin and not the edge."}
	needsExtProc = refusal{"needs_ext_proc", http.StatusNotImplemented,
		"This path stores writes, which the proxy is not set up for. The write was not stored."}

	shuttingDown = refusal{"shutting_down", http.StatusServiceUnavailable,
		"This replica is shutting down. The request was not processed."}
	internalError = refusal{"internal_error", http.StatusServiceUnavailable,
		"The request could not be checked, and was not processed."}
)

// A problem is the body of a refusal (RFC 9457). It never quotes the request.
type problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
	Reason string `json:"reason"`

	Room       string   `json:"room,omitempty"`
	PollURL    string   `json:"poll_url,omitempty"`
	Violated   []string `json:"violated-policies,omitempty"`
	Outcome    string   `json:"outcome,omitempty"`
	MaxBytes   int64    `json:"max_bytes,omitempty"`
	RetryAfter int64    `json:"retry_after,omitempty"`
}

// refuse answers with a refusal. p holds the members that are particular to it.
func (x *Exchange) refuse(r *refusal, p problem) Decision {
	p.Title, p.Status, p.Detail, p.Reason = http.StatusText(r.status), r.status, r.detail, r.reason
	if r.status == http.StatusServiceUnavailable {
		p.RetryAfter = max(p.RetryAfter, 1)
	}
	body, _ := json.Marshal(p) // strings and numbers cannot fail
	d := x.answer(r.status, "application/problem+json", body)
	d.Reason = r.reason
	d.Reply.Header.Add("seawall-reason", r.reason)
	if p.RetryAfter > 0 {
		d.Reply.Header.Add("retry-after", strconv.FormatInt(p.RetryAfter, 10))
	}
	return d
}

// answer makes a reply of our own, which no cache may keep.
func (x *Exchange) answer(status int, contentType string, body []byte) Decision {
	header := make(web.Header, 0, 12)
	if contentType != "" {
		header.Add("content-type", contentType)
	}
	header.Add("cache-control", "no-store")
	x.policy.addCORS(&header, x.req)
	header = append(append(header, x.extra...), x.personal...)
	return Decision{Reply: &web.Response{Status: status, Header: header, Body: body}}
}

// seconds rounds up, so that a client never comes back too soon.
func seconds(d time.Duration) int64 {
	return int64((d + time.Second - 1) / time.Second)
}
