package limiter

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"time"

	"github.com/redis/go-redis/v9"
)

var (
	//go:embed take.lua
	takeLua string
	//go:embed beat.lua
	beatLua string
)

// The flags of a charge, and the form of its answer, as take.lua has them.
const (
	flagFirst, flagShadow       = 1, 2
	verdictOver, verdictCharged = 1, 2
	answerBytes                 = 1 + 2*8
)

// A digest names a bucket in Redis. No text of a client's reaches a key, so it
// can neither name a slot nor run into another's.
type digest [17]byte

func digestOf(c *Charge) digest {
	text := append(append(append(make([]byte, 0, 128), c.Rule.Name...), 0), c.Key...)
	sum := sha256.Sum256(text)
	return digest(sum[:])
}

// A store is the buckets in Redis.
type store struct {
	client           redis.UniversalClient
	prefix           string
	cluster          bool
	taker, heartbeat *redis.Script
}

func newStore(client redis.UniversalClient, prefix string) *store {
	_, cluster := client.(*redis.ClusterClient)
	return &store{client, prefix + ":v1:limit:", cluster, redis.NewScript(takeLua), redis.NewScript(beatLua)}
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
	ops     []*op
	keys    []any
	index   map[digest]int
	input   []byte
	request int // the one that the last op was of
	command *redis.Cmd
}

func (s *store) add(c *call, op *op, request int) {
	if c.index[op.digest] == 0 {
		c.keys = append(c.keys, string(s.key(op.digest)))
		c.index[op.digest] = len(c.keys)
	}
	var flags byte
	if request != c.request {
		flags |= flagFirst
	}
	if op.rule.Shadow {
		flags |= flagShadow
	}
	c.ops, c.request = append(c.ops, op), request
	c.input = binary.LittleEndian.AppendUint16(append(c.input, flags), uint16(c.index[op.digest]))
	for _, n := range [...]float64{op.cost, op.rule.Burst, op.rule.Rate / 1e6, float64(op.rule.Window.Microseconds())} {
		c.input = binary.LittleEndian.AppendUint64(c.input, math.Float64bits(n))
	}
}

// take answers the ops in one round trip, and dates their buckets at now.
func (s *store) take(ops []op, now instant) error {
	calls, request := map[byte]*call{}, 0
	for i := range ops {
		op, slot := &ops[i], byte(0)
		if s.cluster {
			slot = op.digest[0]
		}
		if op.first {
			request++
		}
		if calls[slot] == nil {
			calls[slot] = &call{index: map[digest]int{}}
		}
		s.add(calls[slot], op, request)
	}

	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	// A pipeline does not fall back on EVAL by itself.
	s.send(ctx, calls, "evalsha", s.taker.Hash())
	s.send(ctx, calls, "eval", takeLua)
	for _, c := range calls {
		if err := c.read(now); err != nil {
			return err
		}
	}
	return nil
}

// once keeps a Cluster client from sending a command again whose reply was lost.
type once struct{ *redis.Cmd }

func (once) NoRetry() bool { return true }

// send runs the calls that have not run. Each keeps its own error.
func (s *store) send(ctx context.Context, calls map[byte]*call, verb, script string) {
	var pipe redis.Pipeliner
	for _, c := range calls {
		if c.command != nil && !redis.HasErrorPrefix(c.command.Err(), "NOSCRIPT") {
			continue
		}
		if pipe == nil {
			pipe = s.client.Pipeline()
		}
		args := append(make([]any, 0, len(c.keys)+4), verb, script, len(c.keys))
		c.command = redis.NewCmd(ctx, append(append(args, c.keys...), c.input)...)
		c.command.SetFirstKeyPos(3)
		_ = pipe.Process(ctx, once{c.command})
	}
	if pipe != nil {
		_, _ = pipe.Exec(ctx)
	}
}

func (c *call) read(now instant) error {
	text, err := c.command.Text()
	if err != nil {
		return err
	}
	if len(text) != len(c.ops)*answerBytes {
		return fmt.Errorf("%d charges got %d bytes of answers", len(c.ops), len(text))
	}
	reply := []byte(text)
	number := func(at int) float64 { return math.Float64frombits(binary.LittleEndian.Uint64(reply[at:])) }
	for _, op := range c.ops {
		op.over, op.charged = reply[0] == verdictOver, reply[0] == verdictCharged
		op.bucket = bucket{tokens: number(1), at: now, full: now + time.Duration(number(9))*time.Microsecond}
		reply = reply[answerBytes:]
	}
	return nil
}

// beat says that a replica is alive, and returns how many are.
func (s *store) beat(replica string) (int64, error) {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	return s.heartbeat.Run(ctx, s.client, []string{s.prefix + "replicas"}, replica).Int64()
}

// leave does its best. A replica that stays silent is dropped soon anyway.
func (s *store) leave(replica string) {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	s.client.ZRem(ctx, s.prefix+"replicas", replica)
}
