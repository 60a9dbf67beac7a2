package room

import (
	"time"

	"seawall/room/internal/linestate"
	"seawall/room/report"
)

// ReportStock passes on the origin's word that the sale is sold out, or is so no longer. It never blocks.
// A report that changes nothing costs nothing, so an origin may make one with every response.
func (l *Line) ReportStock(soldOut bool) {
	if l.stockReport.Load() == nil && l.view.Load().settings.OutOfStock == soldOut {
		return
	}
	l.stockReport.Store(&soldOut)
	l.requestSync()
}

// settingsOp returns the operation that stores the settings which the store lacks, if there are any:
// those that it has lost, and the origin's latest report, which is returned too.
func (l *Line) settingsOp(v *view) (op linestate.Op, stock *bool, needed bool) {
	settings := v.settings
	if soldOut := l.stockReport.Load(); soldOut != nil && v.known() && *soldOut == settings.OutOfStock {
		l.stockReport.CompareAndSwap(soldOut, nil)
	} else if soldOut != nil && v.known() {
		stock = soldOut
		settings = settings.apply(func(s *Settings) { s.OutOfStock = *soldOut }, l.setup.Load().usualMode(), v.now())
	}
	if settings.Changed == v.stored.Changed {
		return op, nil, false
	}
	text, _ := settings.encode() // each of them has been stored before
	return linestate.Op{Kind: linestate.Steer, Stamp: v.Version, Text: text}, stock, true
}

// stockAction returns the origin's report as the history has it.
func stockAction(soldOut bool, now int64) report.Action {
	a := report.Action{At: time.UnixMilli(now).UTC(), By: "the origin", Action: "back-in-stock"}
	if soldOut {
		a.Action = "sold-out"
	}
	return a
}
