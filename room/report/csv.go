package report

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"
	"unicode"
	"unicode/utf8"
)

var csvColumns = []string{
	"kind", "name", "at", "until", "joined", "admitted", "completed", "gave_up", "in_line", "wait_p50_seconds", "wait_p95_seconds",
	"seconds", "waiting", "inside", "seats", "pods", "pods_wanted", "by", "message", "values",
}

// A csvRow holds a row's cells by their column. A string is text, and a nil *int64 is left empty.
type csvRow map[string]any

// WriteCSV writes one table, whose column "kind" says what each row describes.
func (r Report) WriteCSV(w io.Writer) error {
	sale := r.row("sale", r.Room)
	sale["at"], sale["until"], sale["completed"], sale["waiting"], sale["message"] = r.From, r.Until, r.Completed, r.MostWaiting, r.Partial
	rows := []csvRow{sale}
	for _, l := range r.Lanes {
		rows = append(rows, l.row("lane", l.Name))
	}
	for _, cause := range slices.Sorted(maps.Keys(r.HeldBackSeconds)) {
		rows = append(rows, csvRow{"kind": "held_back", "name": cause, "seconds": r.HeldBackSeconds[cause]})
	}
	for _, a := range r.Actions {
		var values struct{ Message string }
		_ = json.Unmarshal(a.Values, &values) // most actions have no values
		rows = append(rows, csvRow{"kind": "action", "name": a.Action, "at": a.At, "by": a.By, "message": values.Message, "values": a.Describe()})
	}
	for _, p := range r.Series {
		rows = append(rows, csvRow{
			"kind": "series", "at": p.At, "until": p.Until,
			"waiting": p.Waiting, "inside": p.Inside, "seats": p.Seats, "pods": p.Pods, "pods_wanted": p.PodsWanted,
		})
	}

	table := [][]string{csvColumns}
	for _, row := range rows {
		var cells []string
		for _, column := range csvColumns {
			cells = append(cells, csvCell(row[column]))
		}
		table = append(table, cells)
	}
	if _, err := io.WriteString(w, "\uFEFF"); err != nil { // without it, Excel does not read UTF-8
		return err
	}
	return csv.NewWriter(w).WriteAll(table)
}

func (v Visitors) row(kind, name string) csvRow {
	row := csvRow{"kind": kind, "name": name, "joined": v.Joined, "admitted": v.Admitted, "gave_up": v.GaveUp, "in_line": v.InLine}
	if v.WaitSeconds != nil {
		row["wait_p50_seconds"], row["wait_p95_seconds"] = v.WaitSeconds.P50, v.WaitSeconds.P95
	}
	return row
}

func csvCell(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case string:
		// A spreadsheet would take anything else for a formula, a number or a date.
		if first, _ := utf8.DecodeRuneInString(v); v != "" && !unicode.IsLetter(first) {
			return "'" + v
		}
		return v
	case time.Time:
		return v.Format(time.RFC3339Nano)
	case *int64:
		if v == nil {
			return ""
		}
		return fmt.Sprint(*v)
	}
	return fmt.Sprint(value)
}
