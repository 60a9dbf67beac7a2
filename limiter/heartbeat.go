package limiter

import (
	"slices"
	"time"
)

const (
	// heartbeatEvery is how often the replicas are counted, and a Redis that is down is tried.
	heartbeatEvery = 500 * time.Millisecond
	// slowHeartbeatsToClose is how many heartbeats in a row close the breaker if they
	// are only just in time.
	slowHeartbeatsToClose = 60
)

// heartbeat is what one heartbeat leaves for the next. Only the worker uses it.
type heartbeat struct {
	replica string
	// counts are the last few counts of replicas. After a loss of data, the first
	// replica to report counts only itself, so the greatest count is the one used.
	counts [4]int64
	sent   int
	// inTime counts the heartbeats in a row that met the timeout while the breaker was open.
	inTime int
	// failing says that the last call ended in an error, and was not merely late.
	failing bool
	// probes test the slots of the batch that opened the breaker. In a Cluster,
	// their shard may be lost, slow or full while the heartbeat's own is well.
	probes []op
}

// probesFor returns a charge in the slot of each op, to a bucket that no client uses.
// It must be a write, since a shard that refuses writes still answers reads.
func probesFor(ops []op) []op {
	rule, probes := &Rule{Rate: 1e6, Burst: 1e6}, make([]op, len(ops))
	for i := range ops {
		probes[i] = op{digest: digest{ops[i].digest[0]}, rule: rule, cost: 1}
	}
	return probes
}

// sendHeartbeat counts the replicas, and closes the breaker if Redis has recovered.
//
// A request waits out the round trip before its own, so each must take under
// half of the timeout, or the breaker would open again at once. A slower Redis
// may still serve a quiet replica, and is given another try now and then.
func (l *Limiter) sendHeartbeat() {
	h, began := &l.heartbeat, time.Now()
	count, err := l.store.countReplicas(h.replica)
	counted := time.Now()
	if count > 0 { // a full Redis gives both a count and an error
		h.counts[h.sent%len(h.counts)] = count
		h.sent++
		l.replicas.Store(slices.Max(h.counts[:]))
	}
	if err == nil && len(h.probes) > 0 {
		err = l.store.take(h.probes, 0)
	}
	countTook, probesTook := counted.Sub(began), time.Since(counted)
	if err == nil && l.breaker.Down() {
		_, err = l.send(nil) // so that the first request finds the debts paid
	}
	if err != nil {
		l.fail(err)
		return
	}
	h.failing = false
	if l.ledger.size.Load() > 0 {
		l.wake()
	}

	if l.breaker.Down() && countTook < l.timeout {
		h.inTime++
	} else {
		h.inTime = 0
	}
	if max(countTook, probesTook) < l.timeout/2 || h.inTime >= slowHeartbeatsToClose {
		h.probes, h.inTime = nil, 0
		l.breaker.Reset()
	}
}
