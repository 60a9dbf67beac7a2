package main

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"seawall/internal/test/rig"
)

func TestRequestIsSentAsGivenAndKeptSecret(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, password, _ := r.BasicAuth()
		got := strings.Join([]string{r.Method, r.Host, r.RequestURI, r.Header.Get("Cookie"), password, string(body)}, " ")
		if got != "PUT shop.example /a?key=secret1 secret2 secret3 secret4" {
			t.Errorf("the target got %s", got)
		}
		conn, _, _ := http.NewResponseController(w).Hijack()
		conn.Close() // the client's error will quote the URL
	})
	url = strings.Replace(url, "//", "//secret0:secret3@", 1) + "/a?key=secret1"
	r := exits(t, 1, "stampede --visitors 1 --method put -H Cookie:secret2 -H Host:shop.example --body secret4", "--url", url)
	r.expect(t, "an error", r.Requests.count(failed, "connection_lost") == 1)
	r.expect(t, "no secret", !strings.Contains(r.output+r.json+r.html, "secret"))
}

func TestReportEscapesText(t *testing.T) {
	r := exits(t, 1, "sale --visitors 1 --room <script>", "--url", serve(t, http.NotFound))
	r.expect(t, "the room, escaped", strings.Contains(r.html, "&lt;script&gt;") && !strings.Contains(r.html, "<script"))
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the load went elsewhere") })
	r := exits(t, 1, "stampede --visitors 1", "--url", serve(t, http.RedirectHandler(elsewhere, http.StatusFound).ServeHTTP))
	r.expect(t, "a 302", r.Requests.count(redirected, "302") == 1)
}

func TestPrivateAuthority(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	rig.WriteFile(t, ca, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))

	exits(t, 0, "stampede --visitors 1 --timeout 1m --min-success 100%", "--url", server.URL, "--ca", ca)
	r := exits(t, 1, "stampede --visitors 1 --min-success 100%", "--url", server.URL)
	r.expect(t, "the cause", r.Requests.count(failed, "bad_certificate") == 1)
}

func TestCacheStatusOfOtherCaches(t *testing.T) {
	for status, want := range map[string]string{
		"seawall; hit; ttl=3, cdn; fwd=miss":          "hit",
		"varnish; hit, seawall; fwd=miss; collapsed":  "collapsed",
		"varnish; hit, seawall; fwd=miss; stored":     "",
		"seawall; fwd=stale; detail=origin_error":     "stale_if_error",
		"seawall; fwd=bypass; detail=method, cdn;hit": "",
	} {
		if got := readCacheStatus(http.Header{"Cache-Status": {status}}).fromCache(http.StatusOK); got != want {
			t.Errorf("%s: got %q, want %q", status, got, want)
		}
	}
}

func TestUnwritableReportStopsTheLoadBeforeItBegins(t *testing.T) {
	url := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") })
	out := filepath.Join(t.TempDir(), "report")
	rig.WriteFile(t, filepath.Join(out+".html", "in-the-way"), "")
	var output strings.Builder
	if code := run(t.Context(), []string{"stampede", "--url", url, "--out", out}, &output, &output); code != 2 || !strings.Contains(output.String(), "--out") {
		t.Errorf("exit code %d, and %s", code, &output)
	}
}

func TestBadFlagsNameTheCause(t *testing.T) {
	url := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") })
	for command, want := range map[string]string{
		"":                                     "name one scenario",
		"flood":                                "name one scenario",
		"steady --rate 0":                      "--rate is 0",
		"steady --duration 2h":                 "--duration is 2h",
		"steady --rate 1 --duration 10ms":      "too short",
		"steady --rate 100000 --duration 1h":   "the most is",
		"steady --visitors 5":                  "--visitors means nothing to steady",
		"spike --rate 10 --peak 5":             "--peak is 5",
		"sale --visitors 1000 --rate 1":        "take 16m40s to arrive",
		"steady --max-errors 0.5":              "with the sign",
		"sale --expect-text=":                  "--expect-text is empty",
		"sale --expect-redirect thanks":        "--expect-redirect must",
		"sale --room=":                         "--room is empty",
		"steady " + url:                        "after --url",
		"steady --url http://127.0.0.1:99999":  "port above",
		"steady --url=":                        "--url is empty",
		"steady --url 127.0.0.1:secret":        "--url must be",
		"steady --url " + url + "/a --path /b": "leave out --path",
		"steady --path catalog":                "--path must start",
		"steady -H secret --url " + url:        "--header number 1",
		"steady --method G/T --url " + url:     "--method",
		"steady --body @missing --url " + url:  "--body: open missing",
		"steady --ca report.html --url " + url: "no PEM certificate",
		"steady --sidecar ./missing":           "--sidecar",
	} {
		r := exits(t, 2, command)
		r.expect(t, want, strings.Contains(r.output, want) && !strings.Contains(r.output, "secret"))
	}
}
