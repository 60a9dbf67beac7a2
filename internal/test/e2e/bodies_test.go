package e2e

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"testing"
	"time"

	"seawall/internal/test/rig"
)

// smallBufferEdit is the edit that gives Envoy's connections a buffer of 32 KiB, where the default is 1 MiB.
var smallBufferEdit = []string{`    filter_chains:`, "    per_connection_buffer_limit_bytes: 32768\n$0"}

// bufferFilter returns the edit that has Envoy collect each request's body before Seawall sees its head.
func bufferFilter(maxBytes int) []string {
	return []string{`( +)http_filters:\n`, fmt.Sprintf(`$0$1- {name: envoy.filters.http.buffer, typed_config: {
$1   "@type": type.googleapis.com/envoy.extensions.filters.http.buffer.v3.Buffer, max_request_bytes: %d}}
`, maxBytes)}
}

// eachBuffering runs a test behind each way in which an operator may have Envoy buffer.
func eachBuffering(t *testing.T, test func(t *testing.T, opts rig.Options)) {
	for name, edits := range map[string][]string{"default": nil, "small buffer": smallBufferEdit, "buffer filter": bufferFilter(8 << 20)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, rig.Options{EditEnvoy: edit(t, edits...)})
		})
	}
}

// An upload is one way to send a POST.
type upload struct {
	name string
	send func(s *rig.Stack, target, body string) *rig.Response
}

var uploads = []upload{
	{"length", func(s *rig.Stack, target, body string) *rig.Response { return s.Do("POST", target, body) }},
	{"chunks", func(s *rig.Stack, target, body string) *rig.Response {
		return s.Do("POST", target, chunked(body, ""), "Transfer-Encoding: chunked")
	}},
	{"HTTP/2", func(s *rig.Stack, target, body string) *rig.Response { return s.DoHTTP2("POST", target, body) }},
}

var slowUploads = []upload{
	{"length, slowly", func(s *rig.Stack, target, body string) *rig.Response {
		return trickle(s.Begin("POST", target, "", fmt.Sprint("Content-Length: ", len(body))), body)
	}},
	{"chunks, slowly", func(s *rig.Stack, target, body string) *rig.Response {
		return trickle(s.Begin("POST", target, "", "Transfer-Encoding: chunked"), chunked(body, ""))
	}},
}

// trickle sends the rest of a request in eight parts, over a longer time than slowDown lasts.
func trickle(call *rig.Call, rest string) *rig.Response {
	for part := range slices.Chunk([]byte(rest), len(rest)/8+1) {
		time.Sleep(50 * time.Millisecond)
		if _, err := call.Conn.Write(part); err != nil {
			break // It has been refused already.
		}
	}
	return call.Await()
}

func TestLargeUploadsWaitAndArriveWhole(t *testing.T) {
	t.Parallel()
	const limit = 1 << 20
	sizes, data := []int{32<<10 + 1, limit - 1, limit, limit + 1, 5 * limit}, string(noise(5*limit))
	eachBuffering(t, func(t *testing.T, opts rig.Options) {
		p, redis := startPods(t, 0), rig.StartRedis(t)
		opts.Config, opts.Handler = waiting(p, redis), echoBody
		s, n := rig.Start(t, opts), len(sizes)*len(uploads)
		for target, letGo := range map[string]func(){"/held": func() { startPodFor(s, p, n) }, "/limited": func() {}} {
			slowDown(t, redis)
			answers := rig.Crowd(n, func(i int) *rig.Response { return uploads[i/len(sizes)].send(s, target, data[:sizes[i%len(sizes)]]) })
			letGo()
			for i, r := range answers() {
				if size := sizes[i%len(sizes)]; r.Status != http.StatusOK || r.Body != data[:size] {
					t.Errorf("%s, %d bytes, %s: got %d bytes in %.200s", target, size, uploads[i/len(sizes)].name, len(r.Body), r)
				}
			}
		}
	})
}

func TestLargeDownloadsThroughAFill(t *testing.T) {
	t.Parallel()
	const maxEntry = 4 << 20
	data := string(noise(3 * maxEntry))
	eachBuffering(t, func(t *testing.T, opts rig.Options) {
		opts.Config = "cache: {max_entry: 4MiB}\nroutes: [{cache: {ttl: 1h, max_wait: 30s, fill_timeout: 1m}}]"
		s := rig.Start(t, opts)
		for _, size := range []int{maxEntry - 64<<10, len(data)} {
			for _, withLength := range []bool{true, false} {
				handler, release := held(func(w http.ResponseWriter, _ *http.Request) {
					if withLength {
						w.Header().Set("Content-Length", fmt.Sprint(size))
					}
					_, _ = io.WriteString(w, data[:size])
				})
				s.Origin.Handle(handler)
				target, before := fmt.Sprint("/", size, "/", withLength), s.Origin.Count()
				leader, waiter := lead(t, s, target), one(func() *rig.Response { return s.DoHTTP2("GET", target, "") })
				s.AwaitMetric(waiters, 1)
				release()
				leader.Await().WantBody(data[:size])
				waiter().WantBody(data[:size])
				wantFetches(t, s, before+map[bool]int{true: 1, false: 2}[size < maxEntry])
			}
		}
	})
}

// limitedWrites returns a file that buffers the writes to /orders, and those to /limited after a limit in Redis.
func limitedWrites(top topic, redis *rig.Deployment, settings string) string {
	return sharedLimit(redis) + fmt.Sprintf(`routes:
  - {match: {prefix: /orders}, buffer: {topic: %[1]s, %[2]s}}
  - {match: {prefix: /limited}, limits: shared, buffer: {topic: %[1]s, %[2]s}}
`, top.name, settings)
}

// wantStored fails unless the topic has just these bodies, in any order.
func (top topic) wantStored(t *testing.T, want []string) {
	t.Helper()
	var got []string
	for _, r := range top.records(t) {
		got = append(got, string(r.Value))
	}
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("the topic has %d records, which are not the %d that were accepted", len(got), len(want))
	}
}

func testWritesAtTheirLimit(t *testing.T, top topic) {
	redis, ways := rig.StartRedis(t), slices.Concat(uploads, slowUploads)
	var stored []string
	for _, c := range []struct {
		name    string
		edits   []string
		maxBody int
	}{
		{"default", nil, 200 << 10}, {"buffer filter", bufferFilter(8 << 20), 200 << 10},
		{"small buffer", smallBufferEdit, 24 << 10}, {"buffer under max_body", smallBufferEdit, 200 << 10},
	} {
		s := rig.Start(t, rig.Options{Config: top.Config + limitedWrites(top, redis, fmt.Sprintf("max_body: %dKiB", c.maxBody>>10)), EditEnvoy: edit(t, c.edits...)})
		data := string(noise(c.maxBody + 1))
		if c.name == "buffer under max_body" && !s.InModule() { // Only the module can raise that limit.
			s.Do("POST", "/orders", data[:c.maxBody]).WantRefusal(413, "body_not_whole")
			wantFetches(t, s, 0)
			continue
		}
		for _, target := range []string{"/orders", "/limited"} {
			slowDown(t, redis)
			for i, r := range rig.Crowd(2*len(ways), func(i int) *rig.Response { return ways[i/2].send(s, target, data[:c.maxBody+i%2]) })() {
				if want := []string{"202 ", "413 body_too_large"}[i%2]; fmt.Sprint(r.Status, " ", r.Header.Get("Seawall-Reason")) != want {
					t.Errorf("%s, %s, %s: want %s, got %s", c.name, target, ways[i/2].name, want, r)
				}
				if r.Status == http.StatusAccepted {
					stored = append(stored, data[:c.maxBody])
				}
			}
		}
		wantFetches(t, s, 0)
	}
	top.wantStored(t, stored)
}
