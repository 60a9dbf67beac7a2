package filter

import (
	"context"
	"slices"
	"time"

	"seawall/cache"
	"seawall/internal/loop"
	"seawall/internal/services"
	"seawall/internal/stranger"
)

// overloadedRetry is the Retry-After, in seconds, of a request for which there is no room to wait.
const overloadedRetry = 5

// giveWay makes a request without a session wait while the edge is short of CPU.
//
// To refuse a poll or a hit costs about as much as to answer it, and brings its client back sooner. A request that waits costs
// nothing meanwhile, and its client sends no other. So the crowd slows down to what the edge can serve beside the sessions.
func (x *Exchange) giveWay(now time.Time) step {
	delay := x.services.Pulse.Arrive()
	if delay == 0 || x.isOwnRequest() || x.hasSession(now) {
		return step{}
	}
	x.services.Metrics.Delayed.Inc()
	return step{wait: func(ctx context.Context) step {
		loop.Sleep(ctx, delay)
		return step{err: ctx.Err()}
	}}
}

// isOwnRequest reports whether this is the pulse, a background refresh or a check for a pod.
func (x *Exchange) isOwnRequest() bool {
	local := x.req.Client.IsLoopback() || stranger.IsAt(x.req.Client)
	return local && (x.req.Target == services.PulsePath || x.req.Header.Has(cache.ReplayHeader))
}

// hasSession reports whether the request has a good token of any room, whatever its route is. The
// pass that all get while a room is off does not count, since anyone can have any number of those.
func (x *Exchange) hasSession(now time.Time) bool {
	var rooms []*services.Room
	for cookie := range x.req.Header.Cookies() {
		if rm := x.policy.RoomOfCookie(cookie.Name()); rm != nil && !slices.Contains(rooms, rm) {
			rooms = append(rooms, rm)
		}
	}
	if rm := x.policy.RoomOfToken(x.req.Header.Get(tokenHeader)); rm != nil {
		rooms = append(rooms, rm)
	}
	if len(rooms) == 0 {
		return false
	}
	rooms = rooms[max(len(rooms)-maxTokens, 0):] // a browser lists its newest cookies last
	a := tokenReader{call: &x.call, anyAccount: true, looking: true}.verify(now, rooms...)
	return a.refusal == nil && !a.IsGuest()
}
