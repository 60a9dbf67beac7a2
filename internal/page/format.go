package page

import (
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/feature/plural"
)

// This file words numbers and times for a visitor without scripts. page.js does the same
// with the browser's Intl, which also knows the visitor's time zone.

// A unit is a length of time that each language file has words for.
type unit struct {
	name string
	size time.Duration
}

var day, hour, minute = unit{"day", 24 * time.Hour}, unit{"hour", time.Hour}, unit{"minute", time.Minute}

var pluralCategories = map[plural.Form]string{
	plural.Zero: "zero", plural.One: "one", plural.Two: "two", plural.Few: "few", plural.Many: "many", plural.Other: "other",
}

func (t *translation) number(n int64) string { return t.numbers.Sprint(n) }

// form returns the words for n of a unit, with {n} where the number goes.
func (t *translation) form(u unit, n int) string {
	forms := t.Units[u.name]
	if form, ok := forms[pluralCategories[plural.Cardinal.MatchPlural(t.tag, n, 0, 0, 0, 0)]]; ok {
		return form
	}
	return forms["other"]
}

func (t *translation) count(u unit, n int) string {
	return strings.Replace(t.form(u, n), "{n}", strconv.Itoa(n), 1)
}

// countdown words the time until the opening, rounded up to the minute.
func (t *translation) countdown(left time.Duration) string {
	left = (left + time.Minute - 1).Truncate(time.Minute)
	var parts []string
	for _, u := range []unit{day, hour, minute} {
		if n := left / u.size; n > 0 {
			parts = append(parts, t.count(u, int(n)))
		}
		left %= u.size
	}
	return strings.Join(parts, " ")
}

// wait words an estimate of over a minute. The longer it is, the rounder its numbers are, so
// that it neither looks exact nor changes at every poll. It must agree with wait in page.js.
func (t *translation) wait(low, high time.Duration) string {
	u, step := minute, 1
	switch {
	case low >= 2*day.size:
		u = day
	case low >= 2*time.Hour:
		u = hour
	case low >= time.Hour:
		step = 10
	case low >= 15*time.Minute:
		step = 5
	}
	size := u.size * time.Duration(step)
	from, to := max(int(low/size), 1)*step, int((high+size-1)/size)*step
	if from == to {
		return t.count(u, to)
	}
	form := t.form(u, to)
	if !strings.Contains(form, "{n}") {
		form = t.Units[u.name]["other"] // Arabic has one word for "two minutes"
	}
	return strings.Replace(form, "{n}", strconv.Itoa(from)+"–"+strconv.Itoa(to), 1)
}

// moment words a date and a time. A request does not tell the visitor's zone, so it is in UTC.
func (t *translation) moment(at time.Time) string {
	at = at.UTC()
	return t.calendar.FmtDateLong(at) + at.Format(" 15:04 UTC")
}
