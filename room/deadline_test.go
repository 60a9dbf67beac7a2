package room

import (
	"testing"
	"time"

	"seawall/room/internal/linestate"
)

func TestMaxSessionEndsAnActiveSession(t *testing.T) {
	for _, outage := range []bool{false, true} {
		onBothStores(t, Rules{Capacity: 1, Session: 20 * time.Second, MaxSession: time.Minute}, func(f *fleet) {
			inside, next := f.arrive().is(Admitted), f.arrive().is(Waiting)
			f.down.Store(outage)
			if stayed := inside.staysActive(2 * time.Minute); stayed != time.Minute {
				f.Errorf("the session lasted %v", stayed)
			}
			inside.uses(ErrExpired)
			f.down.Store(false)
			if waited := next.enters(); waited > 8*time.Second {
				f.Errorf("the seat came free after %v", waited)
			}
		})
	}
}

func TestAskingForTheSeatAgainDoesNotRestartTheSession(t *testing.T) {
	for _, login := range []bool{false, true} {
		onBothStores(t, Rules{Capacity: 1, Session: 20 * time.Second, MaxSession: time.Minute, RequireLogin: login}, func(f *fleet) {
			v := f.arrive().is(Admitted)
			v.staysActive(50 * time.Second)
			if login {
				v.ticket = "" // another device
				v.is(New)
			}
			if stayed := v.is(Admitted).staysActive(time.Minute); stayed != 10*time.Second {
				f.Errorf("the second token lasted %v", stayed)
			}
		})
	}
}

func TestByDefaultASessionEndsOnlyWhileOthersWait(t *testing.T) {
	s := &store{backend: new(linestate.Memory), outside: func(f func()) { f() }}
	play(t, s, Rules{Capacity: 1, Session: 5 * time.Minute}, func(f *fleet) {
		first := f.arrive().is(Admitted)
		if stayed := first.staysActive(90 * time.Minute); stayed < 90*time.Minute {
			f.Fatalf("with nobody waiting, the session lasted %v", stayed)
		}
		second := f.arrive().is(Waiting)
		f.after(time.Second)
		if stayed := first.staysActive(10 * time.Minute); stayed < 4*time.Minute || stayed > 5*time.Minute+5*time.Second {
			f.Errorf("once a line had formed, it lasted %v more", stayed)
		}
		second.enters()
		f.arrive().is(Waiting)
		f.after(time.Second)
		a, _ := second.admission(f.lines[0])
		if left, limited := f.lines[0].TimeLeft(&a); !limited || left != time.Hour-time.Second {
			f.Errorf("the time left is %v (%v)", left, limited)
		}
		if stayed := second.staysActive(2 * time.Hour); (stayed - time.Hour).Abs() > 40*time.Second {
			f.Errorf("the next session lasted %v", stayed)
		}
	})
}
