package report

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"seawall/internal/test/rig"
)

func stretch(from, to, waiting int64, cause string) Stretch {
	s := Stretch{From: from, To: to, Levels: Levels{Waiting: waiting, Inside: min(waiting, 10), Seats: 10, Pods: Unknown, PodsWanted: Unknown}}
	if cause != "" {
		s.HeldBack = map[string]int64{cause: to - from}
	}
	return s
}

func saleOf(stretches ...Stretch) Archive {
	sale := Sale{Epoch: 1}
	for _, s := range stretches {
		sale.Append(s)
	}
	return Archive{Sales: []Sale{sale}}
}

func latest(t *testing.T, a Archive) Report {
	t.Helper()
	r, ok := a.Report("sale", 0)
	if !ok {
		t.Fatal("there is no report")
	}
	return r
}

// Replicas see overlapping parts of a sale, and store them in any order, some of them twice.
func TestEachSecondCountsOnce(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 1))
		const seconds = 300
		seen, parts := map[int64]bool{}, []Archive{}
		for range 12 {
			var part []Stretch
			for from, n := random.Int64N(seconds), random.Int64N(40); n > 0; from, n = from+1, n-1 {
				part, seen[from] = append(part, stretch(from*1000, from*1000+1000, 1+from/3, "capacity")), true
			}
			parts = append(parts, saleOf(part...))
		}
		var all Archive
		for _, i := range append(random.Perm(len(parts)), random.Perm(len(parts))...) {
			all, _ = Decode(all.Merge(parts[i]).Encode())
		}
		r := latest(t, all)
		if r.HeldBackSeconds["capacity"] != float64(len(seen)) {
			t.Errorf("seed %d: %d seconds were seen, and the report has %v", seed, len(seen), r.HeldBackSeconds)
		}
		for i := 1; i < len(r.Series); i++ {
			if r.Series[i].At.Before(r.Series[i-1].Until) {
				t.Fatalf("seed %d: %+v overlaps %+v", seed, r.Series[i], r.Series[i-1])
			}
		}
	}
}

func TestWhatOneReplicaSawBeatsAnothersOutage(t *testing.T) {
	cutOff := saleOf(stretch(0, 10_000, Unknown, "redis"))
	r := latest(t, cutOff.Merge(saleOf(stretch(0, 6000, 5, "rate"))))
	if want := map[string]float64{"rate": 6, "redis": 4}; !reflect.DeepEqual(r.HeldBackSeconds, want) {
		t.Errorf("got %v, want %v", r.HeldBackSeconds, want)
	}
	if r.Series[1].Waiting != nil || !strings.Contains(r.Partial, "could not be read") {
		t.Errorf("the outage is shown as %+v, with the note %q", r.Series[1], r.Partial)
	}
}

func TestARushKeepsItsShapeAmongWeeksOfTrickle(t *testing.T) {
	random, sale, now := rand.New(rand.NewPCG(1, 2)), Sale{Epoch: 1}, int64(0)
	add := func(length, waiting, inside int64, cause string) {
		s := stretch(now, now+length, waiting, cause)
		s.Inside, s.Seats, now = inside, 300, now+length
		sale.Append(s)
	}
	trickle := func() {
		for range 2000 {
			add(600_000, 0, random.Int64N(4), "")
		}
	}
	trickle()
	began := now
	for second := range int64(600) {
		add(1000, 60_000-100*second, 300, "capacity")
	}
	trickle()

	archive := Archive{Sales: []Sale{sale}}
	r := latest(t, archive)
	if size := len(archive.Encode()); len(r.Series) > maxStretches || size > 64<<10 {
		t.Errorf("%d points take %d bytes", len(r.Series), size)
	}
	if r.HeldBackSeconds["capacity"] != 600 || r.MostWaiting != 60_000 {
		t.Errorf("held back for %v, with at most %d waiting", r.HeldBackSeconds, r.MostWaiting)
	}
	for second := range int64(600) {
		at := moment(began + 1000*second)
		p := r.Series[slices.IndexFunc(r.Series, func(p Point) bool { return p.Until.After(at) })]
		if want := 60_000 - 100*second; math.Abs(float64(*p.Waiting-want)) > 6000 {
			t.Fatalf("%d waited after %d s, and the chart shows %d", want, second, *p.Waiting)
		}
	}
	if periods := periodsOf(r.Series); len(periods) != 2 || periods[1].Until.Sub(periods[1].From) > 11*time.Minute {
		t.Errorf("the rush has no chart of its own: %d periods", len(periods))
	}
}

func TestPercentilesAreWithinTwoPercent(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 3))
		var (
			actual []float64
			all    Waits
		)
		for since := range int64(1 + random.IntN(7)) { // each loss begins a run
			run := WaitRun{}
			for range 1 + random.IntN(200) {
				wait := time.Duration(math.Exp(random.Float64()*16)) * time.Millisecond
				run.Set("general", Bucket(wait), run["general"][Bucket(wait)]+1)
				actual = append(actual, wait.Seconds())
			}
			all = all.merge(Waits{since: run}).merge(Waits{since: run})
		}
		slices.Sort(actual)
		got := all.percentiles(func(string) bool { return true })
		for percent, seconds := range map[int]float64{50: got.P50, 95: got.P95} {
			if want := actual[(len(actual)*percent+99)/100-1]; math.Abs(seconds-want) > 0.02*want+0.003 || got.Measured != int64(len(actual)) {
				t.Errorf("seed %d: p%d of %d is %v, and the report has %+v", seed, percent, len(actual), want, got)
			}
		}
	}
}

func TestAnArchiveIsBounded(t *testing.T) {
	actual := Sale{Epoch: 1, Tally: Tally{At: 2, Lanes: []LaneTally{{Name: "general", Joined: 7, Admitted: 7}}}}
	archive := Archive{Sales: []Sale{actual}}
	long, _ := json.Marshal(map[string]string{"message": strings.Repeat("x", 5000)})
	for i := range int64(1200) {
		archive = archive.Merge(Archive{History: []Action{{At: moment(i), Action: "pause"}}, Sales: []Sale{{Epoch: 10 + i}}})
	}
	if n := len(archive.History); n != maxActions || archive.History[n-1].At != moment(1199) {
		t.Errorf("%d actions are kept", n)
	}
	if r, _ := archive.Report("sale", len(archive.Sales)-1); len(archive.Sales) > maxSales || r.Joined != 7 {
		t.Errorf("resets have pushed out the real sale: %+v", archive.Sales)
	}
	for i := range int64(200) {
		archive = archive.Merge(Archive{History: []Action{{At: moment(2000 + i), Action: "set", Values: long}}})
	}
	if size := len(archive.Encode()); size > 300<<10 || len(archive.History) != maxActions {
		t.Errorf("long messages take %d bytes, and leave %d actions", size, len(archive.History))
	}
}

func TestNamesAndMessagesStayText(t *testing.T) {
	const message = "=HYPERLINK(\"x\")\r\n<script>alert(1)</script>, \x1b[2J Grüße"
	values, _ := json.Marshal(map[string]any{"message": message, "capacity": 1_000_000_000})
	archive := saleOf(stretch(0, 1000, 1, "rate"))
	archive.History = []Action{{At: moment(5), By: "007", Action: "set", Values: values}}
	r, _ := archive.Report("2027-01", 0)

	var page, table bytes.Buffer
	rig.Must(t, r.WriteHTML(&page, time.UTC))
	if html := page.String(); strings.Contains(html, "<script") || !strings.Contains(html, "&lt;script&gt;") || !strings.Contains(html, "1000000000") {
		t.Errorf("the page is:\n%s", html)
	}
	rig.Must(t, r.WriteCSV(&table))
	rows, err := csv.NewReader(&table).ReadAll()
	rig.Must(t, err)
	cell := func(kind, column string) string {
		return rows[slices.IndexFunc(rows, func(row []string) bool { return row[0] == kind })][slices.Index(csvColumns, column)]
	}
	want := []string{"'2027-01", "'007", "'" + strings.ReplaceAll(message, "\r", "")}
	if got := []string{cell("sale", "name"), cell("action", "by"), cell("action", "message")}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if line := r.Actions[0].Describe(); strings.ContainsAny(line, "\x1b\r\n") {
		t.Errorf("a terminal would obey %q", line)
	}
}

func TestAChartLeavesGapsOpen(t *testing.T) {
	r := latest(t, saleOf(stretch(0, 10_000, 4, ""), stretch(10_000, 20_000, Unknown, ""), stretch(20_000, 30_000, 2, ""), stretch(40_000, 50_000, 4, "")))
	const want = "M0.0 0.0V0.0H200.0M400.0 50.0V50.0H600.0M800.0 0.0V0.0H1000.0"
	if got := periodsOf(r.Series)[0].Charts[0].Lines[0].Path; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestNoWriterLosesAnothersActions(t *testing.T) {
	store := Redis{Client: rig.StartRedis(t).Dial(), Key: "archive"}
	var writers sync.WaitGroup
	for i := range 20 {
		writers.Go(func() {
			_, err := Add(t.Context(), store, Archive{History: []Action{{At: moment(1), By: fmt.Sprint(i)}}})
			rig.Must(t, err)
		})
	}
	writers.Wait()
	if archive, err := Read(t.Context(), store); err != nil || len(archive.History) != 20 {
		t.Errorf("%d actions are kept: %v", len(archive.History), err)
	}
}

func TestALaterFormatIsLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "sale.json")
	rig.WriteFile(t, path, `{"format": 2, "history": {}}`)
	if _, err := Add(t.Context(), File(path), Archive{}); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("got %v", err)
	}
}
