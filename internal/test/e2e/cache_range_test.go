package e2e

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"seawall/internal/test/rig"
)

const (
	smallVideo = 300_000
	largeVideo = 3 << 20
	maxEntry   = 1 << 20
)

var modified = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// onBothEnvoys runs a test against the newest and the oldest Envoy.
func onBothEnvoys(t *testing.T, opts rig.Options, test func(*testing.T, *rig.Stack)) {
	t.Parallel()
	for _, envoy := range []string{"envoy", "envoy-oldest"} {
		t.Run(envoy, func(t *testing.T) {
			opts := opts
			if opts.Envoy = envoy; envoy == "envoy-oldest" {
				opts.EnvoyFlags = append([]string{"--envoy-version", "1.36"}, opts.EnvoyFlags...)
			}
			test(t, rig.Start(t, opts))
		})
	}
}

// A videoOrigin serves /SIZE/anything, and counts the bytes that it is asked for.
type videoOrigin struct {
	ignoresRange bool
	sent         atomic.Int64
}

var video = noise(largeVideo)

func (o *videoOrigin) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	size, _ := strconv.Atoi(strings.Split(r.URL.Path, "/")[1])
	if o.ignoresRange {
		r.Header.Del("Range")
	}
	setHeader(w, `ETag: "v1"`, "Content-Type: video/mp4")
	http.ServeContent(w, r, "", modified, bytes.NewReader(video[:size]))
	length, _ := strconv.ParseInt(w.Header().Get("Content-Length"), 10, 64)
	o.sent.Add(length)
}

// A rangeCase is a request's header lines, and the bytes that answer it.
type rangeCase struct {
	lines       []string
	status      int
	first, last int
}

func rangeCases(size int) []rangeCase {
	asking := func(spec string, more ...string) []string { return append(more, "Range: bytes="+spec) }
	return []rangeCase{
		{asking("0-1"), 206, 0, 1},
		{asking("0-"), 206, 0, size - 1},
		{asking("100000-200000"), 206, 100_000, 200_000},
		{asking("70000-"), 206, 70_000, size - 1},
		{asking(fmt.Sprint(size-5, "-", size+5)), 206, size - 5, size - 1},
		{asking("-500"), 206, size - 500, size - 1},
		{asking("-9999999"), 206, 0, size - 1},
		{asking("5-9", `If-Range: "v1"`), 206, 5, 9},
		{asking("5-9", "If-Range: "+modified.Format(http.TimeFormat)), 206, 5, 9},
		{asking("5-9", `If-Range: "v0"`), 200, 0, size - 1},
		{asking(fmt.Sprint(size, "-")), 416, 0, 0},
	}
}

func (c rangeCase) check(t *testing.T, r *rig.Response, size int) {
	t.Helper()
	switch c.status {
	case 416:
		r.Want(416, fmt.Sprintf("Content-Range: bytes */%d", size))
		return
	case 206:
		r.Want(206, fmt.Sprintf("Content-Range: bytes %d-%d/%d", c.first, c.last, size))
	}
	r.Want(c.status, "Content-Type: video/mp4")
	if c.first == 0 { // Apple's player begins so. A later range may be streamed, without a length.
		r.Want(c.status, fmt.Sprint("Content-Length: ", c.last+1))
	}
	if r.Body != string(video[c.first:c.last+1]) {
		t.Fatalf("%q of %d bytes: the body is wrong", c.lines, size)
	}
}

func TestRangeOnAMiss(t *testing.T) {
	onBothEnvoys(t, rig.Options{Config: "routes: [{cache: {ttl: 5m}}]"}, func(t *testing.T, s *rig.Stack) {
		for _, origin := range []*videoOrigin{{}, {ignoresRange: true}} {
			s.Origin.Handle(origin.ServeHTTP)
			for _, size := range []int{smallVideo, maxEntry, largeVideo} {
				for i, c := range rangeCases(size) {
					target, before := fmt.Sprintf("/%d/%d-%v", size, i, origin.ignoresRange), s.Origin.Count()
					for range 3 {
						c.check(t, s.Get(target, c.lines...), size)
					}
					if fetches := s.Origin.Count() - before; size == smallVideo && fetches != 1 {
						t.Errorf("%s %q: the origin had %d requests, want 1", target, c.lines, fetches)
					}
				}
			}
		}
	})
}

func TestAWidenedRangeNeverReachesTheClient(t *testing.T) {
	const size = 2_000_000 // storable, and more than Envoy buffers
	s := start(t, "cache: {max_entry: 4MiB}\nroutes: [{cache: {ttl: 5m}}]", new(videoOrigin).ServeHTTP)
	s.Get(fmt.Sprintf("/%d/same", size), "Range: bytes=100-199", `If-None-Match: "v1"`).Want(304)
	beyond := rangeCases(size)[10]
	beyond.check(t, s.Get(fmt.Sprintf("/%d/beyond", size), beyond.lines...), size)
}

func TestStampedeOfRanges(t *testing.T) {
	onBothEnvoys(t, rig.Options{Config: "routes: [{cache: {ttl: 5m}}]"}, func(t *testing.T, s *rig.Stack) {
		for _, size := range []int{smallVideo, largeVideo} {
			origin := new(videoOrigin)
			handler, release := held(origin.ServeHTTP)
			s.Origin.Handle(handler)
			target, before, cases := fmt.Sprintf("/%d/crowd", size), s.Origin.Count(), rangeCases(smallVideo)
			cases = []rangeCase{cases[0], cases[2], cases[7], rangeCases(size)[5]}

			leader := s.Begin("GET", target, "", cases[0].lines...)
			awaitFetches(t, s, before+1)
			answers := rig.Crowd(40, func(i int) *rig.Response { return s.Get(target, cases[i%4].lines...) })
			s.AwaitMetric(waiters, 40)
			release()
			cases[0].check(t, leader.Await(), size)
			for i, r := range answers() {
				cases[i%4].check(t, r, size)
			}

			if size == smallVideo {
				wantHit(t, s.Get(target).WantBody(string(video[:size])).Want(200, "Content-Range:", "Accept-Ranges: bytes"))
				wantFetches(t, s, before+1)
			} else if sent, asked := origin.sent.Load(), int64(10*(2+100_001+5+500)); sent > asked+maxEntry {
				t.Errorf("the origin sent %d bytes for ranges of %d", sent, asked)
			}
		}
	})
}

// Whatever is cut from a response must not reach the connection's next one.
func TestConnectionIsReusedAfterACutRange(t *testing.T) {
	onBothEnvoys(t, rig.Options{Config: "routes: [{cache: {ttl: 5m}}]", Handler: new(videoOrigin).ServeHTTP}, func(t *testing.T, s *rig.Stack) {
		for _, http2 := range []bool{false, true} {
			transport := &http.Transport{Protocols: new(http.Protocols), MaxConnsPerHost: 1}
			transport.Protocols.SetHTTP1(!http2)
			transport.Protocols.SetUnencryptedHTTP2(http2)
			defer transport.CloseIdleConnections()
			for i, size := range []int{smallVideo, largeVideo, largeVideo, smallVideo} {
				last := []int{9, 9, largeVideo - 2, smallVideo - 1}[i] // the third is too long to buffer
				req, _ := http.NewRequestWithContext(t.Context(), "GET", fmt.Sprintf("http://%s/%d/%d-%v", s.Address, size, i, http2), nil)
				req.Header.Set("Range", fmt.Sprint("bytes=7-", last))
				resp, err := transport.RoundTrip(req)
				rig.Must(t, err)
				// Over HTTP/2 Envoy's buffer is smaller, and the first body that overflows it is asked for again.
				if http2 && resp.StatusCode == http.StatusTemporaryRedirect {
					resp.Body.Close()
					resp, err = transport.RoundTrip(req)
					rig.Must(t, err)
				}
				body, err := io.ReadAll(resp.Body)
				rig.Must(t, err)
				if resp.Body.Close(); resp.StatusCode != 206 || !bytes.Equal(body, video[7:last+1]) {
					t.Fatalf("%s: got %d with %d bytes", req.URL, resp.StatusCode, len(body))
				}
			}
		}
	})
}

func TestRangeOfABodyOfUnknownLength(t *testing.T) {
	chunked := func(w http.ResponseWriter, r *http.Request) {
		size, _ := strconv.Atoi(r.URL.Path[1:])
		setHeader(w, "Content-Type: video/mp4")
		w.Write(video[:size])
	}
	onBothEnvoys(t, rig.Options{Config: "routes: [{cache: {ttl: 5m}}]", Handler: chunked}, func(t *testing.T, s *rig.Stack) {
		for range 2 {
			rangeCases(smallVideo)[0].check(t, s.Get(fmt.Sprint("/", smallVideo), "Range: bytes=0-1"), smallVideo)
		}
		wantFetches(t, s, 1)
		// Nobody knows its length before its end, so it comes as the origin sent it.
		s.Get(fmt.Sprint("/", largeVideo), "Range: bytes=0-1").WantBody(string(video))
	})
}

func TestOriginsThatMishandleAWiderRange(t *testing.T) {
	s := start(t, "routes: [{cache: {ttl: 5m}}]", func(w http.ResponseWriter, r *http.Request) {
		var first, last int
		_, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-%d", &first, &last)
		if r.URL.Path == "/strict" && last >= smallVideo {
			w.WriteHeader(http.StatusRequestedRangeNotSatisfiable)
			return
		}
		r.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", first, min(last, first+999)))
		setHeader(w, "Content-Type: video/mp4")
		http.ServeContent(w, r, "", modified, bytes.NewReader(video[:smallVideo]))
	})
	for _, target := range []string{"/strict", "/capped"} {
		c := rangeCase{[]string{"Range: bytes=5000-5009"}, 206, 5000, 5009}
		s.Get(target, c.lines...).Want(307, "Location: "+target)
		c.check(t, s.Get(target, c.lines...), smallVideo)
	}
}

// smallBuffer gives Envoy the buffer that Envoy Gateway does.
func smallBuffer(t *testing.T) rig.Options {
	return rig.Options{Config: "routes: [{cache: {ttl: 5m}}]", EditEnvoy: edit(t, smallBufferEdit...)}
}

func TestConditionalStampedeBehindASmallBuffer(t *testing.T) {
	onBothEnvoys(t, smallBuffer(t), func(t *testing.T, s *rig.Stack) {
		handler, release := held(new(videoOrigin).ServeHTTP)
		s.Origin.Handle(handler)
		answers := rig.Crowd(20, func(int) *rig.Response { return s.Get("/900000/page", `If-None-Match: "v1"`) })
		s.AwaitMetric(waiters, 19)
		release()
		whole := 0
		for _, r := range answers() {
			if r.Status != 304 {
				r.WantBody(string(video[:900_000]))
				whole++
			}
		}
		if whole > 1 || s.Origin.Count() > 2 {
			t.Errorf("%d clients got the whole body, and the origin had %d requests", whole, s.Origin.Count())
		}
	})
}

func TestRangesBehindASmallBuffer(t *testing.T) {
	onBothEnvoys(t, smallBuffer(t), func(t *testing.T, s *rig.Stack) {
		// A body that Envoy happens to read in one go does not overflow its buffer, so the
		// origin sends half of this one and stalls.
		s.Origin.Handle(func(w http.ResponseWriter, r *http.Request) {
			whole := httptest.NewRecorder()
			new(videoOrigin).ServeHTTP(whole, r)
			maps.Copy(w.Header(), whole.Header())
			w.WriteHeader(whole.Code)
			_, _ = w.Write(whole.Body.Next(450_000))
			<-r.Context().Done()
		})
		c := rangeCase{[]string{"Range: bytes=899990-899999"}, 206, 899_990, 899_999}
		if first := s.Get("/900000/first", c.lines...); first.Status != 307 {
			t.Fatalf("a range beyond the buffer got %d, want 307", first.Status)
		}
		s.Origin.Handle(new(videoOrigin).ServeHTTP)
		c.check(t, s.Get("/900000/first", c.lines...), 900_000)

		// The cache now knows the buffer, and needs no second request.
		for i, c := range rangeCases(smallVideo)[1:10] {
			target := fmt.Sprintf("/%d/%d", smallVideo, i)
			c.check(t, s.Get(target, c.lines...), smallVideo)
			rig.Eventually(t, "the body is stored", func() bool { return s.Get(target, "Cache-Control: only-if-cached").Status == 200 })
		}
	})
}
