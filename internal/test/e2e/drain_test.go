package e2e

import (
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"seawall/internal/test/rig"
)

func (top topic) drain(origin *rig.Origin, settings string) string {
	return fmt.Sprintf("drains: {%s: {url: 'http://%s', %s}}\n", top.name, origin.Address(), settings)
}

func (top topic) series(name, labels string) string {
	return fmt.Sprintf(`seawall_drain_%s{%stopic=%q}`, name, labels, top.name)
}

// A till is an origin that keeps the bodies that it has accepted, in their order.
type till struct {
	mu     sync.Mutex
	bodies []string
}

// handler accepts a write if answer is nil, or gives a status below 300.
func (o *till) handler(answer func(w http.ResponseWriter, body string) int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		status := 201
		if answer != nil {
			status = answer(w, string(body))
		}
		if status < 300 {
			o.mu.Lock()
			o.bodies = append(o.bodies, string(body))
			o.mu.Unlock()
		}
		w.WriteHeader(status)
	}
}

func (o *till) accepted() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.bodies)
}

func login(account any) string { return fmt.Sprint("Authorization: Token secret-of-", account) }

// write sends so many writes from each of so many accounts at one address, as "SENDER NUMBER".
func write(s *rig.Stack, senders, each int) {
	for n := range each {
		for _, r := range rig.Crowd(senders, func(i int) *rig.Response { return s.Do("POST", "/orders", fmt.Sprint(i, n), login(i)) })() {
			r.Want(202)
		}
	}
}

// wantOnceInOrder waits for all that write has sent.
func (o *till) wantOnceInOrder(t *testing.T, senders, each int) {
	t.Helper()
	rig.Eventually(t, "all are delivered", func() bool { return len(slices.Compact(slices.Sorted(slices.Values(o.accepted())))) == senders*each })
	next := map[string]int{}
	for _, body := range o.accepted() {
		sender, n, _ := strings.Cut(body, " ")
		if n != strconv.Itoa(next[sender]) {
			t.Fatalf("sender %s's write %s came in place of its write %d", sender, n, next[sender])
		}
		next[sender]++
	}
}

func awaitReceipt(t *testing.T, s *rig.Stack, location, ending string) {
	t.Helper()
	rig.Eventually(t, "a receipt ends in "+ending, func() bool { return strings.HasSuffix(s.Get(location).Body, ending+"}") })
}

func testDelivery(t *testing.T, top topic) {
	var o till
	shared := top.Config + rig.StartRedis(t).Config + withKeys
	s := rig.Start(t, rig.Options{Handler: o.handler(nil), Files: map[string]string{"origin.token": "secret\n"}, Config: shared + `rooms: {sale: {capacity: 5}}
routes: [{room: sale, buffer: {topic: delivery}}]`})
	targets := []string{"/orders/a%2Fb/%7e|?q=a+b&c=%41", "/orders?", "//orders//1"}
	authorizations := []string{"Bearer secret", "Token ada", "Bearer secret"}
	var locations []string
	for i, target := range targets {
		header := []string{"Seawall-Token: " + s.Pass("sale", "ada")}
		if i == 1 {
			header = append(header, "Authorization: Token ada")
		}
		locations = append(locations, receiptOf(s.Do("PATCH", target, "\x00\xff", header...)))
	}
	awaitReceipt(t, s, locations[0], `"state":"queued"`)

	records := top.records(t)
	rig.Must(t, top.Dial(t).ProduceSync(t.Context(), &kgo.Record{Topic: top.name, Key: records[0].Key, Value: records[0].Value, Headers: records[0].Headers}).FirstErr())
	d := s.StartDrain(shared + top.drain(rig.StartOrigin(t, status(401)), "token_file: origin.token"))
	rig.Eventually(t, "a token that is refused kills no write", func() bool { return d.Metric(top.series("retries_total", "")) > 0 })
	rig.Must(t, d.Stop())
	d = s.StartDrain(shared + top.drain(s.Origin, "token_file: origin.token"))
	d.AwaitMetric(top.series("writes_total", `result="repeat",`), 1)
	wantFetches(t, s, len(targets))
	for i, r := range s.Origin.Requests() {
		awaitReceipt(t, s, locations[i], `"state":"done","status":201`)
		stored := headersOf(records[i])
		for name, want := range map[string]string{
			"Authorization": authorizations[i], "Seawall-Authorization": "Bearer secret", "Idempotency-Key": stored["idempotency-key"],
			"Seawall-Receipt": stored["seawall-receipt"], "Seawall-Time": stored["seawall-time"], "Seawall-Room": "sale", "Seawall-Visitor": "ada",
			"User-Agent": "seawall-drain", "Via": "1.1 seawall-drain", "Seawall-Token": "", "Seawall-Sealed": "",
		} {
			if got := strings.Join(r.Header.Values(name), ","); got != want {
				t.Errorf("write %d had %s: %s, want %s", i, name, got, want)
			}
		}
		target := strings.TrimPrefix(r.RequestURI, "http://shop.example")
		if r.Method != "PATCH" || r.Host != "shop.example" || target != targets[i] || o.accepted()[i] != "\x00\xff" {
			t.Errorf("the origin got %s %s %s", r.Method, r.Host, r.RequestURI)
		}
	}
	wantMetricsInManual(t, s.AdminPort, "operating.md", "buffer.md", "drains.md")
	wantMetricsInManual(t, d.AdminPort, "drains.md")
}

// A scripted is a write whose body lists the answers to its attempts, of which the last repeats. 0 cuts the connection.
type scripted struct {
	script, receipt string
	attempts        int64
}

// runScripts sends each write when the last has ended, with a good one between them, and returns their receipts.
func runScripts(t *testing.T, top topic, settings string, cases []scripted) (s *rig.Stack, shared string, locations []string) {
	var o till
	var attempts sync.Map
	shared = top.Config + rig.StartRedis(t).Config
	s = stack(t, shared+top.route(""), o.handler(func(w http.ResponseWriter, body string) int {
		count, _ := attempts.LoadOrStore(body, new(atomic.Int64))
		script := strings.Fields(body)
		status, _ := strconv.Atoi(script[min(int(count.(*atomic.Int64).Add(1)), len(script))-1])
		if status == 0 {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Location", "/elsewhere")
		return status
	}))
	s.StartDrain(shared + top.drain(s.Origin, "concurrency: 16, "+settings))
	for _, c := range cases {
		locations = append(locations, receiptOf(s.Do("POST", "/orders", c.script)))
		awaitReceipt(t, s, locations[len(locations)-1], c.receipt)
		if count, _ := attempts.Load(c.script); count.(*atomic.Int64).Load() != c.attempts {
			t.Errorf("%s took %d attempts, want %d", c.script, count.(*atomic.Int64).Load(), c.attempts)
		}
		s.Do("POST", "/orders", "201", "Prefer: wait=20").Want(201)
	}
	return s, shared, locations
}

func testVerdicts(t *testing.T, top topic) {
	s, shared, locations := runScripts(t, top, "", []scripted{
		{"400", `"failed","status":400`, 1}, {"500 200", `"in_doubt","status":500`, 1}, {"409", `"failed","status":409`, 1},
		{"302", `"done","status":302`, 1}, {"303", `"done","status":303`, 1}, {"429 503 408 204", `"done","status":204`, 4},
		{"504 200", `"in_doubt","status":504`, 1}, {"0 200", `"in_doubt"`, 1},
	})
	rig.Must(t, top.Dial(t).ProduceSync(t.Context(), &kgo.Record{Topic: top.name, Value: []byte("a stranger's")}).FirstErr())
	dead := topic{top.Kafka, top.name + "-dead"}
	rig.Eventually(t, "the stranger's record is dead", func() bool { return len(dead.records(t)) == 6 })
	why := map[string]string{}
	for _, r := range dead.records(t) {
		why[string(r.Value)] = headersOf(r)["seawall-state"] + ": " + headersOf(r)["seawall-failure"]
		wantText(t, headersOf(r)["seawall-source"], "verdicts/")
	}
	want := map[string]string{
		"400": "failed: status 400", "409": "failed: status 409", "500 200": "in_doubt: status 500", "504 200": "in_doubt: status 504",
		"0 200": "in_doubt: EOF", "a stranger's": "failed: the record is not in format 1",
	}
	if !maps.Equal(why, want) {
		t.Errorf("the dead letters are %q", why)
	}

	// A drain of the dead letters delivers those that failed, and none that is in doubt.
	top.Create(t, dead.name+"-dead")
	var o till
	s.Origin.Handle(o.handler(nil))
	d := s.StartDrain(shared + dead.drain(s.Origin, ""))
	awaitReceipt(t, s, locations[0], `"done","status":201`)
	d.AwaitMetric(dead.series("lag", ""), 0)
	if got := slices.Sorted(slices.Values(o.accepted())); !slices.Equal(got, []string{"400", "409"}) || s.Origin.Last().Header.Get("Seawall-Failure") != "" {
		t.Errorf("the origin got %q, and last %q", got, s.Origin.Last().Header)
	}
}

func testIdempotentOrigin(t *testing.T, top topic) {
	runScripts(t, top, "idempotent: true, attempts: 3", []scripted{
		{"500", `"failed","status":500`, 3}, {"500 500 200", `"done","status":200`, 3}, {"504 409 201", `"done","status":201`, 3},
		// Nothing else gets through meanwhile, so these are the origin's fault.
		{"502 0 504 202", `"done","status":202`, 4},
	})
}

func testDrainBounds(t *testing.T, top topic) {
	var o till
	var inside, most atomic.Int64
	var mu sync.Mutex
	var arrivals []time.Time
	random := rand.New(rand.NewPCG(8, 8))
	s := stack(t, top.Config+withKeys+top.route(""), o.handler(func(http.ResponseWriter, string) int {
		defer inside.Add(-1)
		mu.Lock()
		most.Store(max(most.Load(), inside.Add(1)))
		arrivals = append(arrivals, time.Now())
		delay, fails := time.Duration(random.IntN(100))*time.Millisecond, random.IntN(10) == 0
		mu.Unlock()
		time.Sleep(delay)
		return map[bool]int{true: 503, false: 200}[fails]
	}))
	write(s, 10, 10)
	began := time.Now()
	s.StartDrain(top.Config + withKeys + top.drain(s.Origin, "rate: 30/s, concurrency: 3"))
	o.wantOnceInOrder(t, 10, 10)
	if most.Load() != 3 {
		t.Errorf("%d were delivered at once", most.Load())
	}
	mu.Lock()
	defer mu.Unlock()
	for i, at := range arrivals {
		if at.Sub(began) < time.Duration(i)*time.Second/30 {
			t.Fatalf("request %d came after %v", i, at.Sub(began))
		}
	}
}

func testDrainStop(t *testing.T, top topic) {
	var o till
	handler, release := held(o.handler(nil))
	s := stack(t, top.Config+withKeys+top.route(""), handler)
	write(s, 8, 5)
	config := top.Config + withKeys + top.drain(s.Origin, "concurrency: 4, idempotent: true")

	// What outlasts the timeout is left for the next.
	s.Origin.Handle(func(_ http.ResponseWriter, r *http.Request) { io.ReadAll(r.Body); <-r.Context().Done() })
	d := s.StartDrain(config, "--drain-timeout", "100ms")
	awaitFetches(t, s, 4)
	rig.Must(t, d.Stop())

	s.Origin.Handle(handler)
	d = s.StartDrain(config)
	awaitFetches(t, s, 8)
	d.Signal(syscall.SIGTERM)
	rig.Eventually(t, "it stops taking work", func() bool { return strings.Contains(d.Output(), "finishing") })
	release()
	rig.Must(t, d.Stop())
	if n := len(o.accepted()); n < 4 || n == 40 {
		t.Errorf("%d were delivered before it stopped", n)
	}
	s.StartDrain(config)
	o.wantOnceInOrder(t, 8, 5)
}

func testDrainMembers(t *testing.T, top topic) {
	var o till
	s := stack(t, top.Config+withKeys+top.route(""), o.handler(nil))
	write(s, 20, 15)
	config := top.Config + withKeys + top.drain(s.Origin, "rate: 25/s")
	first := s.StartDrain(config)
	rig.Eventually(t, "the first is at work", func() bool { return s.Origin.Count() > 0 })
	second := s.StartDrain(config)
	rig.Eventually(t, "the second is at work", func() bool { return second.Metric(top.series("writes_total", `result="done",`)) > 0 })
	rig.Must(t, first.Stop())
	o.wantOnceInOrder(t, 20, 15)
}

func testBacklog(t *testing.T, top topic) {
	var o till
	var open atomic.Bool
	s := stack(t, top.Config+withKeys+top.route(""), o.handler(func(w http.ResponseWriter, _ string) int {
		w.Header().Set("Retry-After", "1")
		return map[bool]int{false: 429, true: 200}[open.Load()]
	}))
	write(s, 6, 2)
	old := *top.records(t)[0]
	old.Key, old.Timestamp = []byte("another"), time.Now().Add(-time.Hour)
	top.Create(t, "backlog-old")
	old.Topic = "backlog-old"
	rig.Must(t, top.Dial(t).ProduceSync(t.Context(), &old).FirstErr())

	url := "{url: 'http://" + s.Origin.Address().Address + "'}"
	d := s.StartDrain(top.Config+withKeys+"drains: {backlog: "+url+", backlog-old: "+url+", other: "+url+"}", "--topic", "backlog,backlog-old")
	d.AwaitMetric(top.series("lag", ""), 12)
	rig.Eventually(t, "the old record is seen", func() bool { return d.Metric(`seawall_drain_oldest_age_seconds{topic="backlog-old"}`) > 3600 })
	if age := d.Metric(top.series("oldest_age_seconds", "")); age <= 0 || age > 600 {
		t.Errorf("the age is %v", age)
	}
	open.Store(true)
	rig.Eventually(t, "the backlog has gone", func() bool {
		_, page := d.AdminGet("/metrics")
		return strings.Contains(page, top.series("lag", "")+" 0\n") && strings.Contains(page, top.series("oldest_age_seconds", "")+" 0\n")
	})
	rig.Eventually(t, "the drain is ready", func() bool { status, _ := d.AdminGet("/readyz"); return status == 200 })
}

func testReceiptsOutlastRedis(t *testing.T, top topic) {
	redis := rig.StartRedis(t)
	s := stack(t, top.Config+redis.Config+top.route(""), nil)
	location := receiptOf(s.Do("POST", "/orders", "x"))
	redis.Servers[0].Process.Kill()
	d := s.StartDrain(top.Config + redis.Config + top.drain(s.Origin, ""))
	d.AwaitMetric(top.series("writes_total", `result="done",`), 1)
	awaitReceipt(t, s, location, `"unknown"`)
	redis.Servers[0].Start()
	awaitReceipt(t, s, location, `"done","status":200`)
}

func testBufferManual(t *testing.T, top topic) {
	origin := rig.StartOrigin(t, status(201))
	top.Create(t, "orders", "orders-dead")
	config := strings.NewReplacer("127.0.0.1:9092", top.Address.Address, "127.0.0.1:8080", origin.Address().Address,
		"127.0.0.1:6379", rig.StartRedis(t).Servers[0].Address.Address).Replace(example(t, "buffer.md", "yaml"))
	s := rig.Start(t, rig.Options{Config: config, Origin: origin})
	location := receiptOf(s.Do("POST", "/orders", `{"seat":"A7"}`, "Idempotency-Key: 6f1c", login("ada")))
	s.StartDrain(config)
	awaitReceipt(t, s, location, `"state":"done","status":201`)
	s.Get(location+"/response", login("ada")).Want(201)
}
