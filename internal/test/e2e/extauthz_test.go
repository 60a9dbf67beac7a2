package e2e

import (
	"regexp"
	"strings"
	"testing"

	"seawall/internal/test/rig"
)

// Every scenario that needs no sight of the response holds under ext_authz too.
func TestThroughExtAuthz(t *testing.T) {
	rig.UseExtAuthz(t)
	runScenarios(t,
		TestTokenAdmits, TestOutsideTokens, TestNoSpellingEscapesAGuard, TestClientsCannotNameThemselves, TestCORS,
		TestHostileBytesPassNoGuard, TestWebSocket, TestGRPCCallers, TestWithTheSidecarDown,
		TestLimitByAddress, TestLimitBehindATrustedProxy, TestRefusedRequestsDrainNothing, TestShadowLimitOnlyReports,
		TestLimitByHeader, TestAPIKeyTiers, TestBackoffGrowsToItsCeiling,
		TestAppsQueueAndEnterInTurn, TestQuietRoomCostsOneRedirect, TestClientsWithoutCookiesTakeNoPlace, TestWaitingPage,
		TestSessionsSlideWithUseAndThenExpire, TestPassesAndExemptAddressesSkipTheLine, TestAccounts, TestObservingHoldsNobody,
		TestTenTabsHoldOnePlace, TestAppQueuesAcrossHosts,
	)
}

// Istio and Contour leave encode_raw_headers off.
func TestExtAuthzWithJoinedHeaders(t *testing.T) {
	rig.SidecarOnly(t, "ext_authz")
	t.Parallel()
	s := rig.Start(t, rig.Options{
		Config: `
keys_file: keys.json
rooms: {sale: {}}
limits: {partners: {key: "header:x-api-key", rate: 2/h}}
routes: [{match: {prefix: /buy}, room: sale}, {limits: partners}]`,
		EnvoyFlags: []string{"--filter", "extauthz"},
		EditEnvoy:  func(b string) string { return strings.Replace(b, "encode_raw_headers: true", "", 1) },
	})
	s.Get("/buy", "X-Odd: \xff").WantRefusal(403, "token_missing")
	s.Get("/buy", "Cookie: a=b", "Cookie: seawall_sale="+s.Pass("sale", "v"), "Cookie: c=d").Want(200)
	wantAdmitted(t, 2, s.Client, "/", "X-API-Key: a")
	wantAdmitted(t, 2, s.Client, "/", "X-API-Key: a", "X-API-Key: fresh")
	wantAdmitted(t, 0, s.Client, "/", "X-API-Key: a", "X-API-Key: fresher")
}

// Istio's CUSTOM action can pass no context, so the file names the header.
func TestExtAuthzClientHeaderFromTheFile(t *testing.T) {
	rig.SidecarOnly(t, "ext_authz")
	t.Parallel()
	const limit = "limits: {per-ip: {key: ip, rate: 2/h}}\nroutes: [{limits: per-ip}]\n"
	s := rig.Start(t, rig.Options{
		Config:     limit + example(t, "deploy.md", "yaml"),
		EnvoyFlags: []string{"--filter", "extauthz", "--trusted-hops", "1"},
		EditEnvoy:  func(b string) string { return strings.Replace(b, "client_header:", "other:", 1) },
	})
	wantAdmitted(t, 2, s.Client, "/", "X-Forwarded-For: 203.0.113.1")
	wantAdmitted(t, 0, s.Client, "/", "X-Forwarded-For: 203.0.113.1", "X-Envoy-External-Address: 203.0.113.9")
	wantAdmitted(t, 2, s.Client, "/", "X-Forwarded-For: 203.0.113.2")

	s.Reloading("ok", func() { s.Configure(limit) })
	wantAdmitted(t, 2, s.Client, "/", "X-Forwarded-For: 203.0.113.3")
	wantAdmitted(t, 0, s.Client, "/", "X-Forwarded-For: 203.0.113.4")
}

func TestBothFiltersChargeOnce(t *testing.T) {
	rig.SidecarOnly(t, "ext_authz")
	t.Parallel()
	s := rig.Start(t, rig.Options{
		Config: "limits: {per-ip: {key: ip, rate: 4/h}}\nroutes: [{limits: per-ip, cache: {ttl: 1m}}]",
		EditEnvoy: func(b string) string {
			return regexp.MustCompile(`( +)http_filters:\n`).ReplaceAllString(b, `$0$1- {name: envoy.filters.http.ext_authz, typed_config: {
$1   "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz,
$1   grpc_service: {envoy_grpc: {cluster_name: seawall}, timeout: 5s}}}
`)
		},
	})
	wantText(t, s.Get("/").Want(200).Header.Get("RateLimit"), "r=3")
	wantAdmitted(t, 3, s.Client, "/")
	wantFetches(t, s, 1)
}
