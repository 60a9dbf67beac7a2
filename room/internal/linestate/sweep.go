package linestate

import (
	"context"
	_ "embed"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"seawall/internal/loop"
	"seawall/internal/redisbatch"
)

//go:embed sweep.lua
var sweepLua string

// StoredRooms returns the names of the rooms that have a line under a prefix.
func StoredRooms(ctx context.Context, client redis.Cmdable, prefix string, log *slog.Logger) ([]string, error) {
	head, tail, _ := strings.Cut(keysOf(prefix, "\n")[0].(string), "\n")
	pattern := regexp.MustCompile(`[\\*?\[\]]`).ReplaceAllString(head, `\$0`) + "*" + tail
	var (
		mu    sync.Mutex // guards names, since a Cluster's nodes are scanned side by side
		names []string
	)
	scan := func(ctx context.Context, node redis.Cmdable) error {
		for cursor := uint64(0); ; {
			keys, next, err := node.Scan(ctx, cursor, pattern, pageSize).Result()
			for i, key := range keys {
				keys[i] = key[len(head) : len(key)-len(tail)]
			}
			mu.Lock()
			names = append(names, keys...)
			mu.Unlock()
			if cursor = next; cursor == 0 || err != nil {
				return err
			}
		}
	}
	var err error
	if cluster, ok := client.(*redis.ClusterClient); ok {
		err = cluster.ForEachMaster(ctx, func(ctx context.Context, node *redis.Client) (err error) {
			defer loop.Catch(log, &err)
			return scan(ctx, node)
		})
	} else {
		err = scan(ctx, client)
	}
	return names, err
}

// Sweep frees what a line holds if no replica serves it, and reports whether nothing
// is left that would be worth sweeping again soon. now is as in Batch.Now.
func (r *Redis) Sweep(ctx context.Context, now int64) (done bool, err error) {
	script, input := redisbatch.NewScript(setsLua+sweepLua), []byte("{}")
	if now != 0 {
		input = fmt.Appendf(nil, `{"now": %d}`, now)
	}
	for {
		call := &redisbatch.Call{Keys: r.keys, Input: input}
		script.Run(ctx, r.client, []*redisbatch.Call{call})
		if next, err := call.Reply.Text(); next != "more" {
			return next == "done", err
		}
	}
}
