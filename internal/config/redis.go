package config

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Redis says where the state that replicas share is kept.
type Redis struct {
	URL RedisURL `yaml:"url"`
	// Addresses are more Sentinels or Cluster nodes to start from.
	Addresses            []Address `yaml:"addresses"`
	Cluster              bool      `yaml:"cluster"`
	SentinelMaster       string    `yaml:"sentinel_master"`
	PasswordFile         string    `yaml:"password_file"`
	SentinelUsername     string    `yaml:"sentinel_username"`
	SentinelPasswordFile string    `yaml:"sentinel_password_file"`
	ClientTLS
	Prefix string `yaml:"prefix"`
	// Timeout is how long a request waits for its limits.
	Timeout time.Duration `yaml:"timeout"`

	Password, SentinelPassword string
	TLS                        *tls.Config // nil unless the URL is rediss://

	source string // the path of the configuration file
}

// Endpoints returns the addresses to start from.
func (r *Redis) Endpoints() []string {
	all := []string{r.URL.Address}
	for _, a := range r.Addresses {
		all = append(all, a.Address)
	}
	return all
}

// Fingerprint changes with any setting that requires a new client. It does not change when a
// password file or a certificate is renewed.
func (r *Redis) Fingerprint() [sha256.Size]byte {
	if r == nil {
		return [sha256.Size]byte{}
	}
	plain := *r
	plain.TLS, plain.Password, plain.SentinelPassword, plain.source = nil, "", "", ""
	return sha256.Sum256(fmt.Appendf(nil, "%#v", plain))
}

// A RedisURL is redis://[user[:password]@]host[:port][/db], or rediss:// for TLS.
type RedisURL struct {
	Address            string
	Username, Password string
	DB                 int
	TLS                bool
}

func (r *RedisURL) parse(text string) error {
	invalid := secretError{errors.New("a URL such as redis://127.0.0.1:6379 or rediss://user@host:6380/0, without a query")}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "redis" && u.Scheme != "rediss" || u.Hostname() == "" || u.RawQuery != "" {
		return invalid
	}
	db, err := strconv.ParseUint(cmp.Or(strings.Trim(u.Path, "/"), "0"), 10, 16)
	if err != nil {
		return invalid
	}
	*r = RedisURL{
		Address: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "6379")), Username: u.User.Username(), DB: int(db), TLS: u.Scheme == "rediss",
	}
	r.Password, _ = u.User.Password()
	return nil
}

func (l *loader) checkRedis(key string, r *Redis) {
	if r == nil {
		return
	}
	l.require(r.URL.Address != "", key+".url", "missing; expected a URL such as redis://127.0.0.1:6379")
	l.require(!r.Cluster || r.SentinelMaster == "", key+".cluster", "expected either cluster or sentinel_master")
	l.require(!r.Cluster || r.URL.DB == 0, key+".url", "expected database 0, the only one that Cluster has")
	l.require(len(r.Addresses) == 0 || r.Cluster || r.SentinelMaster != "", key+".addresses",
		"expected cluster or sentinel_master beside it")
	l.defaultDuration(key+".timeout", &r.Timeout, 50*time.Millisecond)
	l.require(r.Timeout <= time.Second, key+".timeout", "expected at most 1s")
	r.Prefix = cmp.Or(r.Prefix, "seawall")
	l.checkName(key+".prefix", r.Prefix)
	l.require(r.SentinelUsername == "" || r.SentinelPasswordFile != "", key+".sentinel_username", "expected sentinel_password_file beside it")
	l.require(r.URL.TLS || r.ClientTLS == ClientTLS{}, key+".url", "expected rediss://, since there are settings for TLS")
	r.source = l.name
	l.readRedisSecrets(key, r)
}

func (l *loader) readRedisSecrets(key string, r *Redis) {
	r.Password = cmp.Or(l.readSecret(key+".password_file", r.PasswordFile), r.URL.Password)
	r.SentinelPassword = l.readSecret(key+".sentinel_password_file", r.SentinelPasswordFile)
	if r.URL.TLS {
		r.TLS = l.readClientTLS(key, r.ClientTLS)
	}
}
