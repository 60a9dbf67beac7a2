package deploy

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"seawall/internal/test/rig"
)

var update = flag.Bool("update", false, "rewrite the files that hold the output of envoy-config")

const (
	envoyExamples = "../../../envoy/examples/"
	fromTheApp    = "Origin: https://app.example"
)

func piecesFor(t *testing.T, text string) string {
	file := filepath.Join(t.TempDir(), "seawall.yaml")
	rig.WriteFile(t, file, text)
	rig.Extproc(t, "keygen", "--output", filepath.Join(filepath.Dir(file), "keys.json"))
	return rig.Extproc(t, "envoy-config", "--config", file, "--pieces") + "\n"
}

// mappersOf returns the items of the last of the pieces.
func mappersOf(pieces string) string {
	_, mappers, _ := strings.Cut(pieces, "\nmappers:\n")
	return mappers
}

// These files hold Envoy's pages, so they change with the texts.
func TestPrintedFilesAreCurrent(t *testing.T) {
	const command = "go test ./internal/test/deploy -run TestPrintedFilesAreCurrent -update"
	pieces := piecesFor(t, read(t, envoyExamples+"seawall.yaml"))
	pasted := regexp.MustCompile(`(?m)^( +)# The rest are those of pieces.yaml.*\n((?: {20}.*\n)*)`)
	existing := read(t, envoyExamples+"existing.yaml")
	at := pasted.FindStringSubmatchIndex(existing)
	indented := regexp.MustCompile(`(?m)^.`).ReplaceAllString(mappersOf(pieces), existing[at[2]:at[3]]+"$0")

	for path, want := range map[string]string{
		envoyExamples + "pieces.yaml":   pieces,
		envoyExamples + "existing.yaml": existing[:at[4]] + indented + existing[at[5]:],
		chart + "/files/replies.yaml": "# Made by `" + command + "`.\nmappers:\n" +
			mappersOf(piecesFor(t, "cors: {origins: 'https://app.example'}")),
	} {
		if *update {
			rig.Must(t, os.WriteFile(path, []byte(want), 0o600))
		}
		if read(t, path) != want {
			t.Errorf("%s is not what envoy-config prints; run %s", path, command)
		}
	}
}

// wantHeaders fails unless an answer has these header lines. "Name: " says that there is no such header.
func (s site) wantHeaders(a answer, lines ...string) {
	s.t.Helper()
	for _, line := range lines {
		name, want, _ := strings.Cut(line, ": ")
		if strings.Join(a.header.Values(name), "\n") != want {
			s.t.Errorf("want %q, got %d %v %.200q", line, a.status, a.header, a.body)
		}
	}
}

// answersForTheSidecar checks a gateway whose sidecar is down, and whose file names the app.
func (s site) answersForTheSidecar() {
	s.t.Helper()
	s.wantHeaders(s.want(503, "POST", "/checkout", fromTheApp), "Seawall-Reason: sidecar_unavailable",
		"Content-Type: application/problem+json", "Access-Control-Allow-Origin: https://app.example")
	s.wantHeaders(s.want(503, "POST", "/checkout", "Origin: https://blog.example"), "Access-Control-Allow-Origin: ")
	s.wantHeaders(s.want(200, "OPTIONS", "/checkout", fromTheApp, "Access-Control-Request-Method: PUT"), "Access-Control-Allow-Methods: PUT")
	s.showsThePage()
}

func (s site) showsThePage() {
	s.t.Helper()
	if a := s.want(503, "GET", "/checkout", "Accept: text/html"); !strings.Contains(a.body, "<h1>The site is unavailable</h1>") {
		s.t.Errorf("a page load got %.300q", a.body)
	}
}

func TestIstioKeepsItsOwnReplies(t *testing.T) {
	t.Parallel()
	shop, nobody := startShop(t), rig.FreeAddress(t).Address
	gateway := func(values string) site {
		return startGateway(t, render(t, example("istio"), "--set", values), nobody, shop)
	}
	s := gateway("config.cors.origins={https://APP.example:443/}")
	s.answersForTheSidecar()
	if a := s.want(503, "GET", "/checkout", "X-Own-Errors: 1"); a.body != "the gateway's own" {
		t.Errorf("the gateway's own mapper gave way to %.200q", a.body)
	}
	withoutOrigins := gateway("gatewayReplies=true")
	withoutOrigins.showsThePage()
	s.wantHeaders(withoutOrigins.want(503, "GET", "/checkout", fromTheApp), "Seawall-Reason: sidecar_unavailable", "Access-Control-Allow-Origin: ")
	s.wantHeaders(gateway("gatewayReplies=false").want(503, "GET", "/checkout"), "Seawall-Reason: ")

	// The bypass reaches for the origin without the sidecar. No request has left a connection to it.
	shop.Close()
	a := s.want(503, "POST", "/checkout/callback", fromTheApp)
	s.wantHeaders(a, "Seawall-Reason: origin_unreachable", "Access-Control-Allow-Origin: https://app.example", "Content-Type: text/plain")
	if !strings.HasPrefix(a.body, "upstream connect error") {
		t.Errorf("the gateway's text for a dead origin became %.200q", a.body)
	}
	s.wantHeaders(s.want(503, "POST", "/checkout/callback"), "Seawall-Reason: ")
	s.wantHeaders(s.want(503, "POST", "/", fromTheApp, "Host: other.example"), "Seawall-Reason: ", "Access-Control-Allow-Origin: ")
}

func TestExistingEnvoyKeepsItsOwnFormat(t *testing.T) {
	t.Parallel()
	s := startExisting(t, startShop(t), rig.FreeAddress(t).Address)
	s.showsThePage()
	s.wantHeaders(s.want(503, "POST", "/checkout"), "Seawall-Reason: sidecar_unavailable", "Content-Type: application/problem+json")
	s.header = nil
	s.wantHeaders(s.want(401, "GET", "/checkout"), "Seawall-Reason: ", "Content-Type: application/json")
}

func TestChartHasTheRepliesOfEnvoyConfig(t *testing.T) {
	t.Parallel()
	const text = `cors: {origins: ["https://B.example:443/", "*", "http://a.example:8080", "https://b.example", "http://c.example:80"]}`
	var got []any
	for _, patch := range render(t, valuesOf(t, "envoy-gateway", text)).find(t, "EnvoyPatchPolicy", "").children("spec", "jsonPatches") {
		if patch.text("operation", "path") == "local_reply_config/mappers/-" {
			got = append(got, patch.at("operation", "value"))
		}
	}
	// The chart adds one cause, which only Envoy Gateway has.
	const noHost = "response.code_details.contains('no_healthy_upstream')"
	pieces := strings.ReplaceAll(piecesFor(t, text), noHost, "("+noHost+" || response.code_details.contains('Cluster_not_available'))")
	if want := parse(t, pieces)["mappers"]; sprint(got) != sprint(want) {
		t.Errorf("got the mappers\n%.3000v\nwant\n%.3000v", sprint(got), sprint(want))
	}
}
