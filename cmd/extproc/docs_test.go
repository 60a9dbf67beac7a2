package main

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"seawall/internal/test/rig"
)

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(filepath.Join("../..", path))
	rig.Must(t, err)
	return string(data)
}

func blocks(page, language string) []string {
	var found []string
	for _, m := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(page, -1) {
		found = append(found, m[1])
	}
	return found
}

// exampleFile writes an example beside the files that examples name, and returns its path.
func exampleFile(t *testing.T, example string) string {
	path := folder(t, example)
	for _, name := range []string{"admin.token", "ops.token", "box.token"} {
		rig.WriteFile(t, filepath.Join(filepath.Dir(path), name), strings.Repeat(name, 4)+"\n")
	}
	rig.WriteFile(t, filepath.Join(filepath.Dir(path), "logo.svg"), `<svg xmlns="http://www.w3.org/2000/svg"/>`)
	rig.WriteFile(t, filepath.Join(filepath.Dir(path), "turnstile.secret"), "a secret\n")
	rig.WriteFile(t, filepath.Join(filepath.Dir(path), "fans.csv"), "code\n")
	return path
}

// Each example must pass check, and give a bootstrap that Envoy accepts.
func TestExamplesInTheDocs(t *testing.T) {
	pages, err := fs.Glob(os.DirFS("../.."), "docs/*.md")
	rig.Must(t, err)
	examples := 0
	for _, page := range append(pages, "README.md") {
		for _, example := range blocks(read(t, page), "yaml") {
			examples++
			code, bootstrap := extprocRun(t, "envoy-config", "-c", exampleFile(t, example), "--listen", "127.0.0.1:10000", "--upstream", "localhost:8080")
			if code != 0 {
				t.Errorf("%s: %s", page, bootstrap)
				continue
			}
			if out, err := exec.Command(rig.Tool(t, "envoy"), "--mode", "validate", "--config-yaml", bootstrap).CombinedOutput(); err != nil {
				t.Errorf("%s: Envoy refuses the bootstrap: %s", page, out)
			}
		}
	}
	if examples < 5 {
		t.Errorf("found only %d examples", examples)
	}
}

func TestExplainInTheDocs(t *testing.T) {
	page := read(t, "docs/configuration.md")
	_, want, _ := strings.Cut(blocks(page, "console")[0], "\n")
	_, got := extprocRun(t, "explain", "--config", folder(t, blocks(page, "yaml")[0]), "GET", "https://shop.example/catalog",
		"-H", "Cookie: cart=7", "--response-header", "Set-Cookie: a=b")
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestCheckInTheTutorial(t *testing.T) {
	page := read(t, "docs/tutorial.md")
	_, want, _ := strings.Cut(blocks(page, "console")[0], "$ extproc check --config seawall.yaml\n")
	_, got := extprocRun(t, "check", "--config", exampleFile(t, blocks(page, "yaml")[0]))
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

// The chart's tests install minimal.yaml, so they cover the manual's copy of it too.
func TestValuesInTheDocs(t *testing.T) {
	values := blocks(read(t, "docs/deploy.md"), "yaml values")[0]
	if !strings.HasSuffix(read(t, "charts/seawall/examples/minimal.yaml"), values) {
		t.Errorf("minimal.yaml does not end in\n%s", values)
	}
}

func TestEveryReasonIsInTheDocs(t *testing.T) {
	for _, list := range []struct{ source, pattern, page string }{
		{"filter/refusal.go", `refusal\{"(\w+)"`, "docs/operating.md"},
		{"cache/rules.go", `Reason = "(\w+)"`, "docs/cache.md"},
	} {
		names := regexp.MustCompile(list.pattern).FindAllStringSubmatch(read(t, list.source), -1)
		if len(names) == 0 {
			t.Errorf("%s lists nothing", list.source)
		}
		for _, name := range names {
			if !strings.Contains(read(t, list.page), "`"+name[1]+"`") {
				t.Errorf("%s lacks %s", list.page, name[1])
			}
		}
	}
}
