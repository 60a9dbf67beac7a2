package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"seawall/room/report"
)

func historyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "history ROOM", Short: "Show who has changed a room, and how", Args: cobra.ExactArgs(1)}
	return withAdmin(cmd, printHistory, func(args []string) (adminRequest, error) {
		return adminRequest{method: http.MethodGet, path: roomPath(args[0], "history"), private: true}, nil
	})
}

func printHistory(w io.Writer, actions []report.Action) error {
	t := newTable(w)
	fmt.Fprintln(t, "AT\tBY\tACTION\tVALUES")
	for _, a := range actions {
		fmt.Fprintf(t, "%s\t%s\t%s\t%s\n", a.At.Format(time.RFC3339), a.By, a.Action, a.Describe())
	}
	return t.Flush()
}

func reportCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "report ROOM", Short: "Show how a room's sale went, or write that to a file", Args: cobra.ExactArgs(1)}
	sale := cmd.Flags().Int("sale", 0, "how many resets to go back")
	output := cmd.Flags().StringP("output", "o", "", "write the whole report to this `file`, whose name ends in .html, .csv or .json")
	zoneName := cmd.Flags().String("zone", "UTC", "the time `zone` of an HTML report, such as Europe/Berlin")
	var write func(report.Report, io.Writer) error
	show := func(w io.Writer, r report.Report) error {
		if write == nil {
			return printReport(w, r)
		}
		var text strings.Builder
		if err := write(r, &text); err != nil {
			return err
		}
		return os.WriteFile(*output, []byte(text.String()), 0o666) //nolint:gosec // a report is made to be sent on
	}
	cmd = withAdmin(cmd, show, func(args []string) (_ adminRequest, err error) {
		if *output != "" {
			write, err = reportWriter(*output, *zoneName)
		}
		return adminRequest{method: http.MethodGet, path: fmt.Sprintf("%s?sale=%d", roomPath(args[0], "report"), *sale), private: true}, err
	})
	cmd.MarkFlagsMutuallyExclusive("output", "json")
	return cmd
}

func reportWriter(path, zoneName string) (func(report.Report, io.Writer) error, error) {
	zone, err := time.LoadLocation(zoneName)
	if err != nil || zone == time.Local {
		return nil, fmt.Errorf("--zone: expected a time zone such as Europe/Berlin, but found %q", zoneName)
	}
	switch strings.ToLower(filepath.Ext(path)) {
	case ".html", ".htm":
		return func(r report.Report, w io.Writer) error { return r.WriteHTML(w, zone) }, nil
	case ".csv":
		return report.Report.WriteCSV, nil
	case ".json":
		return report.Report.WriteJSON, nil
	}
	return nil, fmt.Errorf("--output: expected a name that ends in .html, .csv or .json, but found %q", path)
}

func printReport(w io.Writer, r report.Report) error {
	t := newTable(w)
	t.row(true, "room", "%s, from %s to %s", r.Room, r.From.Format(time.RFC3339), r.Until.Format(time.RFC3339))
	t.row(r.Partial != "", "note", "%s", r.Partial)
	t.row(true, "joined", "%d", r.Joined)
	t.row(true, "admitted", "%d", r.Admitted)
	t.row(true, "completed", "%d", r.Completed)
	t.row(true, "gave up", "%d", r.GaveUp)
	t.row(r.InLine > 0, "still in line", "%d", r.InLine)
	t.row(r.WaitSeconds != nil, "wait", "%s", describeWait(r.WaitSeconds))
	for _, cause := range r.Causes() {
		t.row(true, "held back", "%s: %s", cause.Name, report.FormatSeconds(cause.Seconds))
	}
	for _, l := range r.Lanes {
		t.row(len(r.Lanes) > 1, "lane "+l.Name, "%d joined, %d admitted, %d gave up; %s", l.Joined, l.Admitted, l.GaveUp, describeWait(l.WaitSeconds))
	}
	t.row(true, "actions", "%d", len(r.Actions))
	return t.Flush()
}

func describeWait(p *report.Percentiles) string {
	if p == nil {
		return "no wait was measured"
	}
	return fmt.Sprintf("half waited up to %s, and 95%% up to %s", report.FormatSeconds(p.P50), report.FormatSeconds(p.P95))
}
