package limiter

import (
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"seawall/internal/redisbatch"
)

var (
	//go:embed take.lua
	takeLua string
	//go:embed heartbeat.lua
	heartbeatLua string
)

// The flags of a charge, and the size of its answer, as take.lua has them.
const (
	flagFirst, flagSpent, flagShadow = 1, 2, 4
	answerBytes                      = 1 + 2*8
)

// A verdict is what take.lua did with a charge.
type verdict byte

const (
	_       verdict = iota // it would have fitted, but another charge of its request did not
	over                   // it did not fit
	charged                // its tokens were taken

	// The script did not answer.
	notMade // Redis refused the call, or could not be reached
	inDoubt // the call may have run
)

func (v verdict) answered() bool { return v <= charged }

// callTimeout is how long the worker waits for Redis. Requests give up sooner.
const callTimeout = time.Second

// A digest names a bucket in Redis. No text of a client's reaches a key, so it
// can neither name a slot nor run into another's.
type digest [17]byte

func digestOf(c *Charge) digest {
	text := append(append(append(make([]byte, 0, 128), c.Rule.Name...), 0), c.Key...)
	sum := sha256.Sum256(text)
	return digest(sum[:])
}

// A store is the buckets in Redis. Only the worker calls it.
type store struct {
	client redis.UniversalClient
	prefix string
	// sharded says that the keys of one script must share a slot. That is so in a Cluster, and
	// behind the proxy of some managed services, which shows only when it refuses a script.
	sharded         atomic.Bool
	clock           fleetClock
	takeScript      *redisbatch.Script
	heartbeatScript *redis.Script
}

func newStore(client redis.UniversalClient, prefix string) *store {
	_, cluster := client.(*redis.ClusterClient)
	take := redisbatch.NewScript(takeLua)
	take.NoRetry = true // a second run would charge twice
	s := &store{client: client, prefix: prefix + ":v1:limit:", takeScript: take, heartbeatScript: redis.NewScript(heartbeatLua)}
	s.sharded.Store(cluster)
	return s
}

// key spreads the buckets over 256 slots: enough to load a Cluster evenly, and
// few enough that a busy batch has several buckets in each.
func (s *store) key(d digest) []byte {
	key := append(append(make([]byte, 0, len(s.prefix)+27), s.prefix...), '{')
	key = append(hex.AppendEncode(key, d[:1]), '}', ':')
	return base64.RawURLEncoding.AppendEncode(key, d[1:])
}

// A call is one run of take.lua.
type call struct {
	redisbatch.Call
	ops     []*op
	index   map[digest]int // each bucket's place in Keys, from 1
	request int            // the number of the request that the last op belongs to
}

func (s *store) add(c *call, op *op, request int) {
	if c.index[op.digest] == 0 {
		c.Keys = append(c.Keys, string(s.key(op.digest)))
		c.index[op.digest] = len(c.Keys)
	}
	var flags byte
	if request != c.request {
		flags |= flagFirst
	}
	if op.spent {
		flags |= flagSpent
	}
	if op.rule.Shadow {
		flags |= flagShadow
	}
	c.ops, c.request = append(c.ops, op), request
	c.Input = binary.LittleEndian.AppendUint16(append(c.Input, flags), uint16(c.index[op.digest]))
	for _, n := range [...]float64{op.cost, op.rule.Burst, op.rule.Rate / 1e6, float64(op.rule.Window.Microseconds())} {
		c.Input = appendNumber(c.Input, n)
	}
}

func appendNumber(b []byte, n float64) []byte {
	return binary.LittleEndian.AppendUint64(b, math.Float64bits(n))
}

// take answers the ops in one round trip, and dates their buckets at now. After an error, each
// op's verdict says whether it was made.
func (s *store) take(ops []op, now instant) error {
	err := s.run(ops, now)
	if err != nil && strings.Contains(err.Error(), "CROSSSLOT") && !s.sharded.Swap(true) {
		err = s.run(ops, now) // there was one call, and it did not run
	}
	return err
}

func (s *store) run(ops []op, now instant) (err error) {
	calls, request, sharded, atLeast := map[byte]*call{}, 0, s.sharded.Load(), s.clock.atLeast(time.Now())
	var pipeline []*redisbatch.Call
	for i := range ops {
		op, slot := &ops[i], byte(0)
		if sharded {
			slot = op.digest[0]
		}
		if op.first {
			request++
		}
		if calls[slot] == nil {
			calls[slot] = &call{index: map[digest]int{}, Call: redisbatch.Call{Input: appendNumber(make([]byte, 0, 128), atLeast)}}
			pipeline = append(pipeline, &calls[slot].Call)
		}
		s.add(calls[slot], op, request)
	}

	ctx, cancel := redisbatch.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	s.takeScript.Run(ctx, s.client, pipeline)
	var latest float64
	for _, c := range calls {
		micros, failure := c.read(now)
		if failure != nil {
			c.fail(failure)
		}
		latest, err = max(latest, micros), cmp.Or(err, failure)
	}
	if latest > 0 {
		s.clock.observe(time.Now(), atLeast, latest)
	}
	return err
}

// read answers the call's ops, and returns the time by which the script went.
func (c *call) read(now instant) (micros float64, err error) {
	text, err := c.Reply.Text()
	if err != nil {
		return 0, err
	}
	if len(text) != len(c.ops)*answerBytes+8 {
		return 0, fmt.Errorf("%d charges got %d bytes of answers", len(c.ops), len(text))
	}
	reply := []byte(text)
	number := func(at int) float64 { return math.Float64frombits(binary.LittleEndian.Uint64(reply[at:])) }
	for _, op := range c.ops {
		op.verdict = verdict(reply[0])
		op.bucket = bucket{tokens: number(1), at: now, full: now + time.Duration(number(9))*time.Microsecond}
		reply = reply[answerBytes:]
	}
	return number(0), nil
}

func (c *call) fail(err error) {
	outcome := inDoubt
	_, refused := errors.AsType[redis.Error](err)
	if network, ok := errors.AsType[*net.OpError](err); refused || ok && network.Op == "dial" {
		outcome = notMade
	}
	for _, op := range c.ops {
		op.verdict = outcome
	}
}

// countReplicas records that a replica is alive, and returns how many are. A Redis that is
// full gives both a count and an error.
func (s *store) countReplicas(replica string) (int64, error) {
	ctx, cancel := redisbatch.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	reply, err := s.heartbeatScript.Run(ctx, s.client, []string{s.prefix + "replicas"}, replica).Slice()
	if err != nil {
		return 0, err
	}
	if len(reply) != 2 {
		return 0, fmt.Errorf("a heartbeat got %d answers", len(reply))
	}
	count, _ := reply[0].(int64)
	if refusal, _ := reply[1].(string); refusal != "" {
		return count, errors.New(refusal)
	}
	return count, nil
}

// leave removes a replica from the count. It ignores a failure, since a replica that
// sends no heartbeat is dropped within seconds anyway.
func (s *store) leave(replica string) {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	s.client.ZRem(ctx, s.prefix+"replicas", replica)
}
