// Package report keeps what has happened in a room, and says afterwards how a sale went.
//
// A room has one Archive. Each replica gathers an Archive of its own from what it sees, and now and then
// merges that into the stored one. Merging the same thing twice changes nothing, so replicas need not
// agree on who records, and one that dies leaves no gap while another runs. An Archive's size is bounded.
//
// All times in an Archive are milliseconds since 1970, on the line's clock.
package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

const (
	archiveFormat        = 1
	maxActions, maxSales = 1000, 3
	// Values longer than shortValues are kept only for the latest actions, up to maxLongValues in all.
	shortValues, maxLongValues = 256, 128 << 10
)

// An Archive is a room's history, and the record of its latest sales. It is a stored format.
type Archive struct {
	Format  int      `json:"format"`
	History []Action `json:"history,omitempty"` // oldest first
	Sales   []Sale   `json:"sales,omitempty"`   // oldest first
}

// An Action is a change that was made to a room.
type Action struct {
	At     time.Time       `json:"at"`
	By     string          `json:"by"`
	Action string          `json:"action"`
	Values json.RawMessage `json:"values,omitempty"` // an object
}

// A Sale is the record of a room from one reset to the next.
type Sale struct {
	// Epoch is when it began.
	Epoch       int64     `json:"epoch"`
	Tally       Tally     `json:"tally"`
	Waits       Waits     `json:"waits,omitempty"`
	Stretches   []Stretch `json:"stretches,omitempty"`
	MostWaiting int64     `json:"most_waiting,omitempty"`
}

// A Tally is what had become of a sale's visitors at some time.
type Tally struct {
	At int64 `json:"at"`
	// Generation changes whenever the line may have lost data.
	Generation int64 `json:"generation"`
	// ResetAt is 0 for a room's first sale.
	ResetAt int64 `json:"reset_at,omitempty"`
	// Since is later than the sale's beginning if that was under a release which did not count.
	Since     int64       `json:"since"`
	Completed int64       `json:"completed"`
	Lanes     []LaneTally `json:"lanes,omitempty"`
}

// A LaneTally is one lane's part of a Tally.
type LaneTally struct {
	Name     string `json:"name"`
	Joined   int64  `json:"joined"`
	Admitted int64  `json:"admitted"`
	InLine   int64  `json:"in_line"`
	// GaveUpBefore is the number who had given up before the last loss.
	GaveUpBefore int64 `json:"gave_up_before,omitempty"`
}

// visitors allows for a loss, after which the line can have missed a join, and takes some who have gone for still in line.
func (l LaneTally) visitors() Visitors {
	v := Visitors{Joined: max(l.Joined, l.Admitted), Admitted: l.Admitted}
	v.InLine = max(min(l.InLine, v.Joined-v.Admitted-l.GaveUpBefore), 0)
	v.GaveUp = v.Joined - v.Admitted - v.InLine
	return v
}

// merge returns the later of two, with what the earlier knows of those who gave up.
func (t Tally) merge(other Tally) Tally {
	earlier, later := t, other
	if other.At < t.At {
		earlier, later = other, t
	}
	later.Lanes = slices.Clone(later.Lanes)
	for i, l := range earlier.Lanes[:min(len(earlier.Lanes), len(later.Lanes))] {
		if earlier.Generation != later.Generation {
			l.GaveUpBefore = l.visitors().GaveUp
		}
		later.Lanes[i].GaveUpBefore = max(later.Lanes[i].GaveUpBefore, l.GaveUpBefore)
	}
	return later
}

// Decode reads a stored Archive. One that is absent or damaged is empty.
func Decode(data []byte) (a Archive, _ error) {
	err := json.Unmarshal(data, &a)
	if a.Format > archiveFormat {
		return Archive{}, fmt.Errorf("the room's archive has format %d, and this release reads %d", a.Format, archiveFormat)
	}
	if err != nil {
		a = Archive{}
	}
	return a, nil
}

// Encode returns the Archive as it is stored.
func (a Archive) Encode() []byte {
	a.Format = archiveFormat
	data, _ := json.Marshal(a) // each action's values have been encoded before
	return data
}

// Merge returns all that two archives hold. It changes neither.
func (a Archive) Merge(b Archive) Archive {
	merged := Archive{History: mergeHistories(a.History, b.History), Sales: slices.Clone(a.Sales)}
	for _, sale := range b.Sales {
		at, found := slices.BinarySearchFunc(merged.Sales, sale.Epoch, func(s Sale, epoch int64) int { return cmp.Compare(s.Epoch, epoch) })
		if !found {
			merged.Sales = slices.Insert(merged.Sales, at, Sale{Epoch: sale.Epoch})
		}
		merged.Sales[at] = merged.Sales[at].merge(sale)
	}
	if n := len(merged.Sales); n > maxSales {
		// Those that nobody joined go first, so that a few resets in a row do not push a real one out.
		latest := merged.Sales[n-1]
		earlier := slices.DeleteFunc(merged.Sales[:n-1], Sale.isEmpty)
		merged.Sales = slices.Concat(earlier[max(len(earlier)-maxSales+1, 0):], []Sale{latest})
	}
	return merged
}

func (s Sale) merge(other Sale) Sale {
	s.Tally = s.Tally.merge(other.Tally)
	s.Waits, s.Stretches = s.Waits.merge(other.Waits), mergeStretches(s.Stretches, other.Stretches)
	s.MostWaiting = max(s.MostWaiting, other.MostWaiting)
	return s
}

func (s Sale) isEmpty() bool {
	return s.MostWaiting == 0 && !slices.ContainsFunc(s.Tally.Lanes, func(l LaneTally) bool { return l.Joined+l.Admitted > 0 })
}

func mergeHistories(a, b []Action) []Action {
	compare := func(x, y Action) int {
		return cmp.Or(x.At.Compare(y.At), cmp.Compare(x.By, y.By), cmp.Compare(x.Action, y.Action))
	}
	all := slices.Concat(a, b)
	slices.SortStableFunc(all, compare)
	all = slices.CompactFunc(all, func(x, y Action) bool { return compare(x, y) == 0 })
	all = all[max(len(all)-maxActions, 0):]

	size := 0
	for i, action := range slices.Backward(all) {
		if len(action.Values) > shortValues {
			size += len(action.Values)
		}
		if len(action.Values) > shortValues && size > maxLongValues {
			all[i].Values = json.RawMessage(`{"note":"the values were too long to keep"}`)
		}
	}
	return all
}
