package e2e

import (
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"seawall/internal/probe"
	"seawall/internal/test/rig"
)

const examined = `keys_file: keys.json
kafka: {brokers: ['127.0.0.1:1'], timeout: 2s}
routes: [{match: {prefix: /orders}, buffer: {topic: orders}}]
`

// edit returns a change to a bootstrap, by pairs of a pattern and its replacement.
func edit(t *testing.T, pairs ...string) func(string) string {
	if len(pairs) == 0 {
		return nil
	}
	return func(bootstrap string) string {
		for i := 0; i < len(pairs); i += 2 {
			pattern := regexp.MustCompile(pairs[i])
			if !pattern.MatchString(bootstrap) {
				t.Fatalf("the bootstrap lacks %s", pairs[i])
			}
			bootstrap = pattern.ReplaceAllString(bootstrap, pairs[i+1])
		}
		return bootstrap
	}
}

// A mistake is a change to the bootstrap, with the one check that then fails and some of what it says.
type mistake struct {
	edits []string
	want  string
}

func wantMistakesFound(t *testing.T, mistakes map[string]mistake) {
	t.Parallel()
	for name, c := range mistakes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := strings.Replace(examined, "127.0.0.1:1", rig.FreeAddress(t).Address, 1)
			s := rig.Start(t, rig.Options{Config: config, EditEnvoy: edit(t, c.edits...)})
			rig.WantFindings(t, []string{"--config", s.File, "--url", "http://" + s.Address, "--streams", "40"}, c.want)
		})
	}
}

func TestDoctorFindsWhatEnvoyKeepsQuiet(t *testing.T) {
	wantMistakesFound(t, map[string]mistake{
		"nothing":        {nil, ""},
		"remote address": {[]string{`use_remote_address: true`, ""}, "client address: choose its own"},
		"too many hops":  {[]string{`hops: 0`, "hops: 2"}, "client address: choose its own"},
		"body format":    {[]string{`local_reply_config:`, "$0\n            body_format: {json_format: {error: '%LOCAL_REPLY_BODY%'}}"}, "body format: application/json"},
	})
}

func TestDoctorFindsMistakesAboutExtProc(t *testing.T) {
	rig.SidecarOnly(t, extProcSettings)
	wantMistakesFound(t, map[string]mistake{
		"no filter":     {[]string{`request_header_mode: SEND`, "request_header_mode: SKIP"}, "filter: Envoy or the origin answered 200"},
		"overrides":     {[]string{`allow_mode_override: true`, ""}, "mode override: allow_mode_override"},
		"small buffer":  {smallBufferEdit, "mode override: per_connection_buffer_limit_bytes"},
		"no address":    {[]string{`request_attributes: .*`, ""}, "client address: request_attributes"},
		"timeout":       {[]string{`message_timeout: .*`, ""}, "timeout: at least 25s"},
		"timeout, open": {[]string{`message_timeout: .*`, "", `failure_mode_allow: false`, "failure_mode_allow: true"}, "timeout: message_timeout"},
		"breaker":       {[]string{`max_requests: \d+`, "max_requests: 20"}, "circuit breaker: of 40 requests could not be held"},
		"namespace":     {[]string{`receiving_namespaces: .*`, ""}, "metadata: receiving_namespaces"},
		"one header":    {[]string{`- \{header: \{key: cache-status.*`, ""}, "metadata: lack cache-status"},
	})
}

func TestDoctorFindsMistakesAboutTheModule(t *testing.T) {
	rig.UseModule(t)
	wantMistakesFound(t, map[string]mistake{
		"small buffer":  {smallBufferEdit, ""},
		"no filter":     {[]string{`(?m)^ {10}- name: seawall\n`, "$0            disabled: true\n"}, "filter: Envoy or the origin answered 200"},
		"buffer filter": {bufferFilter(1000), "body: max_request_bytes"},
		"timeout":       {[]string{`stream_idle_timeout: .*`, "stream_idle_timeout: 1s"}, "timeout: stream_idle_timeout"},
	})
}

func TestDoctorTriesEveryGuardedRoute(t *testing.T) {
	t.Parallel()
	const config = `keys_file: keys.json
rooms: {sale: {capacity: 5}}
limits: {slow: {key: ip, rate: 1/d}}
routes:
  - {name: hook, match: {prefix: /hook}, bypass: true}
  - {name: cart, match: {path: ["/{event}/cart/**", "/buy/*.json"], methods: [GET, POST]}, room: sale}
  - {name: add, match: {prefix: /shop, query: add-to-cart}, room: sale}
  - {name: api, match: {host: api.example, prefix: /api}, limits: [slow]}
  - {name: stalls, match: {host: "*.stall.example", prefix: /stall}, limits: [slow]}
`
	s := rig.Start(t, rig.Options{Config: config})
	out := rig.Extproc(t, "doctor", "--config", s.File, "--url", "http://"+s.Address)
	if wantText(t, out, "3 guarded routes reach", "can be tried at this --url: stalls"); s.Origin.Count() > 0 {
		t.Errorf("%d probes reached the origin", s.Origin.Count())
	}
	s.Do("POST", "/a/cart", "", "Seawall-Doctor: 1.AAAA").WantRefusal(403, "token_missing")

	// This proxy goes round Seawall for some requests, as a gateway does for a route with its own policy.
	edge := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.Address})
	for want, skips := range map[string]func(*http.Request) bool{
		"cart (POST": func(r *http.Request) bool { return r.Method == "POST" && strings.HasPrefix(r.URL.Path, "/buy/") },
		"add (GET":   func(r *http.Request) bool { return r.URL.Query().Has("add-to-cart") },
		"api (GET":   func(r *http.Request) bool { return r.Host == "api.example" },
	} {
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.RemoteAddr = ""; !skips(r) { // without an address, the proxy appends none
				edge.ServeHTTP(w, r)
			}
		}))
		rig.WantFindings(t, []string{"--config", s.File, "--url", proxy.URL}, "routes: "+want)
		proxy.Close()
	}
}

func TestDoctorNamesTheFrontEnd(t *testing.T) {
	s := start(t, "routes: []", nil)
	ours, other := "the sidecar", "module"
	if s.InModule() {
		ours, other = "the module", "sidecar"
	}
	out := rig.Extproc(t, "doctor", "--config", s.File, "--url", "http://"+s.Address)
	if wantText(t, out, ours+" sees 127.0.0.1", ours+"'s answers"); strings.Contains(out, other) {
		t.Errorf("the doctor speaks of a %s:\n%s", other, out)
	}
}

func TestDoctorKnowsACDNsAddress(t *testing.T) {
	t.Parallel()
	for hops, want := range map[string]string{"0": "client address: sees 127.0.0.9, which is a proxy's", "1": ""} {
		s := rig.Start(t, rig.Options{EnvoyFlags: []string{"--trusted-hops", hops}})
		cdn := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.Address})
		cdn.Transport = &http.Transport{DialContext: (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IP{127, 0, 0, 9}}}).DialContext}
		server := httptest.NewServer(cdn)
		rig.WantFindings(t, []string{"--config", s.File, "--url", server.URL, "--client", "127.0.0.1"}, want)
		server.Close()
	}
}

func TestDoctorThroughExtAuthz(t *testing.T) {
	rig.SidecarOnly(t, "ext_authz")
	t.Parallel()
	s := rig.Start(t, rig.Options{EnvoyFlags: []string{"--filter", "extauthz"}})
	args := []string{"--config", s.File, "--url", "http://" + s.Address}
	rig.WantFindings(t, args)
	rig.WantFindings(t, append(args, "--client", "127.0.0.5"), "client address: sees 127.0.0.1, and not 127.0.0.5")
	s.Sidecar.Kill()
	s.Configure("routes: [{cache: {max_wait: 1s}}]")
	s.StartSidecar()
	rig.Eventually(t, "Envoy has found the sidecar", func() bool { return s.Get("/.seawall/client.js").Header.Get("Cache-Control") != "" })
	rig.WantFindings(t, append(args, "--streams", "0"), "filter: cannot do these jobs: cache")

	authz := `          - name: envoy.filters.http.ext_authz
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
              grpc_service: {envoy_grpc: {cluster_name: seawall}, timeout: 5s}
$0`
	for forwarding, want := range map[string]string{"$0": "", "": "filter: forwarding_namespaces"} {
		both := rig.Start(t, rig.Options{EditEnvoy: edit(t, ` +- name: envoy.filters.http.ext_proc`, authz, `forwarding_namespaces: .*`, forwarding)})
		rig.WantFindings(t, []string{"--config", both.File, "--url", "http://" + both.Address}, want)
	}
}

func TestDoctorComparesReplicas(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t)
	files := map[string]string{"keys.json": rig.Extproc(t, "keygen")}
	config := "keys_file: keys.json\n" + redis.Config
	a := rig.Start(t, rig.Options{Config: config, Files: files})
	b := rig.Start(t, rig.Options{Config: "# the same\n" + redis.Config + "keys_file: 'keys.json'", Files: files})
	args := []string{"--config", a.File, "--url", "http://" + a.Address, "--admin", b.Admin.Address}
	rig.WantFindings(t, args)
	a.Do("POST", "/.seawall/doctor?hold=1s", "", "Seawall-Doctor: 1.AAAA").WantRefusal(403, "proof_invalid")

	b.Reloading("error", func() { b.Configure("nonsense: 1") })
	rig.WantFindings(t, args, "configuration: having refused a newer one")

	rig.Must(t, redis.Servers[0].ConfigSet(t.Context(), "maxmemory-policy", "allkeys-lru").Err())
	// A replica with other keys starts only under a prefix of its own.
	c := rig.Start(t, rig.Options{Config: strings.Replace(config, "{url:", "{prefix: other, url:", 1) + "cors: {origins: '*'}"})
	rig.Eventually(t, "it has looked at Redis", func() bool { return strings.Contains(c.Sidecar.Output(), "may evict") })
	// No real clock here can be set wrong.
	late := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		var r probe.Replica
		_, body := a.AdminGet("/replica")
		rig.Must(t, json.Unmarshal([]byte(body), &r))
		r.Name, r.Time = "late", r.Time.Add(-time.Minute)
		rig.Must(t, json.NewEncoder(w).Encode(r))
	}))
	defer late.Close()
	args[len(args)-1] = c.Admin.Address + "," + late.Listener.Addr().String()
	rig.WantFindings(t, args, "keys: differ", "configuration: differ", "clock: ahead of late", "redis: allkeys-lru")
	rig.WantFindings(t, []string{"--config", a.File, "--url", "http://" + c.Address}, "filter: shares no secret")
}

func TestGRPCPortWithTLS(t *testing.T) {
	rig.SidecarOnly(t, "TLS between Envoy and the sidecar")
	t.Parallel()
	first, second, dir := rig.NewCertificate(t), rig.NewCertificate(t), t.TempDir()
	for name, text := range map[string]string{"1.crt": first.PEM, "1.key": first.KeyPEM, "2.crt": second.PEM, "2.key": second.KeyPEM} {
		rig.WriteFile(t, dir+"/"+name, text)
	}
	for shown, status := range map[string]int{"1": 200, "2": 503} {
		s := rig.Start(t, rig.Options{
			Config:     "keys_file: keys.json\nrooms: {sale: {}}\nroutes: [{match: {prefix: /buy}, room: sale}]",
			Listen:     "tls: {cert_file: tls.crt, key_file: tls.key, client_ca_file: ca.crt}",
			Files:      map[string]string{"tls.crt": first.PEM, "tls.key": first.KeyPEM, "ca.crt": first.PEM},
			EnvoyFlags: []string{"--sidecar-ca", dir + "/1.crt", "--sidecar-cert", dir + "/" + shown + ".crt", "--sidecar-key", dir + "/" + shown + ".key"},
		})
		s.Get("/").Want(status)
		s.Reloading("ok", func() { s.Write("ca.crt", first.PEM+second.PEM) })
		s.Get("/").Want(200)
	}
}
