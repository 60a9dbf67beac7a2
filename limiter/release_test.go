package limiter

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"testing"
	"time"

	"seawall/internal/test/rig"
)

// Version 1 keeps two doubles: a bucket's tokens and their time, or a window's use and its end.
func TestBucketsOfVersion1KeepTheirLevel(t *testing.T) {
	t.Parallel()
	c, now := newFleet(t, rig.StartRedis(t), time.Second), time.Now()
	bucket, window := &Rule{Name: "bucket", Rate: daily, Burst: 30}, &Rule{Name: "window", Window: time.Hour, Burst: 30}
	for name, stored := range map[string][2]float64{
		"bucket": {7, float64(now.UnixMicro())}, "window": {-23, float64(now.Add(30 * time.Minute).UnixMicro())},
	} {
		sum := sha256.Sum256([]byte(name + "\x00client"))
		key := fmt.Sprintf("test:v1:limit:{%x}:%s", sum[:1], base64.RawURLEncoding.EncodeToString(sum[1:17]))
		rig.Must(t, c.redis.Servers[0].Set(t.Context(), key, appendNumber(appendNumber(nil, stored[0]), stored[1]), time.Hour).Err())
	}
	c.wantAdmits(7, charge("client", bucket))
	c.wantAdmits(7, charge("client", window))
}
