package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"seawall/internal/test/rig"
)

// answerUntilHungUp begins an answer of the kind that the request asks for, and never ends it.
func answerUntilHungUp(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Header.Get("Upgrade") != "":
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		io.Copy(conn, conn)
	case r.URL.Path == "/short":
		io.WriteString(w, "whole")
	default:
		setHeader(w, "Cache-Control: no-store")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}
}

// Only work in flight can make these workloads active, since their activation is far above the requests.
func TestWorkInFlightKeepsItsPod(t *testing.T) {
	t.Parallel()
	for _, envoy := range []string{"envoy", "envoy-oldest"} {
		t.Run(envoy, func(t *testing.T) {
			t.Parallel()
			s := rig.Start(t, rig.Options{Envoy: envoy, Handler: answerUntilHungUp, Config: `
keys_file: keys.json
rooms: {sale: {capacity: 1}}
limits: {all: {key: global, rate: 1000/s}}
workloads: {socket: {activation: 100}, download: {activation: 100}, watched: {activation: 100}}
routes:
  - {match: {prefix: /buy}, room: sale} # so that Envoy fails closed
  - {match: {prefix: /socket}, workload: socket}
  - {match: {prefix: /watched}, cache: {ttl: 1s}, workload: watched}
  - {limits: [all], workload: download}`})
			if r := s.Get("/short").WantBody("whole").Want(200, "Content-Length: 5"); len(r.Header.Values("RateLimit")) != 1 {
				t.Errorf("a request that was followed got %s", r)
			}
			calls := map[string]*rig.Call{
				"socket":   s.Begin("GET", "/socket", "", "Connection: Upgrade", "Upgrade: websocket"),
				"download": s.Begin("GET", "/download", ""),
				"watched":  s.Begin("GET", "/watched", ""),
			}
			for workload, call := range calls {
				resp, err := http.ReadResponse(bufio.NewReader(call.Conn), nil) //nolint:bodyclose // the call hangs up
				if err != nil || resp.StatusCode > http.StatusOK {
					t.Fatalf("%s: got %v, %v", workload, resp, err)
				}
				asKEDA(t, s, workload).awaits(1).isActive(true)
			}
			for _, workload := range []string{"download", "watched"} {
				calls[workload].HangUp()
				asKEDA(t, s, workload).awaits(0).isActive(false)
			}

			socket := calls["socket"].Conn
			asKEDA(t, s, "socket").isActive(true)
			rig.SidecarOnly(t, deadSidecar)
			s.Sidecar.Stop()
			fmt.Fprintln(socket, "still open")
			if echo, err := bufio.NewReader(socket).ReadString('\n'); echo != "still open\n" {
				t.Errorf("after the sidecar has stopped, the WebSocket gives %q, %v", echo, err)
			}
		})
	}
}

func TestOrderInFlightOutlivesTheSidecar(t *testing.T) {
	rig.SidecarOnly(t, deadSidecar)
	t.Parallel()
	handler, release := held(numbered())
	opts := sale("capacity: 1", "  - {workload: shop}", "workloads: {shop: {}}")
	opts.Handler = handler
	s := rig.Start(t, opts)
	order := s.Begin("POST", "/order", "one ticket")
	awaitFetches(t, s, 1)
	s.Sidecar.Kill()
	s.Get("/").Want(503)
	release()
	order.Await().WantBody("1")
}

// The call goes through the tunnel for held uploads, and is followed until its trailers.
func TestHeldGRPCCallWaitsForTheNetwork(t *testing.T) {
	t.Parallel()
	p, late := startPods(t, 0), rig.FreeAddress(t)
	s := rig.Start(t, rig.Options{Config: holding(p, "settle: 0s"), EnvoyFlags: []string{"--upstream", late.Address}})
	client, result := grpc_health_v1.NewHealthClient(dial(t, s.Address)), make(chan error)
	go func() {
		_, err := client.Check(t.Context(), &grpc_health_v1.HealthCheckRequest{Service: strings.Repeat("x", 2<<20)})
		result <- err
	}()
	s.AwaitMetric(gauge("held_here"), 1)
	p.Store(1)
	s.AwaitMetric(gauge("held_here"), 0)
	time.Sleep(time.Second) // the pod is ready, and refuses connections
	service, server := health.NewServer(), grpc.NewServer()
	service.SetServingStatus(strings.Repeat("x", 2<<20), grpc_health_v1.HealthCheckResponse_SERVING)
	grpc_health_v1.RegisterHealthServer(server, service)
	rig.ServeAt(t, late, server.ServeHTTP)
	rig.Must(t, <-result)
}

func TestVisitorInLineWakesAPodBelowTheActivation(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, sale("capacity: 10, workload: shop", "workloads: {shop: {"+startPods(t, 0).ready+", per_pod: {visitors: 5}, activation: 5}}"))
	wantInside(t, joinMany(t, s, 1), 0)
	asKEDA(t, s, "shop").awaits(1).isActive(true)
}

func TestHeldUploadOfAnySizeWaitsForTheNetwork(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"envoy", "envoy-oldest", "ext_authz"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, late := startPods(t, 0), rig.FreeAddress(t)
			opts := rig.Options{Envoy: name, Config: holding(p, "settle: 0s"), EnvoyFlags: []string{"--upstream", late.Address}}
			if name == "ext_authz" {
				rig.UseExtAuthz(t)
				opts.Envoy = ""
			}
			s := rig.Start(t, opts)
			for range 2 { // the second start must not use a connection to the first pod
				sizes := []int{100, 500_000, 1_500_000, 20_000_000, 3_000_000}
				answers := rig.Crowd(len(sizes), func(i int) *rig.Response {
					body := strings.Repeat("x", sizes[i])
					if i == len(sizes)-1 {
						return s.Do("POST", "/", fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\n", len(body), body), "Transfer-Encoding: chunked")
					}
					return s.Do("POST", "/", body)
				})
				s.AwaitMetric(gauge("held_here"), float64(len(sizes)))
				p.Store(1)
				s.AwaitMetric(gauge("held_here"), 0)
				time.Sleep(time.Second) // the pod is ready, and refuses connections
				stop := rig.ServeAt(t, late, func(w http.ResponseWriter, r *http.Request) {
					n, _ := io.Copy(io.Discard, r.Body)
					fmt.Fprint(w, n, " held: ", r.Header.Get("Seawall-Held"))
				})
				for i, r := range answers() {
					if want := fmt.Sprint(sizes[i], " held: 1"); r.Status != http.StatusOK || r.Body != want {
						t.Errorf("an upload of %d bytes got %s", sizes[i], r)
					}
				}
				stop()
				p.Store(0)
				s.AwaitMetric(gauge("pods_ready"), 0)
			}
		})
	}
}
