package scaling

import "time"

// A throttle is the effect of all guards. It falls at once and climbs slowly, so
// that a value which hovers at its limit does not switch admission on and off.
type throttle struct {
	// Zero is the time at which the share was, or would have been, 0. It rises linearly from
	// then, and reaches 1 after Rules.Recovery. Replicas agree by taking the latest.
	Zero time.Time `json:"zero,omitzero"`
	// Ceiling, if set, is the most pods that may be asked for.
	Ceiling int64 `json:"ceiling,omitzero"`
	// CappedAt is when the ceiling was set. Replicas agree by taking the earliest.
	CappedAt time.Time `json:"capped_at,omitzero"`
}

func (t *throttle) share(now time.Time, recovery time.Duration) float64 {
	if recovery <= 0 {
		return 1
	}
	return min(max(float64(now.Sub(t.Zero))/float64(recovery), 0), 1)
}

func (t *throttle) merge(other throttle) {
	if other.Zero.After(t.Zero) {
		t.Zero = other.Zero
	}
	t.Ceiling = max(t.Ceiling, other.Ceiling)
	if t.CappedAt.IsZero() || !other.CappedAt.IsZero() && other.CappedAt.Before(t.CappedAt) {
		t.CappedAt = other.CappedAt
	}
}

// step caps the share at allowed. From a stop until the share has fully recovered, it also
// sets the ceiling to the pods that exist.
func (t *throttle) step(now time.Time, recovery time.Duration, allowed float64, stopping bool, pods int64) {
	if allowed < 1 {
		t.merge(throttle{Zero: now.Add(-time.Duration(allowed * float64(recovery)))})
	}
	if t.share(now, recovery) == 1 {
		t.Ceiling, t.CappedAt = 0, time.Time{}
	} else if stopping || t.Ceiling > 0 {
		t.merge(throttle{Ceiling: max(pods, 1), CappedAt: now})
	}
}

// guardShares holds, by name, the share of admission that each guard would leave if it were
// the only one. A guard that cannot be read keeps its share from rising. Since each has its
// own, such a guard does not hold back the recovery from another's stop.
type guardShares map[string]float64

// of returns a guard's share, which is 1 if there is none yet.
func (s guardShares) of(name string) float64 {
	if share, ok := s[name]; ok {
		return min(max(share, 0), 1)
	}
	return 1
}

// A peak records when each count of ready pods was last seen. Whatever trips a guard often
// fails readiness checks first, and the ceiling must not follow that drop and scale the
// workload in.
type peak map[int64]time.Time

// note returns the greatest count within activityWindow, and when it was last seen.
func (p peak) note(now time.Time, pods int64) reading {
	p[pods] = now
	for count, seen := range p {
		if now.Sub(seen) > activityWindow {
			delete(p, count)
		} else {
			pods = max(pods, count)
		}
	}
	return reading{Value: float64(pods), At: p[pods]}
}
