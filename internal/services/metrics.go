package services

import (
	"seawall/internal/metrics"
	"seawall/room"
)

func (s *Services) exportMetrics() {
	s.exportLimiterAndCache()
	s.exportLimiterRedis()
	s.Metrics.Gauge("overload_delay_seconds", "The longest that a request without a session waits now, since the edge is short of CPU.",
		func() float64 { return s.Pulse.Delay().Seconds() })
	s.exportRooms()
	s.exportLanes()
	s.exportWorkloads()
	s.exportBuffer()
	s.exportBacklogs()
}

func (s *Services) exportLimiterAndCache() {
	m := s.Metrics
	m.Gauge("limit_buckets", "Token buckets in memory.",
		func() float64 { return float64(s.Limiter.TableStats().Buckets) })
	m.Counter("limit_overflows_total", "Checks that used a shared bucket because the table was full.",
		func() float64 { return float64(s.Limiter.TableStats().Overflows) })
	m.Gauge("cache_bytes", "Bytes in the cache, as cache.memory counts them.",
		func() float64 { return float64(s.Cache.Stats().Bytes) })
	m.Gauge("cache_entries", "Responses in the cache.",
		func() float64 { return float64(s.Cache.Stats().Entries) })
	m.Gauge("cache_waiters", "Requests that are waiting for another's fetch.",
		func() float64 { return float64(s.Cache.Stats().Waiters) })
	m.Gauge("cache_fills", "Fetches under way, as max_fills counts them.",
		func() float64 { return float64(s.Cache.Stats().Fills) })
	m.Gauge("cache_shared", "1 while the cache has a Redis that answers.", func() float64 { return metrics.Bool(s.Cache.Stats().Shared) })
	m.Counter("cache_lost_replays_total", "Requests to cache.replay that did not come back to this sidecar.",
		func() float64 { return float64(s.Cache.Stats().LostReplays) })
	m.Counter("cache_evictions_total", "Items dropped to stay within cache.memory.",
		func() float64 { return float64(s.Cache.Stats().Evictions) })
}

func (s *Services) exportLimiterRedis() {
	if s.backends.redis == nil {
		return
	}
	s.Metrics.Gauge("limit_redis_up", "1 while limits are kept in Redis, and 0 while each replica keeps its share.",
		func() float64 { return metrics.Bool(!s.Limiter.RedisStats().Down) })
	s.Metrics.Gauge("limit_replicas", "The replicas last seen, among which a budget is shared out.",
		func() float64 { return float64(s.Limiter.RedisStats().Replicas) })
	s.Metrics.Counter("limit_round_trips_total", "Batches of checks sent to Redis.",
		func() float64 { return float64(s.Limiter.RedisStats().RoundTrips) })
	s.Metrics.Counter("limit_redis_outages_total", "Times that limits have lost Redis, however briefly.",
		func() float64 { return float64(s.Limiter.RedisStats().Outages) })
	s.Metrics.Counter("limit_debt_overflows_total", "Checks during an outage of which Redis will never learn, because too many buckets had debts.",
		func() float64 { return float64(s.Limiter.RedisStats().DebtOverflows) })
}

// roomsWithMetrics leaves out the rooms that were made at run time while they rest with nobody to serve,
// so that a thousand past events add no series.
func (s *Services) roomsWithMetrics() (all []room.Status) {
	for _, rm := range s.Policy().Rooms {
		if rm.Line == nil {
			continue
		}
		if status := rm.Line.Status(); rm.Made == nil || !status.Resting || !status.Idle && !status.Mode.IsOver() {
			all = append(all, status)
		}
	}
	return all
}

func (s *Services) exportRooms() {
	s.Metrics.Gauge("rooms", "The rooms of the file, and those that were made at run time.", func() float64 { return float64(len(s.Policy().Rooms)) })
	gauge := func(name, help string, value func(room.Status) float64) {
		s.Metrics.Gauges("room_"+name, help, []string{"room"}, func(report func(float64, ...string)) {
			for _, status := range s.roomsWithMetrics() {
				report(value(status), status.Room)
			}
		})
	}
	gauge("waiting", "Visitors in the fleet's line who have not been called.", func(s room.Status) float64 { return float64(s.Waiting) })
	gauge("inside", "Seats that are taken, in the whole fleet.", func(s room.Status) float64 { return float64(s.Inside) })
	gauge("presumed", "Seats kept for sessions whose leases were lost.", func(s room.Status) float64 { return float64(s.Presumed) })
	gauge("admitted", "Sessions that the fleet has ever begun.", func(s room.Status) float64 { return float64(s.Admitted) })
	gauge("capacity", "The capacity in force; 0 for none.", func(s room.Status) float64 { return float64(s.Capacity) })
	gauge("no_show_share", "The share of the called who do not come.", func(s room.Status) float64 { return s.NoShowShare })
	gauge("wait_seconds", "The estimated wait of a newcomer.", func(s room.Status) float64 { return s.WaitSeconds })
	gauge("oldest_wait_seconds", "The wait so far of the first in line.", func(s room.Status) float64 { return s.OldestWaitSeconds })
	gauge("state_age_seconds", "The time since this replica read the line's state.", func(s room.Status) float64 { return s.AgeSeconds })
	gauge("clock_offset_seconds", "The line's clock, less this replica's.", func(s room.Status) float64 { return s.OffsetSeconds })
	s.Metrics.Gauges("room_mode", "1 for the mode that a room is in.", []string{"room", "mode"}, func(report func(float64, ...string)) {
		for _, status := range s.roomsWithMetrics() {
			report(1, status.Room, string(status.Mode))
		}
	})
	s.Metrics.Gauges("room_limited_by", "1 for what keeps the next visitor out.", []string{"room", "limit"}, func(report func(float64, ...string)) {
		for _, status := range s.roomsWithMetrics() {
			report(1, status.Room, string(status.LimitedBy))
		}
	})
}

func (s *Services) exportLanes() {
	gauge := func(name, help string, value func(room.LaneStatus) float64) {
		s.Metrics.Gauges("lane_"+name, help, []string{"room", "lane"}, func(report func(float64, ...string)) {
			for _, status := range s.roomsWithMetrics() {
				for _, lane := range status.Lanes {
					report(value(lane), status.Room, lane.Name)
				}
			}
		})
	}
	gauge("waiting", "Visitors in a lane who have not been called.", func(l room.LaneStatus) float64 { return float64(l.Waiting) })
	gauge("admitted", "Seats that a lane has had since the last reset.", func(l room.LaneStatus) float64 { return float64(l.Admitted) })
	gauge("wait_seconds", "The estimated wait of a newcomer to a lane.", func(l room.LaneStatus) float64 { return l.WaitSeconds })
	gauge("codes", "Codes in a lane's file, used or not.", func(l room.LaneStatus) float64 { return float64(l.Codes) })
}

func (s *Services) exportBuffer() {
	if s.Buffer == nil {
		return
	}
	s.Metrics.Gauge("buffer_bytes", "Bytes of the writes that Kafka has not answered for, as kafka.memory counts them.",
		func() float64 { return float64(s.Buffer.Stats().Bytes) })
	s.Metrics.Gauge("buffer_shared", "1 while receipts and idempotency keys have a Redis that answers.",
		func() float64 { return metrics.Bool(s.Buffer.Stats().Shared) })
}
