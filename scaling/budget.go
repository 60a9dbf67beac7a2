package scaling

import (
	"cmp"
	"maps"
	"slices"
)

// A budget shares the seats of a workload's pods among its rooms.
//
// Each room's ledger enforces only its own bound, and replicas may differ on what
// that should be. So before a replica lets a room have seats, it posts a claim to
// them. It then grants only what all claims to the other rooms leave over. Of two
// replicas that race, the later sees the claim of the earlier.
type budget struct {
	targets, grants map[string]int64 // by room
}

// claim sets new targets, and returns the claims to post. A claim covers all that
// this replica has let a room have, and all that it is about to.
func (b *budget) claim(seats int64, rooms map[string]Demand) map[string]int64 {
	b.targets = divide(seats, rooms)
	claims := map[string]int64{}
	for name, d := range rooms {
		claims[name] = max(b.targets[name], b.grants[name], d.Inside)
	}
	return claims
}

// grant follows the posting of a claim, given every replica's claims.
func (b *budget) grant(seats int64, claims []map[string]int64) {
	claimed, total := map[string]int64{}, int64(0)
	for name := range b.targets {
		for _, c := range claims {
			claimed[name] = max(claimed[name], c[name])
		}
		total += claimed[name]
	}
	b.grants = map[string]int64{}
	for name, target := range b.targets {
		b.grants[name] = max(min(target, seats-(total-claimed[name])), 0)
	}
}

// shrink follows a claim that could not be posted. It grants nothing new.
func (b *budget) shrink() {
	for name, granted := range b.grants {
		b.grants[name] = min(granted, b.targets[name])
	}
}

// divide gives each room what it can use, or else an equal part. What is left over
// is spread too, so that a newcomer need not wait for the next round.
func divide(seats int64, rooms map[string]Demand) map[string]int64 {
	names := slices.SortedFunc(maps.Keys(rooms), func(a, b string) int {
		return cmp.Or(cmp.Compare(rooms[a].usable(), rooms[b].usable()), cmp.Compare(a, b))
	})
	parts := map[string]int64{}
	for i, name := range names {
		parts[name] = min(rooms[name].usable(), seats/int64(len(names)-i))
		seats -= parts[name]
	}
	for i, name := range names {
		extra := seats / int64(len(names)-i)
		parts[name] += extra
		seats -= extra
	}
	return parts
}

// usable returns the seats that a room could fill now.
func (d Demand) usable() int64 {
	if d.Shut {
		return d.Inside
	}
	return d.wanted()
}

// wanted returns the seats that a room could fill if it were admitting.
func (d Demand) wanted() int64 {
	if d.Capacity > 0 {
		return min(d.Inside+d.Waiting, max(d.Capacity, d.Inside))
	}
	return d.Inside + d.Waiting
}
