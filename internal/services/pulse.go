package services

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"

	"seawall/internal/config"
	"seawall/internal/loop"
	"seawall/internal/web"
)

// PulsePath is answered at once, and by Seawall itself.
const PulsePath = config.OwnPrefix + "/pulse"

const (
	pulseEvery = 100 * time.Millisecond
	// busyArrivals is the number of requests in that time below which no edge is short of CPU on their account.
	busyArrivals = 20
	// slowPulse is the round trip from which requests are taken to be queueing for CPU.
	slowPulse = 50 * time.Millisecond
	// maxDelay leaves a request time for its own work, since Envoy waits 5 s for one that has no longer wait.
	minDelay, maxDelay = 20 * time.Millisecond, 3 * time.Second
)

// A Pulse tells whether the edge is short of CPU, and how long a request without a session should then wait.
//
// Requests queue in Envoy's sockets and its event loop, where neither Envoy nor we can count them. So while
// there is traffic, the replica times a request of its own through Envoy. The zero value delays nothing.
type Pulse struct {
	arrivals atomic.Int64
	delay    atomic.Int64 // a time.Duration
}

// Arrive counts a request, and returns its delay. Delays differ, so that a crowd does not come back in one wave.
func (p *Pulse) Arrive() time.Duration {
	p.arrivals.Add(1)
	if d := p.Delay(); d > 0 {
		return d - rand.N(d*2/3)
	}
	return 0
}

// Delay returns the longest that Arrive gives now.
func (p *Pulse) Delay() time.Duration { return time.Duration(p.delay.Load()) }

// nextDelay grows quickly while the pulse is slow, and takes about ten seconds to go from its greatest to none.
func nextDelay(delay, roundTrip time.Duration) time.Duration {
	if roundTrip > slowPulse {
		return min(max(delay*3/2, 2*roundTrip), maxDelay)
	}
	if delay = delay * 96 / 100; delay < minDelay {
		return 0
	}
	return delay
}

// takePulse keeps the delay up to date, until ctx ends.
func (s *Services) takePulse(ctx context.Context) {
	defer s.Pulse.delay.Store(0)
	var last time.Duration
	for loop.Sleep(ctx, pulseEvery) {
		p, delay := s.Policy(), s.Pulse.Delay()
		// A crowd that is being delayed arrives in bursts, with lulls between them.
		busy := s.Pulse.arrivals.Swap(0) >= busyArrivals || delay > 0
		if !busy || p.replayer == nil || !p.replayer.isLocal || !p.hasSessions() {
			s.Pulse.delay.Store(0)
			last = 0
			continue
		}
		roundTrip, isOurs := p.replayer.pulse(ctx)
		if !isOurs {
			s.Pulse.delay.Store(0)
			s.Log.WarnContext(ctx, "cache.replay does not lead to Seawall for the host localhost, so nobody gives way when the edge is short of CPU")
			loop.Sleep(ctx, 10*time.Minute)
			continue
		}
		s.Pulse.delay.Store(int64(nextDelay(delay, min(roundTrip, last)))) // one slow pulse alone is a stall, and no queue
		last = roundTrip
	}
}

// pulse returns the time that a request for PulsePath takes, or 0 if it fails for another reason than
// its time. isOurs is false if the answer is neither Seawall's nor Envoy's refusal.
func (r *replayer) pulse(ctx context.Context) (roundTrip time.Duration, isOurs bool) {
	ctx, cancel := context.WithTimeout(ctx, maxDelay/2)
	defer cancel()
	began := time.Now()
	status, err := r.send(ctx, &web.Request{Method: http.MethodGet, Host: "localhost", Target: PulsePath})
	if err != nil && !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return 0, true
	}
	return time.Since(began), err != nil || status == http.StatusNoContent || status == http.StatusServiceUnavailable
}

// hasSessions reports whether there may be anyone to give way to.
func (p *Policy) hasSessions() bool {
	for _, line := range p.lines {
		if line.Demand().Inside > 0 {
			return true
		}
	}
	return len(p.verifyingRooms) > 0
}
