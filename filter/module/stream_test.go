package module

import (
	"bytes"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"seawall/filter"
	"seawall/internal/config"
	"seawall/internal/metrics"
	"seawall/internal/probe"
	"seawall/internal/services"
	"seawall/internal/web"
)

// A fakeStream stands in for Envoy, which cannot be made to hang up inside a chosen call, or to
// make one panic. It fails the test if it is used against Host's contract.
type fakeStream struct {
	t    testing.TB
	rand *rand.Rand
	// risk is the chance that a call panics, and that one which may destroy the stream does.
	risk float64

	header   [2]web.Header
	unsent   [2][][]byte // the pieces of each body that are still to be shown
	held     [2][]byte
	piece    []byte
	stream   *Stream
	mayWake  bool
	woken    atomic.Bool
	backedUp bool

	forwarded, responding, destroyed, panicked bool
	status                                     int
	got                                        []byte
	whole                                      bool // the client has its whole response
}

func (f *fakeStream) call() {
	if f.destroyed {
		f.t.Error("the host was called after Destroy")
	}
	if f.rand.Float64() < f.risk && !f.panicked {
		f.panicked = true
		panic("staged")
	}
}

func (f *fakeStream) destroy() {
	if f.stream != nil && !f.destroyed {
		f.destroyed = true
		f.stream.Destroy()
	}
	f.destroyed = true
}

func (f *fakeStream) mayDestroy() {
	if f.whole && f.rand.IntN(2) == 0 || f.rand.Float64() < f.risk {
		f.destroy()
	}
}

func (f *fakeStream) Keep(s *Stream)                { f.stream = s }
func (f *fakeStream) AllowWake()                    { f.mayWake = true }
func (f *fakeStream) Wake()                         { f.woken.Store(f.mayWake) }
func (f *fakeStream) Source() string                { f.call(); return "192.0.2.1:1234" }
func (f *fakeStream) Protocol() string              { f.call(); return "HTTP/2" }
func (f *fakeStream) Header(s Side) web.Header      { f.call(); return slices.Clone(f.header[s]) }
func (f *fakeStream) SetField(Side, web.Field)      { f.call() }
func (f *fakeStream) AddField(Side, web.Field)      { f.call() }
func (f *fakeStream) RemoveField(Side, string)      { f.call() }
func (f *fakeStream) AddToResponse(web.Header)      { f.call() }
func (f *fakeStream) Note(web.Field)                { f.call() }
func (f *fakeStream) ClearRoute()                   { f.call() }
func (f *fakeStream) DropHeldRequest()              { f.call(); f.held[Request] = nil }
func (f *fakeStream) ReplacePiece(piece []byte)     { f.call(); f.piece = slices.Clone(piece) }
func (f *fakeStream) BufferLimit() int64            { f.call(); return 1 << 20 }
func (f *fakeStream) SetBufferLimit(int64)          { f.call() }
func (f *fakeStream) BackedUp() bool                { f.call(); return f.backedUp }
func (f *fakeStream) Reset()                        { f.call(); f.destroy() }
func (f *fakeStream) EndConnection()                { f.call() }
func (f *fakeStream) Continue()                     { f.call(); f.forward(); f.mayDestroy() }
func (f *fakeStream) BodySize(s Side, h bool) int64 { return int64(len(f.AppendBody(nil, s, h))) }

func (f *fakeStream) AppendBody(to []byte, s Side, held bool) []byte {
	if f.call(); held {
		to = append(to, f.held[s]...)
	}
	return append(to, f.piece...)
}

func (f *fakeStream) Reply(resp *web.Response, _ string) {
	if f.call(); f.status != 0 {
		f.destroy()
		return
	}
	f.status, f.got, f.whole = resp.Status, slices.Clone(resp.Body), true
	f.mayDestroy()
}

func (f *fakeStream) Send(status int, _ web.Header, body []byte, end bool) {
	f.call()
	f.status, f.got, f.whole = status, body, end
	f.mayDestroy()
}

func (f *fakeStream) SendBody(piece []byte, end bool) {
	f.call()
	f.got, f.whole, f.backedUp = append(f.got, piece...), end, f.rand.IntN(3) == 0
	f.mayDestroy()
}

func (f *fakeStream) forward() {
	if f.status != 0 && !f.responding || f.header[Request].Get(":path") == probePath {
		f.t.Error("a request that is ours to answer was forwarded")
	}
	f.forwarded = true
}

// show shows the stream the next piece of a body.
func (f *fakeStream) show(side Side, event func(*Stream, bool) Action) {
	f.piece, f.unsent[side] = f.unsent[side][0], f.unsent[side][1:]
	end, action := len(f.unsent[side]) == 0, Pass
	if f.stream != nil {
		action = event(f.stream, end)
	}
	switch {
	case action == Hold:
		f.held[side] = append(f.held[side], f.piece...)
	case action == Pass && side == Request:
		f.forward()
	case action == Pass:
		f.status, f.got, f.held[side], f.whole = 200, slices.Concat(f.got, f.held[side], f.piece), nil, end
	}
	f.piece = nil
}

// step lets one thing happen to the stream.
func (f *fakeStream) step() {
	switch next := f.rand.IntN(4); {
	case f.whole || f.rand.Float64() < f.risk:
		f.destroy()
	case next == 0 && f.woken.Swap(false):
		f.stream.Woken()
	case next == 1 && f.backedUp:
		f.backedUp = false
		f.stream.CaughtUp()
	case next == 2 && len(f.unsent[Request]) > 0:
		f.show(Request, (*Stream).RequestBody)
	case next == 3 && f.responding:
		f.show(Response, (*Stream).ResponseBody)
	case next == 3 && f.forwarded:
		if f.responding = true; f.stream == nil || f.stream.ResponseHead(false) == Pass {
			f.status = 200
		}
	}
}

const probePath = "/.seawall/" + probe.Path

const testConfig = `
admin_token_file: token
limits: {per-ip: {key: ip, rate: 100000000/s}}
routes: [{match: {prefix: /cached}, limits: [per-ip], cache: {ttl: 1h}}, {limits: [per-ip]}]`

func startModule(t testing.TB) (*Module, *services.Services) {
	file, err := config.LoadWith("seawall.yaml", func(path string) ([]byte, error) {
		if path == "seawall.yaml" {
			return []byte(testConfig), nil
		}
		return []byte(strings.Repeat("secret", 8)), nil
	})
	if err != nil {
		t.Fatal(err)
	}
	log := slog.New(slog.DiscardHandler)
	all, err := services.Start(file, metrics.New(), log)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(all.Close)
	core := filter.New(all, func() probe.Replica { return probe.Replica{} })
	return New(Options{Filter: core, Budget: core.NewHoldBudget(), Edge: true}), all
}

// request returns a stream of a random kind, and the body that its client should get.
func request(t *testing.T, r *rand.Rand, all *services.Services) (f *fakeStream, want []byte) {
	page := bytes.Repeat([]byte("0123456789"), 1+r.IntN(2)*30_000)
	f = &fakeStream{t: t, rand: r, unsent: [2][][]byte{Response: slices.Collect(slices.Chunk(page, len(page)/3))}}
	f.header[Response] = web.Header{
		{Name: ":status", Value: "200"}, {Name: "content-length", Value: strconv.Itoa(len(page))}, {Name: "etag", Value: `"1"`},
	}
	method, path, header := "GET", "/cached/"+strconv.Itoa(len(page)), &f.header[Request]
	switch r.IntN(5) {
	case 0:
		method, path = "POST", "/upload"
	case 1: // Of the stages that want a body, the doctor's alone needs no Kafka.
		method, path, page = "POST", probePath, []byte(probe.Sample)
		header.Add(probe.Header, probe.Proof(all.Policy().File.ProbeSecrets(), time.Now()))
	case 2:
		header.Add("range", "bytes=2-7")
		page = page[2:8]
	}
	if method == "POST" {
		header.Add("content-length", "6")
		f.unsent[Request] = [][]byte{[]byte("ab"), []byte("cd"), []byte("ef")}
	}
	*header = append(web.Header{{Name: ":method", Value: method}, {Name: ":path", Value: path}, {Name: ":authority", Value: "shop"}}, *header...)
	return f, page
}

func TestHangUpsAndPanicsLeaveNothingBehind(t *testing.T) {
	var answered, refused int
	for seed := range uint64(300) {
		synctest.Test(t, func(t *testing.T) {
			m, all := startModule(t)
			r := rand.New(rand.NewPCG(seed, 0))
			var open []*fakeStream
			wants := map[*fakeStream][]byte{}
			for steps := 0; len(wants) < 12 || len(open) > 0; steps++ {
				if steps > 10_000 {
					t.Fatalf("seed %d: %d requests get no answer", seed, len(open))
				}
				if len(open) == 0 || len(wants) < 12 && r.IntN(4) == 0 {
					f, want := request(t, r, all)
					f.risk, wants[f], open = float64(seed%3)*0.02, want, append(open, f)
					if m.RequestHead(f, len(f.unsent[Request]) == 0) == Pass {
						f.forward()
					}
				} else {
					open[r.IntN(len(open))].step()
				}
				open = slices.DeleteFunc(open, func(f *fakeStream) bool { return f.destroyed })
				time.Sleep(time.Millisecond)
				synctest.Wait()
			}
			for f, want := range wants {
				switch {
				case f.panicked && f.status == 503:
					refused++
				case f.whole && bytes.Equal(f.got, want):
					answered++
				case f.whole || f.risk == 0:
					t.Errorf("seed %d: %v got %d with %d bytes, and not %d", seed, f.header[Request], f.status, len(f.got), len(want))
				}
			}
			if m.Streams() != 0 || m.waited.Load() != 0 || m.Budget.Bytes() != 0 || m.pacer.Bytes() != 0 || all.Held() != 0 {
				t.Errorf("seed %d leaves %d streams (%d that waited), %d held bytes, %d paced bytes and %d waiters",
					seed, m.Streams(), m.waited.Load(), m.Budget.Bytes(), m.pacer.Bytes(), all.Held())
			}
		})
	}
	if answered < 2000 || refused < 100 {
		t.Errorf("only %d requests were answered, and %d were refused after a panic", answered, refused)
	}
}

func TestAFieldThatWouldSplitAMessageIsNeverSent(t *testing.T) {
	m, _ := startModule(t)
	for _, value := range []string{"/\r\nset-cookie: a=b", "/\n", "/\x00"} {
		f := &fakeStream{t: t, rand: rand.New(rand.NewPCG(1, 0))}
		s := &Stream{module: m, host: f}
		s.run(func() {
			s.act(filter.Decision{Reply: &web.Response{Status: 303, Header: web.Header{{Name: "location", Value: value}}}})
		})
		if f.status != 503 {
			t.Errorf("a reply with %q has the status %d", value, f.status)
		}
	}
}

func TestAStandbyHoldsRequestsWithinTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		running, _ := startModule(t)
		m := New(Options{Filter: running.Filter, Budget: running.Budget, Standby: true})
		head := web.Header{{Name: ":method", Value: "GET"}, {Name: ":path", Value: "/"}, {Name: "cookie", Value: strings.Repeat("x", 60<<10)}}
		var held []*fakeStream
		for {
			f := &fakeStream{t: t, rand: rand.New(rand.NewPCG(1, 0)), header: [2]web.Header{Request: head}}
			if m.RequestHead(f, true) != Hold {
				break
			}
			if held = append(held, f); len(held) > 1000 {
				t.Fatal("the standby holds over 60 MB of heads")
			}
		}
		m.Serve()
		synctest.Wait()
		for _, f := range held {
			if f.stream.Woken(); !f.forwarded {
				t.Fatal("a request that was held is not forwarded")
			}
			f.destroy()
		}
		if len(held) < 100 || m.Budget.Bytes() != 0 {
			t.Errorf("%d requests were held, and %d bytes are left", len(held), m.Budget.Bytes())
		}
	})
}
