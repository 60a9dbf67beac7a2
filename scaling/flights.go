package scaling

import (
	"container/list"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// lastingAfter is the age from which a request in flight needs a pod of its own accord.
	// Shorter ones are left to the request rate and the activation threshold.
	lastingAfter = time.Second
	// maxFlights bounds the requests that a replica follows at once, since each keeps a stream
	// from the proxy open. Plain requests may take half. One is enough to keep a pod.
	maxFlights = 1000
	// plainFlightsPerRound bounds what following costs a busy workload, whose rate of requests
	// keeps its pods anyway.
	plainFlightsPerRound = 50
)

// flights are the requests that a replica follows until their responses end.
type flights struct {
	plain atomic.Int64 // those that have asked since the last round

	mu      sync.Mutex // guards the fields below
	began   list.List  // of time.Time, the oldest first
	stopped bool
}

// A RequestKind says how much there is to gain by following a request.
type RequestKind int

// The kinds of request.
const (
	Plain      RequestKind = iota
	Stream                 // one that is made to last, such as a WebSocket
	SmallWrite             // such as an order; it is plain unless Rules.SpareWrites is set
)

// Follow counts a request as in flight until done is called. done is nil if the request is not
// to be followed.
func (w *Workload) Follow(kind RequestKind) (done func()) {
	if kind == SmallWrite && w.rules.Load().SpareWrites {
		return nil
	}
	f, most := &w.flights, maxFlights
	if kind != Stream {
		if most /= 2; f.plain.Load() >= plainFlightsPerRound {
			return nil
		}
		f.plain.Add(1)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.stopped || f.began.Len() >= most {
		return nil
	}
	flight := f.began.PushBack(time.Now())
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if !f.stopped {
			f.began.Remove(flight)
		}
	}
}

// lasting returns how many requests have been in flight for lastingAfter. Each round calls it
// once, which also renews the allowance for plain requests.
func (f *flights) lasting(now time.Time) (count int) {
	f.plain.Store(0)
	f.mu.Lock()
	defer f.mu.Unlock()
	for e := f.began.Front(); e != nil && now.Sub(e.Value.(time.Time)) >= lastingAfter; e = e.Next() {
		count++
	}
	return count
}

// stop freezes the count. The proxy goes on with these requests after the replica has let go of
// them, so its last report must still have them.
func (f *flights) stop() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stopped = true
}
