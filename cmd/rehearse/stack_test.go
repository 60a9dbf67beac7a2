package main

import (
	"context"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"seawall/internal/test/rig"
)

func TestSteadyLoadIsCached(t *testing.T) {
	t.Parallel()
	r := exits(t, 0, "steady --rate 20 --duration 1s --min-success 100%", localStack(t)...)
	r.expect(t, "20 requests", r.Requests.Count == 20)
	r.expect(t, "answers from the cache", r.Requests.Kinds[cached] > 0)
	r.expect(t, "fetches that the shop counted", r.Origin.Counted && r.Origin.AtLeast > 0)
}

func TestSpikeHasAStep(t *testing.T) {
	t.Parallel()
	r := exits(t, 0, "spike --rate 10 --peak 50 --duration 1500ms --max-errors 0%", localStack(t)...)
	r.expect(t, "5, 25 and 5 due", r.Timeline[0].Due == 5 && r.Timeline[1].Due == 25 && r.Timeline[2].Due == 5)
}

func TestStampedeInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../docs/rehearsal.md")
	rig.Must(t, err)
	example := regexp.MustCompile(`make rehearse ARGS="(stampede .*)"`).FindSubmatch(manual)
	if example == nil {
		t.Fatal("the manual has no example")
	}
	r := exits(t, 0, string(example[1]), localStack(t)...)
	r.expect(t, "one fetch for all", r.Origin.String() == "1" && r.Requests.Kinds[cached] == r.Planned-1)
}

func TestSaleAdmitsEveryone(t *testing.T) {
	t.Parallel()
	// That is more than may enter together, so some must wait.
	r := exits(t, 0, "sale --visitors 35 --rate 500 --body one-seat --max-errors 0%", localStack(t)...)
	r.expect(t, "35 purchases", r.Line.Visitors[bought] == 35 && r.Origin.String() == "35")
	r.expect(t, "35 seats freed", r.Line.Calls.count(served, "204") == 35)
}

func TestRefusalsAreNotErrors(t *testing.T) {
	t.Parallel()
	r := exits(t, 0, "stampede --visitors 5 --path /checkout --max-errors 0% --max-fetches 0 --min-success 0%", localStack(t)...)
	r.expect(t, "the reason", r.Requests.count(refused, "token_missing") == 5)
}

// A tripwire is an output that calls a function on its first line of progress.
type tripwire struct {
	strings.Builder
	trip func()
}

func (w *tripwire) Write(b []byte) (int, error) {
	if strings.Contains(string(b), "in flight") {
		w.trip()
	}
	return w.Builder.Write(b)
}

func TestInterruptReportsAndCleansUp(t *testing.T) {
	out, temp := t.TempDir()+"/r", t.TempDir()
	args := append([]string{"steady", "--rate", "5", "--duration", "1m", "--out", out}, localStack(t)...)
	t.Setenv("TMPDIR", temp)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	output := &tripwire{trip: interrupt}
	if code := run(ctx, args, output, output); code != 130 {
		t.Fatalf("exit code %d\n%s", code, output)
	}
	if page, _ := os.ReadFile(out + ".html"); !strings.Contains(string(page), "INTERRUPTED") {
		t.Error("no report says that it was interrupted")
	}
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
	if conn, err := net.Dial("tcp", regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(output.String())); err == nil {
		conn.Close()
		t.Error("Envoy still listens")
	}
}

func TestVegetaStaysOutOfTheSidecar(t *testing.T) {
	packages, err := exec.Command("go", "list", "-deps", "seawall/cmd/extproc").Output()
	rig.Must(t, err)
	if strings.Contains(string(packages), "vegeta") {
		t.Error("extproc depends on vegeta")
	}
}
