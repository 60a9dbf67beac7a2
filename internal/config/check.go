package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"seawall/internal/keyring"
)

const (
	defaultMaxBackoff = time.Minute
)

// check fills in the defaults, and reports the mistakes that involve more than one value.
func (l *loader) check() {
	l.checkListen()
	l.GRPCTLS = l.readServerTLS("listen.tls", l.Listen.TLS)
	l.checkCache()
	l.Keys = l.readKeys("keys_file", l.KeysFile, keyring.ParseOwn)
	l.checkAdmins()
	l.checkRedis("redis", l.Redis)
	l.require(l.Redis == nil || l.StateDir == "", "state_dir", "expected either state_dir or redis")
	if l.StateDir != "" {
		l.StateDir = l.resolvePath(l.StateDir)
	} else if l.Redis == nil {
		l.StateDir, l.StateDirIsDefault = defaultStateDir(l.name), true
	}
	l.checkKafka()
	l.checkIdentity()
	l.checkRLS()
	for _, name := range sortedKeys(l.Limits) {
		l.checkLimit(name, l.Limits[name])
	}
	for _, name := range sortedKeys(l.Workloads) {
		l.checkWorkload(name, l.Workloads[name])
	}
	l.require(len(l.Rooms) <= MaxRooms, "rooms", "expected at most %d rooms, but found %d", MaxRooms, len(l.Rooms))
	for _, name := range sortedKeys(l.Rooms) {
		l.checkRoom(name, l.Rooms[name])
	}
	for _, name := range sortedKeys(l.RoomTemplates) {
		l.checkTemplate(name, l.RoomTemplates[name])
	}
	for _, topic := range sortedKeys(l.Drains) {
		l.checkDrain(topic, l.Drains[topic])
	}
	l.checkRoutes()
	l.checkBuffers()
}

func (l *loader) checkListen() {
	listen := &l.Listen
	listen.GRPC = cmp.Or(listen.GRPC, Address{"tcp", "127.0.0.1:9002"})
	listen.Admin = cmp.Or(listen.Admin, Address{"tcp", "127.0.0.1:9003"})
	listen.Drain = cmp.Or(listen.Drain, Address{"tcp", "127.0.0.1:9005"})
	for _, a := range []*Address{&listen.GRPC, &listen.Admin, &listen.Scaler, &listen.Drain} {
		if a.Network == "unix" {
			a.Address = l.resolvePath(a.Address)
		}
	}
	l.require(listen.GRPC != listen.Admin || strings.HasSuffix(listen.Admin.Address, ":0"),
		"listen.admin", "expected an address other than that of listen.grpc")
	l.require(listen.Scaler != listen.GRPC && listen.Scaler != listen.Admin || strings.HasSuffix(listen.Scaler.Address, ":0"),
		"listen.scaler", "expected an address other than those of listen.grpc and listen.admin")
}

// IsName reports whether text can go into headers, cookies, URLs, file names and metric labels as it is.
func IsName(text string) bool {
	return 0 < len(text) && len(text) <= 63 && text[0] != '_' && text[0] != '-' &&
		!strings.ContainsFunc(text, func(r rune) bool { return !isNameCharacter(r) })
}

func isNameCharacter(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '_' || r == '-'
}

func (l *loader) checkName(key, name string) {
	l.require(IsName(name), key,
		"expected a name of up to 63 letters, digits, - and _, which begins with a letter or digit")
}

func (l *loader) checkLimit(name string, limit *Limit) {
	key := join("limits", name)
	l.checkName(key, name)
	l.require(limit.Key.Kind != "", key+".key", `missing; expected ip, token, account, global or "header:NAME"`)
	l.require(limit.Key.Kind != ByAccount || l.given("identity"), key+".key",
		"expected identity at the top of the file, to say who is logged in")
	l.checkBucketSpec(key, &limit.BucketSpec)
	l.require(!limit.Local || limit.WithoutRedis == "", key+".without_redis", "expected either local or without_redis")
	if b := limit.Backoff; b != nil {
		l.require(limit.Key.Kind != ByGlobal, key+".backoff",
			"expected no backoff on a global limit, where one client would lock out all")
		l.defaultDuration(key+".backoff.max", &b.Max, defaultMaxBackoff)
		l.require(b.Max >= time.Second, key+".backoff.max", "expected at least 1s")
	}

	for _, tier := range sortedKeys(limit.Tiers) {
		l.checkName(join(key+".tiers", tier), tier)
		l.checkBucketSpec(join(key+".tiers", tier), limit.Tiers[tier])
	}
	if len(limit.Tiers) > 0 || limit.APIKeysFile != "" {
		l.require(limit.Key.Kind == ByHeader, key+".key", `expected "header:NAME", since the limit has tiers`)
		l.require(len(limit.Tiers) > 0, key+".tiers", "missing; expected the tiers that api_keys_file names")
		l.require(limit.APIKeysFile != "", key+".api_keys_file", "missing; expected the file that gives each key its tier")
		l.readAPIKeys(key+".api_keys_file", limit)
	}
}

func (l *loader) checkBucketSpec(key string, b *BucketSpec) {
	l.require(b.Rate.Count > 0, key+".rate", "missing; expected a rate such as 20/s")
	b.Burst = cmp.Or(b.Burst, Count(b.Rate.Count))
}

// defaultDuration fills in a duration that was left out, and refuses a zero.
func (l *loader) defaultDuration(key string, d *time.Duration, fallback time.Duration) {
	l.require(*d > 0 || !l.given(key), key, "expected a duration above 0")
	*d = cmp.Or(*d, fallback)
}

func sortedKeys[V any](m map[string]V) []string {
	return slices.Sorted(maps.Keys(m))
}
