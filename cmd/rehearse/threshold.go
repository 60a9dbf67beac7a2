package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// thresholds are what the user requires of a rehearsal. Zero is a valid limit, so each applies
// only if its flag was given.
type thresholds struct {
	p99             time.Duration
	errors, success percent
	fetches         int
	given           func(flag string) bool
}

// A thresholdResult compares one threshold with what was measured.
type thresholdResult struct {
	Flag     string  `json:"flag"`
	Limit    string  `json:"limit"`
	Measured string  `json:"measured"`
	Verdict  verdict `json:"verdict"`
	Passed   bool    `json:"passed"`
}

func (t thresholds) judge(r *result) []thresholdResult {
	results := []thresholdResult{}
	add := func(flag string, limit, measured any, v verdict) {
		text := fmt.Sprint(measured)
		switch {
		case r.Interrupted:
			text, v = "only a part of the run", unknown
		case r.Harness.HeldBack > 0 && v == pass:
			text, v = text+", under less than the planned load", unknown
		}
		if t.given(flag) {
			results = append(results, thresholdResult{Flag: flag, Limit: fmt.Sprint(limit), Measured: text, Verdict: v, Passed: v == pass})
		}
	}
	p99, fast := t.judgeP99(r)
	add("max-p99", t.p99, p99, fast)
	bad, good, o := r.Errors(), r.Success(), r.Origin
	add("max-errors", t.errors, bad, verdictOf(bad.known && bad.most <= t.errors, bad.least <= t.errors))
	add("min-success", t.success, good, verdictOf(good.known && good.least >= t.success, !good.known || good.most >= t.success))
	add("max-fetches", t.fetches, o, verdictOf(o.AtMost != nil && *o.AtMost <= t.fetches, o.AtLeast <= t.fetches))
	return results
}

// judgeP99 holds the successes to the limit too, since quick refusals and errors would hide how slow they are.
func (t thresholds) judgeP99(r *result) (measured string, _ verdict) {
	if r.Requests.Latency == nil {
		return "no request", unknown
	}
	p99 := r.Requests.Latency.P99
	if r.SuccessLatency != nil {
		p99 = max(p99, r.SuccessLatency.P99)
	}
	switch {
	case p99 > toMillis(t.p99):
		return p99.String(), fail
	case 100*r.Unanswered > r.Unanswered+r.Requests.succeeded():
		// Nobody knows how long these would have taken, and they are enough to set the percentile.
		return fmt.Sprintf("unknown, since %d requests got no answer", r.Unanswered), unknown
	}
	return p99.String(), pass
}

// A percent is a share from 0 to 100, and a flag's value.
type percent float64

func percentOf(part, whole int) percent { return percent(100*part) / percent(max(whole, 1)) }

// String keeps enough digits to tell a rare error from none, and nearly all from all.
func (p percent) String() string {
	scale := 10.0
	if margin := float64(min(p, 100-p)); margin > 0 && margin < 1 {
		scale = math.Pow(10, math.Ceil(-math.Log10(margin))+1)
	}
	return strconv.FormatFloat(math.Round(float64(p)*scale)/scale, 'f', -1, 64) + "%"
}

// Set requires the percent sign, since 0.5 could mean a half or one in two hundred.
func (p *percent) Set(text string) error {
	number, signed := strings.CutSuffix(text, "%")
	if f, err := strconv.ParseFloat(number, 64); signed && err == nil && f >= 0 && f <= 100 {
		*p = percent(f)
		return nil
	}
	return errors.New("it must be from 0% to 100%, with the sign")
}

func (*percent) Type() string { return "percent" }
