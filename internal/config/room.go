package config

import (
	"cmp"
	"time"

	"seawall/internal/keyring"
)

const (
	defaultSession    = 10 * time.Minute
	defaultCallWindow = 3 * time.Minute
	defaultMaxWaiting = 5_000_000

	// defaultJoins is per address and minute. It is high, since a mobile carrier may put many
	// visitors behind one address.
	defaultJoins = 1000
)

// A Room admits the holders of its tokens. With a capacity or a rate, it also
// runs the line that issues them.
type Room struct {
	Cookie CookieName `yaml:"cookie"`
	Verify *Verify    `yaml:"verify"`
	Exempt []CIDR     `yaml:"exempt"`

	Capacity     Count         `yaml:"capacity"`
	Rate         Rate          `yaml:"rate"`
	Session      time.Duration `yaml:"session"`
	MaxSession   time.Duration `yaml:"max_session"`
	CallWindow   time.Duration `yaml:"call_window"`
	OpensAt      time.Time     `yaml:"opens_at"`
	ClosesAt     time.Time     `yaml:"closes_at"`
	MaxWaiting   Count         `yaml:"max_waiting"`
	JoinsPerIP   BucketSpec    `yaml:"joins_per_ip"`
	RequireLogin bool          `yaml:"require_login"`
	Observe      bool          `yaml:"observe"`
	Workload     string        `yaml:"workload"`
	Page         Page          `yaml:"page"`

	PlacesPerIP Count            `yaml:"places_per_ip"`
	Challenge   *Challenge       `yaml:"challenge"`
	Lanes       map[string]*Lane `yaml:"lanes"`
	CodesOnly   bool             `yaml:"codes_only"`
}

// HasLine reports whether the room issues tokens of its own.
func (r *Room) HasLine() bool { return r.Capacity > 0 || r.Rate.Count > 0 }

// Verify names an outside party whose tokens are accepted.
type Verify struct {
	JWKSFile string `yaml:"jwks_file"`
	JWKSURL  URL    `yaml:"jwks_url"`
	Issuer   string `yaml:"issuer"`
	Audience string `yaml:"audience"`

	Keys keyring.Set // from JWKSFile
}

// Identity names the party whose bearer tokens say who is logged in.
type Identity struct {
	Verify
	Cookie   CookieName `yaml:"cookie"`
	LoginURL URL        `yaml:"login_url"`
}

// Cookie holds what is common to the cookies that we set.
type Cookie struct {
	Domain Host `yaml:"domain"`
	// Secure says that visitors always come by HTTPS, whatever a request shows.
	Secure bool `yaml:"secure"`
}

func (l *loader) checkRoom(name string, room *Room) {
	key := join("rooms", name)
	l.checkName(key, name)
	room.Cookie = cmp.Or(room.Cookie, CookieName(CookiePrefix+name))
	if room.Verify != nil {
		room.Verify.Audience = cmp.Or(room.Verify.Audience, name)
		l.checkVerify(key+".verify", room.Verify)
	}
	if l.given(key+".capacity") || l.given(key+".rate") {
		l.checkLine(key, RoomFolder(name), room)
		return
	}
	for _, setting := range []string{
		"session", "call_window", "opens_at", "max_waiting", "joins_per_ip", "require_login", "observe", "page", "workload",
		"max_session", "closes_at", "places_per_ip", "challenge", "lanes", "codes_only",
	} {
		l.require(!l.given(join(key, setting)), join(key, setting),
			"expected a capacity or a rate beside it, since only those give the room a line")
	}
	l.require(room.Verify != nil || l.given("keys_file"), key,
		"expected keys_file at the top of the file, or verify here, to check this room's tokens")
}

// checkLine checks the settings of a room with a line. folder is where the edge serves its logo.
func (l *loader) checkLine(key, folder string, room *Room) {
	l.require(room.Capacity <= MaxCapacity, key+".capacity", "expected at most %d", MaxCapacity)
	l.defaultDuration(key+".session", &room.Session, defaultSession)
	l.require(time.Second <= room.Session && room.Session <= 24*time.Hour, key+".session", "expected from 1s to 24h")
	l.defaultDuration(key+".call_window", &room.CallWindow, defaultCallWindow)
	l.require(time.Second <= room.CallWindow && room.CallWindow <= time.Hour, key+".call_window", "expected from 1s to 1h")
	room.MaxWaiting = cmp.Or(room.MaxWaiting, defaultMaxWaiting)
	l.require(room.MaxWaiting <= MaxCapacity, key+".max_waiting", "expected at most %d", MaxCapacity)
	if !l.given(key + ".joins_per_ip") {
		room.JoinsPerIP.Rate = Rate{defaultJoins, time.Minute}
	}
	l.checkBucketSpec(key+".joins_per_ip", &room.JoinsPerIP)
	l.require(!room.RequireLogin || l.given("identity"), key+".require_login",
		"expected identity at the top of the file, to say who is logged in")
	if w := l.checkWorkloadName(key+".workload", room.Workload); w != nil {
		l.require(w.PerPod.Visitors > 0, key+".workload",
			"expected a workload with per_pod.visitors, to turn this room's visitors into pods")
	}
	l.checkFairness(key, room)
	l.checkPage(key+".page", folder, &room.Page)
	l.require(l.given("keys_file"), key, "expected keys_file at the top of the file, to sign this room's tickets and tokens")
}

// MaxCapacity bounds a room's capacity, and the length of its line.
const MaxCapacity = 1_000_000_000

func (l *loader) checkVerify(key string, v *Verify) {
	l.require((v.JWKSFile == "") != (v.JWKSURL == ""), key, "expected either jwks_file or jwks_url")
	l.require(v.Issuer != "" || v.JWKSURL == "", key+".issuer",
		`missing; expected the iss of your own tokens, since a vendor may sign for all its customers with these keys; "*" accepts any`)
	if v.Issuer == "*" {
		v.Issuer = ""
	}
	v.Keys = l.readKeys(key+".jwks_file", v.JWKSFile, keyring.ParseOutside)
}

func (l *loader) checkIdentity() {
	if l.Identity != nil {
		l.checkVerify("identity", &l.Identity.Verify)
		l.require(l.Identity.Audience != "", "identity.audience",
			"missing; expected the aud of the tokens that are meant for this site")
	}
}

// Signers returns every outside party that the file names.
func (f *File) Signers() []*Verify {
	var all []*Verify
	if f.Identity != nil {
		all = append(all, &f.Identity.Verify)
	}
	for _, rooms := range []map[string]*Room{f.Rooms, f.RoomTemplates} {
		for _, r := range rooms {
			if r.Verify != nil {
				all = append(all, r.Verify)
			}
		}
	}
	return all
}
