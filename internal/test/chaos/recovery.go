package chaos

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"
)

// A round is a set of faults that overlap, and the quiet time that follows.
type round struct {
	faults       []Fault
	began, ended time.Duration
	next         time.Duration // when the next round begins
}

// rounds groups the faults that were staged.
func (l Logs) rounds() (rounds []round) {
	for _, f := range slices.SortedFunc(slices.Values(l.Faults), func(a, b Fault) int { return cmp.Compare(a.Began, b.Began) }) {
		if !f.Kind.staged() {
			continue
		}
		if len(rounds) == 0 || f.Began > rounds[len(rounds)-1].ended {
			if len(rounds) > 0 {
				rounds[len(rounds)-1].next = f.Began
			}
			rounds = append(rounds, round{began: f.Began, next: never})
		}
		r := &rounds[len(rounds)-1]
		r.faults, r.ended = append(r.faults, f), max(r.ended, f.Ended)
	}
	return rounds
}

// checkRecovery makes sure that all worked again after each round, with no help. It sets no
// deadline: the run waits for these signs, and gives up only after a long time.
func (c *checker) checkRecovery() {
	for _, r := range c.rounds() {
		for _, lack := range unrecovered(c.Calls, c.Bounds, r.ended, r.next) {
			c.report(NoRecovery, "", "after the faults had ended at %v, %s", at(r.ended), lack)
		}
		for _, f := range r.faults {
			if !f.Kind.lasts() {
				continue
			}
			// Such a fault is lifted last, once the line has moved in spite of it.
			alone := f.Injected
			for _, other := range r.faults {
				if other != f {
					alone = max(alone, other.Ended)
				}
			}
			for _, room := range stalled(c.Calls, c.Bounds, alone, f.Lifting) {
				c.report(NoRecovery, "", "%s admitted none of those who waited from %v to %v, while %s", room, at(alone), at(f.Lifting), f.Kind)
			}
		}
	}
}

// unrecovered lists what no client saw working between two times.
func unrecovered(calls []Call, b Bounds, from, to time.Duration) (lacks []string) {
	type sign struct {
		slot int // or anySlot
		what string
	}
	const anySlot = -1
	seen, placed := map[sign]bool{}, map[string]bool{}
	for _, call := range calls {
		inLine := call.admitted() || call.Ahead != nil
		newcomer := inLine && !placed[call.Who]
		placed[call.Who] = placed[call.Who] || inLine
		if call.Sent < from || call.Done > to {
			continue
		}
		slot := call.Replica.Slot
		if call.ok() || call.Status == http.StatusAccepted {
			seen[sign{slot, string(call.Action)}] = true
		}
		if inLine && !call.Paused {
			seen[sign{slot, "line " + call.Room}] = true
		}
		if newcomer {
			seen[sign{anySlot, "join " + call.Room}] = true
		}
		if call.admitted() {
			seen[sign{anySlot, "admit " + call.Room}] = true
		}
	}
	need := func(s sign, format string, args ...any) {
		if !seen[s] {
			lacks = append(lacks, fmt.Sprintf(format, args...))
		}
	}
	for _, room := range slices.Sorted(maps.Keys(b.Rooms)) {
		need(sign{anySlot, "join " + room}, "no newcomer got a place in %s", room)
		need(sign{anySlot, "admit " + room}, "nobody was admitted to %s", room)
		for slot := range b.Replicas {
			need(sign{slot, "line " + room}, "replica %c never showed a moving line in %s", 'A'+slot, room)
		}
	}
	for slot := range b.Replicas {
		for _, action := range []Action{Shop, Reserve, Browse, Write, Scale, ScaleEvent} {
			need(sign{slot, string(action)}, "no request to %s succeeded on replica %c", action, 'A'+slot)
		}
	}
	return lacks
}

// stalled lists the rooms that admitted nobody between two times, although at the end a
// visitor with a number was waiting.
func stalled(calls []Call, b Bounds, from, to time.Duration) (rooms []string) {
	moved, waiting := map[string]bool{}, map[string]string{} // waiting has each visitor's room
	for _, call := range calls {
		switch {
		case call.Done > to:
		case call.admitted(), call.State == "lapsed", call.Action == GiveUp:
			delete(waiting, call.Who)
			moved[call.Room] = moved[call.Room] || call.admitted() && call.Sent >= from
		case call.Ahead != nil && call.Done < from:
			waiting[call.Who] = call.Room
		}
	}
	for _, room := range slices.Sorted(maps.Keys(b.Rooms)) {
		if !moved[room] && slices.Contains(slices.Collect(maps.Values(waiting)), room) {
			rooms = append(rooms, room)
		}
	}
	return rooms
}
