package services

import (
	"fmt"
	"log/slog"
	"math"

	"seawall/internal/config"
	"seawall/limiter"
)

// A Limit is a configured limit, with the rule of each of its tiers.
type Limit struct {
	Name   string
	Config *config.Limit
	// Base is the tier of the clients that api_keys_file gives no other.
	Base  *Tier
	Tiers map[string]*Tier
}

// A Tier is the rule for some clients of a limit.
type Tier struct {
	Rule limiter.Rule
	Rate config.Rate
	// Header is the tier's member of RateLimit-Policy.
	Header string
}

func newLimit(name string, c *config.Limit) *Limit {
	newTier := func(ruleName string, b *config.BucketSpec) *Tier {
		rule := limiter.Rule{
			Name: ruleName, Rate: b.Rate.PerSecond(), Burst: float64(b.Burst),
			Shadow: c.Shadow, Local: c.Local, Strict: c.WithoutRedis == config.Refuse,
		}
		if c.Backoff != nil {
			rule.MaxBackoff = c.Backoff.Max
		}
		// The quota is a full bucket, and the window is the time to refill it.
		window := math.Ceil(float64(b.Burst) * b.Rate.Per.Seconds() / float64(b.Rate.Count))
		return &Tier{Rule: rule, Rate: b.Rate, Header: fmt.Sprintf("%q;q=%d;w=%.0f", name, b.Burst, window)}
	}
	l := &Limit{Name: name, Config: c, Base: newTier(name, &c.BucketSpec), Tiers: map[string]*Tier{}}
	for tier, b := range c.Tiers {
		l.Tiers[tier] = newTier(name+"/"+tier, b)
	}
	return l
}

func newLimiter(file *config.File, b *backends, log *slog.Logger) *limiter.Limiter {
	opts := limiter.Options{Log: log}
	if c := file.Redis; c != nil {
		opts.Redis, opts.Prefix, opts.Timeout = b.redis, c.Prefix, c.Timeout
	}
	return limiter.New(opts)
}

// The reasons for which the use of Redis can be degraded.
const (
	LimitsLocal        = "limits_local"
	RedisMisconfigured = "redis_misconfigured"
)

// limitDegradations lists what is wrong with the way to Redis, and what that does to the limits.
func (s *Services) limitDegradations() (all []Degradation) {
	for _, fault := range []*error{s.backends.setupFault.Load(), s.backends.cacheSetupFault.Load()} {
		if fault != nil {
			all = append(all, Degradation{RedisMisconfigured, (*fault).Error()})
		}
	}
	stats := s.Limiter.RedisStats()
	shared, refused := sharedLimits(s.Policy().File)
	if !shared || !stats.Down && !stats.Unsteady {
		return all
	}
	detail := "limits cannot use Redis"
	if !stats.Down {
		detail = "limits keep losing Redis"
	}
	detail += fmt.Sprintf(", so this replica enforces its share of each, as one of %d", stats.Replicas)
	if refused {
		detail += ", and those with without_redis: refuse turn every request away"
	}
	return append(all, Degradation{LimitsLocal, fmt.Sprintf("%s: %v", detail, stats.Cause)})
}

// sharedLimits reports whether any of a file's limits needs Redis, and whether one refuses without it.
func sharedLimits(file *config.File) (shared, refused bool) {
	if file.RLS != nil {
		shared, refused = true, file.RLS.WithoutRedis == config.Refuse && !file.RLS.Shadow
	}
	for _, l := range file.Limits {
		shared = shared || !l.Local
		refused = refused || !l.Local && !l.Shadow && l.WithoutRedis == config.Refuse
	}
	return shared, refused
}
