package main

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"seawall/internal/test/rig"
)

// layers lists every folder, from the top down. A package may import its own layer and
// those below. An entry covers the folders under it too, unless a longer one does.
var layers = [][]string{
	{"cmd"},
	{"bench", "internal/test"},
	{"internal/app"},
	{"envoy"},
	{"filter/extproc", "filter/extauthz", "filter/module", "filter/rls", "filter/internal"},
	{"filter"},
	{"internal/services"},
	{"room", "limiter", "cache", "buffer", "scaling"},
	{"internal/config"},
	{"internal/route"},
	{
		"internal/codes", "internal/gen", "internal/keyring", "internal/loop", "internal/metrics", "internal/page", "internal/probe",
		"internal/redisbatch", "internal/relay", "internal/stranger", "internal/text", "internal/web", "internal/wire",
	},
}

const capabilities = 7

// place returns the layer of a package and the entry that covers it, or -1.
func place(pkg string) (layer int, entry string) {
	layer = -1
	for i, entries := range layers {
		for _, e := range entries {
			if strings.HasPrefix(pkg+"/", "seawall/"+e+"/") && len(e) > len(entry) {
				layer, entry = i, e
			}
		}
	}
	return layer, entry
}

func TestImportsPointDown(t *testing.T) {
	out, err := rig.Output(exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "seawall/..."))
	rig.Must(t, err)
	// A capability knows neither the file, the metrics nor the proxy.
	notForCapabilities := regexp.MustCompile(`^seawall/internal/(config|metrics)|client_golang/prometheus|envoyproxy|/grpc`)
	for line := range strings.Lines(out) {
		fields := strings.Fields(line)
		pkg, dependencies := fields[0], fields[1:]
		layer, entry := place(pkg)
		if layer < 0 {
			t.Errorf("%s is in no layer", pkg)
		}
		forbidden := func(dependency string) bool {
			theirs, theirEntry := place(dependency)
			switch {
			case theirs >= 0 && theirs < layer:
				return true
			case entry != "internal/test" && (theirEntry == "internal/test" || dependency == "testing"):
				return true
			case pkg == "seawall/scaling/keda": // it serves gRPC
				return theirs == layer && theirEntry != entry || theirEntry == "internal/config"
			case layer == capabilities || entry == "internal/route":
				return theirs == layer && theirEntry != entry || notForCapabilities.MatchString(dependency)
			}
			return entry == "filter" && (strings.Contains(dependency, "envoyproxy") || strings.Contains(dependency, "/grpc"))
		}
		if i := slices.IndexFunc(dependencies, forbidden); i >= 0 {
			t.Errorf("%s depends on %s", pkg, dependencies[i])
		}
	}
}
