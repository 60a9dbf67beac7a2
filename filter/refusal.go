package filter

import (
	"net/http"

	"seawall/internal/page"
)

// A refusal is one of a closed list. Its reason is the Seawall-Reason header,
// the metric's label and the log's field.
type refusal struct {
	reason string
	status int
	topic  page.Topic // what a person is told
	detail string     // what an app is told
}

// The list of refusals. Nothing changes them.
var (
	ambiguousPath = refusal{"ambiguous_path", http.StatusBadRequest, page.BadRequest,
		"This path can be read in more than one way. Send it in its plain form."}
	pathTooLong = refusal{"path_too_long", http.StatusRequestURITooLong, page.BadRequest,
		"A path that holds escapes, parameters or dot segments may have at most 4096 bytes."}
	unknownHost = refusal{"unknown_host", http.StatusMisdirectedRequest, page.NotFound,
		"This path is not served under this host name."}
	notFound = refusal{"not_found", http.StatusNotFound, page.NotFound,
		"There is nothing at this path."}
	wrongMethod = refusal{"wrong_method", http.StatusMethodNotAllowed, page.BadRequest,
		"This path takes only the methods that Allow names."}

	nextInvalid = refusal{"next_invalid", http.StatusBadRequest, page.BadRequest,
		"The parameter next must be a path on this site, escaped, and of at most 8192 bytes."}
	crossSite = refusal{"cross_site", http.StatusForbidden, page.BadRequest,
		"Another site cannot end a visitor's session."}

	proofInvalid = refusal{"proof_invalid", http.StatusForbidden, page.NotFound,
		"This path answers only extproc doctor, run with this replica's keys or admin token."}

	tokenMissing = refusal{"token_missing", http.StatusForbidden, page.NoEntry,
		"This request needs a token from the waiting room, and was not processed."}
	tokenInvalid = refusal{"token_invalid", http.StatusForbidden, page.NoEntry,
		"The token is not valid for this waiting room."}
	tokenExpired = refusal{"token_expired", http.StatusForbidden, page.NoEntry,
		"The token has expired. The request was not processed."}
	tokenEnded = refusal{"token_ended", http.StatusForbidden, page.NoEntry,
		"The session has already ended, so this request went no further. An order that was sent before it may have gone through."}
	keysUnavailable = refusal{"keys_unavailable", http.StatusServiceUnavailable, page.Unavailable,
		"Tokens cannot be checked just now. Try again with the same one."}
	roomUnavailable = refusal{"room_unavailable", http.StatusServiceUnavailable, page.Unavailable,
		"The waiting room cannot be reached just now. The request was not processed. Try again with the same ticket."}

	loginRequired = refusal{"login_required", http.StatusUnauthorized, page.NoEntry,
		"This line gives places only to those who are logged in."}
	tooManyJoins = refusal{"too_many_joins", http.StatusTooManyRequests, page.Limited,
		"Too many have joined from this address. Poll again with the same ticket."}
	lineFull = refusal{"line_full", http.StatusServiceUnavailable, page.Overloaded,
		"The line is full. Try again later."}

	codeInvalid = refusal{"code_invalid", http.StatusForbidden, page.NoEntry,
		"This code is not known, or has been used. Any place that the ticket had is kept."}
	codeRequired = refusal{"code_required", http.StatusForbidden, page.NoEntry,
		"This line gives places only for a code. Send one in Seawall-Code."}
	tooManyCodes = refusal{"too_many_codes", http.StatusTooManyRequests, page.Limited,
		"Too many wrong codes have come from this address, so this one was not looked at. Send it again after Retry-After."}
	challengeUnavailable = refusal{"challenge_unavailable", http.StatusServiceUnavailable, page.Unavailable,
		"The answer to the challenge cannot be checked just now. Poll again with the same ticket."}

	// Only a browser gets these, as pages.
	inLine          = refusal{"queued", http.StatusTooManyRequests, page.NoEntry, ""}
	roomClosed      = refusal{"closed", http.StatusForbidden, page.NoEntry, ""}
	cookiesRequired = refusal{"cookies_required", http.StatusForbidden, page.NoEntry, ""}

	rateLimited = refusal{"rate_limited", http.StatusTooManyRequests, page.Limited,
		"Too many requests. Wait for as long as Retry-After says."}
	limitsUnavailable = refusal{"limits_unavailable", http.StatusServiceUnavailable, page.Unavailable,
		"The request's limits cannot be checked just now. It was not processed."}

	overloaded = refusal{"overloaded", http.StatusServiceUnavailable, page.Overloaded,
		"The site is too busy. The request was not processed."}
	tooManyWaiters = refusal{"too_many_waiters", http.StatusServiceUnavailable, page.Overloaded,
		"Too many requests are waiting for the origin."}
	waitExpired = refusal{"wait_expired", http.StatusServiceUnavailable, page.Failing,
		"The origin did not answer in time."}
	originFailing = refusal{"origin_failing", http.StatusServiceUnavailable, page.Failing,
		"The origin keeps failing."}
	originBusy = refusal{"origin_busy", http.StatusServiceUnavailable, page.Overloaded,
		"The origin is busy with other requests. This one was not processed."}
	notCached = refusal{"not_cached", http.StatusGatewayTimeout, page.Unavailable,
		"The request is marked only-if-cached, and no stored response answers it."}

	noPod = refusal{"no_pod", http.StatusServiceUnavailable, page.Starting,
		"The service is starting, and was not ready in time. The request was not processed."}
	tooManyHeld = refusal{"too_many_held", http.StatusServiceUnavailable, page.Starting,
		"The service is starting, and too many requests are waiting for it. This one was not processed."}

	keyInvalid = refusal{"key_invalid", http.StatusBadRequest, page.BadRequest,
		"Send at most one Idempotency-Key, of 1 to 255 printable ASCII characters."}
	keyReused = refusal{"key_reused", http.StatusUnprocessableEntity, page.BadRequest,
		"This Idempotency-Key belongs to a request with another method, URL or body. This one was not stored."}
	notBufferable = refusal{"not_bufferable", http.StatusBadRequest, page.BadRequest,
		"This path stores plain writes, and takes no gRPC call, upgrade or tunnel."}
	bodyTooLarge = refusal{"body_too_large", http.StatusRequestEntityTooLarge, page.TooLarge,
		"The body is larger than this path takes. The write was not stored."}
	bodyNotWhole = refusal{"body_not_whole", http.StatusRequestEntityTooLarge, page.TooLarge,
		"The body is larger than the proxy's buffer, or has trailers and no Content-Length. The write was not stored."}
	bodyTimeout = refusal{"body_timeout", http.StatusRequestTimeout, page.BadRequest,
		"The body did not arrive within 30 seconds. The write was not stored."}
	bufferFull = refusal{"buffer_full", http.StatusServiceUnavailable, page.Overloaded,
		"Too many writes are waiting. This one was not stored."}
	writeNotStored = refusal{"write_not_stored", http.StatusServiceUnavailable, page.Unavailable,
		"The write was not stored. It is safe to send it again."}
	writeUnknown = refusal{"write_unknown", http.StatusServiceUnavailable, page.InDoubt,
		"Whether the write was stored is unknown: retry with the same key in Idempotency-Key."}
	writeLoop = refusal{"write_loop", http.StatusLoopDetected, page.Unavailable,
		"This write comes from a drain, whose url must name the origin and not the edge."}
	needsExtProc = refusal{"needs_ext_proc", http.StatusNotImplemented, page.Unavailable,
		"This path stores writes, which the proxy is not set up for. The write was not stored."}

	notTheSender = refusal{"not_the_sender", http.StatusForbidden, page.NoEntry,
		"Only the write's sender is given the origin's response. Send the credential, the token or the cookies that the write had."}
	responseNotKept = refusal{"response_not_kept", http.StatusGone, page.NotFound,
		"The origin's response to this write is not kept. The outcome says how the write ended."}
	responseUnavailable = refusal{"response_unavailable", http.StatusServiceUnavailable, page.Unavailable,
		"The origin's response cannot be read just now. Ask again, and do not repeat the write."}
	writeInDoubt = refusal{"write_in_doubt", http.StatusBadGateway, page.InDoubt,
		"The origin may or may not have processed this write, and it will not be sent again. Check before you repeat it."}

	shuttingDown = refusal{"shutting_down", http.StatusServiceUnavailable, page.Unavailable,
		"This replica is shutting down. The request was not processed."}
	internalError = refusal{"internal_error", http.StatusServiceUnavailable, page.Unavailable,
		"Seawall has failed. The request may or may not have been processed."}
)
