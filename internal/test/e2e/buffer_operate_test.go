package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"seawall/internal/test/rig"
	"seawall/internal/test/rig/browser"
)

func TestOperatingTheBuffer(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t)
	for name, test := range map[string]func(*testing.T, topic){
		"fleet": testSteeringDrains, "deleted": testPauseOutlastsItsTopic, "halt": testHaltIsShown, "reload": testDrainReload,
		"letters": testLetterCommands, "old-letters": testLettersOfVersion1, "abandoned": testBacklogWithoutADrain,
		"console": testConsoleShowsABuffer,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			k.Create(t, name, name+"-dead")
			test(t, topic{k, name})
		})
	}
}

// A bufferOperator has a stack with one buffered topic, and runs extproc buffer on its file.
type bufferOperator struct {
	*rig.Stack
	t     *testing.T
	top   topic
	redis *rig.Deployment
	// drains is the file of a drain.
	drains string
}

func operateBuffer(t *testing.T, top topic, drainSettings string, handler http.HandlerFunc) *bufferOperator {
	o, origin := &bufferOperator{t: t, top: top, redis: rig.StartRedis(t)}, rig.StartOrigin(t, handler)
	o.drains = top.Config + o.redis.Config + "keys_file: keys.json\n" +
		fmt.Sprintf("drains: {%s: {url: 'http://%s', %s}}\n", top.name, origin.Address(), drainSettings)
	o.Stack = rig.Start(t, rig.Options{Origin: origin, Files: map[string]string{"origin.token": "first"}, Config: o.drains + fmt.Sprintf(`workloads: {shop: {%s, per_pod: {rps: 100}}}
routes: [{match: {prefix: /orders}, workload: shop, buffer: {topic: %s}}]`, startPods(t, 0).ready, top.name)})
	return o
}

func (o *bufferOperator) try(args ...string) (string, error) {
	cmd := exec.Command(rig.Tool(o.t, "extproc"), slices.Concat([]string{"buffer"}, args, []string{"--config", o.File})...)
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0") // the race detector would add a second to each command
	return rig.Output(cmd)
}

// says runs a command, which must succeed and print these texts.
func (o *bufferOperator) says(command string, texts ...string) string {
	o.t.Helper()
	out, err := o.try(strings.Fields(command)...)
	for _, text := range texts {
		if !strings.Contains(out, text) {
			o.t.Fatalf("buffer %s lacks %q: %v\n%s", command, text, err, out)
		}
	}
	rig.Must(o.t, err)
	return out
}

func (o *bufferOperator) refuses(command, why string) {
	o.t.Helper()
	if out, err := o.try(strings.Fields(command)...); err == nil || !strings.Contains(err.Error(), why) {
		o.t.Fatalf("buffer %s: got %v and %q, want %q", command, err, out, why)
	}
}

// lists checks which receipts a list has, in any order.
func (o *bufferOperator) lists(flags string, want ...string) {
	o.t.Helper()
	var got []string
	for line := range strings.Lines(o.says("list --json " + flags)) {
		var entry struct{ Receipt string }
		rig.Must(o.t, json.Unmarshal([]byte(line), &entry))
		got = append(got, entry.Receipt)
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		o.t.Fatalf("list %s has %v, want %v", flags, got, want)
	}
}

// order returns the receipt of a new write.
func (o *bufferOperator) order(target, body string, header ...string) string {
	o.t.Helper()
	return path.Base(o.Do("POST", target, body, header...).Want(202).Header.Get("Location"))
}

// orders sends a write from each of n accounts, so that they spread over the partitions.
func (o *bufferOperator) orders(n int) {
	for i := range n {
		o.order("/orders", fmt.Sprint(i), fmt.Sprint("Authorization: Bearer account-", i))
	}
}

func (o *bufferOperator) awaitState(receipt, state string) {
	o.t.Helper()
	rig.Eventually(o.t, receipt+" is "+state, func() bool { return o.Get("/.seawall/receipts/" + receipt).JSON()["state"] == state })
}

// awaitGauge waits until a series of the topic is exported with a value, which may be 0.
func (o *bufferOperator) awaitGauge(of rig.AdminPort, name string, value int) {
	o.t.Helper()
	line := fmt.Sprintf("\nseawall_%s{topic=%q} %d\n", name, o.top.name, value)
	rig.Eventually(o.t, strings.TrimSpace(line), func() bool { _, page := of.AdminGet("/metrics"); return strings.Contains(page, line) })
}

func (o *bufferOperator) awaitOldest(seconds float64) {
	o.t.Helper()
	rig.Eventually(o.t, "the backlog has aged", func() bool {
		return o.Metric(fmt.Sprintf("seawall_buffer_oldest_age_seconds{topic=%q}", o.top.name)) > seconds
	})
}

func awaitDrainLog(t *testing.T, output func() string, text string) {
	t.Helper()
	rig.Eventually(t, "the log says "+text, func() bool { return strings.Contains(output(), text) })
}

func testSteeringDrains(t *testing.T, top topic) {
	o := operateBuffer(t, top, "rate: 500/s", status(201))
	first := o.StartDrain(o.drains)
	o.awaitGauge(first.AdminPort, "drain_paused", 0)
	o.says("pause", "fleet: paused")
	o.awaitGauge(first.AdminPort, "drain_paused", 1)
	o.orders(40)

	// A drain that starts during the pause keeps it, and Redis has no part in that.
	rig.Must(t, o.redis.Dial().FlushAll(t.Context()).Err())
	second := o.StartDrain(o.drains)
	o.awaitGauge(o.AdminPort, "buffer_drains", 2)
	o.awaitGauge(o.AdminPort, "buffer_paused", 1)
	o.awaitGauge(second.AdminPort, "drain_lag", 40)
	o.awaitOldest(3)
	o.says("status", "fleet: paused\n", "backlog  40\n", "2 in the group seawall-fleet", "500/s for each drain")
	o.says("status fleet --json", `"backlog":40`, `"oldest_age_seconds":`, `"drains":2`, `"paused":true`)
	if code, why := second.AdminGet("/readyz"); code != 200 {
		t.Errorf("a paused drain is not ready: %s", why)
	}
	wantFetches(t, o.Stack, 0)
	asKEDA(t, o.Stack, "shop").awaits(0).isActive(false)

	// The rate is that of both together, so a slow machine can only send fewer.
	o.says("set --rate 4/s", "paused", "4/s for all drains together")
	began := time.Now()
	o.says("resume", "fleet: running", "4/s for all drains together")
	awaitFetches(t, o.Stack, 16)
	if sent, most := o.Origin.Count(), 4*time.Since(began).Seconds()+4; float64(sent) > most {
		t.Errorf("%d writes were sent, and the rate allows %.0f", sent, most)
	}
	o.says("set --rate file", "500/s for each drain")
	o.awaitGauge(o.AdminPort, "buffer_backlog", 0)
	o.awaitGauge(first.AdminPort, "drain_oldest_age_seconds", 0)
	wantFetches(t, o.Stack, 40)
	for _, d := range []*rig.Drain{first, second} {
		if d.Metric(`seawall_drain_writes_total{result="done",topic="fleet"}`) == 0 {
			t.Error("one drain has done all the work")
		}
	}
}

func testPauseOutlastsItsTopic(t *testing.T, top topic) {
	o := operateBuffer(t, top, "", status(201))
	o.says("pause", "paused; no drain is running")
	d := o.StartDrain(o.drains)
	o.awaitGauge(d.AdminPort, "drain_paused", 1)
	_, err := kadm.NewClient(top.Dial(t)).DeleteTopic(t.Context(), top.name)
	rig.Must(t, err)
	awaitDrainLog(t, d.Output, "it stays in force")
	o.awaitGauge(o.AdminPort, "buffer_backlog_known", 0)
	o.refuses("status", "cannot be measured")
	o.refuses("resume", "not known to be in force")
	rig.Eventually(t, "the drain is not ready", func() bool {
		code, why := d.AdminGet("/readyz")
		return code == 503 && strings.Contains(why, "Kafka does not answer for the topic deleted")
	})

	top.Create(t, top.name)
	o.awaitGauge(o.AdminPort, "buffer_paused", 1)
	o.says("status", "deleted: paused")
	o.says("resume")
	o.awaitState(o.order("/orders", "x"), "done")
}

func testHaltIsShown(t *testing.T, top topic) {
	o := operateBuffer(t, top, "concurrency: 2", status(404))
	o.orders(30)
	d := o.StartDrain(o.drains)
	o.awaitGauge(d.AdminPort, "drain_halted", 1)
	o.awaitGauge(o.AdminPort, "buffer_halted", 1)
	const why = "halted, since the origin answers most writes with 404"
	o.says("status", why)
	if code, body := d.AdminGet("/readyz"); code != 503 || !strings.Contains(body, why) {
		t.Errorf("readyz: %d %s", code, body)
	}

	o.says("resume --despite 404", "despite  404")
	o.awaitGauge(o.AdminPort, "buffer_backlog", 0)
	o.awaitGauge(o.AdminPort, "buffer_halted", 0)
	o.says("list", "30 failed, 0 in doubt")
	if out := o.says("resume --json"); strings.Contains(out, "despite") {
		t.Errorf("after a plain resume: %s", out)
	}
}

func testDrainReload(t *testing.T, top topic) {
	o := operateBuffer(t, top, "token_file: origin.token", status(201))
	d := o.StartDrain(o.drains)
	file := filepath.Join(o.Dir, "drain.yaml")
	reloading := func(result string, change func()) {
		t.Helper()
		series := fmt.Sprintf("seawall_config_reloads_total{result=%q}", result)
		before := d.Metric(series)
		change()
		d.AwaitMetric(series, before+1)
	}
	edit := func(result, old, next string) {
		t.Helper()
		text, err := os.ReadFile(file)
		rig.Must(t, err)
		reloading(result, func() { rig.WriteFile(t, file, strings.Replace(string(text), old, next, 1)) })
	}
	reloading("ok", func() { d.Signal(syscall.SIGHUP) })
	reloading("ok", func() { o.Write("origin.token", "second") })
	o.awaitState(o.order("/orders", "x"), "done")
	wantForwarded(t, o.Stack, "Seawall-Authorization: Bearer second")

	// The drain has the new keys in time for a write that is sealed with them.
	reloading("ok", func() { o.Reloading("ok", func() { o.Write("keys.json", rig.Extproc(t, "keygen")) }) })
	moved := rig.StartOrigin(t, status(201))
	edit("ok", o.Origin.Address().Address, moved.Address().Address)
	o.awaitState(o.order("/orders", "y", "Cookie: session=secret"), "done")
	if moved.Count() != 1 || moved.Last().Header.Get("Cookie") != "session=secret" {
		t.Errorf("the new origin had %d requests", moved.Count())
	}

	edit("error", "token_file:", "group: other, token_file:")
	awaitDrainLog(t, d.Output, "drains.reload.group has changed, which takes a restart")
	d.AwaitMetric("seawall_config_ok", 0)
	edit("ok", "group: other, ", "")

	// Another topic takes the place of the first.
	top.Create(t, "added", "added-dead")
	edit("ok", "{reload:", "{added:")
	o.awaitGauge(o.AdminPort, "buffer_drains", 0)
	record := top.records(t)[1]
	record.Headers = slices.DeleteFunc(record.Headers, func(h kgo.RecordHeader) bool { return h.Key == "seawall-receipt" || h.Key == "seawall-sealed" })
	rig.Must(t, top.Dial(t).ProduceSync(t.Context(), &kgo.Record{Topic: "added", Value: record.Value, Headers: record.Headers}).FirstErr())
	d.AwaitMetric(`seawall_drain_writes_total{result="done",topic="added"}`, 1)
	if _, page := d.AdminGet("/metrics"); strings.Contains(page, `topic="reload"`) {
		t.Error("the drain that was removed still has metrics")
	}
	rig.Must(t, d.Stop())
}

func testLetterCommands(t *testing.T, top topic) {
	const session, token, key = "cookie-7f3a9c51d2e84b60", "token-5be1c0de77", "key-90210abc"
	var mended atomic.Bool
	o := operateBuffer(t, top, "", func(w http.ResponseWriter, r *http.Request) {
		code := map[string]int{"/orders/sold": 409, "/orders/wrong": 422, "/orders/crash": 500}[r.URL.Path]
		if code == 0 || mended.Load() {
			code = 201
		}
		w.WriteHeader(code)
		fmt.Fprintf(w, "sold out \x1b[2J\u009b\u202e\nfor %s, %s at %s", r.Header.Get("Cookie"), r.Header.Get("Authorization"), r.URL)
	})
	d := o.StartDrain(o.drains)
	send := func(target, state string) string {
		receipt := o.order(target, "seat=A7", "Cookie: session="+session, "Authorization: Bearer "+token)
		o.awaitState(receipt, state)
		return receipt
	}
	sold := send("/orders/sold?api_key="+key, "failed")
	between := time.Now().Format(time.RFC3339Nano)
	send("/orders", "done")
	wrong, crash := send("/orders/wrong", "failed"), send("/orders/crash", "in_doubt")
	d.AwaitMetric(`seawall_drain_writes_total{result="in_doubt",topic="letters"}`, 1)

	list := o.says("list", "2 failed, 1 in doubt", `sold out \x1b[2J`)
	if strings.Index(list, sold) > strings.Index(list, wrong) || strings.Index(list, wrong) > strings.Index(list, crash) {
		t.Errorf("the oldest is not first:\n%s", list)
	}
	shown := list + o.says("show "+sold, "status    409", "POST shop.example/orders/sold?api_key=[hidden]", "cookie: [hidden]", "7 bytes") +
		o.says("list letters --json") + o.says("show letters "+sold+" --json --body", `"body":"seat=A7"`)
	for _, harm := range []string{session, token, key, "\x1b", "\u009b", "\u202e"} {
		if strings.Contains(shown, harm) {
			t.Errorf("%q is printed:\n%s", harm, shown)
		}
	}
	o.lists("--status 409", sold)
	o.lists("--status 4xx", sold, wrong)
	o.lists("--status in_doubt", crash)
	o.lists("--status failed --since "+between, wrong)
	o.lists("--until "+between, sold)
	o.lists("--until 1h")
	o.refuses("replay", "or give --all")
	o.refuses("discard", "or give --all")

	// A write that fails again has one open letter.
	o.says("replay --status 409", "replayed 1 failed, 0 in doubt")
	d.AwaitMetric(`seawall_drain_writes_total{result="dead",topic="letters"}`, 3)
	o.lists("", sold, wrong, crash)
	o.says("discard "+wrong, "discarded 1 failed")
	o.refuses("replay "+wrong, "has the receipt "+wrong)

	mended.Store(true)
	o.says("pause")
	o.awaitGauge(d.AdminPort, "drain_paused", 1)
	o.says("replay --status 5xx", "replayed 0 failed, 0 in doubt", "left 1 in doubt")
	o.says("replay --all --json", `{"failed":1,"in_doubt":0,"left_in_doubt":1}`)
	o.says("replay --all", "replayed 0 failed")
	o.awaitState(sold, "queued")
	o.says("resume")
	o.awaitState(sold, "done")
	wantForwarded(t, o.Stack, "Cookie: session="+session, "Authorization: Bearer "+token)

	// The marks are in Kafka, so the list is the same without Redis. A replay waits for that.
	o.redis.Servers[0].Process.Kill()
	o.lists("", crash)
	o.refuses("replay --status in_doubt", "cannot be read from Redis")
	o.redis.Servers[0].Start()
	o.says("replay --status in_doubt", "replayed 0 failed, 1 in doubt")
	o.awaitState(crash, "done")
	o.lists("")
	wantFetches(t, o.Stack, 7)
}

func testLettersOfVersion1(t *testing.T, top topic) {
	o, client := operateBuffer(t, top, "", status(201)), top.Dial(t)
	letter := func(name, source, failure, inRedis string) string {
		receipt := name + strings.Repeat("A", 26-len(name))
		r := &kgo.Record{Topic: top.name + "-dead", Key: []byte("one sender"), Value: []byte(name)}
		for name, value := range map[string]string{
			"format": "1", "method": "POST", "host": "shop.example", "path": "/orders", "receipt": receipt, "failure": failure, "source": source + "/0/5",
		} {
			r.Headers = append(r.Headers, kgo.RecordHeader{Key: "seawall-" + name, Value: []byte(value)})
		}
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: "cookie", Value: []byte("session=listed-cookie")})
		rig.Must(t, client.ProduceSync(t.Context(), r).FirstErr())
		if inRedis != "" {
			rig.Must(t, o.redis.Dial().Set(t.Context(), "seawall:v1:receipt:"+receipt, inRedis, 0).Err())
		}
		return receipt
	}
	// That release's way to replay was a drain of the dead-letter topic, and this one has been delivered so.
	letter("DRAINED", top.name, "status 404", "")
	admin := kadm.NewClient(client)
	ends, err := admin.ListEndOffsets(t.Context(), top.name+"-dead")
	rig.Must(t, err)
	rig.Must(t, admin.CommitAllOffsets(t.Context(), "seawall-"+top.name+"-dead", ends.Offsets()))

	redirected := letter("REDIRECTED", top.name, "status 302", "failed 302")
	letter("ANOTHERTOPIC", "carts", "status 404", "")
	letter("DONESINCE", top.name, "status 404", "done 201")
	letter("QUEUEDAGAIN", top.name, "status 401", fmt.Sprintf("queued 0 %d %s 0 0 9", time.Now().UnixMilli(), top.name))
	unrecorded := letter("UNRECORDED", top.name, "status 404", "queued")
	refused, doubtful := letter("REFUSED", top.name, "status 403", "failed 403"), letter("DOUBTFUL", top.name, "status 500", "failed 500")
	o.lists("--status failed", unrecorded, refused)
	o.lists("--status in_doubt", doubtful, redirected)
	if out := o.says("show "+refused, "cookie: [hidden]"); strings.Contains(out, "listed-cookie") {
		t.Errorf("the cookie is printed:\n%s", out)
	}

	o.StartDrain(o.drains)
	o.says("replay --all", "replayed 2 failed, 0 in doubt")
	o.awaitState(unrecorded, "done")
	o.awaitState(refused, "done")
	wantFetches(t, o.Stack, 2)
}

func testBacklogWithoutADrain(t *testing.T, top topic) {
	o := operateBuffer(t, top, "", status(201))
	scaler := asKEDA(t, o.Stack, "shop").awaits(0)
	for i := range 5 {
		o.order("/orders", fmt.Sprint(i), "Authorization: Bearer one-account")
	}
	scaler.awaits(1).isActive(true)
	o.awaitGauge(o.AdminPort, "buffer_backlog", 5)
	o.awaitGauge(o.AdminPort, "buffer_drains", 0)

	// Retention removes the first two.
	var start kadm.Offsets
	start.AddOffset(top.name, top.records(t)[0].Partition, 2, -1)
	_, err := kadm.NewClient(top.Dial(t)).DeleteRecords(t.Context(), start)
	rig.Must(t, err)
	o.awaitGauge(o.AdminPort, "buffer_lost_writes", 2)
	awaitDrainLog(t, o.Sidecar.Output, "Kafka has removed writes that were not delivered")
	o.says("status", "abandoned: no drain is running", "backlog  3\n", "lost     about 2")
	tab := browser.Chromium.Open(t, browser.Options{}).Visit("http://" + o.Admin.Address + "/#/buffers")
	tab.Shows("Backlog 3 The oldest has waited", "No drain is running.", "removed about 2 writes").Screenshot("backlog")

	// Without an entry in drains, and before any commit, another consumer may be reading.
	text, err := os.ReadFile(o.File)
	rig.Must(t, err)
	o.Reloading("ok", func() { rig.WriteFile(t, o.File, strings.Replace(string(text), "\ndrains:", "\n# drains:", 1)) })
	tab.Shows("Backlog Unknown", "another consumer may be reading")
	o.says("status", "abandoned: unknown")
	if _, page := o.AdminGet("/metrics"); strings.Contains(page, "seawall_buffer_backlog{") {
		t.Error("an unknown backlog is exported")
	}

	d := o.StartDrain(o.drains)
	d.AwaitMetric(`seawall_drain_writes_total{result="lost",topic="abandoned"}`, 2)
	o.awaitGauge(o.AdminPort, "buffer_backlog", 0)
	o.awaitGauge(o.AdminPort, "buffer_lost_writes", 2)
	scaler.awaits(0).isActive(false)

	// A topic takes its commits with it, so only the sidecar can tell what it held.
	rig.Must(t, d.Stop())
	o.orders(4)
	o.awaitGauge(o.AdminPort, "buffer_backlog", 4)
	o.awaitGauge(o.AdminPort, "buffer_drains", 0)
	_, err = kadm.NewClient(top.Dial(t)).DeleteTopic(t.Context(), top.name)
	rig.Must(t, err)
	tab.Shows("Backlog (old) 4", "These figures are old")
	top.Create(t, top.name)
	o.StartDrain(o.drains)
	o.awaitGauge(o.AdminPort, "buffer_lost_writes", 6)
}
