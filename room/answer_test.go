package room

import (
	"testing"
	"time"

	"seawall/internal/test/rig"
)

func (v *visitor) isEarly(opensAt time.Time, paused bool) {
	v.f.Helper()
	for range v.f.lines {
		if v.is(Early); !v.OpensAt.Equal(opensAt) || v.OpensIn != max(time.Until(opensAt), 0) || v.Paused != paused || v.NoPlace {
			v.f.Fatalf("got %+v, want an opening at %v, and paused to be %v", v.Answer, opensAt, paused)
		}
	}
}

func TestAnEarlyAnswerHasTheOpeningAndThePause(t *testing.T) {
	onBothStores(t, Rules{Capacity: 1, OpensAt: opening}, func(f *fleet) {
		early := f.join(3, Early)
		early[0].isEarly(opening, false)
		f.steer(toMode(Paused))
		early[0].isEarly(opening, true)
		f.arrive().isEarly(opening, true)
		_, err := f.next().Open(f.Context(), 1, 5*time.Second, Briefing{})
		rig.Must(f.T, err)
		f.after(time.Second)
		early[0].isEarly(opening, false)
		f.after(5 * time.Second)

		sooner := time.Now().Add(time.Minute)
		f.steer(func(s *Settings) { s.OpensAt = sooner })
		early[0].isEarly(sooner, true)
		f.after(time.Minute)
		if !early[0].is(Waiting).Paused || !early[0].OpensAt.IsZero() {
			f.Errorf("after the opening, the answer is %+v", early[0].Answer)
		}

		// An opening that is put off after the shuffle makes all early again.
		f.steer(func(s *Settings) { s.Mode, s.OpensAt = Running, time.Time{} })
		early[0].isEarly(opening, false)
	})
}

func TestAnOpeningThatAnOutageHoldsUpIsAPause(t *testing.T) {
	opensAt := opening.Add(-59 * time.Minute)
	onBothStores(t, Rules{Capacity: 1, OpensAt: opensAt}, func(f *fleet) {
		early := f.join(1, Early)[0]
		f.after(time.Second)
		f.down.Store(true)
		f.after(time.Second)
		early.isEarly(opensAt, false)
		f.after(time.Minute)
		early.isEarly(opensAt, true)
	})
}

func TestAWaitingAnswerSaysWhetherThereIsAPlace(t *testing.T) {
	onBothStores(t, Rules{Capacity: 1}, func(f *fleet) {
		f.join(1, Admitted)
		placed, unplaced := f.join(1, Waiting)[0], f.arrive()
		f.steer(toMode(Paused))
		check := func(when string) {
			f.Helper()
			for range f.lines {
				if placed.is(Waiting).NoPlace || !unplaced.is(Waiting).NoPlace || !placed.Paused || !unplaced.Paused {
					f.Fatalf("%s, one with a place is told %+v, and one without %+v", when, placed.Answer, unplaced.Answer)
				}
			}
		}
		f.down.Store(true)
		check("as an outage begins")
		f.after(time.Second)
		check("in an outage")
		unknowing := f.newReplica()
		f.at(unknowing, func() { check("on a replica that has never read the line") })
		unknowing.Close()

		f.lose()
		f.down.Store(false)
		for began := time.Now(); !f.lines[0].Status().Recovering; f.after(100 * time.Millisecond) {
			if time.Since(began) > time.Second {
				f.Fatal("the line is not being rebuilt")
			}
		}
		check("while the line is rebuilt")

		f.after(6 * time.Second)
		if unplaced.is(Waiting).NoPlace || unplaced.Ahead == nil {
			f.Errorf("once it has joined, a visitor is told %+v", unplaced.Answer)
		}
	})
}

func TestAFullRedisSaysThatThereIsNoPlace(t *testing.T) {
	onRedis(t, Rules{Capacity: 1}, func(f *fleet) {
		f.join(1, Admitted)
		placed := f.join(1, Waiting)[0]
		f.command("config", "set", "maxmemory", 1)
		for _, when := range []string{"before", "after"} {
			if newcomer := f.join(1, Waiting)[0]; !newcomer.NoPlace || placed.is(Waiting).NoPlace {
				f.Errorf("%s the replicas know, a newcomer is told %+v, and one in line %+v", when, newcomer.Answer, placed.Answer)
			}
			f.after(time.Second)
		}
	})
}
