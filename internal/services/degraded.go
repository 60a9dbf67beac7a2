package services

import (
	"slices"

	"seawall/internal/services/redisconn"
)

// A Degradation is something that a process cannot do as its file asks, although it serves.
type Degradation struct {
	Reason string `json:"reason"`
	Detail string `json:"detail"`
}

// The reasons for which the services can be degraded.
const (
	StateNotSaved    = "state_not_saved"
	PrefixTaken      = "prefix_taken"
	LineUnreachable  = "line_unreachable"
	RedisFull        = "redis_full"
	ChallengeFailing = "challenge_failing"
	RoomsUnknown     = "rooms_unknown"
	RoomNotRunning   = "room_not_running"
	KeysStale        = "keys_stale"
)

// DegradedReasons returns every reason that Degradations can give.
func DegradedReasons() []string {
	return []string{
		StateNotSaved, PrefixTaken, LineUnreachable, RedisFull, ChallengeFailing, RoomsUnknown, RoomNotRunning, KeysStale,
		LimitsLocal, RedisMisconfigured, CacheRedisDown, CacheRedisFull, DemandUnknown, PodsUnknown, GuardUnknown,
	}
}

// Degradations lists the ways in which the services are degraded now.
func (s *Services) Degradations() []Degradation {
	return slices.Concat(s.prefixDegradations(), s.lineDegradations(), s.listDegradations(), s.keyDegradations(),
		s.limitDegradations(), s.cacheDegradations(), s.workloadDegradations())
}

func (s *Services) prefixDegradations() (all []Degradation) {
	for _, prefixClaim := range []*redisconn.Claim{s.backends.prefixClaim, s.backends.cachePrefixClaim} {
		if prefixClaim == nil {
			continue
		}
		if err := prefixClaim.Conflict(); err != nil {
			all = append(all, Degradation{PrefixTaken, err.Error()})
		}
	}
	return all
}
