package main

import (
	"net/http"
	"testing"
)

func TestFailuresThatEnvoyNamesAreErrors(t *testing.T) {
	for reason, want := range map[string]outcome{
		"overloaded":          {refused, "overloaded"},
		"sidecar_unavailable": {failed, "503"},
		"origin_unreachable":  {failed, "503"},
		"outcome_unknown":     {failed, "503"},
	} {
		if got := outcomeOf(http.StatusServiceUnavailable, http.Header{"Seawall-Reason": {reason}}); got != want {
			t.Errorf("%s counts as %v, want %v", reason, got, want)
		}
	}
}
