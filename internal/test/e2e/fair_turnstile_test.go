package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"seawall/internal/test/rig"
)

// A turnstileStandIn follows the documented contract of Cloudflare's service. Its tokens are HOST~CDATA~ANYTHING,
// and the last part can ask for a fault.
type turnstileStandIn struct {
	*rig.Origin
	mu    sync.Mutex
	spent map[string]string // the idempotency key with which each token was spent
}

// widgetScript shows a frame, as the real one does, whose button makes a token.
const widgetScript = `{
	const origin = new URL(document.currentScript.src).origin;
	window.turnstile = {
		render(box, options) {
			box.append(Object.assign(document.createElement("iframe"), {src: origin + "/frame", title: "Turnstile", height: 65}));
			addEventListener("message", () => options.callback([location.hostname, options.cData, options.sitekey + Math.random()].join("~")), {once: true});
			return "widget";
		},
		remove() {},
	};
}`

func startTurnstile(t *testing.T) *turnstileStandIn {
	ts := &turnstileStandIn{spent: map[string]string{}}
	ts.Origin = rig.StartOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/v0/api.js":
			setHeader(w, "Content-Type: text/javascript")
			fmt.Fprint(w, widgetScript)
		case "/frame":
			fmt.Fprint(w, `<!doctype html><button onclick="parent.postMessage(1, '*')">I am human</button>`)
		case "/v0/siteverify":
			ts.verify(w, r)
		}
	})
	return ts
}

func (ts *turnstileStandIn) verify(w http.ResponseWriter, r *http.Request) {
	token, key := r.PostFormValue("response"), r.PostFormValue("idempotency_key")
	ts.mu.Lock()
	spentWith, spent := ts.spent[token]
	ts.spent[token] = key
	ts.mu.Unlock()
	fail := func(status int, code string) {
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"success": false, "error-codes": [%q]}`, code)
	}
	switch parts := strings.Split(token, "~"); {
	case r.PostFormValue("secret") != "the secret":
		fail(400, "invalid-input-secret")
	case len(parts) != 3 || len(key) != 36 || r.PostFormValue("remoteip") == "":
		fail(200, "invalid-input-response")
	case parts[2] == "expired", spent && spentWith != key:
		fail(200, "timeout-or-duplicate")
	case parts[2] == "flaky" && !spent:
		fail(500, "internal-error")
	case parts[2] == "hang":
		<-r.Context().Done()
	default:
		fmt.Fprintf(w, `{"success": true, "error-codes": [], "hostname": %q, "cdata": %q}`, parts[0], parts[1])
	}
}

func (ts *turnstileStandIn) room(settings string) rig.Options {
	opts := sale(fmt.Sprintf("%s, challenge: {turnstile: {site_key: K, secret_file: turnstile.secret, url: 'http://%s/v0'}}", settings, ts.Address()))
	opts.Files["turnstile.secret"] = "the secret\n"
	return opts
}

func TestTurnstileFollowsItsContract(t *testing.T) {
	t.Parallel()
	ts := startTurnstile(t)
	s := rig.Start(t, ts.room("capacity: 1"))
	challenged := func(token string) *app {
		a := arrive(t, s.Client).is("challenge")
		data := a.answer["challenge"].(map[string]any)["turnstile"].(map[string]any)["cdata"].(string)
		a.header = []string{"Seawall-Proof: " + strings.Replace(token, "DATA", data, 1)}
		return a
	}
	for _, bad := range []string{"nonsense", "evil.example~DATA~a", "shop.example~another~b", "shop.example~DATA~expired", strings.Repeat("a", 2049)} {
		challenged(bad).is("challenge")
	}
	if n := ts.Count(); n != 4 {
		t.Errorf("Turnstile was asked %d times", n)
	}
	inside := challenged("shop.example~DATA~flaky").is("admitted")
	arrive(t, s.Client, inside.header...).is("challenge")
	waiter := challenged("shop.example~DATA~c").waitsBehind(0)

	hanging := challenged("shop.example~DATA~hang")
	answer := rig.Crowd(1, func(int) *rig.Response { return hanging.send() })
	waiter.waitsBehind(0)
	answer()[0].Want(503, "Seawall-Reason: challenge_unavailable")
	s.Reloading("ok", func() { s.Write("turnstile.secret", "another") })
	challenged("shop.example~DATA~d").send().Want(503, "Seawall-Reason: challenge_unavailable")

	ts.Close()
	challenged("shop.example~DATA~e").send().Want(503, "Seawall-Reason: challenge_unavailable")
	s.AwaitMetric(`seawall_degraded{reason="challenge_failing"}`, 1)
	inside.buy().Want(200)
	inside.leave()
	waiter.becomes("admitted")
}
