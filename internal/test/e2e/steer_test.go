package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"seawall/internal/test/rig"
	"seawall/room"
)

// refusedCommand runs `extproc room`, which must fail, and returns its output.
func refusedCommand(t *testing.T, s *rig.Stack, args ...string) string {
	t.Helper()
	out, err := exec.Command(rig.Tool(t, "extproc"), append([]string{"room", "--config", s.File}, args...)...).CombinedOutput()
	if err == nil {
		t.Errorf("room %v succeeded: %s", args, out)
	}
	return string(out)
}

func TestOperatorSteersTheSale(t *testing.T) {
	s := startSale(t, "capacity: 1")
	inside := arrive(t, s.Client).is("admitted")
	first, second, third := arrive(t, s.Client).is("waiting"), arrive(t, s.Client).is("waiting"), arrive(t, s.Client).is("waiting")
	wantText(t, rig.Extproc(t, "room", "status", "sale", "-c", s.File), "sale: running", "waiting     3", "inside      1 of 1")

	steer(t, s, "pause", "--message", "곧 재개합니다")
	steer(t, s, "set", "--capacity", "2", "--rate", "600/m")
	if a := first.waitsBehind(0).answer; a["paused"] != true || a["message"] != "곧 재개합니다" || a["eta_seconds"] != nil {
		t.Errorf("a waiter is told %v", a)
	}
	steer(t, s, "set", "--message", "Back soon", "--message-in", "DE=Gleich, a=b", "--message-in", "pt_br=Já voltamos")
	wantText(t, rig.Extproc(t, "room", "status", "sale", "-c", s.File), `"Back soon"`, `in de     "Gleich, a=b"`, `in pt-BR  "Já voltamos"`)
	steer(t, s, "close")
	if a := first.is("closed").answer; a["message"] != nil {
		t.Errorf("the pause's message outlives it: %v", a)
	}
	s.Get("/buy", pageLoad).Want(403, "Seawall-Reason: closed")
	inside.buy().Want(200)

	steer(t, s, "drain")
	(&app{t: t, via: s.Client}).is("closed")
	first.becomes("admitted")
	second.waitsBehind(0)

	reference := strings.ToLower(third.answer["reference"].(string))
	wantText(t, rig.Extproc(t, "room", "lookup", "sale", reference, "-c", s.File), ": waiting", "ahead    1")
	wantText(t, rig.Extproc(t, "room", "revoke", "sale", reference, "-c", s.File), ": ended")
	third.is("lapsed")

	steer(t, s, "open", "--rate", "5/s", "--for", "3s")
	second.becomes("admitted")
	awaitRoom(t, s, "the emergency is over", func(r room.Status) bool { return r.Emergency.Rate == 0 && r.Capacity == 2 })

	steer(t, s, "off")
	s.Get("/buy").Want(200)
	if status := steer(t, s, "clear"); status.Mode != room.Running || status.Capacity != 1 || status.Inside != 3 {
		t.Errorf("the room is %+v", status)
	}
	s.Get("/buy").Want(403)

	wantText(t, refusedCommand(t, s, "reset", "sale"), "nothing was reset")
	inside.buy().Want(200)
	steer(t, s, "reset", "--yes")
	inside.buy().WantRefusal(403, "token_ended")
	arrive(t, s.Client).is("admitted")
	for _, action := range []string{"pause", "set", "close", "drain", "revoke", "open", "off", "clear", "reset"} {
		wantText(t, s.Sidecar.Output(), fmt.Sprintf(`"an operator changed a room","room":"sale","action":%q`, action))
	}
}

func TestBadChangesAreRefused(t *testing.T) {
	s := startSale(t, "capacity: 1")
	for command, want := range map[string]string{
		"pause other":                                              `no room "other" has a line`,
		"set sale":                                                 "expected a capacity, a rate",
		"set sale --capacity 0":                                    "to admit nobody, pause the room",
		"set sale --rate 5":                                        "expected a rate such as",
		"set sale --opens-at 2027-01-10T10:00":                     "a time with its zone",
		"open sale --rate 5/s --for 100h":                          "from 1s to 24h",
		"pause sale --message-in de=a":                             "needs --message too",
		"pause sale --message m --message-in de":                   "expected LANGUAGE=TEXT",
		"pause sale --message m --message-in german=a":             `but found "german"`,
		"set sale --message m --message-in de=a --message-in de=b": "de is given twice",
		"clear sale size":                                          `but found "size"`,
		"set sale --message " + strings.Repeat("x", 501):           "at most 500 characters",
	} {
		wantText(t, refusedCommand(t, s, strings.Fields(command)...), want)
	}

	admin := s.Client
	admin.Address = s.Admin.Address
	admin.Do("POST", "/rooms/sale/off", "").Want(401)
	admin.Do("DELETE", "/rooms/sale/visitors/a", "", "Authorization: Bearer wrong").Want(401)
	admin.Do("POST", "/rooms/sale/set", `{"size": 5}`, "Authorization: Bearer "+adminToken).Want(400)
	s.Reloading("ok", func() { s.Configure("keys_file: keys.json\nrooms: {sale: {capacity: 1}}") })
	admin.Do("POST", "/rooms/sale/off", "", "Authorization: Bearer ").Want(403)
	if status := steer(t, s, "status"); status.Overrides != (room.Settings{}) || strings.Contains(s.Sidecar.Output(), adminToken) {
		t.Errorf("the room is %+v, and the log is:\n%s", status, s.Sidecar.Output())
	}
}

func TestChangesOutliveReloadsAndRestarts(t *testing.T) {
	s := startSale(t, "capacity: 1", "state_dir: state")
	inside, waiter := arrive(t, s.Client).is("admitted"), arrive(t, s.Client).is("waiting")
	steer(t, s, "pause")
	steer(t, s, "set", "--capacity", "2")
	s.Reloading("ok", func() { s.Configure(sale("capacity: 9", "state_dir: state").Config) })
	rig.Must(t, s.Sidecar.Stop())
	s.StartSidecar()
	if status := steer(t, s, "status"); status.Mode != room.Paused || status.Capacity != 2 {
		t.Fatalf("the room is %+v", status)
	}
	rig.Eventually(t, "Envoy has found the sidecar", func() bool { return inside.buy().Status == 200 })
	waiter.waitsBehind(0)
	if status := steer(t, s, "clear", "capacity"); status.Mode != room.Paused || status.Capacity != 9 {
		t.Errorf("the room is %+v", status)
	}
}

func TestObservingHoldsNobody(t *testing.T) {
	s := startSale(t, "capacity: 1, observe: true")
	for range 3 {
		j := jar{}
		j.load(s, "/buy").WantBody("origin")
		j.load(s, "/buy").WantBody("origin")
	}
	s.Do("POST", "/buy", "seat=1").WantBody("origin")
	(&app{t: t, via: s.Client}).is("admitted")
	if status := steer(t, s, "status"); status.Inside != 1 || status.Waiting != 2 {
		t.Errorf("the room is %+v", status)
	}
	steer(t, s, "resume")
	s.Get("/buy").Want(403)
}

func TestSteeringNeedsNoGoodFile(t *testing.T) {
	s := startSale(t, "capacity: 1")
	good, err := os.ReadFile(s.File)
	rig.Must(t, err)
	run := func(args ...string) string {
		t.Helper()
		return rig.Extproc(t, append(append([]string{"room"}, args...), "sale", "-c", s.File)...)
	}
	for _, mistake := range []string{"limits: {api: {rate: fast}}\n", "limits: {api: [\n", "\tindented: with a tab\n"} {
		s.Reloading("error", func() { s.Write(filepath.Base(s.File), string(good)+"\n"+mistake) })
		wantText(t, run("pause"), "sale: paused")
		wantText(t, run("resume"), "sale: running")
	}
	s.AwaitMetric(degraded("config_refused"), 1)

	rig.Must(t, os.Remove(s.File))
	wantText(t, run("status", "--admin", s.Admin.Address), "sale: running")
	wantText(t, refusedCommand(t, s, "pause", "sale", "--admin", s.Admin.Address), "give --token-file")
	wantText(t, run("pause", "--admin", s.Admin.Address, "--token-file", filepath.Join(s.Dir, "admin.token")), "sale: paused")
}

func TestAChangeThatIsNotSavedIsNotConfirmed(t *testing.T) {
	t.Parallel()
	opts := sale("capacity: 1")
	opts.Files["xdg"] = "a file, where the folder should be"
	s := rig.Start(t, opts)
	wantText(t, refusedCommand(t, s, "close", "sale"), "in force", "a restart would undo it")
	(&app{t: t, via: s.Client}).is("closed")
}
