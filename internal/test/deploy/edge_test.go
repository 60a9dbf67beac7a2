package deploy

import (
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"seawall/internal/test/rig"
)

// eachEdge runs a test with the sidecar and with the module. It gives the test the argument for helm that chooses.
func eachEdge(t *testing.T, test func(t *testing.T, choice string)) {
	t.Parallel()
	for name, choice := range map[string]string{"sidecar": "--set=edge.module=false", "module": withModule} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, choice)
		})
	}
}

func TestEdge(t *testing.T) { eachEdge(t, testEdge) }

func testEdge(t *testing.T, choice string) {
	k, kafka, shop, cert := rig.StartKubernetes(t), rig.StartKafka(t), startShop(t), rig.NewCertificate(t)
	k.SetEndpoints("a", "IPv4", "10.0.0.1 ready: true")
	kafka.Create(t, "orders", "orders-dead")
	n := node{
		release: append(render(t, append(quick(1), example("edge"), choice, "--set", "config.workloads.shop.hold=1s,config.kafka.timeout=3s")...),
			secretOf("shop-tls", map[string]string{"tls.crt": cert.PEM, "tls.key": cert.KeyPEM}), secretOf("redis", map[string]string{"password": "any"})),
		names: []string{
			"shop.shop.svc:8080", shop.Address().Address, "kafka.shop.svc:9092", kafka.Address.Address,
			"redis.shop.svc:6379", rig.StartRedis(t).Servers[0].Address.Address,
		},
		env: []string{"KUBECONFIG=" + k.Kubeconfig("admin")},
	}
	p, drain := n.start(t, "seawall"), n.start(t, "seawall-drain-orders")
	prometheus := startPrometheus(t, p.ports[9003], drain.ports[9005])
	url := "https://" + p.ports[8080].Address
	s := newSite(t, url, cert.TLS.Clone())
	certFile := filepath.Join(p.root, "etc/seawall/edge/tls.crt")
	s.isHealthy(p.file(), "--ca-file", certFile, "--streams", "20")

	token := s.checksTokens()
	s.caches(shop)
	receipt := s.want(202, "POST", "/orders", token).header.Get("Location")
	rig.Eventually(t, "the write is done", func() bool { return parse(t, s.do("GET", receipt).body).text("state") == "done" })
	if status := rig.Extproc(t, "buffer", "status", "--config", p.file()); !strings.HasPrefix(status, "orders: running\n") {
		t.Errorf("in the edge's pod, the status is %s", status)
	}
	s.want(200, "GET", "/catalog/private")
	s.limits(token)
	if a := s.want(200, "POST", "/checkout/callback", "Seawall-Visitor: forged"); a.body != "/checkout/callback " {
		t.Errorf("the origin was told %q", a.body)
	}
	prometheus.answersEveryQuery(n.release)

	// The kubelet replaces the file when the ConfigMap has changed.
	rig.WriteFile(t, p.file(), strings.Replace(read(t, p.file()), "40/d", "1000/s", 1))
	rig.Eventually(t, "the new limit is in force", func() bool { return s.do("GET", "/checkout", token).status == http.StatusOK })

	stats := newSite(t, "http://"+p.ports[9006].Address, nil)
	stats.want(200, "GET", "/stats/prometheus")
	stats.want(404, "POST", "/quitquitquit")
	// Seawall's own requests need no certificate, and pass for secure ones.
	newSite(t, "http://"+p.ports[8080].Address, nil).want(200, "GET", "/")
	if scheme := shop.Last().Header.Get("X-Forwarded-Proto"); scheme != "https" {
		t.Errorf("the origin was told of %s", scheme)
	}

	renewed := rig.NewCertificate(t)
	rig.Must(t, os.WriteFile(filepath.Join(filepath.Dir(certFile), "tls.key"), []byte(renewed.KeyPEM), 0o600))
	rig.WriteFile(t, certFile, renewed.PEM)
	s = newSite(t, url, renewed.TLS.Clone())
	rig.Eventually(t, "Envoy shows the new certificate", func() bool { return s.do("GET", "/").status == http.StatusOK })
}

// A service spreads connections over endpoints, as kube-proxy does.
type service struct {
	net.Listener
	endpoints atomic.Pointer[[]string]
}

func startService(t *testing.T) *service {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	s := &service{Listener: listener}
	go func() {
		for conn, err := s.Accept(); err == nil; conn, err = s.Accept() {
			go s.relay(conn)
		}
	}()
	return s
}

func (s *service) relay(client net.Conn) {
	defer client.Close()
	endpoints := *s.endpoints.Load()
	server, err := net.Dial("tcp", endpoints[rand.IntN(len(endpoints))])
	if err != nil {
		return
	}
	go func() {
		io.Copy(server, client)
		_ = server.Close()
	}()
	io.Copy(client, server)
}

func (s *service) point(port int32, pods []*pod) {
	var endpoints []string
	for _, p := range pods {
		endpoints = append(endpoints, p.ports[port].Address)
	}
	s.endpoints.Store(&endpoints)
}

func TestRollingRestartLosesNothing(t *testing.T) {
	t.Parallel()
	for name, port := range map[string]int32{"minimal": 8080, "module": 8080, "istio": 9002} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			shop, balancer := startShop(t), startService(t)
			n := node{
				release: render(t, example(name), "--set-json", `config.routes=[{"match": {"prefix": "/catalog"}, "cache": {"ttl": "200ms", "max_wait": "4s"}},
					{"match": {"prefix": "/checkout"}, "room": "sale"}]`,
					"--set", "replicas=2,shutdownDelay=2,config.rooms.sale.capacity=1,config.redis.url=redis://redis.shop.svc:6379"),
				names: []string{"shop.shop.svc:8080", shop.Address().Address, "redis.shop.svc:6379", rig.StartRedis(t).Servers[0].Address.Address},
			}
			pods := []*pod{n.start(t, "seawall"), n.start(t, "seawall")}
			balancer.point(port, pods)
			s := newSite(t, "http://"+balancer.Addr().String(), nil)
			if name == "istio" {
				s = startGateway(t, n.release, balancer.Addr().String(), shop)
			}

			token := s.queue()
			var line []object
			for i := range 5 {
				var o object
				rig.Eventually(t, "the visitor has a number", func() bool {
					o = s.poll(o.text("ticket"))
					return o["ahead"] == float64(i)
				})
				line = append(line, o)
			}

			var load sync.WaitGroup
			var done atomic.Bool
			var sent atomic.Int64
			for _, request := range slices.Repeat([][2]string{{"POST", "/checkout"}, {"POST", "/checkout/slow"}, {"GET", "/catalog/slow"}}, 3) {
				load.Go(func() {
					for ; !done.Load(); time.Sleep(20 * time.Millisecond) {
						if a := s.do(request[0], request[1], token); a.status != 200 {
							t.Errorf("%s: %+v", request, a)
							return
						}
						sent.Add(1)
					}
				})
			}
			defer load.Wait()
			defer done.Store(true)
			for i, old := range pods {
				fresh := n.start(t, "seawall")
				balancer.point(port, append(slices.Clone(pods), fresh))
				pods[i] = fresh
				// The endpoint goes only after the pod has been told to.
				remaining := slices.Clone(pods)
				time.AfterFunc(500*time.Millisecond, func() { balancer.point(port, remaining) })
				old.terminate()
			}

			for i, before := range line {
				if after := s.poll(before.text("ticket")); after["ahead"] != float64(i) || after["reference"] != before["reference"] {
					t.Errorf("place %d has become %v", i, after)
				}
			}
			t.Logf("%d requests were answered", sent.Load())
		})
	}
}
