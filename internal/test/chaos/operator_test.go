package chaos

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"seawall/internal/test/rig"
)

// openRate is below the sale's own rate, and gives each replica a whole visitor a second.
const openRate = 3

// command gives a command for each room, and reports whether all were confirmed.
func (s *stage) command(cmd Command, replicas ...*replica) (confirmed bool) {
	var failed atomic.Bool
	var rooms sync.WaitGroup
	for room := range bounds.Rooms {
		rooms.Go(func() {
			if !s.commandRoom(cmd, room, replicas) {
				failed.Store(true)
			}
		})
	}
	rooms.Wait()
	return !failed.Load()
}

// commandRoom runs `extproc room` once, and logs it for each replica that it names. The file
// that it names is a replica's own, and may be bad at the time.
func (s *stage) commandRoom(cmd Command, room string, replicas []*replica) (confirmed bool) {
	var admins []string
	for _, r := range replicas {
		admins = append(admins, r.Admin.Address)
	}
	cmd.Room, cmd.Sent = room, s.now()
	args := slices.Concat([]string{"room"}, cmd.args(), []string{"--config", replicas[0].File, "--admin", strings.Join(admins, ",")})
	_, err := rig.Output(exec.CommandContext(s.t.Context(), rig.Tool(s.t, "extproc"), args...))
	cmd.Done = s.now()

	var message string
	if err != nil {
		message = strings.Join(strings.Fields(err.Error()), " ")
	}
	blamed := func(admin string) bool { return strings.Contains(message, admin+":") }
	for _, r := range replicas {
		// An error names the replicas that failed, unless the command asked none.
		if cmd.Replica, cmd.Error = r.Replica, ""; blamed(r.Admin.Address) || !slices.ContainsFunc(admins, blamed) {
			cmd.Error = message
		}
		s.commands.add(cmd)
	}
	return err == nil
}

// steer gives a command to one replica, and repeats it while it fails. When the fault ends, it
// gives the command that undoes the first to all replicas, until they have confirmed it.
func (s *stage) steer(c *cue, do, undo Command) {
	confirmed := false
	try := func() {
		if replicas := s.serving(); !confirmed {
			confirmed = s.command(do, replicas[c.choice%len(replicas)])
		}
	}
	c.inject(try)
	c.holdWhile(time.Second, try)
	within(patience, func() bool {
		if replicas := s.serving(); len(replicas) == fleetSize && s.command(undo, replicas...) {
			return true
		}
		time.Sleep(700 * ms)
		return false
	})
}

func (s *stage) shutRooms(verb Verb) act {
	return func(c *cue) { s.steer(c, Command{Verb: verb}, Command{Verb: Resume}) }
}

func (s *stage) resizeRooms(c *cue) {
	s.steer(c, Command{Verb: Set, Capacity: []int{3, 4, 9}[c.choice%3]}, Command{Verb: Set, Capacity: capacity})
}

// openRooms names every replica, as the manual asks for an outage, and does so again whenever
// one has started. The emergency runs out by itself.
func (s *stage) openRooms(c *cue) {
	var told []*replica
	until := s.now() + c.length + time.Second
	tell := func() {
		replicas, left := s.serving(), (until - s.now()).Round(100*ms)
		untold := slices.ContainsFunc(replicas, func(r *replica) bool { return !slices.Contains(told, r) })
		if untold && left >= time.Second && s.command(Command{Verb: Open, Rate: openRate, For: left}, replicas...) {
			told = replicas
		}
	}
	c.inject(tell)
	c.holdWhile(100*ms, tell)
	time.Sleep(until - s.now())
}

// listWrites reads the operator's list of the writes that have failed or are in doubt.
func (s *stage) listWrites() {
	s.letters = nil
	for _, w := range rig.ListWrites(s.t, filepath.Join(s.slots[0].Dir, "drain.yaml")) {
		s.letters = append(s.letters, Letter{Write: strings.TrimPrefix(w.Path, ordersPath), State: w.State})
	}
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
// expired, every waiting visitor has been given a ticket by the new one, and the drain has
// delivered the writes that the old one sealed.
func (s *stage) rotateKeys(c *cue) {
	old, next := s.keys, rig.Extproc(s.t, "keygen")
	c.inject(func() { s.publishKeys(old, next) })
	c.injecting.Wait()
	s.publishKeys(next, old)
	signing := s.now()
	c.holdFor(bounds.Session + clockLag)
	within(patience, func() bool { return s.crowd.allAnsweredSince(signing) && s.backlogPassed(signing) })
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
