package filter

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"seawall/cache"
	"seawall/internal/probe"
	"seawall/internal/services"
	"seawall/internal/stranger"
	"seawall/room"
)

// overloadedRetry is the Retry-After, in seconds, of a request for which there is no room to wait.
const overloadedRetry = 5

// giveWay makes a request without a session wait while the edge is short of CPU.
//
// To refuse a poll or a hit costs about as much as to answer it, and brings its client back sooner. A request that waits costs
// nothing meanwhile, and its client sends no other. Those in line are also told to poll less often: see room.Visit.Overloaded.
func (x *Exchange) giveWay(now time.Time) step {
	delay := x.services.Pulse.Arrive()
	if delay == 0 || x.isOwnRequest(now) || x.isOnlyAPreflight() || x.hasSession(now) || x.claimsASeat() {
		return step{}
	}
	x.services.Metrics.Delayed.Inc()
	return step{wait: func(ctx context.Context) step {
		select {
		case <-ctx.Done():
		case <-x.services.Stopped():
		case <-time.After(delay):
		}
		return step{err: ctx.Err()}
	}}
}

// isOwnRequest reports whether this is the pulse, a background refresh, a check for a pod or a probe of the doctor.
func (x *Exchange) isOwnRequest(now time.Time) bool {
	return x.isPulse() || x.req.Header.Has(probe.Header) && x.doctor.isProven(now) || x.req.Header.Has(cache.ReplayHeader) && x.isFromOurselves()
}

func (x *Exchange) isPulse() bool { return x.req.Target == services.PulsePath && x.isFromOurselves() }

func (x *Exchange) isFromOurselves() bool {
	return x.req.Client.IsLoopback() || stranger.IsAt(x.req.Client)
}

// claimsASeat reports whether this is the poll of a visitor who has been called.
func (x *Exchange) claimsASeat() bool {
	path, _ := ownPath(x.req)
	name, _ := strings.CutSuffix(strings.TrimPrefix(path, "rooms/"), "/poll")
	rm := x.policy.Rooms[name]
	if rm == nil || rm.Line == nil || x.req.Path() != rm.PollPath() {
		return false
	}
	tickets, _ := x.room.pollTickets(rm)
	return rm.Line.HasCalled(tickets)
}

// hasSession reports whether the request has a good token of any room, whatever its route is, or one whose session has
// just ended with a purchase. The pass that all get while a room is off does not count, since anyone can have one.
func (x *Exchange) hasSession(now time.Time) bool {
	reader, mayCheckNew := tokenReader{call: &x.call, anyAccount: true, looking: true}, true
	isGood := func(token string, rooms []*services.Room) bool {
		// CPU is short, so one request gets only one signature checked. The next finds that one remembered.
		if len(rooms) > 0 && !x.services.Verifier.Remembers(token) {
			if !mayCheckNew {
				return false
			}
			mayCheckNew = false
		}
		return slices.ContainsFunc(rooms, func(rm *services.Room) bool {
			a := admission{room: rm, token: token}
			err := reader.check(now, &a)
			return (err == nil || errors.Is(err, room.ErrEnded)) && !a.IsGuest()
		})
	}
	if token := x.req.Header.Get(tokenHeader); token != "" && isGood(token, x.policy.RoomsOfToken(token)) {
		return true
	}
	// A browser lists its newest cookies last.
	for _, cookie := range slices.Backward(slices.Collect(x.req.Header.Cookies())) {
		if rooms := x.policy.RoomsOfCookie(cookie.Name()); len(rooms) > 0 && isGood(cookie.Value(), rooms) {
			return true
		}
	}
	return false
}
