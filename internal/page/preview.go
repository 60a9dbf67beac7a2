package page

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// sampleVisits returns a visit for each look of the waiting page, by its name in a preview.
// None has a PollURL, so each stays as it is.
func sampleVisits() map[string]Visit {
	const reference, opensIn = "7G2K-0QXM-91ZD-4HTW", 2*time.Hour + 2*time.Minute
	waiting := Place{Ahead: new(int64(1840)), WaitLow: 6 * time.Minute, WaitHigh: 12 * time.Minute, Reference: reference, KeptFor: time.Hour}
	early := Place{OpensAt: time.Now().Add(opensIn), OpensIn: opensIn, Reference: reference}
	paused, earlyPaused := waiting, early
	paused.Paused, earlyPaused.Paused = true, true

	visits := map[string]Visit{
		"waiting":      {State: Waiting, Place: waiting},
		"paused":       {State: Waiting, Place: paused},
		"reconnecting": {State: Waiting, Place: waiting, reconnecting: true},
		"unsent":       {State: Waiting, Place: waiting, Return: Return{Unsent: true}},
		"early":        {State: Early, Place: early},
		"early_paused": {State: Early, Place: earlyPaused},
		"drawing":      {State: Early, Place: Place{OpensAt: time.Now(), Reference: reference}},
		"admitted":     {State: Admitted, Return: Return{Next: "/", Unsent: true}},
	}
	form, refused := &CodeForm{Action: "/"}, &CodeForm{Action: "/", Error: CodeInvalid}
	for name, v := range map[string]Visit{
		"challenge": {State: Challenge}, "crowded": {State: Crowded}, "code": {State: Code, CodeForm: form},
		"code_refused": {State: Early, Place: early, CodeForm: refused}, "lane": {State: Waiting, Place: waiting, InLane: true},
	} {
		v.Fair = true
		visits[name] = v
	}
	for _, state := range []State{Busy, Closed, SoldOut, Cookies, Login, Lapsed, Ended, Expired, Outside} {
		visits[string(state)] = Visit{State: state, URL: "/", JoinURL: "/"}
	}
	return visits
}

// sampleReports returns a report on each topic, by its name in a preview.
func sampleReports() map[string]Report {
	reports := map[string]Report{"refused": {Topic: Limited, Unsent: true}}
	for _, topic := range []Topic{Limited, Overloaded, Failing, Starting, Unavailable, NoEntry, NotFound, BadRequest, TooLarge, InDoubt} {
		reports[string(topic)] = Report{Topic: topic}
	}
	return reports
}

// sampleReceipts returns a receipt in each state, by its name in a preview.
func sampleReceipts() map[string]Receipt {
	receipts := map[string]Receipt{}
	for _, state := range []ReceiptState{OnItsWay, received, Untracked, Delivered, Undelivered, Doubtful, NotYours} {
		receipts[string(state)] = Receipt{State: state, ID: "K7Q2M4XDZ5TB3WNH6RVJ2YFCLA", preview: true}
	}
	return receipts
}

// Previews returns the names that Preview takes.
func Previews() []string {
	return slices.Concat(slices.Sorted(maps.Keys(sampleVisits())), slices.Sorted(maps.Keys(sampleReports())), slices.Sorted(maps.Keys(sampleReceipts())))
}

// Preview returns one of a room's pages with figures that are made up, and with an operator's
// message if the page has one. It holds its logo, and neither polls nor reloads.
func (t *Theme) Preview(name, room, acceptLanguage, message string) (Page, error) {
	opts := t.opts
	opts.Folder = ""
	browser, theme := Browser{AcceptLanguage: acceptLanguage}, NewTheme(opts)
	if v, ok := sampleVisits()[name]; ok {
		v.Browser, v.Room = browser, room
		if slices.Contains([]State{Early, Waiting, Busy, Crowded, Closed, SoldOut}, v.State) {
			v.Message = message
		}
		return theme.Visit(v)
	}
	if r, ok := sampleReports()[name]; ok {
		r.Browser = browser
		return theme.Report(r), nil
	}
	if r, ok := sampleReceipts()[name]; ok {
		r.Browser = browser
		return theme.Receipt(r), nil
	}
	return Page{}, fmt.Errorf("state: expected one of %s", strings.Join(Previews(), ", "))
}
