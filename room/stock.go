package room

import "seawall/room/internal/linestate"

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
// those that it has lost, and the origin's latest report.
func (l *Line) settingsOp(v *view) (op linestate.Op, needed bool) {
	settings := v.settings
	if report := l.stockReport.Load(); report != nil && v.known() && *report == settings.OutOfStock {
		l.stockReport.CompareAndSwap(report, nil)
	} else if report != nil && v.known() {
		settings = settings.apply(func(s *Settings) { s.OutOfStock = *report }, l.setup.Load().usualMode(), v.now())
	}
	if settings.Changed == v.stored.Changed {
		return op, false
	}
	text, _ := settings.encode() // each of them has been stored before
	return linestate.Op{Kind: linestate.Steer, Stamp: v.Version, Text: text}, true
}
