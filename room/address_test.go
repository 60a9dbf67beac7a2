package room

import (
	"net/netip"
	"testing"
	"time"
)

func TestAnAddressGetsItsPlacesBack(t *testing.T) {
	onBothStores(t, Rules{Capacity: 1, Session: time.Minute, PlacesPerAddress: 2, Lanes: []LaneRules{lane("fans", 0)}}, func(f *fleet) {
		inside, waiter, third := f.from(1).is(Admitted), f.from(1).isCrowded(false), f.from(1).isCrowded(true)
		f.from(2).isCrowded(false).giveUp()
		third.isCrowded(true)

		waiter.address = netip.MustParseAddr("198.51.100.1")
		waiter.isCrowded(false).giveUp()
		third.isCrowded(false)
		fourth := f.from(1).isCrowded(true)
		fourth.account = "ada"
		fourth.isCrowded(false).giveUp()

		third.code = "fans-1"
		third.is(Waiting)
		f.after(2 * time.Second)
		fifth := f.from(1).isCrowded(false)
		f.from(1).isCrowded(true)
		leave(inside)
		f.from(1).isCrowded(false)
		f.from(1).isCrowded(true)

		fifth.enters()
		waiter.is(Lapsed)
		f.after(6 * time.Minute) // the session expires, and the other place lapses
		f.from(1).is(Admitted)
		f.from(1).isCrowded(false)
		f.from(1).isCrowded(true)
	})
}

func TestAShuffledPlaceIsGivenBackWhenItLapses(t *testing.T) {
	onBothStores(t, Rules{Rate: 0.2, OpensAt: opening.Add(-59 * time.Minute), PlacesPerAddress: 1}, func(f *fleet) {
		var early []*visitor
		for n := range byte(200) {
			early = append(early, f.from(n).is(Early))
		}
		for f.lines[0].view.Load().Lapsed < 10 {
			f.after(time.Second)
		}
		f.steer(func(s *Settings) { s.Mode = Paused })
		for n, v := range early {
			f.from(byte(n)).isCrowded(v.poll().State != Lapsed)
		}
		if v := f.lines[0].view.Load(); v.Lapsed >= v.To {
			f.Fatal("the whole shuffle has lapsed, so this tests nothing")
		}
	})
}

func TestAddressesAreCountedAgainAfterALoss(t *testing.T) {
	onBothStores(t, Rules{Capacity: 1, Session: time.Minute, PlacesPerAddress: 2}, func(f *fleet) {
		inside, waiter := f.from(1).is(Admitted), f.from(1).is(Waiting)
		f.after(7 * time.Second)
		f.lose()
		f.after(3 * time.Second)
		inside.uses(nil)
		waiter.is(Waiting)
		f.after(time.Second)
		f.from(1).isCrowded(true)
		before := f.ops.Load()
		if waiter.is(Waiting); f.ops.Load() != before {
			f.Error("a second poll reached the store")
		}
	})
}

func TestAddressesThatHoldNothingAreForgotten(t *testing.T) {
	onRedis(t, Rules{Capacity: 500, Session: 10 * time.Second, PlacesPerAddress: 1}, func(f *fleet) {
		for n := range byte(200) {
			f.from(n).is(Admitted)
		}
		before := f.command("hlen", keyPrefix+"addresses")
		f.after(20 * time.Second)
		if left := f.command("exists", keyPrefix+"addresses", keyPrefix+"began"); before.(int64) < 190 || left != int64(0) {
			f.Errorf("there were %v addresses, and %v keys are left", before, left)
		}
	})
}

func TestRetriesFromAFullAddressCostItNoJoins(t *testing.T) {
	onBothStores(t, Rules{Capacity: 1, PlacesPerAddress: 1}, func(f *fleet) {
		f.lines = f.lines[:1]
		f.from(1).is(Admitted)
		v, joins := f.from(1), 0
		for range 10 {
			a, err := f.lines[0].Poll(f.Context(), Visit{Tickets: []string{v.ticket}, Network: v.address, Allow: func(_ string, joining bool) bool {
				if joining {
					joins++
				}
				return true
			}})
			if err != nil || !a.Crowded || joins != 1 {
				f.Fatalf("after %d joins, got %+v and the error %v", joins, a, err)
			}
			f.after(a.Sleep)
		}
	})
}
