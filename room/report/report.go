package report

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

const reportFormat = 1

// A Report says how one sale went, for the whole fleet.
type Report struct {
	Format int    `json:"format"`
	Room   string `json:"room"`
	// Sales is the number of the room's sales that are kept.
	Sales int       `json:"sales"`
	From  time.Time `json:"from"`
	Until time.Time `json:"until"`
	// Partial says what the report lacks, in whole sentences.
	Partial string `json:"partial,omitzero"`

	Visitors
	// Completed is the number of sessions that the shop or the visitor's app ended, and that did not just run out.
	Completed       int64              `json:"completed"`
	MostWaiting     int64              `json:"most_waiting"`
	HeldBackSeconds map[string]float64 `json:"held_back_seconds"`
	Lanes           []Lane             `json:"lanes"`
	Series          []Point            `json:"series"`
	Actions         []Action           `json:"actions"`
}

// Visitors says what became of those who joined: each was admitted, gave up, or is still in line.
type Visitors struct {
	Joined      int64        `json:"joined"`
	Admitted    int64        `json:"admitted"`
	GaveUp      int64        `json:"gave_up"`
	InLine      int64        `json:"in_line"`
	WaitSeconds *Percentiles `json:"wait_seconds,omitzero"`
}

// A Lane is one lane's part of a Report.
type Lane struct {
	Name string `json:"name"`
	Visitors
}

// A Point is how the room stood from At until Until. A count is absent if it is not known.
type Point struct {
	At         time.Time `json:"at"`
	Until      time.Time `json:"until"`
	Waiting    *int64    `json:"waiting,omitzero"`
	Inside     *int64    `json:"inside,omitzero"`
	Seats      *int64    `json:"seats,omitzero"`
	Pods       *int64    `json:"pods,omitzero"`
	PodsWanted *int64    `json:"pods_wanted,omitzero"`
}

// Report returns that of the latest sale, or of the one that is so many sales back. ok is false if there is none.
func (a Archive) Report(room string, back int) (_ Report, ok bool) {
	at := len(a.Sales) - 1 - back
	if back < 0 || at < 0 {
		return Report{}, false
	}
	sale := a.Sales[at]
	r := Report{
		Format: reportFormat, Room: room, Sales: len(a.Sales), From: moment(max(sale.Epoch, sale.Tally.Since)), Until: moment(max(sale.Epoch, sale.Tally.At)),
		Completed: sale.Tally.Completed, MostWaiting: sale.MostWaiting,
		HeldBackSeconds: map[string]float64{}, Lanes: []Lane{}, Series: []Point{}, Actions: []Action{},
	}
	r.addLanes(sale)
	r.addStretches(sale.Stretches)
	for _, action := range a.History {
		if t := action.At.UnixMilli(); t >= sale.Tally.ResetAt && (back == 0 || t < a.Sales[at+1].Epoch) {
			r.Actions = append(r.Actions, action)
		}
	}
	r.noteWhatIsMissing(sale)
	return r, true
}

func moment(unixMilli int64) time.Time { return time.UnixMilli(unixMilli).UTC() }

func (r *Report) addLanes(sale Sale) {
	for _, l := range sale.Tally.Lanes {
		v := l.visitors()
		v.WaitSeconds = sale.Waits.percentiles(func(lane string) bool { return lane == l.Name })
		r.Lanes = append(r.Lanes, Lane{l.Name, v})

		r.Joined += v.Joined
		r.Admitted += v.Admitted
		r.GaveUp += v.GaveUp
		r.InLine += v.InLine
	}
	r.WaitSeconds = sale.Waits.percentiles(func(string) bool { return true })
}

func (r *Report) addStretches(stretches []Stretch) {
	known := func(n int64) *int64 {
		if n == Unknown {
			return nil
		}
		return &n
	}
	heldBack := map[string]int64{}
	for _, s := range stretches {
		r.Series = append(r.Series, Point{
			moment(s.From), moment(s.To), known(s.Waiting), known(s.Inside), known(s.Seats), known(s.Pods), known(s.PodsWanted),
		})
		for cause, held := range s.HeldBack {
			heldBack[cause] += held
		}
	}
	for cause, held := range heldBack {
		r.HeldBackSeconds[cause] = float64(held) / 1000
	}
}

func (r *Report) noteWhatIsMissing(sale Sale) {
	if sale.Tally.Since > sale.Epoch {
		r.lacks("The sale began under a release that kept no report, so the counts lack its beginning. " +
			"Those whom its replicas admitted during the upgrade count as having given up.")
	}
	if slices.ContainsFunc(sale.Stretches, Stretch.isBlind) {
		r.lacks("The line could not be read for some of the time, which the charts leave blank.")
	}
	var measured int64
	if r.WaitSeconds != nil {
		measured = r.WaitSeconds.Measured
	}
	if measured < r.Admitted {
		r.lacks(fmt.Sprintf("Some data was lost, so the waits rest on %d of the %d admissions.", measured, r.Admitted))
	}
}

func (r *Report) lacks(sentence string) { r.Partial = strings.TrimSpace(r.Partial + " " + sentence) }

// WriteJSON writes the report as the admin API gives it.
func (r Report) WriteJSON(w io.Writer) error { return json.NewEncoder(w).Encode(r) }
