package redisconn

import (
	"context"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"

	"seawall/internal/config"
)

// probeSlots is how many slots CheckSetup asks for. It is enough that no shard has them all.
const probeSlots = 16

// advice says what to change for each error that no retry will cure. KEY stands for the
// section of the file.
var advice = []struct{ sign, change string }{
	{"MOVED ", "it is a node of a Cluster; set KEY.cluster to true"},
	{"cluster support disabled", "it is not a Cluster; set KEY.cluster to false"},
	{"SELECT is not allowed", "it has only database 0; take the database out of KEY.url"},
	{"NOPERM", "its ACL is too narrow; allow the user what the manual's ACL lists"},
	{"NOAUTH", "it asks for a password; set KEY.password_file, or KEY.sentinel_password_file for a Sentinel"},
	{"WRONGPASS", "it refuses the login; check the user in KEY.url, and the password files"},
}

// CheckSetup runs an empty script in a few slots, to find out whether the file's section named
// key suits its server. If not, fault says what to change. Any other failure is in err.
func CheckSetup(ctx context.Context, key string, c *config.Redis, client redis.UniversalClient) (fault, err error) {
	_, err = client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for slot := range probeSlots {
			pipe.Eval(ctx, "return 0", []string{fmt.Sprintf("%s:v1:probe:{%d}", c.Prefix, slot)})
		}
		return nil
	})
	if err == nil {
		return nil, nil
	}
	for _, a := range advice {
		if strings.Contains(err.Error(), a.sign) {
			return fmt.Errorf("the Redis at %s cannot be used: %s (%w)", c.URL.Address, strings.ReplaceAll(a.change, "KEY", key), err), nil
		}
	}
	return nil, err
}
