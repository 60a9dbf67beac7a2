// Package config reads and checks the configuration file.
package config

import (
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"strings"
	"time"

	"seawall/internal/keyring"
)

// A File is a configuration that has passed every check, with its defaults
// filled in and the files that it names read.
type File struct {
	Listen         Listen               `yaml:"listen"`
	KeysFile       string               `yaml:"keys_file"`
	AdminTokenFile string               `yaml:"admin_token_file"`
	Admins         map[string]*Admin    `yaml:"admins"`
	Redis          *Redis               `yaml:"redis"`
	Kafka          *Kafka               `yaml:"kafka"`
	StateDir       string               `yaml:"state_dir"`
	Cache          Cache                `yaml:"cache"`
	RLS            *RLS                 `yaml:"rls"`
	ExtAuthz       ExtAuthz             `yaml:"ext_authz"`
	CORS           CORS                 `yaml:"cors"`
	Cookie         Cookie               `yaml:"cookie"`
	Identity       *Identity            `yaml:"identity"`
	Limits         map[string]*Limit    `yaml:"limits"`
	Rooms          map[string]*Room     `yaml:"rooms"`
	RoomTemplates  map[string]*Room     `yaml:"room_templates"`
	Workloads      map[string]*Workload `yaml:"workloads"`
	Drains         map[string]*Drain    `yaml:"drains"`
	Routes         []*Route             `yaml:"routes"`

	Keys       keyring.Set // from KeysFile
	AdminToken string      // from AdminTokenFile
	Operators  []Admin     // Admins, and the holder of AdminToken
	GRPCTLS    *tls.Config // from Listen.TLS, or nil
	// Digest is the same for files that differ only in spelling, comments, and what
	// is particular to one machine.
	Digest string
	// StateDirIsDefault says that the file names neither state_dir nor redis.
	StateDirIsDefault bool
	// Warnings describe settings that are allowed, but are probably mistakes.
	Warnings []Mistake
}

// Listen says where the sidecar listens.
type Listen struct {
	GRPC  Address `yaml:"grpc"`
	Admin Address `yaml:"admin"`
	// Scaler, if set, serves KEDA and health checks, and nothing else.
	Scaler Address `yaml:"scaler"`
	// Drain is the admin port of extproc drain.
	Drain Address `yaml:"drain"`
	// TLS applies only to the GRPC listener.
	TLS ServerTLS `yaml:"tls"`
}

// ExtAuthz supplies what the ext_authz protocol does not tell the sidecar.
type ExtAuthz struct {
	// ClientHeader is where Envoy writes the address of a client that is behind a proxy.
	ClientHeader HeaderName `yaml:"client_header"`
}

// CORS names the origins whose scripts may read the answers that we make.
type CORS struct {
	Origins []Origin `yaml:"origins"`
}

// A Limit is a family of token buckets.
type Limit struct {
	Key LimitKey `yaml:"key"`
	BucketSpec
	Shadow       bool                   `yaml:"shadow"`
	Local        bool                   `yaml:"local"`
	WithoutRedis WithoutRedis           `yaml:"without_redis"`
	Exempt       []CIDR                 `yaml:"exempt"`
	Backoff      *Backoff               `yaml:"backoff"`
	Tiers        map[string]*BucketSpec `yaml:"tiers"`
	APIKeysFile  string                 `yaml:"api_keys_file"`

	APIKeys map[[sha256.Size]byte]string // the tier of each hashed key in APIKeysFile
}

// WithoutRedis says what a limit does while Redis does not answer.
type WithoutRedis string

// The choices. The first is the default.
const (
	Share  WithoutRedis = "share"
	Refuse WithoutRedis = "refuse"
)

func (w *WithoutRedis) parse(text string) error {
	*w = WithoutRedis(strings.ToLower(text))
	if *w != Share && *w != Refuse {
		return errors.New("share or refuse")
	}
	return nil
}

// A BucketSpec is the rate and size of a bucket.
type BucketSpec struct {
	Rate  Rate  `yaml:"rate"`
	Burst Count `yaml:"burst"`
}

// Backoff lengthens the wait of a client that ignores Retry-After.
type Backoff struct {
	Max time.Duration `yaml:"max"`
}

// CookiePrefix begins the name of every cookie that Seawall names itself.
const CookiePrefix = "seawall_"

// OwnPrefix is the path under which Seawall answers for itself.
const OwnPrefix = "/.seawall"

// LongestHold returns the longest time for which a request may be kept waiting.
func (f *File) LongestHold() time.Duration {
	var longest time.Duration
	for _, r := range f.Routes {
		var wait time.Duration
		if r.Cache != nil {
			wait = r.Cache.MaxWait
		}
		if w := f.Workloads[r.Workload]; w != nil {
			wait += w.Hold
		}
		if r.Buffer != nil {
			wait = max(wait, f.Kafka.Timeout, r.Buffer.LongestWait())
		}
		longest = max(longest, wait)
	}
	return longest
}

// MemoryBudget returns the bytes that the cache and the buffer may hold together.
func (f *File) MemoryBudget() int64 {
	if f.Kafka == nil {
		return int64(f.Cache.Memory)
	}
	return int64(f.Cache.Memory + f.Kafka.Memory)
}

// FailsClosed reports whether requests must be refused while the sidecar is down, because
// forwarding them would skip a room, or send the origin a write that should be buffered.
func (f *File) FailsClosed() bool {
	for _, r := range f.Routes {
		if r.HasRoom() || r.Buffer != nil {
			return true
		}
	}
	return false
}

// JobsForExtProc names the settings that need to see a body or a response.
func (f *File) JobsForExtProc() (jobs []string) {
	for _, r := range f.Routes {
		if r.Cache != nil {
			jobs = append(jobs, "cache on the route "+r.Name)
		}
		if r.Buffer != nil {
			jobs = append(jobs, "buffer on the route "+r.Name)
		}
		if r.EndsSession != (EndsSession{}) {
			jobs = append(jobs, "ends_session on the route "+r.Name)
		}
		if r.ReportsStock.Name != "" {
			jobs = append(jobs, "reports_stock on the route "+r.Name)
		}
	}
	return jobs
}
