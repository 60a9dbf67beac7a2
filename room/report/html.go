package report

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"html/template"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

//go:embed report.html
var pageSource string

var page = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("report").Funcs(template.FuncMap{"count": formatCount, "duration": FormatSeconds}).Parse(pageSource))
})

// causeNames are the words for the keys of Report.HeldBackSeconds.
var causeNames = map[string]string{
	"capacity": "All seats were taken",
	"rate":     "The rate was used up",
	"pods":     "Too few pods were ready",
	"guard":    "A guard slowed admission",
	"opening":  "The room had not opened",
	"operator": "An operator had paused the room",
	"redis":    "The line's state could not be used",
}

// A Cause is one of the things that held the line back.
type Cause struct {
	Name    string
	Seconds float64
}

// Causes returns them in words, the longest first.
func (r Report) Causes() (all []Cause) {
	for key, seconds := range r.HeldBackSeconds {
		all = append(all, Cause{cmp.Or(causeNames[key], key), seconds})
	}
	slices.SortFunc(all, func(a, b Cause) int { return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), cmp.Compare(a.Name, b.Name)) })
	return all
}

type pageData struct {
	Report
	Zone    *time.Location
	Periods []period
}

// Time returns a time as the page shows it.
func (d pageData) Time(t time.Time) string { return t.In(d.Zone).Format("2 Jan 2006, 15:04:05") }

// WriteHTML writes a page that needs no other file, and has no script. Its times are in zone.
func (r Report) WriteHTML(w io.Writer, zone *time.Location) error {
	return page().Execute(w, pageData{r, zone, periodsOf(r.Series)})
}

func formatCount(n int64) string { return message.NewPrinter(language.English).Sprint(n) }

// FormatSeconds returns a duration in its two greatest units.
func FormatSeconds(seconds float64) string {
	switch whole := int64(seconds + 0.5); {
	case seconds < 9.95:
		return fmt.Sprintf("%.1f s", seconds)
	case whole < 60:
		return fmt.Sprintf("%d s", whole)
	case whole < 3600:
		return fmt.Sprintf("%d min %d s", whole/60, whole%60)
	default:
		return fmt.Sprintf("%d h %d min", whole/3600, whole/60%60)
	}
}

// Describe returns an action's values in one line, in which all text is quoted.
func (a Action) Describe() string {
	var values map[string]any
	decoder := json.NewDecoder(bytes.NewReader(a.Values))
	decoder.UseNumber()
	_ = decoder.Decode(&values) // most actions have none
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		var text strings.Builder
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(values[name]) // it has just been decoded
		parts = append(parts, name+": "+strings.TrimSpace(text.String()))
	}
	return strings.Join(parts, ", ")
}
