package scaling

import (
	"cmp"
	"maps"
	"slices"
)

// A seatAllocator shares the seats of a workload's pods among its rooms.
//
// Each room's line enforces only its own bound, and replicas may differ on what
// that should be. So before a replica lets a room have seats, it posts a
// reservation for them. It then grants only what the reservations for the other rooms
// leave over. If two replicas race, the later sees the reservation of the earlier.
type seatAllocator struct {
	targets, grants map[string]int64 // by room
}

// reserve sets new targets, and returns the reservations to post. Each covers all that
// this replica has let a room have, and all that it is about to.
func (a *seatAllocator) reserve(seats int64, rooms map[string]Demand) map[string]int64 {
	a.targets = divide(seats, rooms)
	reservations := map[string]int64{}
	for name, d := range rooms {
		if n := max(a.targets[name], a.grants[name], d.Inside); n > 0 {
			reservations[name] = n
		}
	}
	return reservations
}

// grant is called after the reservations were posted, with those of every replica.
func (a *seatAllocator) grant(seats int64, reservations []map[string]int64) {
	reserved, total := map[string]int64{}, int64(0)
	for name := range a.targets {
		for _, c := range reservations {
			reserved[name] = max(reserved[name], c[name])
		}
		total += reserved[name]
	}
	a.grants = map[string]int64{}
	for name, target := range a.targets {
		a.grants[name] = max(min(target, seats-(total-reserved[name])), 0)
	}
}

// shrink is called if the reservations could not be posted. It grants nothing new.
func (a *seatAllocator) shrink() {
	for name, granted := range a.grants {
		a.grants[name] = min(granted, a.targets[name])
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
