package main

import "fmt"

// A share is a part of the requests. Where redirects leave it open, least and most differ. It is
// not known at all if there were no requests.
type share struct {
	least, most percent
	known       bool
}

func shareOf(certain, doubtful, whole int) share {
	return share{percentOf(certain, whole), percentOf(certain+doubtful, whole), whole > 0}
}

func (s share) String() string {
	switch {
	case !s.known:
		return "unknown"
	case s.least != s.most:
		return fmt.Sprintf("unknown, from %v to %v", s.least, s.most)
	}
	return s.least.String()
}

// Success is the share of the planned requests, or of the visitors, that succeeded.
// No-shows do not count, since they never try to buy. An interrupted run has no such share.
func (r *result) Success() share {
	if r.Interrupted {
		return share{}
	}
	planned := r.Planned
	if r.Line != nil {
		planned -= r.Line.Visitors[noShow]
	}
	return shareOf(r.Requests.succeeded(), r.Requests.Kinds[redirected], planned)
}

// Refused is the share of the requests that Seawall turned down.
func (r *result) Refused() share { return shareOf(r.Requests.Kinds[refused], 0, r.Requests.Count) }

// Errors is the share of the requests that failed or went unsent. In a sale it is that of the
// purchases or that of the line's calls, whichever is higher, so that many good polls cannot hide failed purchases.
func (r *result) Errors() share {
	requests := r.Requests.errors()
	if r.Line == nil {
		return requests
	}
	calls := r.Line.Calls.errors()
	return share{max(requests.least, calls.least), max(requests.most, calls.most), requests.known || calls.known}
}

func (t traffic) errors() share {
	return shareOf(t.Kinds[failed]+t.Kinds[unsent], t.Kinds[redirected], t.Count)
}

func (t traffic) succeeded() int { return t.Kinds[served] + t.Kinds[cached] }

func (t traffic) count(k kind, detail string) int {
	for _, o := range t.Outcomes {
		if o.Kind == k && o.Detail == detail {
			return o.Count
		}
	}
	return 0
}
