package chaos

import (
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"time"

	"seawall/internal/test/rig"
)

// openRate is below the sale's own rate, and gives each replica a whole visitor a second.
const openRate = 3

// command runs `extproc room` against one replica, for each room, and reports whether all
// were confirmed. It names the replica's own file, which may be bad at the time.
func (s *stage) command(r *replica, cmd Command) (confirmed bool) {
	confirmed = true
	for _, room := range slices.Sorted(maps.Keys(bounds.Rooms)) {
		cmd.Room, cmd.Replica, cmd.Sent, cmd.Error = room, r.Replica, s.now(), ""
		args := slices.Concat([]string{"room"}, cmd.args(), []string{"--config", r.File, "--admin", r.Admin.Address})
		if _, err := rig.Output(exec.CommandContext(s.t.Context(), rig.Tool(s.t, "extproc"), args...)); err != nil {
			cmd.Error, confirmed = strings.Join(strings.Fields(err.Error()), " "), false
		}
		cmd.Done = s.now()
		s.commands.add(cmd)
	}
	return confirmed
}

// steer gives a command to one replica, and repeats it while it fails. When the fault ends, it
// gives the command that undoes the first to every replica, until each has confirmed it.
func (s *stage) steer(c *cue, do, undo Command) {
	confirmed := false
	try := func() {
		if replicas := s.serving(); !confirmed {
			confirmed = s.command(replicas[c.choice%len(replicas)], do)
		}
	}
	c.inject(try)
	c.holdWhile(time.Second, try)
	deadline := s.now() + patience
	for _, slot := range s.slots {
		within(deadline-s.now(), func() bool {
			replicas := s.serving()
			i := slices.IndexFunc(replicas, func(r *replica) bool { return r.slot == slot })
			if i >= 0 && s.command(replicas[i], undo) {
				return true
			}
			time.Sleep(700 * ms)
			return false
		})
	}
}

func (s *stage) shutRooms(verb Verb) act {
	return func(c *cue) { s.steer(c, Command{Verb: verb}, Command{Verb: Resume}) }
}

func (s *stage) resizeRooms(c *cue) {
	s.steer(c, Command{Verb: Set, Capacity: []int{3, 4, 9}[c.choice%3]}, Command{Verb: Set, Capacity: capacity})
}

// openRooms names every replica, as the manual asks for an outage, and also each that starts
// later. The emergency runs out by itself.
func (s *stage) openRooms(c *cue) {
	told, until := map[*replica]bool{}, s.now()+c.length+time.Second
	tell := func() {
		for _, r := range s.serving() {
			if left := (until - s.now()).Round(100 * ms); !told[r] && left >= time.Second {
				told[r] = s.command(r, Command{Verb: Open, Rate: openRate, For: left})
			}
		}
	}
	c.inject(tell)
	c.holdWhile(100*ms, tell)
	time.Sleep(until - s.now())
}

// reloadFile adds a room and its route, and then takes them away. All else must carry over.
func (s *stage) reloadFile(c *cue) {
	more := strings.NewReplacer("rooms:\n", "rooms:\n  encore: {capacity: 1}\n", "routes:\n", "routes:\n  - {match: {prefix: /encore}, room: encore}\n")
	c.inject(func() { s.reload("ok", func(slot *slot) { slot.Configure(more.Replace(slot.config)) }) })
	c.hold()
	s.restoreFile()
}

// breakFile offers a file that would break the bounds if any of it were used.
func (s *stage) breakFile(c *cue) {
	bad := strings.NewReplacer("capacity: ", "capacity: 10", "burst: ", "burst: 10", "limits: api", "limits: missing")
	c.inject(func() { s.reload("error", func(slot *slot) { slot.Configure(bad.Replace(slot.config)) }) })
	c.hold()
	s.restoreFile()
}

// restoreFile adds a comment, so that a replica which has restarted meanwhile sees a change too.
func (s *stage) restoreFile() {
	s.reload("ok", func(slot *slot) { slot.Configure(fmt.Sprintf("%s# %v\n", slot.config, s.now())) })
}

// rotateKeys takes the three steps of docs/room.md. The old key stays until its tokens have
// expired, and every waiting visitor has been given a ticket by the new one.
func (s *stage) rotateKeys(c *cue) {
	old, next := s.keys, rig.Extproc(s.t, "keygen")
	c.inject(func() { s.publishKeys(old, next) })
	c.injecting.Wait()
	s.publishKeys(next, old)
	signing := s.now()
	c.holdFor(bounds.Session + clockLag)
	within(patience, func() bool { return s.crowd.allAnsweredSince(signing) })
	s.publishKeys(next)
}

// publishKeys gives each replica in turn the keys of these sets.
func (s *stage) publishKeys(sets ...string) {
	var all []json.RawMessage
	for _, text := range sets {
		var set struct{ Keys []json.RawMessage }
		rig.Must(s.t, json.Unmarshal([]byte(text), &set))
		all = append(all, set.Keys...)
	}
	text, err := json.Marshal(map[string]any{"keys": all})
	rig.Must(s.t, err)
	s.keys = string(text)
	s.reload("ok", func(slot *slot) { slot.Write("keys.json", s.keys) })
}

// reload changes a file of every slot, and waits until each sidecar has come to this result.
// One that is not running reads the file when it starts.
func (s *stage) reload(result string, change func(*slot)) {
	series := `seawall_config_reloads_total{result="` + result + `"} `
	count := func(slot *slot) (n string, running bool) {
		page := adminPage(slot.AdminPort, "/metrics")
		_, rest, _ := strings.Cut(page, series)
		n, _, _ = strings.Cut(rest, "\n")
		return n, page != ""
	}
	var waits []func() bool
	for _, slot := range s.slots {
		slot.process.Lock()
		sidecar := slot.Sidecar
		before, _ := count(slot)
		change(slot)
		slot.process.Unlock()
		waits = append(waits, func() bool {
			n, running := count(slot)
			return !running || n != before || slot.sidecar() != sidecar
		})
	}
	for _, done := range waits {
		s.await("every replica has read its files", done)
	}
}
