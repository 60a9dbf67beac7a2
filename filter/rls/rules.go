package rls

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"seawall/internal/config"
	"seawall/internal/web"
	"seawall/limiter"
)

// maxDescriptors bounds what one question can make Redis do.
const maxDescriptors = 256

// errBadQuestion marks a question that no rules could answer.
var errBadQuestion = errors.New("bad question")

// A Quota is so many requests in each window of Multiplier units.
type Quota struct {
	Name       string
	Requests   uint32
	Unit       config.Unit
	Multiplier uint32 // 0 means 1
}

// A Descriptor is one part of a question to the rate limit service, and receives
// its part of the answer.
type Descriptor struct {
	Entries  []Entry
	Override *Quota
	Hits     float64 // negative to give some back

	Over      bool
	Quota     Quota // with no Unit, if none applies
	Remaining uint32
	Reset     time.Duration // in whole seconds

	rule   *ruleNode
	key    string
	shadow bool
	// quotaMode says that the descriptor refuses nothing by itself.
	quotaMode bool
	// excused says that it is over, and is reported as within because of its quota mode.
	excused bool
}

// quotas are the rate limit service's rules.
type quotas struct {
	*config.RLS
	domains map[string]*ruleNode
}

func newQuotas(c *config.RLS) *quotas {
	if c == nil {
		return nil
	}
	q := &quotas{RLS: c, domains: map[string]*ruleNode{}}
	for domain, descriptors := range c.Domains {
		q.domains[domain] = newRuleNode(&config.Descriptor{Descriptors: descriptors}, "")
	}
	return q
}

// count answers a question. It fills in the
// descriptors, and returns the verdict and the fields for the client's response.
func (s *Service) count(domain string, descriptors []Descriptor) (allowed bool, header web.Header, err error) {
	q := s.quotas.Load()
	switch {
	case q == nil:
		return false, nil, errors.New("the sidecar's file has no rls.rules")
	case domain == "" || len(descriptors) == 0 || len(descriptors) > maxDescriptors:
		return false, nil, fmt.Errorf("%w: expected a domain, and from 1 to %d descriptors", errBadQuestion, maxDescriptors)
	case q.domains[domain] == nil:
		s.services.Metrics.QuotaChecks.WithLabelValues("-", "-", "unknown_domain").Inc()
		return true, nil, nil
	}
	charges, err := q.charges(domain, descriptors)
	if err != nil {
		return false, nil, err
	}
	// The limiter takes a rule in quota mode for one in shadow, which never fails a call.
	if q.WithoutRedis == config.Refuse && !q.Shadow && slices.ContainsFunc(descriptors, Descriptor.sharesVerdict) && s.services.Limiter.RedisStats().Down {
		return false, nil, errors.New("the fleet's quotas cannot be reached")
	}
	if allowed, err = s.services.Limiter.Take(time.Now(), charges); err != nil {
		return false, nil, err
	}

	unread := charges
	for i := range descriptors {
		if d := &descriptors[i]; d.Quota.Unit != 0 {
			c := &unread[0]
			unread = unread[1:]
			d.Over, d.Remaining, d.Reset = c.Over && !d.shadow, uint32(c.Remaining), time.Duration(web.Seconds(c.Reset))*time.Second
			if d.Over && d.quotaMode && !d.rule.QuotaRefuses {
				d.Over, d.excused = false, true
			}
		}
	}
	outOfQuota := allQuotasOver(descriptors) && !q.Shadow
	allowed = allowed && !outOfQuota
	for i := range descriptors {
		if d := &descriptors[i]; d.Quota.Unit != 0 {
			result := quotaResult(charges[0])
			charges = charges[1:]
			if d.Over && outOfQuota {
				result = "over"
			}
			s.services.Metrics.QuotaChecks.WithLabelValues(strings.ToValidUTF8(domain, "?"), d.label(), result).Inc()
		}
	}
	return allowed, q.header(allowed, descriptors), nil
}

// sharesVerdict reports whether the descriptor is one of those that refuse a call if all are over.
func (d Descriptor) sharesVerdict() bool {
	return d.quotaMode && d.rule.QuotaRefuses && d.Quota.Unit != 0
}

// allQuotasOver reports whether the call has descriptors that share a verdict, and all are over.
func allQuotasOver(descriptors []Descriptor) (over bool) {
	for i := range descriptors {
		if d := &descriptors[i]; d.sharesVerdict() {
			if !d.Over {
				return false
			}
			over = true
		}
	}
	return over
}

// charges finds the quota of each descriptor, and returns a charge for each that
// has one.
func (q *quotas) charges(domain string, descriptors []Descriptor) ([]limiter.Charge, error) {
	var replaced []string
	for i := range descriptors {
		if d := &descriptors[i]; d.match(domain, q.domains[domain]) {
			for _, r := range d.rule.RateLimit.Replaces {
				replaced = append(replaced, r.Name)
			}
		}
	}

	charges := make([]limiter.Charge, 0, len(descriptors))
	for i := range descriptors {
		d := &descriptors[i]
		if slices.Contains(replaced, d.Quota.Name) {
			d.Quota = Quota{}
		}
		if d.Quota.Unit == 0 && d.Override == nil {
			continue
		}
		window := d.Quota.Unit.Length().Seconds() * float64(max(d.Quota.Multiplier, 1))
		if window == 0 || window > 1e9 {
			return nil, fmt.Errorf("%w: expected an override with a known unit, and a window of at most 30 years", errBadQuestion)
		}
		charges = append(charges, limiter.Charge{Key: d.key, Cost: d.Hits, Spent: d.isSpent(q.domains[domain]), Rule: &limiter.Rule{
			Name: "rls " + strconv.Itoa(int(window)), Burst: float64(d.Quota.Requests), Window: time.Duration(window) * time.Second,
			Shadow: d.shadow || d.quotaMode || q.Shadow, Strict: q.WithoutRedis == config.Refuse,
		}})
	}
	return charges, nil
}

// isSpent reports whether the hits are the cost of a response that has been served. Those count
// even if another limit of the call is over. The protocol does not mark them, but a rule that
// is charged afterwards is first checked with no hits.
func (d *Descriptor) isSpent(root *ruleNode) bool {
	postpaid := &cmp.Or(d.rule, root).postpaid
	if d.Hits == 0 && !postpaid.Load() {
		postpaid.Store(true)
	}
	return d.Hits != 0 && postpaid.Load()
}

// match sets the descriptor's quota, and reports whether a rule gave it.
func (d *Descriptor) match(domain string, root *ruleNode) bool {
	key := Entry{Key: domain}.appendTo(make([]byte, 0, 128))
	if d.Override != nil {
		for _, e := range d.Entries {
			key = e.appendTo(key)
		}
		d.Quota, d.key = *d.Override, string(key)
		return false
	}
	rule, key := root.match(d.Entries, key)
	if rule == nil || rule.RateLimit == nil {
		return false
	}
	d.rule, d.key, d.shadow, d.quotaMode = rule, string(key), bool(rule.ShadowMode), bool(rule.QuotaMode)
	if rule.RateLimit.Unlimited {
		d.Remaining = math.MaxUint32
	} else {
		d.Quota = Quota{Name: rule.RateLimit.Name, Requests: uint32(rule.RateLimit.RequestsPerUnit), Unit: rule.RateLimit.Unit}
	}
	return true
}

func (d *Descriptor) label() string {
	if d.rule == nil {
		return "override"
	}
	return d.rule.label
}

// quotaResult adds to the results of a charge the last fifth of a quota.
func quotaResult(c limiter.Charge) string {
	if !c.Over && float64(c.Remaining) < c.Rule.Burst/5 {
		return "near"
	}
	return c.Result()
}

// header describes the last quota that is over, or else the first with the least left.
func (q *quotas) header(allowed bool, descriptors []Descriptor) (header web.Header) {
	var tightest *Descriptor
	var wait time.Duration
	for i := range descriptors {
		d := &descriptors[i]
		if d.Over {
			wait = max(wait, d.Reset)
		}
		if d.Quota.Unit != 0 && (d.Over && !d.quotaMode || tightest == nil || d.Remaining < tightest.Remaining) {
			tightest = d
		}
	}
	if q.Headers && tightest != nil {
		header.Add("RateLimit-Limit", strconv.FormatUint(uint64(tightest.Quota.Requests), 10))
		header.Add("RateLimit-Remaining", strconv.FormatUint(uint64(tightest.Remaining), 10))
		header.Add("RateLimit-Reset", strconv.FormatInt(web.Seconds(tightest.Reset), 10))
	}
	if !allowed {
		header.Add("retry-after", strconv.FormatInt(web.Seconds(wait), 10))
		header.Add("seawall-reason", "rate_limited")
	}
	return header
}
