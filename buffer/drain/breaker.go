package drain

import (
	"math/bits"
	"net/http"
	"time"

	"seawall/buffer/internal/checkpoint"
)

const (
	// window is how many of the latest tries tell whether most writes fail.
	window = 16
	// flakyFor is how long no write is blamed after one has succeeded that had been refused.
	flakyFor = 10 * time.Second
	// keyPatience is how many times a write waits for a key, which is a few minutes.
	keyPatience = 12
)

// A breaker tells the failures of a write from those of the origin. The queue's lock guards it.
//
// A 404 may mean a bad write or a deploy. The first few are taken for bad writes, so that their
// senders hear at once. Later ones wait, and when most writes fail the drain halts and only probes. A write is then
// given up only on proof: it has failed both before and after the origin accepted another.
type breaker struct {
	concurrency int
	despite     int // a status that is always the write's own fault

	successes   int64
	failed      uint16 // a bit for each of the latest tries, set if it failed
	tries       int    // how many of those bits count
	lastFailure time.Time
	unproven    int // writes given up without proof since the origin was last well
	flakyUntil  time.Time

	run     run
	flood   flood
	halt    checkpoint.Halt
	probes  int
	probeAt time.Time
}

// A run is the failures since the last success.
type run struct {
	failures, doubts int
	// lane and client are those of all the failures, unless they have several.
	lane, client                 string
	severalLanes, severalClients bool
}

// A streak is a lane's failures since its last success.
type streak struct {
	failure checkpoint.Halt
	// successes is the breaker's count at the latest of them.
	successes int64
	// proofs counts those that came after another write had succeeded.
	proofs int
	// own says that they are proven to be the lane's fault.
	own bool
}

// A flood is a run of bad writes from one address, which have no sender in common.
type flood struct {
	client  string
	failure checkpoint.Halt
	proofs  int
	until   time.Time // before which its next such failures need no proof
}

func (b *breaker) halted() bool { return b.halt != checkpoint.Halt{} }

// allowance is how many writes may be given up without proof. It leaves part of concurrency
// for those that seem proven in an outage of only some pods.
func (b *breaker) allowance() int { return max(b.concurrency*3/4, 1) }

// workers returns how many writes may be under way. Each of them could end in doubt, so there are
// fewer for each that just has.
func (b *breaker) workers() int {
	if b.halted() {
		return 1
	}
	return max(b.concurrency-b.run.doubts, 1)
}

// suspectsOthers reports whether all the failures have a sender or an address in common that a write does not have.
func (b *breaker) suspectsOthers(lane string, client func() string) bool {
	return !b.run.severalLanes && lane != b.run.lane || !b.run.severalClients && client() != b.run.client
}

// prefersNewest reports whether the next probe should be the write least like those that have failed.
// Every other one is the oldest, which should not lose its place to an outage.
func (b *breaker) prefersNewest() bool { return b.probes%2 == 1 }

// judge takes in a try of a lane's first write, and reports whether to try that again.
func (b *breaker) judge(now time.Time, l *lane, t try) (again bool) {
	if t.verdict == accepted || t.verdict == declined || t.status == b.despite && t.verdict != busy && b.despite != 0 {
		b.succeed(now, l, t)
		return false
	}
	othersSucceeded := l.streak.failure != checkpoint.Halt{} && b.successes > l.streak.successes
	own := b.blame(now, l, t, othersSucceeded)
	if t.verdict == faulted || t.verdict == ambiguous && othersSucceeded {
		l.first.counted++
	}
	switch t.verdict {
	case busy:
		again = true
	case keyless:
		again = !own || l.first.failures < keyPatience
	case faulted, ambiguous:
		again = l.first.counted < t.attempts || !own && b.unproven >= b.allowance()
	case refused:
		again = !own && b.unproven >= b.allowance()
	default:
	}
	if !own {
		if !again {
			b.unproven++
		}
		b.fail(now, l, t)
	}
	return again
}

// blame reports whether a failure is proven to be the lane's own.
func (b *breaker) blame(now time.Time, l *lane, t try, othersSucceeded bool) bool {
	failure, f := t.failure(), &b.flood
	s := &l.streak
	if s.failure != failure {
		*s = streak{failure: failure}
	} else if othersSucceeded || s.proofs > 0 {
		s.proofs++
	}
	// While many writes fail, some pods may be at fault. A few more tries give those time to show it.
	needed := 1
	if bits.OnesCount16(b.failed)*4 > b.tries && t.verdict == refused {
		needed = 4
	}
	s.successes, s.own = b.successes, s.own || s.proofs >= needed && now.After(b.flakyUntil)
	own := s.own
	if t.verdict != refused || t.client == "" {
		return own
	}

	// An address is blamed as a whole, or each of its writes would need a proof of its own.
	const floodProofs, floodBlame = 3, 10 * time.Second
	inFlood := f.client == t.client && f.failure == failure
	if !own {
		return inFlood && now.Before(f.until)
	}
	if !inFlood {
		*f = flood{client: t.client, failure: failure}
	}
	if f.proofs++; f.proofs >= floodProofs {
		f.until = now.Add(floodBlame)
	}
	return true
}

func (b *breaker) succeed(now time.Time, l *lane, t try) {
	if l.first.failures > 0 && t.verdict == accepted && l.streak.failure.Status/100 == 4 && l.streak.failure.Status != http.StatusTooManyRequests {
		b.flakyUntil = now.Add(flakyFor)
	}
	if t.client == b.flood.client {
		b.flood = flood{}
	}
	b.successes++
	b.note(false)
	if now.Sub(b.lastFailure) > time.Minute {
		b.failed = 0
	}
	if b.failed == 0 {
		b.unproven = 0
	}
	l.streak, b.run, b.halt, b.probes = streak{}, run{}, checkpoint.Halt{}, 0
}

func (b *breaker) note(failed bool) {
	b.failed, b.tries = b.failed<<1, min(b.tries+1, window)
	if failed {
		b.failed++
	}
}

// fail counts a failure that may be the origin's.
func (b *breaker) fail(now time.Time, l *lane, t try) {
	r := &b.run
	if r.failures == 0 {
		r.lane, r.client = l.key, t.client
	}
	r.severalLanes, r.severalClients = r.severalLanes || r.lane != l.key, r.severalClients || r.client != t.client
	r.failures++
	if l.first.failures == 0 {
		b.lastFailure = now
	}
	if t.verdict == doubtful {
		r.doubts++
	}
	b.note(true)

	mostFail := bits.OnesCount16(b.failed)*2 > b.tries
	switch {
	case b.halted():
		if now.After(b.probeAt) {
			b.probes++
		}
	case r.failures > max(b.allowance(), 2), r.doubts >= min(max(b.concurrency/2, 1), 3), mostFail && b.unproven >= b.allowance():
	default:
		return
	}
	b.halt, b.probeAt = t.failure(), now.Add(b.probeDelay(t))
}

// probeDelay is short if a probe harms no write, and long if it can leave one in doubt.
func (b *breaker) probeDelay(t try) time.Duration {
	doubled := func(first, longest time.Duration) time.Duration { return min(first<<min(b.probes, 8), longest) }
	switch {
	case t.verdict != doubtful:
		return max(doubled(100*time.Millisecond, 2*time.Second), min(t.retryAfter, doubled(time.Second, 10*time.Second)))
	case b.run.doubts >= b.concurrency && b.concurrency > 1:
		return doubled(8*time.Second, 30*time.Second)
	}
	return doubled(2*time.Second, 30*time.Second)
}
