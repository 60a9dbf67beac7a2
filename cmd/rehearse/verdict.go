package main

import "strings"

// A verdict is what a check, a threshold or a whole rehearsal came to.
type verdict string

const (
	pass verdict = "passed"
	fail verdict = "failed"
	// unknown says that the harness cannot tell. It ends a rehearsal as a failure does.
	unknown verdict = "unknown"
)

// Word is in capitals for a verdict that needs attention.
func (v verdict) Word() string {
	if v == pass {
		return string(v)
	}
	return strings.ToUpper(string(v))
}

// verdictOf takes whether a claim holds at the worst that the answers allow, and at the best.
func verdictOf(atWorst, atBest bool) verdict {
	switch {
	case atWorst:
		return pass
	case atBest:
		return unknown
	}
	return fail
}

// and returns the verdict on two claims together.
func (v verdict) and(other verdict) verdict {
	if v == pass || other == fail {
		return other
	}
	return v
}

// judge gives a result its checks, its thresholds and its verdict. guard is nil for a load without a room.
func (r *result) judge(t thresholds, guard *guardProbe) {
	r.Checks, r.Thresholds, r.Verdict = r.check(t, guard), t.judge(r), pass
	for _, c := range r.Checks {
		r.Verdict = r.Verdict.and(c.Verdict)
	}
	for _, t := range r.Thresholds {
		r.Verdict = r.Verdict.and(t.Verdict)
	}
}

// Conclusion is the verdict as a sentence.
func (r *result) Conclusion() string {
	switch {
	case r.Interrupted:
		return "The rehearsal was INTERRUPTED. Its figures are only of what had ended by then."
	case r.Verdict == fail:
		return "The rehearsal FAILED."
	case r.Verdict == unknown:
		return "The rehearsal DID NOT PASS, since a result is unknown."
	case len(r.Thresholds) == 0:
		return "The checks passed. No threshold was given, so errors, latency and fetches were not judged."
	}
	return "The rehearsal passed."
}
