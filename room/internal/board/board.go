// Package board keeps in Redis what the replicas share about all of their rooms: which rooms have been made at
// run time, which have changed lately, and how far each replica has got in putting those changes in force.
//
// Every change has a number, and a replica reads those after its cursor. So one script twice a
// second stands in for a batch for each of any number of idle rooms.
//
// Times are milliseconds since 1970, on Redis's clock.
package board

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"

	"github.com/redis/go-redis/v9"

	"seawall/internal/redisbatch"
)

//go:embed board.lua
var source string

var script = redisbatch.NewScript(source)

// PageSize is the most changes that one exchange reads, and the most that it should send.
const PageSize = 500

// An Entry is the latest word on a room that was made at run time. Of two for one room, the later wins.
type Entry struct {
	Room    string `json:"room"`
	Changed int64  `json:"changed"`
	// Definition is empty for a room that has been deleted. The board does not read it.
	Definition string `json:"definition"`
}

// A Post is what a replica sends.
type Post struct {
	Replica string `json:"replica"`
	Leaving bool   `json:"leaving,omitempty"`
	// ID and Cursor are those of the last Reply.
	ID     int64 `json:"id"`
	Cursor int64 `json:"cursor"`
	// Enforced is the number up to which the replica has put every change in force.
	Enforced int64 `json:"enforced"`

	// News names the rooms whose lines have changed.
	News    []string `json:"news,omitempty"`
	Entries []Entry  `json:"entries,omitempty"`
	// Forget removes these entries, unless they have been replaced.
	Forget []Entry `json:"forget,omitempty"`
	// Vouches says that the replica knew the list before the board got this ID, and has now sent all of it.
	Vouches bool `json:"vouches,omitempty"`
}

// A Reply answers a Post.
type Reply struct {
	// ID changes whenever Redis may have lost some of the board. Numbers then begin again.
	ID  int64 `json:"id"`
	Now int64 `json:"now"`
	// Age is the time since the board got its ID, and Vouched says that some replica has vouched for it since.
	Age     int64 `json:"age"`
	Vouched bool  `json:"vouched"`

	// News names the rooms that have changed after the Post's cursor, and up to Cursor. More follow while
	// that is below Last. Entries are those of the same rooms.
	News    []string `json:"news"`
	Entries []Entry  `json:"entries"`
	Cursor  int64    `json:"cursor"`
	Last    int64    `json:"last"`

	// Enforced has the Post.Enforced of each running replica.
	Enforced []int64 `json:"enforced"`
	// Silent is the number that have stopped posting within the last minute, without Leaving.
	Silent int `json:"silent"`
}

// Redis is the board of one installation.
type Redis struct {
	client redis.Cmdable
	keys   []any
}

// NewRedis returns the board under a prefix. Its keys share one Cluster slot, and carry the version of their format.
func NewRedis(client redis.Cmdable, prefix string) *Redis {
	r := &Redis{client: client}
	for _, name := range []string{"meta", "news", "list", "replicas"} {
		r.keys = append(r.keys, fmt.Sprintf("%s:v1:{board}:%s", prefix, name))
	}
	return r
}

// Exchange sends a Post, which may safely be repeated.
func (r *Redis) Exchange(ctx context.Context, p *Post) (*Reply, error) {
	input, _ := json.Marshal(p) // strings and numbers cannot fail
	call := &redisbatch.Call{Keys: r.keys, Input: input}
	script.Run(ctx, r.client, []*redisbatch.Call{call})
	text, err := call.Reply.Text()
	if err != nil {
		return nil, err
	}
	reply := new(Reply)
	if err := json.Unmarshal([]byte(text), reply); err != nil {
		return nil, fmt.Errorf("decode the board: %w", err)
	}
	return reply, nil
}
