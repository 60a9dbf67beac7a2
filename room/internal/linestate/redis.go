package linestate

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/redis/go-redis/v9"

	"seawall/internal/redisbatch"
)

// The script is these files in this order.
var (
	//go:embed sets.lua
	setsLua string
	//go:embed lanes.lua
	lanesLua string
	//go:embed rest.lua
	restLua string
	//go:embed tally.lua
	tallyLua string
	//go:embed addresses.lua
	addressesLua string
	//go:embed codelog.lua
	codeLogLua string
	//go:embed recover.lua
	recoverLua string
	//go:embed load.lua
	loadLua string
	//go:embed replicas.lua
	replicasLua string
	//go:embed tick.lua
	tickLua string
	//go:embed ops.lua
	opsLua string
	//go:embed join.lua
	joinLua string
	//go:embed apply.lua
	applyLua string
)

var lineScript = sync.OnceValue(func() *redisbatch.Script {
	return redisbatch.NewScript(setsLua + lanesLua + restLua + tallyLua + addressesLua + codeLogLua +
		recoverLua + loadLua + replicasLua + tickLua + opsLua + joinLua + applyLua)
})

// Redis is a Store for any number of replicas.
type Redis struct {
	client redis.Cmdable
	keys   []any // strings, in the order of sets.lua
}

// NewRedis returns the store of a room. Its keys share one Cluster slot, and
// carry the version of their format.
func NewRedis(client redis.Cmdable, prefix, room string) *Redis {
	return &Redis{client: client, keys: keysOf(prefix, room)}
}

// ArchiveKey returns the key of a room's archive, which a sweep removes together with the line.
func ArchiveKey(prefix, room string) string {
	keys := keysOf(prefix, room)
	return keys[len(keys)-1].(string)
}

func keysOf(prefix, room string) (keys []any) {
	for _, name := range []string{
		"state", "places", "answered", "standing", "stood", "marks", "leases", "feed", "forget", "replicas", "reported", "returned",
		"began", "addresses", "codes", "left", "waits", "archive",
	} {
		keys = append(keys, fmt.Sprintf("%s:v1:room:{%s}:%s", prefix, room, name))
	}
	return keys
}

// Server returns the address of the Cluster node that holds the line, or "" if Redis
// is no Cluster. It makes no round trip once the client has the Cluster's map of slots.
func (r *Redis) Server(ctx context.Context) (string, error) {
	cluster, ok := r.client.(*redis.ClusterClient)
	if !ok {
		return "", nil
	}
	master, err := cluster.MasterForKey(ctx, r.keys[0].(string))
	if err != nil {
		return "", err
	}
	return master.Options().Addr, nil
}

// Apply implements Store.
func (r *Redis) Apply(ctx context.Context, b *Batch) (*Result, error) {
	request := &Request{Store: r, Batch: b}
	ApplyAll(ctx, []*Request{request})
	return request.Result, request.Err
}

// A Request is one line's batch in a call of ApplyAll, which sets Result or Err.
type Request struct {
	Store Store
	Batch *Batch

	Result *Result
	Err    error
}

// ApplyAll applies the batches of several lines. Those in Redis must have one client,
// and share one pipeline. An error that Redis gives for one line affects no other.
func ApplyAll(ctx context.Context, requests []*Request) {
	var (
		shared    *Redis
		pipelined []*Request
		calls     []*redisbatch.Call
	)
	for _, request := range requests {
		r, inRedis := request.Store.(*Redis)
		if !inRedis {
			request.Result, request.Err = request.Store.Apply(ctx, request.Batch)
			continue
		}
		input, err := json.Marshal(request.Batch)
		if err != nil {
			request.Err = fmt.Errorf("encode a batch: %w", err)
			continue
		}
		shared, pipelined = r, append(pipelined, request)
		calls = append(calls, &redisbatch.Call{Keys: r.keys, Input: input})
	}
	if shared == nil {
		return
	}
	lineScript().Run(ctx, shared.client, calls)
	for i, request := range pipelined {
		request.Result, request.Err = decode(calls[i].Reply)
	}
}

func decode(reply *redis.Cmd) (*Result, error) {
	text, err := reply.Text()
	if err != nil {
		return nil, err
	}
	result := new(Result)
	if err := json.Unmarshal([]byte(text), result); err != nil {
		return nil, fmt.Errorf("decode the line's state: %w", err)
	}
	return result, nil
}
