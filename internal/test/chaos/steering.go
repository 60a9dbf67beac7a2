package chaos

import (
	"fmt"
	"slices"
	"time"
)

// guardDelay is how long every replica may take to act on a guard's value. Each asks
// Prometheus every two seconds.
const guardDelay = 2*time.Second + propagationDelay

// checkCommands fails a command that was refused without cause. Only `open` works without
// Redis, but a Redis that is full must obey.
func (c *checker) checkCommands() {
	for _, cmd := range c.Commands {
		excused := c.stopping(cmd.Replica, cmd.Done) || cmd.Verb != Open && slices.ContainsFunc(c.outages, func(o outage) bool {
			return o.Kind != RedisFull && o.Began <= cmd.Done && o.over+publishDelay >= cmd.Sent
		})
		if cmd.Error != "" && !excused {
			c.report(Disobeyed, "", "%v refused `room %s %s` at %v: %s", cmd.Replica, cmd.Verb, cmd.Room, at(cmd.Done), cmd.Error)
		}
	}
}

// inForce returns the commands for one setting of a room that may have been in force at some
// time in a span, and whether the file's own value may have been. A command may hold from when
// it is sent, even if it fails, until a later one must have replaced it.
func (c *checker) inForce(room string, from, to time.Duration, verbs ...Verb) (commands []Command, file bool) {
	file = true
	for _, cmd := range c.Commands {
		if cmd.Room != room || !slices.Contains(verbs, cmd.Verb) || cmd.Sent > to {
			continue
		}
		if cmd.Error == "" && cmd.Done+propagationDelay <= from && !c.mayBeForgotten(cmd) {
			commands, file = nil, false
		}
		commands = append(commands, cmd)
	}
	return commands, file
}

// mayBeForgotten reports whether Redis may have lost a command that no other replica had read,
// while the replica that took it was gone or cut off.
func (c *checker) mayBeForgotten(cmd Command) bool {
	return c.undelivered(Call{Replica: cmd.Replica, Sent: cmd.Sent, Done: cmd.Done}) && slices.ContainsFunc(c.outages, func(o outage) bool {
		return o.Kind.losesData() && o.Began <= c.dueAt(cmd.Done) && o.Ended >= cmd.Sent
	})
}

// mostSeats returns the greatest capacity that a room may have had in a span.
func (c *checker) mostSeats(room string, from, to time.Duration) (seats int) {
	commands, file := c.inForce(room, from, to, Set)
	if file {
		seats = c.Rooms[room].Capacity
	}
	for _, cmd := range commands {
		seats = max(seats, cmd.Capacity)
	}
	return seats
}

// shutBy says why a room had to admit nobody for the whole of a span, or returns "".
func (c *checker) shutBy(room string, from, to time.Duration) string {
	commands, file := c.inForce(room, from, to, Pause, Close, Resume)
	if !file && !slices.ContainsFunc(commands, func(cmd Command) bool { return cmd.Verb == Resume }) {
		return fmt.Sprintf("`room %s` was confirmed at %v", commands[0].Verb, at(commands[0].Done))
	}
	for _, f := range c.Faults {
		if f.Kind == GuardBlind && c.Rooms[room].Guarded && f.Injected+guardDelay <= from && to <= f.Lifting {
			return fmt.Sprintf("its guard passed the bound at %v, and had not been seen below it since", at(f.Injected))
		}
	}
	return ""
}

// openDuring returns the first `open` that may have been in force at some time in a span.
func (c *checker) openDuring(room string, from, to time.Duration) (Command, bool) {
	for _, cmd := range c.Commands {
		if cmd.Verb == Open && cmd.Room == room && cmd.Sent <= to && from <= cmd.Done+cmd.For+clockLag {
			return cmd, true
		}
	}
	return Command{}, false
}

// wasClosed reports whether the operator had tried to close a room by a time.
func (c *checker) wasClosed(room string, by time.Duration) bool {
	return slices.ContainsFunc(c.Commands, func(cmd Command) bool { return cmd.Verb == Close && cmd.Room == room && cmd.Sent <= by })
}
