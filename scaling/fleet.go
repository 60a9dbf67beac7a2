package scaling

import "time"

// rejoinWithin is how long the other replicas are given to post again after an outage of
// Redis. The first one back would otherwise take its own load for the whole fleet's.
const rejoinWithin = 3 * time.Second

// A fleet is what one replica knows of the others. It remembers a report that Redis has lost.
type fleet struct {
	others map[string]*report // the last of each replica
	since  time.Time          // when the oldest replica began to watch

	failure      error // of the last exchange
	lastFailure  time.Time
	lastSuccess  time.Time
	lastComplete time.Time // when every replica's report was last read
	// cutOff says that Redis was lost for more than a moment, and that the others have not
	// all been heard from since.
	cutOff bool
}

// note takes in the result of an exchange that began at sent.
func (f *fleet) note(sent time.Time, posted map[string]*report, err error) {
	for replica, other := range posted {
		f.noteReport(replica, other)
	}
	for replica, other := range f.others {
		if posted[replica] == nil && sent.Sub(other.Sent) > activityWindow {
			delete(f.others, replica)
		}
	}
	if f.failure = err; err != nil {
		f.lastFailure = time.Now()
		f.cutOff = f.cutOff || f.lastFailure.Sub(f.lastSuccess) > silentAfter
		return
	}
	f.lastSuccess = sent
	if sent.Sub(f.lastFailure) >= rejoinWithin {
		f.lastComplete, f.cutOff = sent, false
	}
}

// noteReport keeps a report. Its age is by Redis's clock, which may step, so what this replica
// has seen for itself comes first.
func (f *fleet) noteReport(replica string, next *report) {
	known := f.others[replica]
	switch {
	case known == nil:
	case next.written.Equal(known.written):
		return // it goes on ageing from when it was first read
	case next.written.After(known.written) && next.Sent.Before(f.lastSuccess):
		written := next.written
		next.rebase(f.lastSuccess) // it was not there at the last exchange
		next.written = written
	}
	f.others[replica] = next
}

// split returns the reports of the live replicas, own first, and of those that have gone
// silent within activityWindow.
func (f *fleet) split(own *report) (live, silent []*report) {
	live = []*report{own}
	for _, other := range f.others {
		switch age := own.Sent.Sub(other.Sent); {
		case age > activityWindow:
			continue
		case age > silentAfter || other.Left:
			silent = append(silent, other)
		default:
			live = append(live, other)
		}
		if other.Since.Before(f.since) {
			f.since = other.Since
		}
	}
	return live, silent
}
