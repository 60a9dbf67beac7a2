package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"seawall/internal/test/rig"
)

const (
	appOrigin   = "https://app.example"
	fromTheApp  = "Origin: " + appOrigin
	acceptsHTML = "Accept: text/html,*/*"

	// closedShop has a room, so its Envoy refuses every request while the sidecar is down.
	closedShop = `keys_file: keys.json
cors: {origins: ["https://APP.example/", "https://other.example"]}
rooms: {sale: {capacity: 5}}
routes:
  - {match: {prefix: /sale}, room: sale}
`
)

// wantReadable fails unless an answer is one of Envoy's own errors that the app may read.
func wantReadable(t *testing.T, r *rig.Response, status int, reason string) {
	t.Helper()
	r.WantRefusal(status, reason).Want(status, "Access-Control-Allow-Origin: "+appOrigin, "Access-Control-Allow-Credentials: true",
		"Access-Control-Expose-Headers: Retry-After, Seawall-Reason", "Vary: Origin")
	if reason == "outcome_unknown" {
		r.Want(status, "Retry-After:")
	} else {
		r.Want(status, fmt.Sprint("Retry-After: ", r.JSON()["retry_after"]))
	}
}

// wantFormPage fails unless an answer is a page that never reloads, and claims no more than the reason does.
func wantFormPage(t *testing.T, r *rig.Response, reason string) {
	t.Helper()
	r.Want(503, "Seawall-Reason: "+reason, "Content-Type: text/html; charset=utf-8", "Cache-Control: no-store")
	inDoubt := reason == "outcome_unknown"
	if strings.Contains(r.Body, "may or may not have arrived") != inDoubt || strings.Contains(r.Body, "was not processed") == inDoubt ||
		strings.Contains(r.Body, `http-equiv="refresh"`) {
		t.Errorf("under %s, a form gets %s", reason, r.Body)
	}
}

func askLeave(s *rig.Stack, origin string) *rig.Response {
	return s.Do("OPTIONS", "/order", "", origin, "Access-Control-Request-Method: PUT", "Access-Control-Request-Headers: seawall-token,x-shop")
}

func wantLeave(r *rig.Response, origin string) {
	r.Want(200, "Access-Control-Allow-Origin: "+origin, "Access-Control-Allow-Methods: PUT",
		"Access-Control-Allow-Headers: seawall-token,x-shop", "Access-Control-Max-Age: 0", "Seawall-Reason:").WantBody("")
}

// eachFilter runs a test on both Envoys, through ext_proc and through ext_authz.
func eachFilter(t *testing.T, flags []string, test func(t *testing.T, opts rig.Options)) {
	t.Parallel()
	for _, filter := range []string{"extproc", "extauthz"} {
		t.Run(filter, func(t *testing.T) {
			if filter == "extauthz" {
				rig.SidecarOnly(t, "ext_authz")
			}
			eachEnvoy(t, append([]string{"--filter", filter}, flags...), func(t *testing.T, opts rig.Options, _ string) { test(t, opts) })
		})
	}
}

func TestEnvoysErrorsWhileTheSidecarIsDown(t *testing.T) {
	rig.SidecarOnly(t, deadSidecar)
	eachFilter(t, nil, func(t *testing.T, opts rig.Options) {
		opts.Config = closedShop
		s := rig.Start(t, opts)
		s.Sidecar.Kill()
		wantReadable(t, s.Get("/", fromTheApp), 503, "sidecar_unavailable")
		wantReadable(t, s.Do("POST", "/order", "one", fromTheApp), 503, "sidecar_unavailable")
		wantReadable(t, s.Do("POST", "/order", "", fromTheApp), 503, "sidecar_unavailable")
		wantFormPage(t, s.Do("POST", "/order", "one", acceptsHTML), "sidecar_unavailable")
		wantText(t, s.Get("/", acceptsHTML).Want(503, "Retry-After: 2").Body, "The site is unavailable", "will try again")
		wantLeave(askLeave(s, fromTheApp), appOrigin)

		for _, stranger := range []string{"Origin: https://app.example.test", "Origin: *", "Origin: null", "X-No-Origin: 1"} {
			for _, r := range []*rig.Response{s.Get("/", stranger), askLeave(s, stranger)} {
				r.WantRefusal(503, "sidecar_unavailable").Want(503, "Access-Control-Allow-Origin:", "Access-Control-Allow-Credentials:")
			}
		}
		wantReadable(t, s.Do("OPTIONS", "/order", "", fromTheApp), 503, "sidecar_unavailable")
		rig.WantFindings(t, []string{"--config", s.File, "--url", "http://" + s.Address}, "filter: Envoy answered 503")
		wantFetches(t, s, 0)
	})
}

func TestEnvoysErrorsAboutTheOrigin(t *testing.T) {
	eachFilter(t, []string{"--upstream-timeout", "1s"}, func(t *testing.T, opts rig.Options) {
		opts.Config, opts.Handler = closedShop, func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/reset":
				panic(http.ErrAbortHandler)
			case "/silent":
				<-r.Context().Done()
			default:
				http.Error(w, "the shop's own", http.StatusServiceUnavailable)
			}
		}
		s := rig.Start(t, opts)
		silent := s.Begin("POST", "/silent", "", fromTheApp)
		wantReadable(t, s.Do("POST", "/reset", "one", fromTheApp), 503, "outcome_unknown")
		wantFormPage(t, s.Do("POST", "/reset", "one", acceptsHTML), "outcome_unknown")
		wantText(t, s.Get("/reset", acceptsHTML).Want(503).Body, "The site is not answering", "will try again")
		wantReadable(t, silent.Await(), 504, "outcome_unknown")
		rig.Eventually(t, "the origin's own error passes unchanged", func() bool {
			r := s.Get("/", fromTheApp, acceptsHTML)
			return r.Body == "the shop's own\n" && r.Header.Get("Seawall-Reason")+r.Header.Get("Access-Control-Allow-Origin") == ""
		})

		// A request may still find a connection that the origin has just closed, and is then in doubt.
		s.Origin.Close()
		rig.Eventually(t, "Envoy has no connection left", func() bool { return s.Get("/").Header.Get("Seawall-Reason") == "origin_unreachable" })
		wantReadable(t, s.Do("POST", "/order", "one", fromTheApp), 503, "origin_unreachable")
		wantFormPage(t, s.Do("POST", "/order", "one", acceptsHTML), "origin_unreachable")
		wantLeave(askLeave(s, fromTheApp), appOrigin)
	})
}

func TestEnvoysErrorWithoutAHealthyOrigin(t *testing.T) {
	eachEnvoy(t, nil, func(t *testing.T, opts rig.Options, _ string) {
		opts.Config, opts.EditEnvoy = closedShop, edit(t, `(?s)(cluster_name: origin\n).*?(\n  - name: )`, "$1$2")
		wantReadable(t, rig.Start(t, opts).Do("POST", "/order", "one", fromTheApp), 503, "origin_unreachable")
	})
}

func TestEnvoysErrorsWhenTheSidecarDiesMidway(t *testing.T) {
	rig.SidecarOnly(t, deadSidecar)
	eachEnvoy(t, nil, func(t *testing.T, opts rig.Options, _ string) {
		kafka := startFakeKafka(t, "timeout: 1m")
		top, _, _ := strings.Cut(kafka.config, "\n")
		opts.Config = top + "\n" + closedShop + `  - {match: {prefix: /pay}, room: sale, ends_session: true}
  - {match: {prefix: /later}, buffer: {topic: orders}}`
		opts.Handler, _ = held(nil)
		s := rig.Start(t, opts)

		token := "Seawall-Token: " + s.Pass("sale", "ada")
		watched, watchedForm := s.Begin("POST", "/pay", "one", token, fromTheApp), s.Begin("POST", "/pay", "two", token, acceptsHTML)
		watchedGet := s.Begin("GET", "/pay", "", token, fromTheApp)
		awaitFetches(t, s, 3)
		arrived, _ := kafka.stall(t)
		stored := s.Begin("POST", "/later", "three", fromTheApp)
		<-arrived

		s.Sidecar.Kill()
		for _, call := range []*rig.Call{watched, watchedGet, stored} {
			wantReadable(t, call.Await(), 503, "outcome_unknown")
		}
		wantFormPage(t, watchedForm.Await(), "outcome_unknown")
	})
}

func TestEnvoysErrorsWhileTheSidecarHangs(t *testing.T) {
	rig.SidecarOnly(t, deadSidecar)
	eachEnvoy(t, nil, func(t *testing.T, opts rig.Options, _ string) {
		opts.Config, opts.EditEnvoy = closedShop, edit(t, `message_timeout: .*`, "message_timeout: 1s")
		s := rig.Start(t, opts)
		rig.Eventually(t, "Envoy is connected to the sidecar", func() bool { return s.Get("/").Status == http.StatusOK })
		s.Sidecar.Signal(syscall.SIGSTOP)
		rig.Eventually(t, "the sidecar hangs", func() bool { return s.Get("/").Status != http.StatusOK })

		// The sidecar has not seen the first's body. It could have stored the second, which has none.
		whole, empty := s.Begin("POST", "/order", "one", fromTheApp), s.Begin("POST", "/order", "", fromTheApp)
		wantReadable(t, s.Get("/", fromTheApp), 503, "sidecar_unavailable")
		wantReadable(t, whole.Await(), 503, "sidecar_unavailable")
		wantReadable(t, empty.Await(), 504, "outcome_unknown")
	})
}

func TestEnvoyLeavesTheSidecarsErrorsAlone(t *testing.T) {
	eachFilter(t, nil, func(t *testing.T, opts rig.Options) {
		opts.Config = fmt.Sprintf(`redis: {url: "redis://%s"}
cors: {origins: %q}
limits: {strict: {key: ip, rate: 100/s, without_redis: refuse}}
routes: [{limits: strict}]`, rig.FreeAddress(t).Address, appOrigin)
		s := rig.Start(t, opts)
		r := untilRefused(t, func() *rig.Response { return s.Get("/", fromTheApp) })
		r.WantRefusal(503, "limits_unavailable").Want(503, "Access-Control-Allow-Origin: "+appOrigin, "Vary: Origin")
	})
}

func TestAnyOriginReadsAFullEnvoysErrorsWithoutCredentials(t *testing.T) {
	eachEnvoy(t, []string{"--max-rate", "1/s"}, func(t *testing.T, opts rig.Options, _ string) {
		opts.Config, opts.Handler = `cors: {origins: ["*", "https://app.example"]}`, status(http.StatusOK)
		s := rig.Start(t, opts)
		wantReadable(t, untilRefused(t, func() *rig.Response { return s.Do("POST", "/", "one", fromTheApp) }), 503, "overloaded")
		const stranger = "Origin: https://blog.example"
		untilRefused(t, func() *rig.Response { return s.Get("/", stranger) }).
			Want(503, "Access-Control-Allow-Origin: *", "Access-Control-Allow-Credentials:")
		var r *rig.Response
		rig.Eventually(t, "Envoy answers a preflight", func() bool {
			r = askLeave(s, stranger)
			return r.Header.Get("Access-Control-Max-Age") != ""
		})
		wantLeave(r, "*")
	})
}

func TestNewOriginsOutdateEnvoy(t *testing.T) {
	s := start(t, "cors: {origins: ['https://a.example', 'https://b.example']}", nil)
	for _, step := range []struct {
		origins  string
		outdated float64
	}{{"'https://a.example'", 1}, {"'https://b.example', 'https://A.example:443'", 0}} {
		s.Reloading("ok", func() { s.Configure("cors: {origins: [" + step.origins + "]}") })
		s.AwaitMetric(degraded("envoy_outdated"), step.outdated)
	}
}
