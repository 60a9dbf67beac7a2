package e2e

import (
	"context"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	grpcstatus "google.golang.org/grpc/status"

	"seawall/internal/test/rig"
)

const everything = `
keys_file: keys.json
rooms: {sale: {}}
limits: {per-token: {key: token, rate: 2/h}}
routes: [{room: sale, limits: [per-token], cache: {ttl: 1m}}]
`

// Failing open is the hard case: any error of ours would forward the request.
func failOpen(bootstrap string) string {
	return strings.Replace(bootstrap, "failure_mode_allow: false", "failure_mode_allow: true", 1)
}

func TestHostileBytesPassNoGuard(t *testing.T) {
	t.Parallel()
	opts := rig.Options{Config: everything}
	if !rig.UsesModule(t) { // The module never fails open.
		opts.EditEnvoy = failOpen
	}
	s := rig.Start(t, opts)
	s.Get("/%c3%28?%ff", "User-Agent: \xff\xfe", "Origin: \xff", "Cookie: \xff=\xfe").WantRefusal(403, "token_missing")
	for _, token := range []string{"\xff\xfe", strings.Repeat("A", 50_000), "..", "e30.e30.", strings.Repeat(".", 5000), "eyJhbGciOiJub25lIn0.eyJzdWIiOiJ4In0."} {
		s.Get("/", "Seawall-Token: "+token).WantRefusal(403, "token_invalid")
		s.Get("/", "Cookie: seawall_sale="+token).WantRefusal(403, "token_invalid")
	}
	s.Get("/", "Seawall-Token: "+strings.Repeat("A", 100_000)).Want(431)
	s.Get("/"+strings.Repeat("%2e", 2000)).WantRefusal(414, "path_too_long")
	s.Get("/%"+strings.Repeat("25", 200)).WantRefusal(400, "ambiguous_path")
	wantFetches(t, s, 0)

	s.Get("/", "Seawall-Token: "+s.Pass("sale", "v"), "User-Agent: \xff\xfe").WantBody("origin")
}

func TestHiddenHeadersPassNoGuard(t *testing.T) {
	rig.SidecarOnly(t, extProcSettings)
	t.Parallel()
	s := rig.Start(t, rig.Options{Config: everything, EditEnvoy: func(b string) string {
		return strings.Replace(failOpen(b), "allow_mode_override: true", "forward_rules: {allowed_headers: {patterns: [{exact: cookie}]}}", 1)
	}})
	s.Get("/").WantRefusal(503, "internal_error")
	wantFetches(t, s, 0)
}

func TestWebSocket(t *testing.T) {
	s := start(t, everything, echoWebSocket)
	upgrade := []string{"Connection: Upgrade", "Upgrade: websocket"}
	s.Get("/live", upgrade...).WantRefusal(403, "token_missing")

	upgrade = append(upgrade, "Seawall-Token: "+s.Pass("sale", "v"))
	for range 2 {
		wantEchoes(t, s.Begin("GET", "/live", "", upgrade...))
		wantForwarded(t, s, "Seawall-Visitor: v")
	}
	s.Get("/live", upgrade...).WantRefusal(429, "rate_limited")
}

func TestGRPCCallers(t *testing.T) {
	server := grpc.NewServer()
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	s := start(t, everything, server.ServeHTTP)
	client := grpc_health_v1.NewHealthClient(dial(t, s.Address))
	call := func(ctx context.Context, code codes.Code, message string) {
		t.Helper()
		_, err := client.Check(ctx, &grpc_health_v1.HealthCheckRequest{})
		if got := grpcstatus.Convert(err); got.Code() != code || got.Message() != message {
			t.Fatalf("got %v, want %v %q", err, code, message)
		}
	}
	call(t.Context(), codes.PermissionDenied, "token_missing")
	ctx := metadata.AppendToOutgoingContext(t.Context(), "seawall-token", s.Pass("sale", "v"))
	call(ctx, codes.OK, "")
	call(ctx, codes.OK, "")
	call(ctx, codes.ResourceExhausted, "rate_limited")
	wantFetches(t, s, 2)
}
