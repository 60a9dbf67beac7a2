package limiter

import (
	"testing"
	"time"
)

func TestWhatADebtIsWorth(t *testing.T) {
	bucket, window := &Rule{Rate: 30, Burst: 30}, &Rule{Window: time.Minute}
	for name, c := range map[string]struct {
		debt debt
		at   instant
		want float64
	}{
		"a new one, in full":                   {debt{rule: bucket, tokens: 4, rate: 10}, debtIsNew - 1, 4},
		"an old one, as the share still lacks": {debt{rule: bucket, tokens: 600, full: 61 * time.Second, rate: 10}, time.Minute, 10},
		"an old one, never above its tokens":   {debt{rule: bucket, tokens: 2, full: 61 * time.Second, rate: 10}, time.Minute, 2},
		"nothing once the share has refilled":  {debt{rule: bucket, tokens: 600, full: time.Minute, rate: 10}, time.Minute, 0},
		"a window's, until it ends":            {debt{rule: window, tokens: 600, full: time.Minute}, time.Minute - 1, 600},
		"nothing in the next window":           {debt{rule: window, tokens: 600, since: time.Minute - 1, full: time.Minute}, time.Minute, 0},
	} {
		if got := c.debt.due(c.at); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestLedgerIsBounded(t *testing.T) {
	var g ledger
	d := debt{rule: &Rule{Window: time.Minute}, tokens: 1, full: time.Minute}
	for key := range id(maxDebts + 7) {
		g.add(0, key, d)
	}
	if g.size.Load() != maxDebts || g.overflows.Load() != 7 {
		t.Fatalf("it holds %d, and turned away %d", g.size.Load(), g.overflows.Load())
	}
	d.full = 2 * time.Minute
	g.add(time.Minute, maxDebts+7, d)
	if ops, _ := g.collect(time.Minute); len(ops) != 1 || ops[0].id != maxDebts+7 || g.size.Load() != 0 {
		t.Errorf("after the window, %d debts were due, and %d stayed", len(ops), g.size.Load())
	}
}
