package main

import (
	"net/http"
	"testing"
)

func TestOnlyProtectionCountsAsARefusal(t *testing.T) {
	for _, c := range []struct {
		status int
		reason string
		want   kind
	}{
		{503, "overloaded", refused},
		{503, "line_full", refused},
		{429, "rate_limited", refused},
		{303, "token_missing", refused},
		{503, "sidecar_unavailable", failed},
		{503, "origin_unreachable", failed},
		{504, "outcome_unknown", failed},
		{503, "origin_failing", failed},
		{503, "wait_expired", failed},
		{503, "write_not_stored", failed},
		{503, "internal_error", failed},
		{404, "not_found", failed},
		{421, "unknown_host", failed},
	} {
		if got := outcomeOf(c.status, http.Header{"Seawall-Reason": {c.reason}}); got != (outcome{c.want, c.reason}) {
			t.Errorf("%s counts as %v, want %v", c.reason, got, c.want)
		}
	}
}
