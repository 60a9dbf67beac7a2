package scaling

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// A brittle is a Source that sees no pod and panics, and sees one when it is watched again.
type brittle struct{ watched atomic.Bool }

func (*brittle) subject() string { return "shop/shop" }

func (b *brittle) watch(ctx context.Context, _ *slog.Logger, report func(float64, error)) {
	if !b.watched.Swap(true) {
		report(0, nil)
		panic("broken")
	}
	report(1, nil)
	<-ctx.Done()
}

func TestAHeldRequestOutlastsPanicsOfItsSensorAndItsCheck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := New(Options{Name: "shop", Rules: Rules{Ready: new(brittle), Hold: time.Minute, MaxHeld: 1}, Log: slog.New(slog.DiscardHandler)})
		defer w.Close()
		synctest.Wait()
		if pods, _ := w.rules.Load().sensors.read(); pods.Problem != "panic: broken" {
			t.Errorf("after the panic, the reading is %+v", pods)
		}
		checks := 0
		err := w.Hold(t.Context(), func(context.Context) (bool, error) {
			if checks++; checks == 1 {
				panic("broken")
			}
			return true, nil
		})
		if err != nil || checks != 2 {
			t.Errorf("after %d checks, the request got %v", checks, err)
		}
	})
}
