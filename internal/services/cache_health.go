package services

import (
	"errors"

	"seawall/cache"
)

// The reasons for which the cache can be degraded.
const (
	CacheRedisDown = "cache_redis_down"
	CacheRedisFull = "cache_redis_full"
)

// cacheDegradations says what the cache cannot do for lack of Redis, if any route is cached.
func (s *Services) cacheDegradations() []Degradation {
	fault := s.Cache.RedisFault()
	switch {
	case fault == nil || !CacheOptions(s.Policy().File).InUse:
		return nil
	case errors.Is(fault, cache.ErrRedisFull):
		return []Degradation{{CacheRedisFull, "the cache's Redis is over its maxmemory, so each replica fetches for itself"}}
	}
	return []Degradation{{CacheRedisDown,
		"the cache cannot reach Redis, so each replica fetches for itself, and purges wait: " + fault.Error()}}
}
