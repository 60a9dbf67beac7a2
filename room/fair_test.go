package room

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"seawall/internal/codes"
	"seawall/internal/test/rig"
)

// lane returns a lane whose codes are its name, a dash and a number below 2000.
func lane(name string, share float64) LaneRules {
	l := LaneRules{Name: name, Share: share}
	for n := range 2000 {
		l.Codes = append(l.Codes, codes.DigestOf(fmt.Sprint(name, "-", n)))
	}
	slices.Sort(l.Codes)
	return l
}

func (f *fleet) withCode(name string, n int) *visitor {
	return (&visitor{f: f, code: fmt.Sprint(name, "-", n)}).poll()
}

func (f *fleet) from(n byte) *visitor {
	return (&visitor{f: f, address: netip.AddrFrom4([4]byte{192, 0, 2, n})}).is(New)
}

func (v *visitor) isRefused(want error) *visitor {
	v.f.Helper()
	if v.poll(); !errors.Is(v.err, want) {
		v.f.Fatalf("got %+v and the error %v, want %v", v.Answer, v.err, want)
	}
	return v
}

func (v *visitor) isCrowded(want bool) *visitor {
	v.f.Helper()
	if v.poll(); v.err != nil || v.Crowded != want || v.NoPlace != want {
		v.f.Fatalf("got %+v and the error %v, want crowded: %v", v.Answer, v.err, want)
	}
	return v
}

func (v *visitor) giveUp() {
	v.f.next().GiveUp([]string{v.ticket}, func(string) bool { return true })
	v.f.after(2 * time.Second)
}

// staysActive uses the token each second, and returns how long that worked, up to a limit.
func (v *visitor) staysActive(limit time.Duration) time.Duration {
	began := time.Now()
	for time.Since(began) < limit && v.use() == nil {
		time.Sleep(max(time.Second, limit/200))
	}
	return time.Since(began)
}

func TestWorkComesBeforeAPlace(t *testing.T) {
	onBothStores(t, Rules{Capacity: 5, Challenge: ChallengeRules{Work: 10 * time.Millisecond}}, func(f *fleet) {
		(&visitor{f: f, intent: WalkIn}).isRefused(ErrNoSeat)
		before, v, other := f.ops.Load(), f.arrive().is(Challenged), f.arrive()
		proof, err := v.Challenge.Work.Solve(context.Background())
		rig.Must(f.T, err)
		for _, wrong := range []string{"", "0", proof + ".0", strings.Replace(proof, ".", "1.", 1)} {
			v.proof = wrong
			v.is(Challenged)
		}
		if other.proof = proof; other.is(Challenged).Challenge == nil || f.ops.Load() != before {
			f.Fatal("a visitor without a good proof has reached the store")
		}

		f.down.Store(true)
		f.after(time.Second)
		v.proof = proof
		replay := *v
		v.is(Waiting)
		v.proof = ""
		f.down.Store(false)
		f.after(time.Second)
		leave(v.is(Admitted))
		replay.is(Lapsed)
	})
}

func TestTheEndOfASale(t *testing.T) {
	onBothStores(t, Rules{Capacity: 1, ClosesAt: opening.Add(-40 * time.Minute)}, func(f *fleet) {
		inside, waiters := f.arrive().is(Admitted), f.join(3, Waiting)
		f.lines[0].ReportStock(true)
		f.after(time.Second)
		leave(inside)
		f.after(10 * time.Minute)
		if !waiters[0].is(Closed).SoldOut || !waiters[1].is(Closed).SoldOut || !(&visitor{f: f}).is(Closed).SoldOut {
			f.Fatal("a visitor is not told that the sale is sold out")
		}
		f.lines[1].ReportStock(false)
		f.after(time.Second)
		waiters[1].is(Waiting)
		waiters[0].is(Admitted)

		f.steer(func(s *Settings) { s.Mode = SoldOut })
		f.lines[1].ReportStock(false)
		f.after(time.Second)
		waiters[1].is(Closed)
		f.steer(func(s *Settings) { s.Mode = Running })
		waiters[2].is(Waiting)

		f.down.Store(true)
		time.Sleep(time.Until(f.rules.ClosesAt))
		if waiters[2].is(Closed).SoldOut {
			f.Error("a room that has closed says that it is sold out")
		}
	})
}
