package room

import (
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"
)

func TestWalkingInGivesASeatOrNothing(t *testing.T) {
	for _, rules := range []Rules{{Capacity: 3}, {Rate: 3}} {
		onBothStores(t, rules, func(f *fleet) {
			f.after(2 * time.Second)
			crowd := make([]*visitor, 20)
			for i := range crowd {
				crowd[i] = (&visitor{f: f, intent: WalkIn}).is(New)
			}
			var wg sync.WaitGroup
			for _, v := range crowd {
				wg.Go(func() { v.poll() })
			}
			wg.Wait()
			seated := slices.DeleteFunc(crowd, func(v *visitor) bool { return errors.Is(v.err, ErrNoSeat) })
			f.after(time.Second)
			if joined := f.lines[0].view.Load().Joined; len(seated) != 3 || joined != 3 || slices.ContainsFunc(seated, func(v *visitor) bool { return !v.WalkedIn }) {
				f.Fatalf("%d were not turned away, and %d joined", len(seated), joined)
			}
		})
	}
}

func TestWalkingInPassesNobodyAndCostsTheStoreNothing(t *testing.T) {
	onBothStores(t, Rules{Capacity: 1}, func(f *fleet) {
		late := (&visitor{f: f, intent: WalkIn}).is(New)
		holder := (&visitor{f: f, intent: WalkIn}).is(New)
		secondTap := *holder
		holder.is(Admitted)
		f.after(time.Second)
		secondTap.is(Admitted)
		f.after(11 * time.Second)
		waiter := f.join(1, Waiting)[0]
		leave(holder)
		before := f.ops.Load()
		for _, v := range []*visitor{late, {f: f, intent: WalkIn}, {f: f, intent: ClaimOnly}} {
			if v.poll(); !errors.Is(v.err, ErrNoSeat) || f.ops.Load() != before {
				f.Fatalf("got %+v, %v, after %d operations", v.Answer, v.err, f.ops.Load()-before)
			}
		}
		waiter.intent = ClaimOnly
		if waiter.is(Admitted).WalkedIn {
			f.Error("the waiter is said not to have waited")
		}
	})
}

// An entrance is open exactly when a newcomer would be let in at once.
func TestEntranceAgreesWithTheLine(t *testing.T) {
	for seed, rules := range []Rules{{Capacity: 3, Session: 20 * time.Second}, {Rate: 0.3}, {Capacity: 4, Rate: 0.5, Session: 20 * time.Second}} {
		onBothStores(t, rules, func(f *fleet) {
			random, outcomes := rand.New(rand.NewPCG(uint64(seed), 1)), map[bool]int{}
			var present []*visitor
			for range 60 {
				f.after(time.Duration(2+random.IntN(4)) * time.Second)
				open, v := f.lines[0].EntranceOpen(), f.arrive().poll()
				if open != (v.State == Admitted) {
					f.Fatalf("the entrance was open: %t, and a newcomer was %s: %+v", open, v.State, f.lines[0].view.Load().State)
				}
				outcomes[open]++
				present = slices.DeleteFunc(append(present, v), func(v *visitor) bool {
					done := v.poll().State != Waiting && random.IntN(3) == 0
					if done {
						v.leave()
					}
					return done
				})
			}
			if outcomes[true] == 0 || outcomes[false] == 0 {
				f.Errorf("the entrance was only ever one way: %v", outcomes)
			}
		})
	}
}

func TestEntranceShutsTenMinutesBeforeTheOpening(t *testing.T) {
	onBothStores(t, Rules{Capacity: 5}, func(f *fleet) {
		want := func(open bool, change func(*Settings)) {
			f.Helper()
			f.steer(change)
			f.after(time.Second)
			if got := f.lines[0].EntranceOpen(); got != open {
				f.Fatalf("the entrance is open: %t, under %+v", got, f.lines[0].view.Load().settings)
			}
		}
		want(true, func(s *Settings) { s.OpensAt = time.Now().Add(11 * time.Minute) })
		want(false, func(s *Settings) { s.OpensAt = time.Now().Add(9 * time.Minute) })
		want(true, func(s *Settings) { s.OpensAt = time.Now() })
		for _, mode := range []Mode{Paused, Draining, SoldOut} {
			want(false, func(s *Settings) { s.Mode = mode })
		}
	})
}

// The tickets of one browser come in any order, with used ones among them.
func TestTicketsInAnyOrderHoldOnePlace(t *testing.T) {
	onBothStores(t, Rules{Capacity: 1}, func(f *fleet) {
		used := f.join(1, Admitted)[0]
		leave(used)
		f.join(1, Admitted)
		first, second, third := f.arrive(), f.arrive(), f.arrive()
		poll := func(tickets ...string) Answer {
			f.Helper()
			a, err := f.next().Poll(f.Context(), Visit{Tickets: tickets, Allow: func(string, bool) bool { return true }})
			if err != nil || a.State != Waiting || a.Visitor != first.Visitor {
				f.Fatalf("got %+v, %v, want the place of %s", a, err, first.Visitor)
			}
			return a
		}
		tickets := []string{poll(used.ticket, first.ticket, second.ticket).Ticket, used.ticket, second.ticket, third.ticket}
		random := rand.New(rand.NewPCG(1, 2))
		for range 30 {
			random.Shuffle(len(tickets), func(i, j int) { tickets[i], tickets[j] = tickets[j], tickets[i] })
			poll(tickets...)
		}
	})
}

func TestASeatThatHasJustBeenFreedCanBeWalkedInto(t *testing.T) {
	onBothStores(t, Rules{Capacity: 1}, func(f *fleet) {
		f.lines = f.lines[:1]
		buyer := f.arrive().is(Admitted)
		f.lines[0].sync.mu.Lock() // the store has yet to hear of it
		buyer.leave()
		receipt := (&visitor{f: f, intent: WalkIn}).poll()
		f.lines[0].sync.mu.Unlock()
		if receipt.State != New {
			f.Fatalf("the next request gets %v", receipt.err)
		}
		receipt.is(Admitted)
	})
}
