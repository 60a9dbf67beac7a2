package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"seawall/internal/test/rig"
)

// A rehearsal is all that one command left behind.
type rehearsal struct {
	result
	output, json, html string
}

// exits runs a command, which must end with that code.
func exits(t *testing.T, code int, command string, more ...string) *rehearsal {
	t.Helper()
	out := filepath.Join(t.TempDir(), "rehearsal")
	var output strings.Builder
	got := run(t.Context(), slices.Concat(strings.Fields(command), more, []string{"--out", out}), &output, &output)
	if got != code {
		t.Fatalf("%s: exit code %d, want %d\n%s", command, got, code, &output)
	}
	r := &rehearsal{output: output.String()}
	if data, err := os.ReadFile(out + ".json"); err == nil {
		page, err := os.ReadFile(out + ".html")
		rig.Must(t, err)
		rig.Must(t, json.Unmarshal(data, &r.result))
		r.json, r.html = string(data), string(page)
	}
	return r
}

// localStack returns the flags that find its programs.
func localStack(t *testing.T) []string {
	return []string{"--envoy", rig.Tool(t, "envoy"), "--sidecar", rig.Tool(t, "extproc"), "--timeout", "1m"}
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func (h harness) blames(cause string) bool {
	return slices.ContainsFunc(h.Bottlenecks, func(b bottleneck) bool { return b.Cause == cause })
}

func (r *rehearsal) expect(t *testing.T, what string, holds bool) {
	t.Helper()
	if !holds {
		t.Errorf("expected %s, in\n%s", what, r.output)
	}
}

// verdictOn returns the verdict of a check or a threshold, or "" if there was none.
func (r *result) verdictOn(name string) verdict {
	for _, c := range r.Checks {
		if c.Name == name {
			return c.Verdict
		}
	}
	for _, t := range r.Thresholds {
		if t.Flag == name && t.Passed == (t.Verdict == pass) {
			return t.Verdict
		}
	}
	return ""
}

// says wants a verdict in the JSON, in the summary and on the page.
func (r *rehearsal) says(t *testing.T, name string, want verdict) {
	t.Helper()
	shown := regexp.MustCompile(want.Word() + `(:</b>)? +(--)?` + name)
	r.expect(t, name+" to be "+string(want), r.verdictOn(name) == want && shown.MatchString(r.output) && shown.MatchString(r.html))
}
