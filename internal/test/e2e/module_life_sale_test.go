package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"seawall/internal/app/proc"
	"seawall/internal/test/rig"
)

// A busySale is a module with one visitor inside and others in line, through which a test takes Envoy's life cycle.
type busySale struct {
	*rig.Stack
	t          *testing.T
	top        topic
	envoyAdmin rig.Client
	pods       *pods
	release    func() // lets the origin answer for /page and /buy/paid

	inside *app
	// line is in the order of joining. accepted has the body of each write that got a 202, and
	// failures each request of the traffic that got no good answer.
	line     []*app
	accepted []string
	failures []string
}

// startBusySale keeps the line in state_dir unless withRedis is set.
func startBusySale(t *testing.T, top topic, withRedis bool, opts rig.Options) *busySale {
	b, admin := &busySale{t: t, top: top, pods: startPods(t, 0)}, rig.FreeAddress(t).Address
	base := sale("capacity: 1, joins_per_ip: {rate: 1000/s}",
		"  - {match: {prefix: /page}, cache: {ttl: 1h, max_wait: 2m, fill_timeout: 1m}}",
		"  - {match: {prefix: /pod}, workload: shop}",
		"  - {match: {prefix: /socket}, limits: all}",
		"  - {match: {prefix: /orders}, buffer: {topic: "+top.name+"}}",
		"limits: {all: {key: global, rate: 1000/s}}",
		"workloads: {shop: {"+b.pods.ready+", hold: 2m, settle: 0s}}",
		fmt.Sprintf("kafka: {brokers: ['%s'], timeout: 30s}\n", top.Address))
	opts.Config, opts.Files, opts.FrontEnd, opts.Workers = base.Config, base.Files, rig.Module, 2
	if withRedis {
		opts.Config += patientRedis(rig.StartRedis(t), "timeout: 1s").Config
	} else {
		opts.Config += "state_dir: state\n"
	}
	slow, release := held(func(w http.ResponseWriter, _ *http.Request) {
		setHeader(w, "Seawall-Session: end")
		io.WriteString(w, "slow")
	})
	opts.Handler = func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/page", "/buy/paid":
			slow(w, r)
		case "/socket":
			answerUntilHungUp(w, r)
		default:
			io.WriteString(w, "origin")
		}
	}
	opts.EnvoyFlags = []string{"--admin", admin}
	b.Stack, b.release, b.envoyAdmin = rig.Start(t, opts), release, rig.ClientOf(t, admin)
	b.inside = arrive(t, b.Client).becomes("admitted")
	for i := range 3 {
		b.line = append(b.line, arrive(t, b.Client).waitsBehind(i))
	}
	return b
}

// heldRequests are under way in one Envoy.
type heldRequests struct {
	sale             *busySale
	forPod, forFetch []*rig.Call
	leader, upload   *rig.Call
}

const uploadHalf = "half of a write, "

// holdRequests returns once some wait for a pod, some for a fetch, and a write for the rest of its body.
func (b *busySale) holdRequests(each int) *heldRequests {
	h := &heldRequests{sale: b, leader: lead(b.t, b.Stack, "/page")}
	h.upload = b.Begin("POST", "/orders", uploadHalf, fmt.Sprint("Content-Length: ", 2*len(uploadHalf)))
	for range each {
		h.forPod, h.forFetch = append(h.forPod, b.Begin("POST", "/pod", "a body")), append(h.forFetch, b.Begin("GET", "/page", ""))
	}
	b.AwaitMetric(waiters, float64(each))
	b.AwaitMetric(`seawall_workload_held_here{workload="shop"}`, float64(each))
	b.AwaitMetric("seawall_module_streams", float64(2*each+2))
	return h
}

// wantServed gives the requests what they wait for.
func (h *heldRequests) wantServed() {
	h.sale.t.Helper()
	_, err := io.WriteString(h.upload.Conn, uploadHalf)
	rig.Must(h.sale.t, err)
	h.upload.Await().Want(202)
	h.sale.accepted = append(h.sale.accepted, uploadHalf+uploadHalf)
	h.sale.release()
	for _, call := range append(h.forFetch, h.leader) {
		call.Await().WantBody("slow")
	}
	h.sale.pods.Store(4)
	for _, call := range h.forPod {
		call.Await().WantBody("origin")
	}
}

// amid does something while a client keeps writing and joining the line. Like a browser, that
// keeps its connection and follows redirects.
func (b *busySale) amid(event func()) {
	client := &http.Client{Transport: new(http.Transport), Timeout: time.Minute}
	defer client.CloseIdleConnections()
	rounds, stop := make(chan struct{}), make(chan struct{})
	var traffic sync.WaitGroup
	defer traffic.Wait()
	defer close(stop)
	traffic.Go(func() {
		for {
			b.writeAndJoin(client)
			select {
			case <-stop:
				return
			case rounds <- struct{}{}:
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	<-rounds
	event()
	<-rounds
	<-rounds // This one began after the event.
}

func (b *busySale) writeAndJoin(client *http.Client) {
	body := fmt.Sprint("write ", len(b.accepted), "-", len(b.failures))
	if _, ok := b.post(client, "/orders", body, "", 202); ok {
		b.accepted = append(b.accepted, body)
	}
	visitor := &app{t: b.t, via: b.Client}
	for range 500 { // A line that has just been read gives no place for a moment.
		answer, ok := b.post(client, pollURL, "", visitor.ticket, 200)
		if !ok {
			return
		}
		if ticket, renewed := answer["ticket"].(string); renewed {
			visitor.ticket = ticket
		}
		if answer["ahead"] != nil {
			b.line = append(b.line, visitor)
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
	b.failures = append(b.failures, "a visitor got no place")
}

func (b *busySale) post(client *http.Client, target, body, ticket string, want int) (answer map[string]any, ok bool) {
	req, _ := http.NewRequestWithContext(b.t.Context(), "POST", "http://"+b.Address+target, strings.NewReader(body))
	req.Header.Set("Seawall-Ticket", ticket)
	resp, err := client.Do(req)
	if err == nil {
		defer resp.Body.Close()
		if err = json.NewDecoder(resp.Body).Decode(&answer); resp.StatusCode != want {
			err = fmt.Errorf("got %d %v", resp.StatusCode, answer)
		}
	}
	if err != nil {
		b.failures = append(b.failures, fmt.Sprint(target, ": ", err))
	}
	return answer, err == nil
}

func (b *busySale) wantNoFailures() {
	b.t.Helper()
	if len(b.failures) > 0 {
		b.t.Errorf("%d requests failed: %.2000q", len(b.failures), b.failures)
	}
}

// wantPlaces checks that the visitor inside still has the one seat, and everyone else their place.
func (b *busySale) wantPlaces() {
	b.t.Helper()
	b.inside.buy().WantBody("origin")
	for i, visitor := range b.line {
		visitor.becomes("waiting").waitsBehind(i)
	}
}

// wantNothingLost also checks the writes, and that the line moves on.
func (b *busySale) wantNothingLost() {
	b.t.Helper()
	b.wantPlaces()
	b.inside.leave()
	b.line[0].becomes("admitted")
	b.wantWrites()
}

func (b *busySale) wantWrites() {
	b.t.Helper()
	stored := map[string]int{}
	for _, record := range b.top.records(b.t) {
		stored[string(record.Value)]++
	}
	for _, body := range b.accepted {
		if stored[body] != 1 {
			b.t.Errorf("%q got a 202, and is in Kafka %d times", body, stored[body])
		}
	}
}

// awaitEnvoyStat waits until one of Envoy's own counters has a value.
func (b *busySale) awaitEnvoyStat(name string, value int) {
	b.t.Helper()
	line := fmt.Sprintf("%s: %d\n", name, value)
	rig.Eventually(b.t, line, func() bool { return strings.Contains(b.envoyAdmin.Get("/stats?filter="+name).Body, line) })
}

// awaitExit returns how a process ended, and sends it nothing before that.
func awaitExit(t *testing.T, p *proc.Process) error {
	t.Helper()
	select {
	case <-p.Exited():
	case <-time.After(30 * time.Second):
		t.Fatal("the process has not exited")
	}
	return p.Stop()
}

// editBootstrap returns a function for Options.EditEnvoy that works on the parsed bootstrap.
func editBootstrap(t *testing.T, change func(bootstrap map[string]any)) func(string) string {
	return func(text string) string {
		var bootstrap map[string]any
		rig.Must(t, yaml.Unmarshal([]byte(text), &bootstrap))
		change(bootstrap)
		return asJSON(t, bootstrap)
	}
}

func asJSON(t *testing.T, value any) string {
	text, err := json.Marshal(value)
	rig.Must(t, err)
	return string(text)
}

// withoutExtension leaves Envoy only the module's filter, as Envoy Gateway does.
func withoutExtension(t *testing.T) func(string) string {
	return editBootstrap(t, func(bootstrap map[string]any) {
		all := bootstrap["bootstrap_extensions"].([]any)
		others := slices.DeleteFunc(slices.Clone(all), func(e any) bool { return e.(map[string]any)["name"] == "envoy.bootstrap.dynamic_modules" })
		if bootstrap["bootstrap_extensions"] = others; len(others) == len(all) {
			t.Fatal("the bootstrap has no extension to remove")
		}
	})
}
