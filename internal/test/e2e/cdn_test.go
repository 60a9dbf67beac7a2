package e2e

import (
	"net/http"
	"strings"
	"testing"

	"seawall/internal/test/rig"
	"seawall/internal/web"
)

const behindACDN = `
keys_file: keys.json
rooms: {sale: {capacity: 10, session: 4s}}
routes:
  - {match: {prefix: /buy}, room: sale}
  - {match: {prefix: /seats}, room: sale, cache: {}}
  - {match: {prefix: /event}, entrance: sale}
  - {match: {prefix: /ttl}, cache: {ttl: 5m}}
  - {match: {prefix: /obey}, cache: {credentials: [x-tenant]}}
`

// invitesCDNs asks every CDN to store its answer.
func invitesCDNs(w http.ResponseWriter, r *http.Request) {
	setHeader(w, "Cache-Control: public, max-age=60, s-maxage=600", "X-Accel-Expires: 60")
	for _, name := range []string{"CDN-Cache-Control", "Cloudflare-CDN-Cache-Control", "Netlify-CDN-Cache-Control", "Vercel-CDN-Cache-Control",
		"Akamai-Cache-Control", "Edge-Control", "Surrogate-Control"} {
		w.Header().Set(name, "max-age=60")
	}
	if r.URL.Query().Has("vendor") {
		setHeader(w, "Acme-CDN-Cache-Control: max-age=60")
	}
	if vary := r.URL.Query().Get("vary"); vary != "" {
		setHeader(w, "Vary: "+vary)
	}
	w.Write([]byte("origin"))
}

// wantPrivate checks that no field asks a CDN to store the response, and that its
// Cache-Control is as given.
func wantPrivate(t *testing.T, r *rig.Response, control string) {
	t.Helper()
	r.Want(200, "CDN-Cache-Control: no-store")
	for name, values := range r.Header {
		switch got := strings.ReplaceAll(strings.Join(values, ","), " ", ""); {
		case name == "Cache-Control" && got != strings.ReplaceAll(control, " ", ""), name != "Cache-Control" && (got == "max-age=60" || got == "60" && name != "Age"):
			t.Errorf("a private response has %s: %q", name, values)
		}
	}
}

func wantUntouched(t *testing.T, r *rig.Response) {
	t.Helper()
	r.Want(200, "Cache-Control: public, max-age=60, s-maxage=600", "CDN-Cache-Control: max-age=60", "Surrogate-Control: max-age=60", "X-Accel-Expires: 60")
}

// renewal returns the first answer that carries a new token.
func renewal(t *testing.T, s *rig.Stack, target string) (r *rig.Response) {
	t.Helper()
	token := arrive(t, s.Client).becomes("admitted").token
	rig.Eventually(t, "the token is renewed", func() bool {
		r = s.Get(target, "Seawall-Token: "+token).Want(200)
		return r.Header.Get("Seawall-Token") != ""
	})
	return r
}

const (
	edited   = "max-age=60, private"
	appended = "public, max-age=60, s-maxage=600, private"
)

func TestNoCDNSharesWhatIsPrivate(t *testing.T) {
	onBothEnvoys(t, rig.Options{Config: behindACDN, Handler: invitesCDNs}, func(t *testing.T, s *rig.Stack) {
		pass := "Seawall-Token: " + s.Pass("sale", "a")
		for range 2 { // as the leader, and as a hit
			for target, line := range map[string]string{
				"/ttl/1?vendor": "Cookie: sid=a", "/ttl/2": "Authorization: Bearer a", "/obey/1": "X-Tenant: a",
				"/obey/2?vary=Cookie": "Cookie: sid=a", "/obey/3?vary=Authorization": "Authorization: Bearer a",
			} {
				wantPrivate(t, s.Get(target, line), edited)
			}
			wantUntouched(t, s.Get("/ttl/1?vendor"))
			wantUntouched(t, s.Get("/obey/2?vary=Cookie"))
			wantUntouched(t, s.Get("/obey/4", "Cookie: sid=a"))
			wantUntouched(t, s.Get("/open"))
			wantUntouched(t, s.Get("/seats", pass))
			wantUntouched(t, s.Get("/buy", pass))
		}
		wantPrivate(t, s.Get("/event"), appended)
		wantPrivate(t, renewal(t, s, "/buy?vendor"), edited)
		wantPrivate(t, renewal(t, s, "/seats?vendor"), edited)

		s.Origin.Handle(numbered())
		r := s.Get("/event").Want(200, "Cache-Control: private")
		for _, c := range web.CDNControls()[1:] {
			r.Want(200, c.Name+":")
		}
	})
}

func TestNoCDNSharesATokenThroughExtAuthz(t *testing.T) {
	rig.SidecarOnly(t, "ext_authz")
	opts := rig.Options{
		Config:  "keys_file: keys.json\nrooms: {sale: {capacity: 10, session: 4s}}\nroutes: [{match: {prefix: /buy}, room: sale}, {match: {prefix: /event}, entrance: sale}]",
		Handler: invitesCDNs, EnvoyFlags: []string{"--filter", "extauthz"},
	}
	onBothEnvoys(t, opts, func(t *testing.T, s *rig.Stack) {
		wantUntouched(t, s.Get("/open"))
		wantPrivate(t, s.Get("/event"), appended)
		wantPrivate(t, renewal(t, s, "/buy"), "private, no-store")
	})
}

func TestTokenIsSafeBehindRoutesThatOverwriteNothing(t *testing.T) {
	rig.SidecarOnly(t, "the routes that copy headers from ext_proc's metadata")
	t.Parallel()
	s := rig.Start(t, rig.Options{Config: behindACDN, Handler: invitesCDNs, EditEnvoy: edit(t, ` *- \{header: .*append_action: .*\n`, "")})
	wantPrivate(t, renewal(t, s, "/buy"), edited)
	wantPrivate(t, s.Get("/ttl", "Cookie: sid=a"), edited)
	s.Reloading("ok", func() { s.Configure(strings.ReplaceAll(behindACDN, "cache: {", "cache: {max_wait: 1s, ")) })
	rig.WantFindings(t, []string{"--config", s.File, "--url", "http://" + s.Address, "--streams", "0"}, "metadata: keep the origin's CDN-Cache-Control")
}
