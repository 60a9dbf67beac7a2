package rig

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"seawall/internal/app/proc"
	"seawall/internal/config"
	"seawall/internal/services/redisconn"
)

const redisPassword = "correct horse"

// A Redis is one real server.
type Redis struct {
	*redis.Client
	Process *proc.Process
	Address config.Address

	t         testing.TB
	conf, rdb string // the paths of its files
}

// A Deployment is one or more servers, and the way to configure Seawall for them.
type Deployment struct {
	// Config is the redis section, and Files are those that it names.
	Config string
	Files  map[string]string
	// Servers hold the data. Sentinels are not among them.
	Servers []*Redis

	sentinels []*Redis
	t         testing.TB
	dir       string
	secure    *tls.Config
}

// StartRedis runs a plain server until the test ends.
func StartRedis(t testing.TB) *Deployment {
	d := &Deployment{t: t, dir: t.TempDir()}
	d.Servers = []*Redis{d.start("")}
	d.Config = fmt.Sprintf("redis: {url: 'redis://%s'}\n", d.Servers[0].Address)
	return d
}

// StartSentinel runs a master, its replica and three Sentinels, all of which ask
// for TLS, a client's certificate and a password.
func StartSentinel(t testing.TB) *Deployment {
	d := newSecureDeployment(t)
	master := d.start("")
	host, port, _ := net.SplitHostPort(master.Address.Address)
	d.Servers = []*Redis{master, d.start(fmt.Sprintf("replicaof %s %s", host, port))}
	d.AwaitReplica(d.Servers[1])

	for range 3 {
		d.sentinels = append(d.sentinels, d.start(fmt.Sprintf(`sentinel announce-ip 127.0.0.1
sentinel monitor shop %s %s 2
sentinel auth-pass shop %q
sentinel down-after-milliseconds shop 1000
sentinel failover-timeout shop 3000`, host, port, redisPassword), "--sentinel"))
	}
	for _, s := range d.sentinels {
		Eventually(t, "the Sentinels have met", func() bool {
			return strings.Contains(s.Info(t.Context(), "sentinel").Val(), "slaves=1,sentinels=3")
		})
	}
	d.configure(d.sentinels, "sentinel_master: shop, sentinel_password_file: redis.password")
	return d
}

// StartCluster runs three masters with a replica each, as secure as StartSentinel's.
func StartCluster(t testing.TB) *Deployment {
	d, ctx := newSecureDeployment(t), t.Context()
	var firstBus string
	for i := range 6 {
		_, bus, _ := net.SplitHostPort(FreeAddress(t).Address)
		node := d.start(fmt.Sprintf(`cluster-enabled yes
tls-cluster yes
cluster-port %s
cluster-config-file nodes-%d.conf
cluster-announce-ip 127.0.0.1
cluster-node-timeout 1500`, bus, i))
		d.Servers = append(d.Servers, node)
		if i == 0 {
			firstBus = bus
		}
		if i < 3 {
			Must(t, node.ClusterAddSlotsRange(ctx, i*16384/3, (i+1)*16384/3-1).Err())
			Must(t, node.Do(ctx, "cluster", "set-config-epoch", i+1).Err())
		}
		host, port, _ := net.SplitHostPort(d.Servers[0].Address.Address)
		Must(t, node.Do(ctx, "cluster", "meet", host, port, firstBus).Err())
	}
	for i, replica := range d.Servers[3:] {
		master := d.Servers[i].ClusterMyID(ctx).Val()
		Eventually(t, "a replica knows its master", func() bool { return replica.ClusterReplicate(ctx, master).Err() == nil })
	}
	for i, node := range d.Servers {
		if i >= 3 {
			d.AwaitReplica(node)
		}
		Eventually(t, "the cluster is whole", func() bool {
			return strings.Contains(node.ClusterInfo(ctx).Val(), "cluster_state:ok") && strings.Count(node.ClusterNodes(ctx).Val(), "slave") == 3
		})
	}
	d.configure(d.Servers, "cluster: true")
	return d
}

// Dial returns the client that Seawall makes from Config.
func (d *Deployment) Dial() redis.UniversalClient {
	d.t.Helper()
	path := filepath.Join(d.dir, "seawall.yaml")
	WriteFile(d.t, path, d.Config)
	file, err := config.Load(path)
	Must(d.t, err)
	client := redisconn.Dial(file.Redis)
	d.t.Cleanup(func() { _ = client.Close() })
	return client
}

// AwaitFailover waits until every master takes writes.
func (d *Deployment) AwaitFailover() {
	client := d.Dial()
	Eventually(d.t, "a replica has been promoted", func() bool {
		for _, key := range []string{"a", "b", "c"} { // one for each third of a Cluster
			if client.Set(d.t.Context(), key, "", time.Millisecond).Err() != nil {
				return false
			}
		}
		return true
	})
}

// AwaitStandbyMissed waits until every Sentinel takes the master's replica for dead.
func (d *Deployment) AwaitStandbyMissed() {
	for _, s := range d.sentinels {
		Eventually(d.t, "a Sentinel misses the standby", func() bool {
			return strings.Contains(fmt.Sprint(s.Do(d.t.Context(), "sentinel", "replicas", "shop").Val()), "s_down")
		})
	}
}

// Holder returns the running master that has keys. It asks until there is one,
// since a Sentinel cuts every connection to the server that it promotes.
func (d *Deployment) Holder() *Redis {
	d.t.Helper()
	holder := -1
	Eventually(d.t, "a master has keys", func() bool {
		holder = slices.IndexFunc(d.Servers, func(s *Redis) bool {
			ctx, cancel := context.WithTimeout(d.t.Context(), time.Second)
			defer cancel()
			return s.DBSize(ctx).Val() > 0 && strings.Contains(s.Info(ctx, "replication").Val(), "role:master")
		})
		return holder >= 0
	})
	return d.Servers[holder]
}

func newSecureDeployment(t testing.TB) *Deployment {
	cert := NewCertificate(t)
	d := &Deployment{
		t: t, dir: t.TempDir(),
		Files:  map[string]string{"redis.crt": cert.PEM, "redis.key": cert.KeyPEM, "redis.password": redisPassword + "\r\n"},
		secure: cert.TLS,
	}
	for name, text := range d.Files {
		WriteFile(t, filepath.Join(d.dir, name), text)
	}
	return d
}

func (d *Deployment) configure(seeds []*Redis, settings string) {
	d.Config = fmt.Sprintf("redis: {url: 'rediss://%s', addresses: ['%s', '%s'], %s,\n"+
		"  password_file: redis.password, ca_file: redis.crt, cert_file: redis.crt, key_file: redis.key}\n",
		seeds[0].Address, seeds[1].Address, seeds[2].Address, settings)
}

func (d *Deployment) start(settings string, args ...string) *Redis {
	r := &Redis{t: d.t, Address: FreeAddress(d.t)}
	_, port, _ := net.SplitHostPort(r.Address.Address)
	opts := &redis.Options{Addr: r.Address.Address, TLSConfig: d.secure, MaxRetries: -1, DialerRetries: 1, ContextTimeoutEnabled: true}
	conf := fmt.Sprintf("bind 127.0.0.1\ndir %q\nport %s\n", d.dir, port)
	if len(args) == 0 {
		conf += fmt.Sprintf("save \"\"\ndbfilename %s.rdb\nrepl-diskless-sync-delay 0\n", port)
	}
	if d.secure != nil {
		opts.Password = redisPassword
		conf += fmt.Sprintf("port 0\ntls-port %s\ntls-replication yes\ntls-cert-file redis.crt\ntls-key-file redis.key\n"+
			"tls-ca-cert-file redis.crt\nrequirepass %q\nmasterauth %[2]q\n", port, redisPassword)
	}
	r.conf, r.rdb = filepath.Join(d.dir, port+".conf"), filepath.Join(d.dir, port+".rdb")
	WriteFile(d.t, r.conf, conf+settings+"\n")
	r.Start(args...)
	r.Client = redis.NewClient(opts)
	d.t.Cleanup(func() { _ = r.Close() })
	return r
}

// Start runs the server, again if it has been killed.
func (r *Redis) Start(args ...string) {
	r.t.Helper()
	var err error
	r.Process, err = proc.Start(r.t.Context(), exec.Command(Tool(r.t, "redis-server"), append([]string{r.conf}, args...)...), r.Address)
	Must(r.t, err)
	r.t.Cleanup(r.Process.Kill)
}

// Snapshot returns an RDB file of the data as they are now.
func (r *Redis) Snapshot() []byte {
	r.t.Helper()
	Must(r.t, r.Save(r.t.Context()).Err())
	snapshot, err := os.ReadFile(r.rdb)
	Must(r.t, err)
	return snapshot
}

// StartFrom runs a server that has been killed, with the data of a snapshot, or with none.
func (r *Redis) StartFrom(snapshot []byte, args ...string) {
	r.t.Helper()
	Must(r.t, os.RemoveAll(r.rdb))
	if snapshot != nil {
		WriteFile(r.t, r.rdb, string(snapshot))
	}
	r.Start(args...)
}

// AwaitReplica waits until a replica is in step with its master.
func (d *Deployment) AwaitReplica(replica *Redis) {
	Eventually(d.t, "a replica has its master's data", func() bool {
		return strings.Contains(replica.Info(d.t.Context(), "replication").Val(), "master_link_status:up")
	})
}
