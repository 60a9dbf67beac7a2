package chaos

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

// callHeader carries a call's ID to the origin. A write has its ID as its body.
// The cache knows this name as a trace ID, so calls still share a copy.
const callHeader = "X-Correlation-Id"

// slotHeader tells the origin through which slot an order has come.
const slotHeader = "X-Slot"

// pagePrefix begins the body of each of the origin's answers.
const pagePrefix = "page-"

// An origin is the shop. The body of each answer is a name that no other has, by
// which the checker finds out whom the answer was made for. It ignores Idempotency-Key.
type origin struct {
	clock
	log                  journal[Arrival]
	pages, refusedWrites atomic.Int64

	refusing, cutting atomic.Bool // it answers 503, or hangs up
	refusingWrites    atomic.Bool // it answers 503 to writes alone
	slow              atomic.Bool // it takes slowAnswer, also for a probe
	misspelling       atomic.Bool // it parts the directives of Cache-Control with semicolons
	gate              atomic.Pointer[gate]
	// trapping has it make the next order although it is refusingWrites, and never answer that.
	trapping atomic.Bool
}

const slowAnswer = 1200 * ms

// A gate holds the orders that come through one slot.
type gate struct {
	slot     int
	waiting  context.Context // done once an order has come
	reached  func()
	released chan struct{}
}

// holdOrder waits, for a time at most, until the origin has an order that came through a slot.
// The origin answers such orders only after release.
func (o *origin) holdOrder(slot int, limit time.Duration) (release func()) {
	ctx, reached := context.WithTimeout(context.Background(), limit)
	g := &gate{slot, ctx, reached, make(chan struct{})}
	o.gate.Store(g)
	<-ctx.Done()
	return func() {
		o.gate.Store(nil)
		close(g.released)
	}
}

// wantsOrder returns the slot through which holdOrder is waiting for an order, if it is.
func (o *origin) wantsOrder() (slot int, ok bool) {
	if g := o.gate.Load(); g != nil && g.waiting.Err() == nil {
		return g.slot, true
	}
	return 0, false
}

func (o *origin) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	cut := o.cutting.Load() || err != nil
	a := Arrival{ID: r.Header.Get(callHeader), Path: r.URL.Path, At: o.now(), Served: !cut && !o.refusing.Load(), Page: fmt.Sprint(pagePrefix, o.pages.Add(1))}
	trapped := false
	switch section, _, _ := strings.Cut(a.Path[1:], "/"); section {
	case "sale", "club":
		a.Action, a.For = Shop, r.Header.Get("Seawall-Visitor")
		if a.ID == "" && r.Method != http.MethodOptions {
			a.ID = "stranger" // only the sidecar's probe may come without a name
		}
		if strings.HasSuffix(a.Path, "/pay") {
			a.Action = Pay
			w.Header().Set("Seawall-Session", "end")
		}
	case "api":
		a.Action = Spend
	case "search":
		a.Action = Search
	case "reserve":
		a.Action = Reserve
	case "orders":
		a.Action, a.ID, a.For = Write, string(body), customer(r)
		trapped = o.takeWrite(&a)
	case "catalog", "stock":
		a.Action, a.For = Browse, member(r)
	case "account", "my":
		a.Action, a.For = BrowsePersonal, member(r)
		o.markPersonal(w.Header(), a)
	}
	o.log.add(a)

	if trapped {
		<-r.Context().Done()
		return
	}
	if g := o.gate.Load(); g != nil && a.Action == Pay && r.Header.Get(slotHeader) == fmt.Sprint(g.slot) {
		g.reached()
		<-g.released
	}
	if o.slow.Load() {
		time.Sleep(slowAnswer)
	}
	switch {
	case cut:
		panic(http.ErrAbortHandler)
	case a.Declined:
		w.WriteHeader(http.StatusConflict)
		io.WriteString(w, a.Page)
	case !a.Served:
		w.WriteHeader(http.StatusServiceUnavailable)
	default:
		io.WriteString(w, a.Page)
	}
}

// takeWrite decides whether a write becomes an order, and reports whether its answer is kept back.
func (o *origin) takeWrite(a *Arrival) (trapped bool) {
	soldOut := strings.HasSuffix(a.ID, soldOutSuffix)
	switch {
	case !a.Served:
	case !soldOut && o.trapping.CompareAndSwap(true, false):
		return true
	case o.refusingWrites.Load():
		a.Served = false
	case soldOut:
		a.Served, a.Declined = false, true
	}
	if !a.Served {
		o.refusedWrites.Add(1)
	}
	return false
}

func member(r *http.Request) string {
	if cookie, err := r.Cookie("member"); err == nil {
		return cookie.Value
	}
	return ""
}

// markPersonal uses each of the ways in which an origin may keep a page to one
// member. /account uses none, and rests on the cookie joining the key.
func (o *origin) markPersonal(h http.Header, a Arrival) {
	switch a.Path {
	case "/my/private":
		h.Set("Cache-Control", "private, max-age=2")
		if o.misspelling.Load() {
			h.Set("Cache-Control", "s-maxage=2, private; no-store")
		}
	case "/my/vary":
		h.Set("Cache-Control", "max-age=2")
		h.Set("Vary", "Cookie")
	case "/my/cookie":
		h.Set("Cache-Control", "max-age=2")
		h.Set("Set-Cookie", "member="+a.For)
	}
}
