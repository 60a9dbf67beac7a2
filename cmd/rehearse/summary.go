package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"
)

// summarize prints the result for a terminal.
func (r *result) summarize(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	r.Requests.summarize(w, "Requests")
	if r.Line != nil {
		r.Line.summarize(w)
	}
	if r.Script != nil {
		fmt.Fprintf(w, "\n%v\n", r.Script)
	}
	fmt.Fprintf(w, "\nSucceeded: %v. Refused: %v. Errors: %v. Origin fetches: %v", r.Success(), r.Refused(), r.Errors(), r.Origin)
	if !r.Origin.Counted && r.Origin.Fetches != nil {
		fmt.Fprint(w, ", as far as the answers tell")
	}
	fmt.Fprintln(w, ".")
	if why := r.Origin.Explanation(); why != "" {
		fmt.Fprintln(w, why)
	}
	if r.KeptUp() {
		fmt.Fprintln(w, "The harness kept up.")
	}
	for _, b := range r.Harness.Bottlenecks {
		fmt.Fprintln(w, "THE HARNESS WAS A BOTTLENECK:", b.Message)
	}

	fmt.Fprintln(w)
	for _, c := range r.Checks {
		fmt.Fprintf(w, "%s\t%s\t%s\n", c.Verdict.Word(), c.Name, c.Message)
	}
	for _, t := range r.Thresholds {
		fmt.Fprintf(w, "%s\t--%s %s\tmeasured %s\n", t.Verdict.Word(), t.Flag, t.Limit, t.Measured)
	}
	fmt.Fprintf(w, "\n%s\n", r.Conclusion())
	return w.Flush()
}

// KeptUp reports whether the harness had a whole load to send, and was no bottleneck for it.
func (r *result) KeptUp() bool {
	return len(r.Harness.Bottlenecks) == 0 && r.Harness.HeldBack == 0 && r.Requests.Count > 0 && !r.Interrupted
}

func (t traffic) summarize(w io.Writer, title string) {
	if t.Count == 0 {
		return
	}
	row := func(name string, count int, l *latency) {
		fmt.Fprintf(w, "  %s\t%d\t%v\t%v\t%v\t%v\n", name, count, l.P50, l.P90, l.P99, l.Max)
	}
	fmt.Fprintf(w, "\n%s\tcount\tp50\tp90\tp99\tmax\n", title)
	for _, o := range t.Outcomes {
		row(string(o.Kind)+" "+o.Detail, o.Count, o.Latency)
	}
	row("all", t.Count, t.Latency)
}

func (l *line) summarize(w io.Writer) {
	l.Calls.summarize(w, "Polls and leaves")
	fmt.Fprintln(w, "\nVisitors")
	for _, e := range slices.Sorted(maps.Keys(l.Visitors)) {
		fmt.Fprintf(w, "  %s\t%d\n", e, l.Visitors[e])
	}
	if l.Wait != nil {
		fmt.Fprintf(w, "Half of the admitted waited up to %v, and the last %v.\n", l.Wait.P50, l.Wait.Max)
	}
	if l.Estimates != nil {
		l.Estimates.summarize(w)
	}
}

func (e *estimates) summarize(w io.Writer) {
	rows := func(name, share string, l *latency, s *spread) {
		if l != nil {
			fmt.Fprintf(w, "  %s\t%v\t%v\t%v\t%v\n", name, l.P50, l.P90, l.P99, l.Max)
			fmt.Fprintf(w, "    %s\t%v\t%v\t%v\t%v\n", share, s.P50, s.P90, s.P99, s.Max)
		}
	}
	if e.Checked > 0 {
		fmt.Fprintln(w, "\nEstimates of the wait\tp50\tp90\tp99\tmax")
		rows("error", "of the real wait", e.Error, e.ErrorShare)
		rows("move between polls", "of the estimate", e.Move, e.MoveShare)
		fmt.Fprintf(w, "Of %d estimates, %v had the real wait in their range, and %v were too short.\n", e.Checked, e.InRange, e.TooShort)
	}
	if e.Missing > 0 {
		fmt.Fprintf(w, "%d answers had no estimate, though the line was not paused.\n", e.Missing)
	}
	if e.Unchecked > 0 {
		fmt.Fprintf(w, "%d estimates could not be checked, since their visitors were never admitted.\n", e.Unchecked)
	}
}
