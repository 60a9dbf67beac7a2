package deploy

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"seawall/internal/test/rig"
)

// quick shortens what the examples hold requests for, and keeps their bucket from filling again.
func quick(cachedRoute int) []string {
	return []string{"--set", fmt.Sprintf("config.routes[%d].cache.max_wait=2s,config.routes[%[1]d].cache.fill_timeout=2s,config.routes[%[1]d].cache.ttl=1h", cachedRoute), "--set", "config.limits.per-ip.rate=40/d"}
}

// startShop returns an origin that answers with its path and whom it was told of.
func startShop(t *testing.T) *rig.Origin {
	return rig.StartOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/slow") {
			time.Sleep(300 * time.Millisecond)
		}
		if strings.HasSuffix(r.URL.Path, "/private") {
			w.Header().Set("Cache-Control", "private")
		}
		fmt.Fprint(w, r.URL.Path, " ", r.Header.Get("Seawall-Room"), r.Header.Get("Seawall-Visitor"))
	})
}

// A site is an edge as a visitor reaches it.
type site struct {
	t      *testing.T
	url    string
	client *http.Client
	header []string
}

func newSite(t *testing.T, url string, trust *tls.Config, header ...string) site {
	transport := &http.Transport{TLSClientConfig: trust, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 32}
	t.Cleanup(transport.CloseIdleConnections)
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return site{t, url, &http.Client{Transport: transport, Timeout: time.Minute, CheckRedirect: stay}, header}
}

type answer struct {
	status int
	header http.Header
	body   string
}

// do sends a request that net/http will not try again.
func (s site) do(method, path string, header ...string) answer {
	var body io.Reader
	if method == "POST" {
		body = io.NopCloser(strings.NewReader("x"))
	}
	req, err := http.NewRequest(method, s.url+path, body)
	rig.Must(s.t, err)
	for _, line := range append(header, s.header...) {
		name, value, _ := strings.Cut(line, ": ")
		req.Header.Add(name, value)
	}
	req.Host = cmp.Or(req.Header.Get("Host"), "shop.example")
	resp, err := s.client.Do(req)
	if err != nil {
		return answer{body: err.Error()}
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, resp.Header, string(text)}
}

func (s site) want(status int, method, path string, header ...string) answer {
	s.t.Helper()
	a := s.do(method, path, header...)
	if a.status != status {
		s.t.Fatalf("%s %s %q: want %d, got %+v", method, path, header, status, a)
	}
	return a
}

func (s site) poll(ticket string) object {
	s.t.Helper()
	o := parse(s.t, s.want(200, "POST", "/.seawall/rooms/sale/poll", "Seawall-Ticket: "+ticket).body)
	o["ticket"] = cmp.Or(o.text("ticket"), ticket)
	return o
}

// queue goes through the line, and returns the header that admits.
func (s site) queue() string {
	s.t.Helper()
	var o object
	rig.Eventually(s.t, "the visitor is admitted", func() bool {
		o = s.poll(o.text("ticket"))
		return o.text("state") == "admitted"
	})
	return "Seawall-Token: " + o.text("token")
}

// checksTokens is the first of the four jobs.
func (s site) checksTokens() (token string) {
	s.t.Helper()
	s.want(403, "GET", "/checkout", "Seawall-Visitor: forged")
	token = s.queue()
	if a := s.want(200, "GET", "/checkout", token); !strings.HasPrefix(a.body, "/checkout sale") {
		s.t.Errorf("the origin was told %q", a.body)
	}
	return token
}

// caches is the second and third.
func (s site) caches(shop *rig.Origin) {
	s.t.Helper()
	before := shop.Count()
	var crowd sync.WaitGroup
	for range 10 {
		crowd.Go(func() {
			if a := s.do("GET", "/catalog/slow"); a.body != "/catalog/slow " {
				s.t.Errorf("got %+v", a)
			}
		})
	}
	crowd.Wait()
	if a := s.want(200, "GET", "/catalog/slow"); !strings.Contains(a.header.Get("Cache-Status"), "hit") || shop.Count() != before+1 {
		s.t.Errorf("after %d fetches, got %+v", shop.Count()-before, a)
	}
}

// limits is the last, since it spends the bucket.
func (s site) limits(token string) {
	s.t.Helper()
	if a := s.want(200, "GET", "/checkout", token); a.header.Get("RateLimit") == "" {
		s.t.Errorf("a forwarded response has only %q", a.header)
	}
	for range 40 {
		s.do("GET", "/checkout", token)
	}
	s.want(429, "GET", "/checkout", token)
}

func (s site) doesFourJobs(shop *rig.Origin) {
	s.t.Helper()
	token := s.checksTokens()
	s.caches(shop)
	s.limits(token)
}

// isHealthy runs the doctor, who must find nothing.
func (s site) isHealthy(file string, args ...string) {
	s.t.Helper()
	for _, line := range append(s.header, "Host: shop.example") {
		args = append(args, "--header", line)
	}
	rig.WantFindings(s.t, append(args, "--config", file, "--url", s.url))
}
