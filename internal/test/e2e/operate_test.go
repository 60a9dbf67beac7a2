package e2e

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"

	"seawall/internal/test/rig"
)

func dial(t *testing.T, address string) *grpc.ClientConn {
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	rig.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestReloadDropsNothing(t *testing.T) {
	const limits = "limits: {once: {key: global, rate: 1/h}}\n"
	const before = limits + "routes: [{match: {prefix: /a}, limits: once}, {match: {prefix: /c}, cache: {ttl: 1h}}]"
	const after = limits + "routes: [{match: {prefix: /b}, limits: once}, {match: {prefix: /c}, cache: {ttl: 2h}}]"
	s := start(t, before, nil)
	wantAdmitted(t, 1, s.Client, "/a")
	s.Get("/c").Want(200)

	var done atomic.Bool
	traffic := rig.Crowd(4, func(int) *rig.Response {
		for {
			if r := s.Get("/c"); r.Status != 200 || r.Header.Get("Age") == "" || done.Load() {
				return r
			}
		}
	})
	s.Reloading("ok", func() { s.Configure(after) })
	s.Get("/a").Want(200)
	s.Get("/b").Want(429)

	s.Reloading("error", func() { s.Configure(limits + "routes: [{limit: once}]") })
	s.Reloading("error", func() { rig.WriteFile(t, s.File, "") })
	s.Get("/b").Want(429)
	s.AwaitMetric("seawall_config_ok", 0)
	s.Reloading("error", s.RequestReload)

	s.Reloading("ok", func() { s.Configure(before) })
	s.Get("/a").Want(429)
	s.AwaitMetric("seawall_config_ok", 1)
	done.Store(true)
	for _, r := range traffic() {
		wantHit(t, r.Want(200))
	}
	if log := s.Sidecar.Output(); !strings.Contains(log, "seawall.yaml:3: routes[0].limit: unknown key") {
		t.Errorf("the log does not name the mistake:\n%s", log)
	}
}

func TestShutdownFinishesOrAnswersEveryRequest(t *testing.T) {
	t.Parallel()
	quick, releaseQuick := held(numbered())
	slow, releaseSlow := held(numbered())
	s := rig.Start(t, rig.Options{Config: patient, Handler: quick, ServeFlags: []string{"--drain-timeout", "3s"}})
	lead(t, s, "/quick")
	finished := follow(s, 50, "/quick")
	s.Origin.Handle(slow)
	leader := lead(t, s, "/slow")
	answered := follow(s, 50, "/slow")

	s.Sidecar.Signal(syscall.SIGTERM)
	rig.Eventually(t, "the sidecar is not ready", func() bool { code, _ := s.AdminGet("/readyz"); return code == 503 })
	releaseQuick()
	for _, r := range finished() {
		r.WantBody("1")
	}
	wantHit(t, s.Get("/quick"))
	for _, r := range answered() {
		r.WantRefusal(503, "shutting_down")
	}
	rig.Must(t, s.Sidecar.Stop())
	wantFetches(t, s, 2)
	rig.SidecarOnly(t, deadSidecar)
	releaseSlow()
	leader.Await().WantBody("1")
}

func TestWithTheSidecarDown(t *testing.T) {
	rig.SidecarOnly(t, deadSidecar)
	t.Parallel()
	t.Run("a room fails closed", func(t *testing.T) {
		s := rig.Start(t, rig.Options{UnixSocket: true, Config: `
keys_file: keys.json
rooms: {sale: {}}
routes:
  - {match: {prefix: /pay/callback/admin, methods: [post]}, room: sale}
  - {match: {prefix: /pay/callback, host: shop.example, methods: [post, get]}, bypass: true}
  - {match: {prefix: /pay}, room: sale}`})
		s.Sidecar.Kill()
		s.Do("POST", "/pay/callback", "paid").WantBody("origin")
		s.Get("/pay/callback/admin?next=/../x%20y", "Host: SHOP.example:443").WantBody("origin")
		for _, r := range []*rig.Response{
			s.Get("/pay"), s.Get("/pay/callback/../x"), s.Do("PUT", "/pay/callback", ""),
			s.Do("POST", "/pay/callback/ADMIN", ""), s.Get("/pay/callback", "Host: other.example"),
		} {
			r.Want(503)
		}
		wantFetches(t, s, 2)

		s.StartSidecar()
		rig.Eventually(t, "Envoy finds the new sidecar", func() bool { return s.Get("/pay").Status == 403 })
	})
	t.Run("limits and the cache fail open", func(t *testing.T) {
		s := rig.Start(t, rig.Options{Config: patient})
		s.Sidecar.Kill()
		s.Get("/", "Seawall-Visitor: admin").WantBody("origin")
		wantForwarded(t, s, "Seawall-Visitor:")
	})
}

func TestHealthMetricsAndLogs(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, rig.Options{Config: cached, ServeFlags: []string{"--log-level", "debug"}})
	health, err := grpc_health_v1.NewHealthClient(dial(t, s.GRPC.Address)).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
	if err != nil || health.Status != grpc_health_v1.HealthCheckResponse_SERVING {
		t.Errorf("health: %v, %v", health, err)
	}
	for _, path := range []string{"/healthz", "/readyz"} {
		if code, _ := s.AdminGet(path); code != 200 {
			t.Errorf("%s answers %d", path, code)
		}
	}

	token := s.Pass("sale", "mine")
	for _, target := range []string{"/mine\"\xff", "/obey/mine?password=hunter2", "/seats/mine", "/.seawall/rooms/mine/poll"} {
		s.Get(target, "Host: mine.example", "X-API-Key: hunter2", "Seawall-Token: "+token)
	}
	if _, page := s.AdminGet("/metrics"); strings.Contains(page, "mine") || !strings.Contains(page, `route="seats"`) {
		t.Errorf("the metrics hold a client's text, or lack the route:\n%s", page)
	}
	wantMetricsInManual(t, s.AdminPort, "operating.md", "buffer.md")

	rig.Must(t, s.Sidecar.Stop())
	log := s.Sidecar.Output()
	for line := range strings.Lines(log) {
		envoys := s.InModule() && strings.HasPrefix(line, "[")
		if !envoys && !json.Valid([]byte(line)) || strings.Contains(line, "hunter2") || strings.Contains(line, token) {
			t.Errorf("this line is not JSON, or holds a secret: %s", line)
		}
	}
	if !strings.Contains(log, `"path":"/obey/mine"`) {
		t.Errorf("the debug log lacks the request:\n%s", log)
	}
}

func wantMetricsInManual(t *testing.T, s rig.AdminPort, pages ...string) {
	var manual []byte
	for _, page := range pages {
		text, err := os.ReadFile("../../../docs/" + page)
		rig.Must(t, err)
		manual = append(manual, text...)
	}
	_, page := s.AdminGet("/metrics")
	for _, name := range regexp.MustCompile(`# TYPE (seawall_\w+)`).FindAllStringSubmatch(page, -1) {
		if !strings.Contains(string(manual), "`"+name[1]+"`") {
			t.Errorf("the manual lacks %s", name[1])
		}
	}
}
