package main

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"seawall/internal/test/rig"
)

// edgeFile has a route for each way in which an edge can be set up, rightly or wrongly.
const edgeFile = `
keys_file: keys.json
cache: {replay: "http://$ENVOY"}
limits:
  once: {key: ip, rate: 1/h, burst: 1}
rooms:
  sale: {capacity: 1000, joins_per_ip: {rate: 1000/s}}
  other: {capacity: 1000, joins_per_ip: {rate: 1000/s}}
  exempt: {capacity: 1000, joins_per_ip: {rate: 1000/s}, exempt: [127.0.0.0/8]}
routes:
  - {match: {prefix: /checkout}, room: sale}
  - {match: {prefix: /exempt}, room: exempt}
  - {match: {prefix: /limited}, limits: [once]}
  - {match: {prefix: /cached}, cache: {ttl: 1h, max_wait: 2m, fill_timeout: 1m}}
  - {match: {prefix: /stale}, cache: {stale_while_revalidate: 1h}}
  - {match: {prefix: /fallback}, cache: {stale_if_error: 1h}}
`

// An edge is a real Envoy and sidecar. The last segment of a path chooses what their origin does.
type edge struct {
	*rig.Stack
	url string
}

func startEdge(t *testing.T) edge {
	s := rig.Start(t, rig.Options{Config: edgeFile, Handler: func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path[strings.LastIndex(r.URL.Path, "/")+1:] {
		case "login":
			http.Redirect(w, r, "/login?next=/thanks", http.StatusFound)
		case "thanks":
			http.Redirect(w, r, "/thanks/7", http.StatusSeeOther)
		case "broken":
			w.WriteHeader(http.StatusInternalServerError)
		case "silent":
			<-r.Context().Done()
		case "private":
			w.Header().Set("Cache-Control", "private")
		case "old":
			if r.Header.Get("Accept-Language") == "broken" {
				w.WriteHeader(http.StatusInternalServerError)
				return
			}
			// The copy is stale from the start, so that no test has to wait for that.
			w.Header().Set("Cache-Control", "public, max-age=10")
			w.Header().Set("Age", "20")
			w.Header().Set("Etag", `"a"`)
		default:
			io.WriteString(w, strings.Repeat(" ", 2*maxBodyKept)+"Please sign in")
		}
	}})
	return edge{s, "http://" + s.Address}
}

// exits runs a command against a path, with a timeout that a busy machine does not reach.
func (e edge) exits(t *testing.T, code int, command, path string, more ...string) *rehearsal {
	t.Helper()
	return exits(t, code, command, append([]string{"--timeout", "1m", "--url", e.url + path}, more...)...)
}

// fetches returns the origin's own count for a path.
func (e edge) fetches(path string) (n int) {
	for _, r := range e.Origin.Requests() {
		if r.URL.Path == path {
			n++
		}
	}
	return n
}

func (e edge) proxy() http.Handler {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: e.Address})
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	return proxy
}

// behind returns the edge as seen through a proxy, which passes a request on by calling next.
func (e edge) behind(t *testing.T, proxy func(w http.ResponseWriter, r *http.Request, next http.Handler)) edge {
	next := e.proxy()
	e.url = serve(t, func(w http.ResponseWriter, r *http.Request) { proxy(w, r, next) })
	return e
}

// behindCDN returns the edge behind a cache that has fetched a path already, and answers
// every request with that copy and these further headers.
func (e edge) behindCDN(t *testing.T, path string, marks http.Header) edge {
	kept := httptest.NewRecorder()
	req := httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil)
	e.proxy().ServeHTTP(kept, req)
	e.url = serve(t, func(w http.ResponseWriter, _ *http.Request) {
		for _, header := range []http.Header{kept.Header(), marks} {
			for name, values := range header {
				w.Header()[name] = append(w.Header()[name], values...)
			}
		}
		w.Write(kept.Body.Bytes())
	})
	return e
}
