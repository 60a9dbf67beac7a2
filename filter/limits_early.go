package filter

import (
	"slices"
	"time"

	"seawall/internal/config"
	"seawall/internal/services"
	"seawall/limiter"
)

// refuseEarly charges the limits by address ahead of their turn, if one of them is known to be
// used up and the request has a token whose signature would have to be checked. That check
// costs many times as much as the refusal, and a client can make up any number of tokens.
func (c *call) refuseEarly(now time.Time) step {
	checksTokens := len(c.route.Rooms) > 0 || c.route.Entrance != nil || c.policy.File.Identity != nil
	if !checksTokens || !c.addressIsOverLimit(now) || !c.hasUncheckedToken() {
		return step{}
	}
	return limitStage{c, &admission{refusal: &tokenInvalid}}.charge(now)
}

func (c *call) addressIsOverLimit(now time.Time) bool {
	return c.req.Client.IsValid() && slices.ContainsFunc(c.route.Limits, func(l *services.Limit) bool {
		return l.Config.Key.Kind == config.ByIP && !l.Config.Shadow && !isExempt(c.req, l.Config.Exempt) &&
			c.services.Limiter.Drained(now, &limiter.Charge{Rule: &l.Base.Rule, Key: c.addressKey(), Cost: 1})
	})
}

func (c *call) hasUncheckedToken() bool {
	unchecked := func(token string) bool { return token != "" && !c.services.Verifier.Remembers(token) }
	hasUnchecked := func(rm *services.Room) bool {
		return slices.ContainsFunc(c.tokens().candidates(rm, make([]admission, 0, maxTokens)), func(a admission) bool { return unchecked(a.token) })
	}
	return slices.ContainsFunc(c.route.Rooms, hasUnchecked) || c.route.Entrance != nil && hasUnchecked(c.route.Entrance) ||
		unchecked(c.loginToken())
}
