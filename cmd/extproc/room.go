package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"seawall/internal/app/admin"
	"seawall/room"
)

func roomCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "room", Short: "Make, steer and review rooms through the admin API", Args: cobra.NoArgs}
	cmd.RunE = func(*cobra.Command, []string) error { return cmd.Help() }
	cmd.AddCommand(
		statusCommand(), roomListCommand(), createCommand(), deleteCommand(), historyCommand(), reportCommand(),
		steerCommand("pause", "Admit nobody; visitors keep their places, and others may join", withMessage),
		steerCommand("resume", "Admit as usual, whatever the room was doing", withMessage),
		steerCommand("set", "Change the capacity, the rate, the opening, the closing or the message", withValues),
		steerCommand("drain", "Let nobody join, and serve those in line", withMessage),
		steerCommand("close", "Tell all who wait that the room is closed; those inside finish", withMessage),
		steerCommand("sold-out", "Tell all who wait that the sale is sold out; resume goes on in the old order", withMessage),
		steerCommand("open", "Admit at an emergency rate, whatever the capacity, even without Redis", withEmergency),
		steerCommand("off", "Forward everyone", nil),
		steerCommand("observe", "Forward everyone, and count what the line would have done", nil),
		steerCommand("clear", "Hand the named settings, or all, back to the file", withNames),
		steerCommand("reset", "Void every ticket and token, empty the line, and run the room again", withConfirmation),
		visitorCommand("lookup", "Show where a visitor stands", http.MethodGet),
		visitorCommand("revoke", "Take away a visitor's place or session", http.MethodDelete),
	)
	return cmd
}

// changeFlags adds an action's own flags to its command, and returns the function that builds
// the change from those flags and the arguments.
type changeFlags func(*cobra.Command) func(args []string) (admin.Change, error)

func withMessage(cmd *cobra.Command) func([]string) (admin.Change, error) {
	message := cmd.Flags().String("message", "", "text to show to all who wait, until the mode changes; empty removes it")
	translations := cmd.Flags().StringArray("message-in", nil, "the message in another language, as `LANGUAGE=TEXT`, such as de=Ausverkauft; may be repeated")
	return func([]string) (change admin.Change, _ error) {
		if cmd.Flags().Changed("message") {
			change.Message = message
		}
		if len(*translations) == 0 {
			return change, nil
		}
		if *message == "" {
			return change, errors.New("--message-in needs --message too, for visitors who read none of these languages")
		}
		change.MessageIn = map[string]string{}
		for _, translation := range *translations {
			tag, text, ok := strings.Cut(translation, "=")
			if !ok {
				return change, fmt.Errorf("--message-in: expected LANGUAGE=TEXT, such as de=Ausverkauft, but found %q", translation)
			}
			if _, twice := change.MessageIn[tag]; twice {
				return change, fmt.Errorf("--message-in: %s is given twice", tag)
			}
			change.MessageIn[tag] = text
		}
		return change, nil
	}
}

func withValues(cmd *cobra.Command) func([]string) (admin.Change, error) {
	messageFrom, valuesFrom := withMessage(cmd), valueFlags(cmd)
	return func(args []string) (admin.Change, error) {
		message, err := messageFrom(args)
		change := valuesFrom()
		change.Message, change.MessageIn = message.Message, message.MessageIn
		return change, err
	}
}

// valueFlags adds the flags for a room's values, and returns the function that reads them.
func valueFlags(cmd *cobra.Command) func() admin.Change {
	flags := cmd.Flags()
	capacity := flags.Int64("capacity", 0, "how many may be inside; lowering it evicts nobody")
	rate := flags.String("rate", "", "how fast they enter, such as 100/s")
	opensAt := flags.String("opens-at", "", `when the room opens, such as 2027-01-10T10:00:00+09:00, or "now"`)
	closesAt := flags.String("closes-at", "", "when the room closes, in the same form")
	return func() admin.Change {
		change := admin.Change{Rate: *rate, OpensAt: *opensAt, ClosesAt: *closesAt}
		if flags.Changed("capacity") {
			change.Capacity = capacity
		}
		return change
	}
}

func withEmergency(cmd *cobra.Command) func([]string) (admin.Change, error) {
	rate := cmd.Flags().String("rate", "", "how fast the whole fleet admits, such as 50/s")
	d := cmd.Flags().Duration("for", 10*time.Minute, "how long this lasts")
	replicas := cmd.Flags().Int64("replicas", 0, "how many replicas share the rate, if Redis is down and all have restarted since")
	require(cmd, "rate")
	return func([]string) (admin.Change, error) {
		return admin.Change{Rate: *rate, For: d.String(), Replicas: *replicas}, nil
	}
}

func withNames(cmd *cobra.Command) func([]string) (admin.Change, error) {
	cmd.Use, cmd.Args = cmd.Use+" [mode|capacity|rate|opens_at|closes_at|message|open]...", cobra.MinimumNArgs(1)
	return func(args []string) (admin.Change, error) { return admin.Change{Settings: args[1:]}, nil }
}

func withConfirmation(cmd *cobra.Command) func([]string) (admin.Change, error) {
	yes := cmd.Flags().Bool("yes", false, "do not ask first")
	return func(args []string) (admin.Change, error) {
		if *yes {
			return admin.Change{}, nil
		}
		return admin.Change{}, confirm(cmd, args[0], "Everyone in "+args[0]+" loses their place or session.", "reset")
	}
}

func roomPath(name string, rest ...string) string {
	path := []string{"/rooms", url.PathEscape(name)}
	for _, segment := range rest {
		path = append(path, url.PathEscape(segment))
	}
	return strings.Join(path, "/")
}

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status ROOM", Short: "Show the line and the room", Args: cobra.ExactArgs(1)}
	return withAdmin(cmd, printOutcome, func(args []string) (adminRequest, error) {
		return adminRequest{method: http.MethodGet, path: roomPath(args[0])}, nil
	})
}

func steerCommand(action, short string, f changeFlags) *cobra.Command {
	cmd := &cobra.Command{Use: action + " ROOM", Short: short, Args: cobra.ExactArgs(1)}
	changeFrom := func([]string) (admin.Change, error) { return admin.Change{}, nil }
	if f != nil {
		changeFrom = f(cmd)
	}
	return withAdmin(cmd, printOutcome, func(args []string) (adminRequest, error) {
		change, err := changeFrom(args)
		return adminRequest{method: http.MethodPost, path: roomPath(args[0], action), body: change}, err
	})
}

func visitorCommand(name, short, method string) *cobra.Command {
	cmd := &cobra.Command{Use: name + " ROOM REFERENCE", Short: short, Args: cobra.ExactArgs(2)}
	return withAdmin(cmd, printRecord, func(args []string) (adminRequest, error) {
		return adminRequest{method: method, path: roomPath(args[0], "visitors", args[1])}, nil
	})
}

// A table prints facts in two columns.
type table struct{ *tabwriter.Writer }

func newTable(w io.Writer) table { return table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)} }

func (s table) row(show bool, name, format string, args ...any) {
	if show {
		fmt.Fprintf(s, "%s\t%s\n", name, fmt.Sprintf(format, args...))
	}
}

func printOutcome(w io.Writer, o admin.Outcome) error {
	message, translations := o.Overrides.Message, o.Overrides.Translations.Map()
	o.Overrides.DropMessage() // it has rows of its own
	overrides, err := json.Marshal(o.Overrides)
	if err != nil {
		return err
	}
	s := newTable(w)
	if o.Unknown {
		s.row(true, "room", "%s: unknown, since this replica has not reached Redis since it started", o.Room)
		s.row(o.Emergency.Rate > 0, "emergency", "%.4g/s until %s", o.Emergency.Rate, o.Emergency.Until.Format(time.RFC3339))
		s.row(o.Local && o.Emergency.Rate == 0, "note", "this replica admits nobody; name it in --admin together with one "+
			"that knows the line, or give --replicas if none does")
		return s.Flush()
	}
	s.row(true, "room", "%s: %s", o.Room, o.Mode)
	s.row(o.Template != "", "template", "%s", o.Template)
	s.row(o.Unrouted, "warning", unroutedNote)
	s.row(!o.Reachable, "redis", "unreachable, so these figures are %.0f s old", o.AgeSeconds)
	s.row(o.RedisFull, "redis", "full, so newcomers wait without a place")
	s.row(o.Recovering, "recovering", "nobody joins or enters until the replicas have reported what they know")
	s.row(o.Unsaved != "", "degraded", "%s", o.Unsaved)
	s.row(o.Local, "note", "only this replica obeys; name the others with --admin")
	s.row(o.Emergency.Rate > 0, "emergency", "%.4g/s until %s", o.Emergency.Rate, o.Emergency.Until.Format(time.RFC3339))
	s.row(!o.OpensAt.IsZero(), "opening", "%s", o.OpensAt.Format(time.RFC3339))
	s.row(!o.ClosesAt.IsZero(), "closing", "%s", o.ClosesAt.Format(time.RFC3339))
	s.row(o.ChallengeFailing, "degraded", "Turnstile gives no verdict, so nobody joins")
	s.row(o.LimitedBy != room.ByNothing, "limited by", "%s", o.LimitedBy)
	s.row(true, "waiting", "%d", o.Waiting)
	s.row(o.WaitSeconds > 0, "wait", "about %s for a newcomer", time.Duration(o.WaitSeconds)*time.Second)
	s.row(o.AwaitingSeat > 0, "standing", "%d called, and waiting for a seat", o.AwaitingSeat)
	s.row(o.Held > 0, "held", "%d seats, for those who are called and have yet to come", o.Held)
	if o.Seats != nil {
		s.row(true, "inside", "%d of %d", o.Inside, *o.Seats)
	} else {
		s.row(true, "inside", "%d", o.Inside)
	}
	s.row(o.Presumed > 0, "presumed", "%d of those, after a loss of state", o.Presumed)
	s.row(o.Rate > 0, "rate", "%.4g/s", o.Rate)
	s.row(true, "admitted", "%d", o.Admitted)
	for _, lane := range o.Lanes {
		s.row(true, "lane "+lane.Name, "%s", describeLane(lane))
	}
	s.row(true, "no-shows", "%.0f%%", 100*o.NoShowShare)
	s.row(true, "replicas", "%d", o.Replicas)
	s.row(o.Overrides != room.Settings{}, "overrides", "%s", overrides)
	s.row(message != "", "message", "%q", message)
	for _, tag := range slices.Sorted(maps.Keys(translations)) {
		s.row(true, "  in "+tag, "%q", translations[tag])
	}
	return s.Flush()
}

func describeLane(l room.LaneStatus) string {
	text := fmt.Sprintf("%.4g%% share, %d waiting, %d admitted", 100*l.Share, l.Waiting, l.Admitted)
	if l.Codes > 0 {
		text += fmt.Sprintf(", %d codes", l.Codes)
	}
	if l.WaitSeconds > 0 {
		text += fmt.Sprintf(", about %s for a newcomer", time.Duration(l.WaitSeconds)*time.Second)
	}
	if !l.OpensAt.IsZero() {
		text += ", opening " + l.OpensAt.Format(time.RFC3339)
	}
	return text
}

func printRecord(w io.Writer, r room.Record) error {
	s := newTable(w)
	s.row(true, "visitor", "%s: %s", r.Visitor, r.State)
	s.row(r.Lane != "", "lane", "%s", r.Lane)
	s.row(r.Position > 0, "joined", "as number %d", r.Position)
	s.row(r.State == "waiting", "ahead", "%d", r.Ahead)
	s.row(!r.Expires.IsZero(), "expires", "%s, unless used", r.Expires.Format(time.RFC3339))
	s.row(!r.Ended.IsZero(), "ended", "%s, by leaving or being revoked", r.Ended.Format(time.RFC3339))
	return s.Flush()
}
