package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"seawall/internal/test/rig"
)

// A fakeKafka stages what a real broker cannot be made to do.
type fakeKafka struct {
	*kfake.Cluster
	config string
}

func startFakeKafka(t *testing.T, settings string) fakeKafka {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders"))
	rig.Must(t, err)
	t.Cleanup(cluster.Close)
	return fakeKafka{cluster, fmt.Sprintf("kafka: {brokers: ['%s'], %s}\n", cluster.ListenAddrs()[0], settings) + topic{name: "orders"}.route("")}
}

// stall holds the next batch back until release is called.
func (k fakeKafka) stall(t *testing.T) (arrived <-chan *kmsg.ProduceRequest, release func()) {
	requests, gate := make(chan *kmsg.ProduceRequest, 1), make(chan struct{})
	release = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(release)
	var taken atomic.Bool
	k.ControlKey(kmsg.Produce.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		if !taken.Swap(true) {
			requests <- req.(*kmsg.ProduceRequest)
			k.SleepControl(func() { <-gate })
		}
		return nil, nil, false
	})
	return requests, release
}

func (k fakeKafka) bodies(t *testing.T) string {
	var all []string
	for _, r := range rig.Records(t, k.ListenAddrs()[0], "orders") {
		all = append(all, string(r.Value))
	}
	return strings.Join(all, " ")
}

func refuseBatch(req *kmsg.ProduceRequest, why *kerr.Error) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.ProduceResponse)
	partition := kmsg.NewProduceResponseTopicPartition()
	partition.ErrorCode = why.Code
	resp.Topics = []kmsg.ProduceResponseTopic{{Topic: req.Topics[0].Topic, TopicID: req.Topics[0].TopicID, Partitions: []kmsg.ProduceResponseTopicPartition{partition}}}
	return resp
}

func TestRetryAfterUnknownOutcomeIsStored(t *testing.T) {
	t.Parallel()
	k := startFakeKafka(t, "timeout: 2s")
	config := k.config + rig.StartRedis(t).Config
	a, b := stack(t, config, nil), stack(t, config, nil)
	arrived, release := k.stall(t)
	r := a.Do("POST", "/orders", "one", "Idempotency-Key: k").WantRefusal(503, "write_unknown").Want(503, "Retry-After: 1")
	wantText(t, r.Body, `"outcome":"unknown"`, "retry with the same key")
	var batch kmsg.RecordBatch
	req := <-arrived
	rig.Must(t, batch.ReadFrom(req.Topics[0].Partitions[0].Records))
	if req.Acks != -1 || batch.ProducerID < 0 {
		t.Errorf("acks is %d, and the producer's id %d", req.Acks, batch.ProducerID)
	}

	b.Do("POST", "/orders", "two", "Idempotency-Key: k").WantRefusal(422, "key_reused")
	location := receiptOf(b.Do("POST", "/orders", "one", "Idempotency-Key: k"))
	if got := k.bodies(t); got != "one" {
		t.Errorf("after the retry the topic holds %q", got)
	}
	release()
	a.AwaitMetric("seawall_buffer_bytes", 0)
	a.Do("POST", "/orders", "one", "Idempotency-Key: k").Want(202, "Location: "+location)
	records := rig.Records(t, k.ListenAddrs()[0], "orders")
	for _, name := range []string{"seawall-receipt", "idempotency-key"} {
		if len(records) != 2 || headersOf(records[0])[name] != headersOf(records[1])[name] {
			t.Errorf("the %d copies differ in %s", len(records), name)
		}
	}
}

func TestHangUpFailsNoOtherWrite(t *testing.T) {
	t.Parallel()
	k := startFakeKafka(t, "timeout: 30s")
	s := stack(t, k.config, nil)
	arrived, release := k.stall(t)
	first := s.Begin("POST", "/orders", "first")
	<-arrived
	queue := func(body string) *rig.Call {
		before := s.Metric("seawall_buffer_bytes")
		defer rig.Eventually(t, "it waits", func() bool { return s.Metric("seawall_buffer_bytes") > before })
		return s.Begin("POST", "/orders", body)
	}
	second, third := queue("second"), queue("third")
	first.HangUp()
	second.HangUp()
	s.Get("/").Want(200) // by now Envoy has seen them go
	release()
	third.Await().Want(202)
	if got := k.bodies(t); got != "first second third" {
		t.Errorf("the topic holds %q", got)
	}
}

func TestLostReplyIsNeverCalledNotStored(t *testing.T) {
	t.Parallel()
	k := startFakeKafka(t, "timeout: 4s")
	s := stack(t, k.config+rig.StartRedis(t).Config, nil)
	var lose, refuse atomic.Bool
	k.ControlKey(kmsg.Produce.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		k.KeepControl()
		if lose.Swap(false) {
			return nil, errors.New("the connection is cut"), true
		}
		return refuseBatch(req.(*kmsg.ProduceRequest), kerr.TopicAuthorizationFailed), nil, refuse.Load()
	})
	lose.Store(true)
	s.Do("POST", "/orders", "once").Want(202)

	refuse.Store(true)
	s.Do("POST", "/orders", "refused").WantRefusal(503, "write_not_stored")
	lose.Store(true)
	s.Do("POST", "/orders", "lost", "Idempotency-Key: k").WantRefusal(503, "write_unknown")
	// This attempt is plainly refused, but the one before it may have been stored.
	s.Do("POST", "/orders", "lost", "Idempotency-Key: k").WantRefusal(503, "write_unknown")
	refuse.Store(false)
	s.Do("POST", "/orders", "lost", "Idempotency-Key: k").Want(202)
	if got := k.bodies(t); got != "once lost" {
		t.Errorf("the topic holds %q", got)
	}
}

// A leader that is deposed while it waits for its replicas refuses a batch that
// they may have.
func TestDeposedLeadersRefusalIsNeverCalledNotStored(t *testing.T) {
	t.Parallel()
	k := startFakeKafka(t, "timeout: 4s")
	s := stack(t, k.config, nil)
	k.ControlKey(kmsg.Produce.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		k.KeepControl()
		return refuseBatch(req.(*kmsg.ProduceRequest), kerr.NotLeaderForPartition), nil, true
	})
	s.Do("POST", "/orders", "x").WantRefusal(503, "write_unknown")
}

func TestOversizedBatchCallsNoOtherWriteTooLarge(t *testing.T) {
	t.Parallel()
	k := startFakeKafka(t, "timeout: 30s")
	s := stack(t, k.config, nil)
	arrived, gate := make(chan struct{}), make(chan struct{})
	k.ControlKey(kmsg.Produce.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		close(arrived)
		select {
		case <-gate:
		case <-t.Context().Done():
		}
		return refuseBatch(req.(*kmsg.ProduceRequest), kerr.MessageTooLarge), nil, true
	})
	large := s.Begin("POST", "/orders", strings.Repeat("x", 3000))
	<-arrived
	before := s.Metric("seawall_buffer_bytes")
	small := s.Begin("POST", "/orders", "small")
	rig.Eventually(t, "it waits", func() bool { return s.Metric("seawall_buffer_bytes") > before })
	close(gate)
	small.Await().WantRefusal(503, "write_not_stored")
	large.Await().WantRefusal(503, "write_not_stored")
}

func TestShutdownAnswersWaitingWrites(t *testing.T) {
	t.Parallel()
	k := startFakeKafka(t, "timeout: 1m")
	s := rig.Start(t, rig.Options{Config: k.config, ServeFlags: []string{"--drain-timeout", "0s"}})
	arrived, _ := k.stall(t)
	call := s.Begin("POST", "/orders", "x")
	<-arrived
	rig.Must(t, s.Sidecar.Stop())
	call.Await().WantRefusal(503, "write_unknown")
	wantFetches(t, s, 0)
}

// It is not parallel, since it keeps both cores of a small machine busy.
func TestNoAcceptedWriteIsLost(t *testing.T) {
	const senders, each = 20, 500
	top := topic{rig.StartKafka(t), "orders"}
	top.Create(t, "orders", "orders-dead")
	var o till
	shared := fmt.Sprintf("kafka: {brokers: ['%s'], timeout: 2s, memory: 4MiB}\n", top.Address) + rig.StartRedis(t).Config + withKeys
	s := stack(t, shared+top.route(""), o.handler(nil))
	drainConfig := shared + top.drain(s.Origin, "rate: 5000/s, concurrency: 16")
	d := s.StartDrain(drainConfig)

	var accepted, refused atomic.Int64
	finish := rig.Crowd(senders, func(i int) (r *rig.Response) {
		for n := 0; n < each && t.Context().Err() == nil; {
			if r = s.Do("POST", "/orders", fmt.Sprint(i, n), fmt.Sprint("Idempotency-Key: ", n), login(i)); r.Status == 202 {
				accepted.Add(1)
				n++
			} else if refused.Add(1); r.Status == 503 || r.Err != nil && s.InModule() { // Envoy dies with its module.
				time.Sleep(100 * time.Millisecond)
			} else {
				break
			}
		}
		return r
	})
	reach := func(n int64) {
		for accepted.Load() < n {
			before := accepted.Load()
			rig.Eventually(t, "writes are accepted", func() bool { return accepted.Load() > before })
		}
	}
	reach(1500)
	s.Sidecar.Kill()
	s.StartSidecar()
	reach(3500)
	d.Kill()
	d = s.StartDrain(drainConfig)
	reach(6500)
	top.Process.Kill()
	top.Start()
	for _, r := range finish() {
		r.Want(202)
	}

	// Each write comes once and in its sender's order, or is in doubt.
	dead, seen := topic{top.Kafka, "orders-dead"}, 0
	for {
		ended := map[string]bool{}
		for _, r := range dead.records(t) {
			ended[string(r.Value)] = true
		}
		doubts, last := len(ended), slices.Repeat([]int{-1}, senders)
		bodies := o.accepted()
		for _, body := range bodies {
			var i, n int
			_, err := fmt.Sscan(body, &i, &n)
			rig.Must(t, err)
			if n <= last[i] || doubts > 2*16 {
				t.Fatalf("sender %d's write %d came after its write %d, and %d are in doubt", i, n, last[i], doubts)
			}
			last[i], ended[body] = n, true
		}
		if seen = len(bodies); len(ended) == senders*each {
			break
		}
		rig.Eventually(t, "more have ended", func() bool { return s.Origin.Count() > seen || len(dead.records(t)) > doubts })
	}
	t.Logf("%d accepted after %d refusals, and %d delivered", accepted.Load(), refused.Load(), seen)
	if refused.Load() == 0 {
		t.Error("no write met a fault")
	}

	// A frozen broker fills the buffer, and no more than that.
	top.Process.Signal(syscall.SIGSTOP)
	reasons := map[string]int{}
	for _, r := range rig.Crowd(100, func(int) *rig.Response { return s.Do("POST", "/orders", strings.Repeat("x", 200_000)) })() {
		reasons[r.Want(503, "Retry-After: 1").Header.Get("Seawall-Reason")]++
	}
	if held := s.Metric("seawall_buffer_bytes"); held > 4<<20 || reasons["buffer_full"] == 0 || reasons["write_unknown"] == 0 {
		t.Errorf("%.0f bytes are held after %v", held, reasons)
	}
	top.Process.Signal(syscall.SIGCONT)
	s.AwaitMetric("seawall_buffer_bytes", 0)
	s.Do("POST", "/orders", "x").Want(202)
	if dead := d.Metric(top.series("writes_total", `result="dead",`)); dead != 0 {
		t.Errorf("%v writes failed", dead)
	}
}
