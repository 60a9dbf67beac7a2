package limiter

import "time"

// takeFromMirror charges the buckets in memory. If Redis has to decide or to count
// some of the charges, it returns a Wait that asks it.
func (l *Limiter) takeFromMirror(now time.Time, charges []Charge) (bool, Wait, error) {
	if l.breaker.Down() {
		allowed, err := l.takeFromShare(now, charges)
		return allowed, nil, err
	}
	for i := range charges {
		charges[i].mirror = !charges[i].Rule.Local
	}
	allowed := l.table.take(now, charges)
	ops := l.operations(charges, allowed)
	switch {
	case len(ops) == 0:
		return allowed, nil, nil
	case !allowed:
		return false, func() (bool, error) { l.countInRedis(now, charges, ops); return false, nil }, nil
	default:
		return false, func() (bool, error) { return l.takeFromRedis(now, charges, ops) }, nil
	}
}

// countInRedis makes the charges that count although the mirror has refused their request.
func (l *Limiter) countInRedis(now time.Time, charges []Charge, ops []op) {
	for i := range ops {
		ops[i].spent = true
	}
	answered, ok := l.exchange(ops)
	if !ok {
		for _, op := range ops {
			l.owe(now, &charges[op.charge], nil)
		}
	}
	for _, op := range answered {
		c := &charges[op.charge]
		c.Over = c.Over || op.verdict == over
		c.answer(op.bucket)
	}
}

// takeFromRedis finishes a request that the mirror has allowed.
func (l *Limiter) takeFromRedis(now time.Time, charges []Charge, ops []op) (bool, error) {
	ops, ok := l.exchange(ops)
	if !ok {
		l.refundInMemory(now, charges, true)
		return l.takeFromShare(now, charges)
	}

	allowed := true
	for _, op := range ops {
		c := &charges[op.charge]
		c.Over = op.verdict == over
		c.answer(op.bucket)
		allowed = allowed && !c.refuses()
	}
	if !allowed {
		l.refundInMemory(now, charges, false)
		l.refundInRedis(charges, ops)
	}
	return allowed, nil
}

// refundInMemory undoes what takeFromMirror took from the Local buckets. If the request is to
// be charged anew to the shares, it undoes what was taken from the mirrors too.
func (l *Limiter) refundInMemory(now time.Time, charges []Charge, anew bool) {
	for _, c := range charges {
		if anew && (!c.Over || c.counted) || !c.Over && !c.mirror && !c.Spent {
			c.Cost = -c.Cost
			l.table.take(now, []Charge{c})
		}
	}
}

// refundInRedis undoes the charges that Redis made for a request that was refused.
func (l *Limiter) refundInRedis(charges []Charge, done []op) {
	var undo []op
	for _, op := range done {
		if op.verdict == charged && !op.spent {
			op.cost = -op.cost
			undo = append(undo, op)
		}
	}
	if len(undo) == 0 {
		return
	}
	undo, _ = l.exchange(undo)
	for _, op := range undo {
		charges[op.charge].answer(op.bucket)
	}
}
