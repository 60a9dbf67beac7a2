package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"seawall/internal/app/proc"
	"seawall/internal/test/rig"
)

// order sends so many writes that have no sender in common, and returns their receipts.
func order(s *rig.Stack, name string, count int) (locations []string) {
	for batch := range slices.Chunk(make([]struct{}, count), 20) {
		first := len(locations)
		for _, r := range rig.Crowd(len(batch), func(i int) *rig.Response { return s.Do("POST", "/orders", fmt.Sprint(name, " ", first+i)) })() {
			locations = append(locations, receiptOf(r))
		}
	}
	return locations
}

// awaitStates waits until no receipt says queued or unknown, and counts what they say.
func awaitStates(t *testing.T, s *rig.Stack, locations []string) map[any]int {
	t.Helper()
	states := map[any]int{}
	for _, location := range locations {
		var state any
		rig.Eventually(t, "a write has ended", func() bool {
			state = s.Get(location).JSON()["state"]
			return state != "queued" && state != "unknown"
		})
		states[state]++
	}
	return states
}

func (o *till) wantNoRepeat(t *testing.T, count int) {
	t.Helper()
	if all := o.accepted(); len(all) != count || len(slices.Compact(slices.Sorted(slices.Values(all)))) != count {
		t.Errorf("want %d orders, got %d: %q", count, len(all), all)
	}
}

// The drain has no Redis, so only Kafka can tell its successor what was sent.
func testKilledDrain(t *testing.T, top topic) {
	var o till
	var answering atomic.Bool
	record := o.handler(nil)
	s := stack(t, top.Config+top.route(""), func(w http.ResponseWriter, r *http.Request) {
		if record(w, r); len(o.accepted()) > 10 && !answering.Load() {
			<-r.Context().Done()
		}
	})
	order(s, "seat", 24)
	config := top.Config + top.drain(s.Origin, "")
	d := s.StartDrain(config)
	rig.Eventually(t, "every worker waits for an answer", func() bool { return len(o.accepted()) == 18 })
	d.Kill()
	answering.Store(true)

	d = s.StartDrain(config)
	d.AwaitMetric(top.series("writes_total", `result="done",`), 6)
	d.AwaitMetric(top.series("lag", ""), 0)
	o.wantNoRepeat(t, 24)
	if doubts := (topic{top.Kafka, top.name + "-dead"}).records(t); len(doubts) < 8 || headersOf(doubts[0])["seawall-state"] != "in_doubt" {
		t.Errorf("%d are in doubt", len(doubts))
	}
}

func testDeployOfTheShop(t *testing.T, top topic) {
	var o till
	var deployed atomic.Bool
	s := startBufferedShop(t, top, top.route(""), o.handler(func(http.ResponseWriter, string) int {
		return map[bool]int{false: 404, true: 201}[deployed.Load()]
	}))
	locations := order(s.Stack, "seat", 200)
	d := s.drain("rate: 500/s")
	rig.Eventually(t, "the drain says that it has halted", func() bool {
		status, text := d.AdminGet("/readyz")
		return status == 503 && strings.Contains(text, "404") && strings.Contains(d.Output(), "has halted")
	})
	deployed.Store(true)
	states := awaitStates(t, s.Stack, locations)
	if o.wantNoRepeat(t, states["done"]); states["failed"] > 8 || states["done"]+states["failed"] != 200 {
		t.Errorf("the writes ended as %v", states)
	}
}

// One account is told to wait, and has more writes than a lane holds in memory.
func testStuckSenders(t *testing.T, top topic) {
	var o till
	var limited atomic.Bool
	limited.Store(true)
	s := startBufferedShop(t, top, top.route(""), o.handler(func(w http.ResponseWriter, body string) int {
		if strings.HasPrefix(body, "0 ") && limited.Load() {
			w.Header().Set("Retry-After", "300")
			return 429
		}
		return 201
	}))
	write(s.Stack, 1, 300)
	others := order(s.Stack, "seat", 100)
	d := s.drain("rate: 1000/s")
	if states := awaitStates(t, s.Stack, others); states["done"] != 100 {
		t.Errorf("the others ended as %v", states)
	}
	d.AwaitMetric(top.series("lag", ""), 300)

	// Its successor repeats none of the others, though the committed offset is before them.
	rig.Must(t, d.Stop())
	rig.Must(t, s.redis.Servers[0].FlushAll(t.Context()).Err())
	limited.Store(false)
	s.drain("rate: 1000/s").AwaitMetric(top.series("writes_total", `result="done",`), 300)
	o.wantNoRepeat(t, 400)
	for n, body := range o.accepted()[100:] {
		if body != fmt.Sprint(0, n) {
			t.Fatalf("write %d was %s", n, body)
		}
	}
}

func testRetention(t *testing.T, top topic) {
	var o till
	s := startBufferedShop(t, top, top.route(""), status(503))
	d := s.drain("")
	locations := order(s.Stack, "seat", 30)
	d.AwaitMetric(top.series("lag", ""), 30)

	old := top.records(t)[0]
	admin := kadm.NewClient(top.Dial(t))
	ends, err := admin.ListEndOffsets(t.Context(), top.name)
	rig.Must(t, err)
	_, err = admin.DeleteRecords(t.Context(), ends.Offsets())
	rig.Must(t, err)
	d.AwaitMetric(top.series("writes_total", `result="lost",`), 30)
	wantText(t, d.Output(), "Kafka has removed writes")
	if states := awaitStates(t, s.Stack, locations); states["in_doubt"] != 30 {
		t.Errorf("the writes ended as %v", states)
	}
	s.Origin.Handle(o.handler(nil))
	s.Do("POST", "/orders", "later", "Prefer: wait=20").Want(201)

	// A group that has been empty for a week meets its old records again.
	old.Timestamp = time.Now().Add(-8 * 24 * time.Hour)
	rig.Must(t, top.Dial(t).ProduceSync(t.Context(), old).FirstErr())
	d.AwaitMetric(top.series("writes_total", `result="in_doubt",`), 1)
	o.wantNoRepeat(t, 1)
}

func testTopicMadeAgain(t *testing.T, top topic) {
	var o till
	s := startBufferedShop(t, top, top.route(""), o.handler(func(_ http.ResponseWriter, body string) int {
		return map[string]int{"waits": 429, "sold": 409}[strings.Fields(body)[0]] + map[bool]int{true: 201}[strings.HasPrefix(body, "seat")]
	}))
	d := s.drain("")
	awaitStates(t, s.Stack, slices.Concat(order(s.Stack, "seat before", 20), order(s.Stack, "sold", 1)))
	lost := order(s.Stack, "waits", 1)
	d.AwaitMetric(top.series("waiting", ""), 1)

	client := top.Dial(t)
	_, err := kadm.NewClient(client).DeleteTopics(t.Context(), top.name, top.name+"-dead")
	rig.Must(t, err)
	rig.Must(t, proc.CreateTopics(t.Context(), top.Dial(t), 2, nil, top.name, top.name+"-dead"))
	rig.Eventually(t, "the sidecar follows", func() bool { return strings.Contains(s.Sidecar.Output(), "made again") })
	if states := awaitStates(t, s.Stack, slices.Concat(lost, order(s.Stack, "seat after", 20), order(s.Stack, "sold", 1))); states["done"] != 20 || states["failed"] != 1 {
		t.Errorf("the writes ended as %v", states)
	}
	d.AwaitMetric(top.series("writes_total", `result="lost",`), 1)

	_, err = kadm.NewClient(client).UpdatePartitions(t.Context(), 6, top.name)
	rig.Must(t, err)
	var later []string
	rig.Eventually(t, "the new partitions are used", func() bool {
		later = append(later, order(s.Stack, fmt.Sprint("seat ", len(later)), 1)...)
		ends, _ := kadm.NewClient(client).ListEndOffsets(t.Context(), top.name)
		return ends[top.name][5].Offset > 0
	})
	awaitStates(t, s.Stack, later)
	o.wantNoRepeat(t, 40+len(later))
}

func testRestartWithoutRedis(t *testing.T, top topic) {
	var o till
	s := startBufferedShop(t, top, top.route(""), o.handler(func(_ http.ResponseWriter, body string) int {
		return map[bool]int{true: 409, false: 201}[strings.HasPrefix(body, "sold")]
	}))
	seats, sold := order(s.Stack, "seat", 20), order(s.Stack, "sold", 1)
	redis := s.redis.Servers[0]
	snapshot := redis.Snapshot()
	redis.Process.Signal(syscall.SIGKILL)
	d := s.drain("")
	d.AwaitMetric(top.series("writes_total", `result="done",`), 20)
	d.AwaitMetric(top.series("writes_total", `result="dead",`), 1)
	rig.Must(t, d.Stop())

	s.drain("")
	redis.Process.Kill()
	redis.StartFrom(snapshot)
	if states := awaitStates(t, s.Stack, seats); states["done"] != 20 {
		t.Errorf("the writes ended as %v", states)
	}
	awaitReceipt(t, s.Stack, sold[0], `"failed","status":409`)
	s.Get(seats[0]+"/response").WantRefusal(410, "response_not_kept")
	o.wantNoRepeat(t, 20)
}

func testSealedThroughRotation(t *testing.T, top topic) {
	var sets [2]struct {
		Keys []json.RawMessage `json:"keys"`
	}
	for i := range sets {
		rig.Must(t, json.Unmarshal([]byte(rig.Extproc(t, "keygen")), &sets[i]))
	}
	old, both := fmt.Sprintf(`{"keys":[%s]}`, sets[0].Keys[0]), fmt.Sprintf(`{"keys":[%s,%s]}`, sets[1].Keys[0], sets[0].Keys[0])
	shared := top.Config + rig.StartRedis(t).Config
	s := rig.Start(t, rig.Options{Config: shared + withKeys + top.route(""), Files: map[string]string{"keys.json": old, "drain-keys.json": old}})
	before := receiptOf(s.Do("POST", "/orders", "before", login("ada")))
	s.Reloading("ok", func() { s.Write("keys.json", both) })
	after := receiptOf(s.Do("POST", "/orders", "after", login("bo")))

	// The drain gets the new key late, and the write waits for that.
	d := s.StartDrain(shared + "keys_file: drain-keys.json\n" + top.drain(s.Origin, ""))
	awaitReceipt(t, s, before, `"done","status":200`)
	rig.Eventually(t, "the key is missed", func() bool { return d.Metric(top.series("retries_total", "")) > 1 })
	s.Write("drain-keys.json", both)
	awaitReceipt(t, s, after, `"done","status":200`)
	s.Get(before+"/response", login("ada")).WantBody("origin")
	s.Get(after+"/response", login("bo")).WantBody("origin")
}
