package chaos

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// findingsShown bounds the findings of one violation that are printed, since one cause has many.
const findingsShown = 3

// Timeline tells, in order, what was done to the fleet.
func (l Logs) Timeline() string {
	type event struct {
		at   time.Duration
		text string
	}
	var events []event
	add := func(t time.Duration, format string, args ...any) {
		events = append(events, event{t, fmt.Sprintf(format, args...)})
	}
	var lags int
	for _, f := range l.Faults {
		switch f.Kind {
		case RedisLagged:
			lags++
			continue
		case RedisStalled:
			add(f.Began, "(%s, until %v)", f.Kind, at(f.Ended))
			continue
		case LinkDown, ReplicaThrottled:
			add(f.Injected, "BEGINS: %s (%c)", f.Kind, 'A'+f.Slot)
		default:
			add(f.Injected, "BEGINS: %s", f.Kind)
		}
		add(f.Ended, "ENDS:   %s", f.Kind)
	}
	for _, r := range l.Restarts {
		add(r.Stopping, "%v gets %s", r.Replica, map[bool]string{true: "SIGKILL", false: "SIGTERM"}[r.Killed])
		add(r.Starting, "%v starts, and has traffic from %v", r.Replica.successor(), at(r.Ready))
	}
	for _, cmd := range l.Commands {
		add(cmd.Done, "room %s, on %v: %s", strings.Join(cmd.args(), " "), cmd.Replica, cmp.Or(cmd.Error, "confirmed"))
	}
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.at, b.at) })
	var text strings.Builder
	for _, e := range events {
		fmt.Fprintf(&text, "%8v  %s\n", at(e.at), e.text)
	}
	if lags > 0 {
		fmt.Fprintf(&text, "(%d times, %s)\n", lags, RedisLagged)
	}
	return text.String()
}

// args returns the arguments of `extproc room` that give a command.
func (cmd Command) args() []string {
	args := []string{string(cmd.Verb), cmd.Room}
	switch cmd.Verb {
	case Set:
		return append(args, "--capacity", fmt.Sprint(cmd.Capacity))
	case Open:
		return append(args, "--rate", fmt.Sprintf("%g/s", cmd.Rate), "--for", cmd.For.String())
	}
	return args
}

// Explain tells of each promise that was broken: its first findings, and what the visitor of the
// very first saw.
func (l Logs) Explain(findings []Finding) (stories []string) {
	groups := map[Violation][]Finding{}
	var order []Violation
	for _, f := range findings {
		if groups[f.Violation] == nil {
			order = append(order, f.Violation)
		}
		groups[f.Violation] = append(groups[f.Violation], f)
	}
	for _, violation := range order {
		group := groups[violation]
		var text strings.Builder
		fmt.Fprintf(&text, "BROKEN: %s (%d)\n", violation, len(group))
		for _, f := range group[:min(len(group), findingsShown)] {
			fmt.Fprintf(&text, "- %s\n", f.Evidence)
		}
		if who := group[0].Who; who != "" {
			fmt.Fprintf(&text, "What %s saw:\n%s", who, l.history(who))
		}
		stories = append(stories, text.String())
	}
	return stories
}

// history lists a visitor's calls. Those in a row that had the same answer share a line.
// For an account, it begins with the end of the last visit.
func (l Logs) history(who string) string {
	var text strings.Builder
	var last string
	ends := map[string]Call{} // by account
	for _, call := range l.Calls {
		if call.Who != who {
			if call.Account != "" && call.Action.ends() {
				ends[call.Account] = call
			}
			continue
		}
		if end, ok := ends[call.Account]; ok && last == "" {
			fmt.Fprintf(&text, "%8v  %s, on %v, as %s", at(end.Sent), end.summary(), end.Replica, end.Who)
		}
		if answer := call.summary(); answer == last {
			fmt.Fprintf(&text, ", %v", call.Replica)
		} else {
			fmt.Fprintf(&text, "\n%8v  %s, on %v", at(call.Sent), answer, call.Replica)
			last = answer
		}
	}
	return strings.TrimPrefix(text.String(), "\n") + "\n"
}

func (c Call) summary() string {
	text := fmt.Sprintf("%s: %d %s", c.Action, c.Status, cmp.Or(c.Reason, c.State))
	if c.Status == 0 {
		text = fmt.Sprintf("%s: no answer", c.Action)
	}
	if c.Ahead != nil {
		text += fmt.Sprintf(" behind %d", *c.Ahead)
	}
	if c.Paused {
		text += " (paused)"
	}
	if c.ReceivedExpiry != 0 {
		text += fmt.Sprintf(" with a token until %v", at(c.ReceivedExpiry))
	}
	return strings.Join(strings.Fields(text), " ")
}
