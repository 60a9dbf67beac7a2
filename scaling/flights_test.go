package scaling

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyLastingWorkBeatsTheActivation(t *testing.T) {
	play(t, Rules{Activation: 1000}, 1, func(t *testing.T, w *Workload, _ dial) {
		for range 10 {
			done := w.Follow(Plain)
			time.Sleep(lastingAfter - time.Millisecond)
			want(t, w, 0, false)
			done()
		}
		done := w.Follow(Stream)
		time.Sleep(time.Hour)
		want(t, w, 1, true)
		done()
		time.Sleep(time.Second)
		want(t, w, 0, false)
	})
}

func TestFlightsAreBounded(t *testing.T) {
	play(t, Rules{}, 1, func(t *testing.T, w *Workload, _ dial) {
		follow := func(kind RequestKind) (followed int) {
			for range 2 * maxFlights {
				if w.Follow(kind) != nil {
					followed++
				}
			}
			time.Sleep(roundEvery)
			synctest.Wait()
			return followed
		}
		synctest.Wait()
		first := follow(Plain)
		plain := first
		for range 30 {
			plain += follow(Plain)
		}
		if streams := follow(Stream); first != plainFlightsPerRound || plain != maxFlights/2 || streams != maxFlights/2 {
			t.Errorf("followed %d plain requests in a round, %d in all, and then %d streams", first, plain, streams)
		}
	})
}

func TestWorkInFlightCountsAcrossTheFleet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := new(fakeStore)
		asked, _ := store.join(t, Rules{})
		busy, _ := store.join(t, Rules{})
		done := busy.Follow(Stream)
		time.Sleep(5 * time.Minute)
		want(t, asked, 1, true)
		busy.Stop()
		done()
		busy.Close()
		time.Sleep(activityWindow - time.Second)
		want(t, asked, 1, true)
	})
}
