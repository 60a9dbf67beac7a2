package rig

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"
)

// StartShardedRedis runs that many Cluster masters, and gives the first as a plain server.
// With one shard it acts as a managed service's proxy does: it takes any key, and refuses a
// script whose keys lie in two slots. With more, it redirects the keys of the others.
func StartShardedRedis(t testing.TB, shards int) *Deployment {
	d, ctx := &Deployment{t: t, dir: t.TempDir()}, t.Context()
	var firstBus string
	for i := range shards {
		_, bus, _ := net.SplitHostPort(FreeAddress(t).Address)
		node := d.start(fmt.Sprintf("cluster-enabled yes\ncluster-port %s\ncluster-config-file nodes-%d.conf\ncluster-announce-ip 127.0.0.1", bus, i))
		d.Servers = append(d.Servers, node)
		Must(t, node.ClusterAddSlotsRange(ctx, i*16384/shards, (i+1)*16384/shards-1).Err())
		if i == 0 {
			firstBus = bus
			continue
		}
		host, port, _ := net.SplitHostPort(d.Servers[0].Address.Address)
		Must(t, node.Do(ctx, "cluster", "meet", host, port, firstBus).Err())
	}
	for _, node := range d.Servers {
		Eventually(t, "the cluster is whole", func() bool { return strings.Contains(node.ClusterInfo(ctx).Val(), "cluster_state:ok") })
	}
	d.Config = fmt.Sprintf("redis: {url: 'redis://%s'}\n", d.Servers[0].Address)
	return d
}

// StartLoneSentinel runs a plain master named shop, and one Sentinel that has more settings.
// It returns the Sentinel's address too, and leaves Config to the caller.
func StartLoneSentinel(t testing.TB, settings string) (d *Deployment, sentinel string) {
	d = StartRedis(t)
	host, port, _ := net.SplitHostPort(d.Servers[0].Address.Address)
	return d, d.start(fmt.Sprintf("sentinel monitor shop %s %s 1\n%s", host, port, settings), "--sentinel").Address.Address
}

// StartTLSRedis runs one server that asks for TLS, a client's certificate and a password.
func StartTLSRedis(t testing.TB) *Deployment {
	d := newSecureDeployment(t)
	d.Servers = []*Redis{d.start("")}
	d.Config = fmt.Sprintf("redis: {url: 'rediss://%s', password_file: redis.password, ca_file: redis.crt, cert_file: redis.crt, key_file: redis.key}\n",
		d.Servers[0].Address)
	return d
}

// Dir returns the folder of the servers' files, in which Dial reads those of Config too.
func (d *Deployment) Dir() string { return d.dir }

// Distance makes Config reach the first server through a proxy, which delays all bytes by
// latency in each direction.
func (d *Deployment) Distance(latency time.Duration) {
	direct := d.Servers[0].Address.Address
	d.Config = strings.Replace(d.Config, direct, Client{t: d.t, Address: direct}.OverSlowLink(latency).Address, 1)
}
