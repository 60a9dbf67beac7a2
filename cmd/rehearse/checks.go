package main

import (
	"cmp"
	"fmt"
	"slices"
)

// A check is a condition without which a rehearsal's figures would mislead. It needs no flag.
type check struct {
	Name    string  `json:"name"`
	Verdict verdict `json:"verdict"`
	Message string  `json:"message"`
}

func (r *result) check(t thresholds, guard *guardProbe) []check {
	checks := []check{r.checkLoad()}
	if guard != nil {
		checks = append(checks, guard.check())
	}
	if r.Interrupted {
		return checks // The others are about a whole run.
	}
	if r.Line != nil {
		checks = append(checks, r.checkLine(), r.checkTokens())
	}
	if !t.given("min-success") {
		checks = append(checks, r.checkSuccess())
	}
	if r.Scenario == "stampede" && t.fetches > 0 {
		checks = append(checks, r.checkCold())
	}
	return checks
}

func (r *result) checkLoad() check {
	switch {
	case r.Interrupted:
		return check{"load", unknown, fmt.Sprintf("The run was interrupted when %d of %d requests had ended.", r.Requests.Count, r.Planned)}
	case r.Harness.HeldBack > 0:
		return check{"load", unknown, fmt.Sprintf("The harness held back %d requests, so the edge met less than the planned load.", r.Harness.HeldBack)}
	}
	return check{"load", pass, "The harness held back none of the load."}
}

func (r *result) checkLine() check {
	calls := r.Line.Calls
	switch {
	case calls.Kinds[served] > 0:
		return check{"line", pass, "The room's line answered."}
	case calls.count(failed, "not_found") > 0:
		return check{"line", fail, "Seawall has no room with a line by the name in --room."}
	}
	return check{"line", fail, "No poll got a line's answer" + calls.commonest() + "."}
}

// checkTokens leaves out tokens that have expired or ended, since a long --stay or an operator may cause that.
func (r *result) checkTokens() check {
	lost := r.Requests.count(refused, "token_missing") + r.Requests.count(refused, "token_invalid")
	switch {
	case lost > 0:
		return check{"tokens", fail, fmt.Sprintf("%d admitted visitors were refused for their token. "+
			"The path has another room, a proxy drops Seawall-Token, or the replicas' keys differ.", lost)}
	case r.Requests.Count == 0:
		return check{"tokens", unknown, "Nobody was admitted, so no token was tried."}
	}
	return check{"tokens", pass, "No admitted visitor's token was refused as missing or invalid."}
}

func (r *result) checkSuccess() check {
	switch {
	case r.Requests.succeeded() > 0:
		return check{"success", pass, fmt.Sprintf("%d of %d requests succeeded.", r.Requests.succeeded(), r.Requests.Count)}
	case r.Requests.Kinds[redirected] > 0:
		return check{"success", unknown, "No request is known to have succeeded, since a redirect may lead to a login. " +
			"If the shop redirects on success, give --expect-redirect."}
	}
	return check{"success", fail, "No request succeeded" + r.Requests.commonest() + ". If none is meant to, give --min-success 0%."}
}

// checkCold keeps a copy that was there already from passing for a stampede that the cache held off.
func (r *result) checkCold() check {
	if r.Requests.count(cached, "hit") == r.Requests.Count {
		return check{"cold", unknown, "Every answer was a hit, so no stampede took place. Choose a URL that is not yet cached."}
	}
	return check{"cold", pass, "The cache could not answer every request at once."}
}

// commonest names the most frequent outcome, in brackets that follow a clause.
func (t traffic) commonest() string {
	if len(t.Outcomes) == 0 {
		return ""
	}
	o := slices.MaxFunc(t.Outcomes, func(a, b outcomeResult) int { return cmp.Compare(a.Count, b.Count) })
	return fmt.Sprintf(" (%d ended as %s %s)", o.Count, o.Kind, o.Detail)
}
