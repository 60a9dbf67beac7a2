package deploy

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"seawall/internal/test/rig"
)

// The end-to-end tests show what each option does. This shows that the chart's values reach them.
func TestTheEdgeWithEveryOption(t *testing.T) {
	eachEdge(t, func(t *testing.T, choice string) {
		cert, collector := rig.NewCertificate(t), rig.StartOrigin(t, nil)
		origin := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, "from ", r.Header.Get("X-Forwarded-For"))
		}))
		origin.TLS = cert.TLS.Clone()
		origin.StartTLS()
		t.Cleanup(origin.Close)
		p := node{
			release: append(render(t, append(quick(1), example("minimal"), choice,
				"--set", "edge.tlsSecret=shop-tls,edge.redirectHTTP=true,edge.ipv6=true,edge.proxyProtocol=true,edge.accessLog=true",
				"--set", "edge.upstreamTLS.enabled=true,edge.upstreamTLS.caSecret=origin-ca,edge.tracing.collector=otel.shop.svc:4317,edge.tracing.share=100%")...),
				secretOf("shop-tls", map[string]string{"tls.crt": cert.PEM, "tls.key": cert.KeyPEM}), secretOf("origin-ca", map[string]string{"ca.crt": cert.PEM})),
			names: []string{"shop.shop.svc:8080", origin.Listener.Addr().String(), "otel.shop.svc:4317", collector.Address().Address},
		}.start(t, "seawall")

		get := func(port int32, wrap func(net.Conn) net.Conn, want string) {
			conn, err := net.Dial("tcp", "[::1]:"+portOf(p.ports[port].Address))
			rig.Must(t, err)
			defer conn.Close()
			fmt.Fprint(conn, "PROXY TCP4 198.51.100.7 198.51.100.1 50000 443\r\n")
			conn = wrap(conn)
			fmt.Fprint(conn, "GET /a HTTP/1.1\r\nHost: shop.example\r\nConnection: close\r\n\r\n")
			if answer, _ := io.ReadAll(conn); !strings.Contains(string(answer), want) {
				t.Errorf("want %q in %s", want, answer)
			}
		}
		get(8080, func(c net.Conn) net.Conn { return tls.Client(c, &tls.Config{InsecureSkipVerify: true}) }, "from 198.51.100.7")
		get(8081, func(c net.Conn) net.Conn { return c }, "location: https://shop.example/a")
		if a := newSite(t, "http://"+p.ports[8081].Address, nil).do("GET", "/"); a.status != 0 {
			t.Errorf("without a PROXY header, the answer is %+v", a)
		}
		newSite(t, "http://"+p.ports[8082].Address, nil).want(200, "GET", "/")
		rig.Eventually(t, "the collector has a trace", func() bool { return collector.Count() > 0 })
	})
}
