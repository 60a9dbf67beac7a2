package main

import (
	"math"
	"time"
)

// An estimate is the wait that one poll's answer foretold, in seconds. A visitor keeps all of
// its estimates until it is admitted, so the type is small.
type estimate struct {
	at              float32 // since the visitor arrived
	wait, low, high float32
}

// An estimateTally compares estimates with the waits that followed them.
type estimateTally struct {
	errors, moves           digest
	errorShares, moveShares shares
	inRange, tooShort       int
	missing, unchecked      int
}

// add takes the estimates of a visitor who was admitted after waiting this long.
func (t *estimateTally) add(estimates []estimate, waited time.Duration) {
	for i, e := range estimates {
		left := max(waited.Seconds()-float64(e.at), 0.001)
		off := math.Abs(float64(e.wait) - left)
		t.errors.add(seconds(off))
		t.errorShares.add(off / left)
		// The range is in whole seconds, and so the wait is rounded to compare it.
		switch whole := float32(math.Round(left)); {
		case whole > e.high:
			t.tooShort++
		case whole >= e.low:
			t.inRange++
		}
		if i > 0 {
			last := estimates[i-1]
			moved := math.Abs(float64(e.at + e.wait - last.at - last.wait))
			t.moves.add(seconds(moved))
			t.moveShares.add(moved / float64(last.wait))
		}
	}
}

// result returns nil if nobody had to wait.
func (t *estimateTally) result() *estimates {
	checked := t.errors.count
	if checked+t.unchecked+t.missing == 0 {
		return nil
	}
	e := &estimates{
		Checked: checked, Unchecked: t.unchecked, Missing: t.missing,
		Error: t.errors.latency(), ErrorShare: t.errorShares.spread(),
		Move: t.moves.latency(), MoveShare: t.moveShares.spread(),
	}
	if checked > 0 {
		e.InRange, e.TooShort = new(percentOf(t.inRange, checked)), new(percentOf(t.tooShort, checked))
	}
	return e
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// shares is a digest of ratios. It keeps a ratio of 1 as one second.
type shares struct{ digest digest }

func (s *shares) add(ratio float64) { s.digest.add(seconds(min(ratio, 1e6))) }

// spread returns nil if nothing was measured.
func (s *shares) spread() *spread {
	l := s.digest.latency()
	if l == nil {
		return nil
	}
	return &spread{P50: percent(l.P50 / 10), P90: percent(l.P90 / 10), P99: percent(l.P99 / 10), Max: percent(l.Max / 10)}
}
