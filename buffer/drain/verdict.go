package drain

import (
	"bytes"
	"net/http"
	"strings"
	"time"

	"seawall/buffer/internal/checkpoint"
)

// A verdict is what a try means for its write.
type verdict int

const (
	// accepted means that the origin answered with 2xx or 3xx.
	accepted verdict = iota
	// declined means that the origin works, and has said no to this write, as when a seat is sold.
	declined
	// refused means that the write was not processed, through its own fault or the origin's.
	refused
	// busy means that the write was not processed, and may be later.
	busy
	// doubtful means that the write may have been processed.
	doubtful
	// keyless means that the write could not be opened, and was not sent.
	keyless

	// With an idempotent origin, these two take the place of doubtful.

	// faulted means that the origin failed on the write, which uses up an attempt.
	faulted
	// ambiguous means that no answer came from the application. That uses up an attempt only while other writes succeed.
	ambiguous
)

// A try is what the breaker is told of one attempt.
type try struct {
	verdict    verdict
	status     int // 0 if there was none
	retryAfter time.Duration
	reason     string
	client     string // where the write came from
	attempts   int    // how many the write has
}

// failure returns what a drain that halts on such tries says.
func (t try) failure() checkpoint.Halt {
	switch {
	case t.status != 0:
		return checkpoint.Halt{Cause: checkpoint.Refused, Status: t.status}
	case t.verdict == keyless:
		return checkpoint.Halt{Cause: checkpoint.KeyMissing}
	case t.verdict == busy:
		return checkpoint.Halt{Cause: checkpoint.Unreachable}
	}
	return checkpoint.Halt{Cause: checkpoint.Unanswered}
}

// mayBeProcessed reports whether the origin may have carried the write out.
func (v verdict) mayBeProcessed() bool {
	return v == accepted || v == doubtful || v == faulted || v == ambiguous
}

// classify reads an answer. sentBefore says that an earlier try may still be running at the origin.
func classify(a *answer, idempotent, sentBefore bool) verdict {
	v := classifyOnce(a)
	if a.afterHandler && v != accepted {
		v = doubtful
	}
	switch {
	case !idempotent:
		return v
	case a.status == http.StatusConflict && (sentBefore || a.retryAfter() > 0):
		return faulted // The idempotency key may still be in use, which passes.
	case v != doubtful:
		return v
	case a.status == 0, a.status >= http.StatusBadGateway && a.status <= http.StatusGatewayTimeout:
		return ambiguous
	}
	return faulted
}

func classifyOnce(a *answer) verdict {
	switch a.status {
	case 0:
		if a.sent {
			return doubtful
		}
		return busy
	case http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests:
		return busy
	case http.StatusServiceUnavailable:
		if isUpstreamReset(a.body) {
			return doubtful
		}
		return busy
	case http.StatusUnauthorized, http.StatusForbidden:
		if a.ownToken && a.status == http.StatusUnauthorized {
			return busy // no write is at fault
		}
		if a.expiredToken {
			return declined
		}
	case http.StatusBadRequest:
		// An API finds fault with a write in JSON. A wrong host or port gets a page or plain text.
		if strings.Contains(a.header.Get("content-type"), "json") {
			return declined
		}
	case http.StatusPaymentRequired, http.StatusConflict, http.StatusGone, http.StatusPreconditionFailed,
		http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity:
		return declined
	case http.StatusNotImplemented, http.StatusHTTPVersionNotSupported, http.StatusLoopDetected:
		return refused
	}
	switch {
	case a.misdirected, a.status/100 == 4:
		return refused
	case a.status/100 == 2, a.status/100 == 3:
		return accepted
	}
	return doubtful
}

// isUpstreamReset reports whether a 503 is from an Envoy, as in a service mesh, that had sent the
// request on when the pod's connection broke.
func isUpstreamReset(body []byte) bool {
	_, reason, found := bytes.Cut(body[:min(len(body), 512)], []byte("reset reason: "))
	has := func(text string) bool { return bytes.Contains(reason, []byte(text)) }
	return found && !has("connection failure") && !has("connection timeout") && !has("overflow") && !has("refused stream")
}
