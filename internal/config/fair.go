package config

import (
	"cmp"
	"errors"
	"net/url"
	"strconv"
	"strings"
	"time"

	"seawall/internal/codes"
)

const (
	maxLanes       = 16
	maxPlacesPerIP = 1000
	// A ticket must join within two minutes, also on a phone that is several times slower than most.
	minWork, maxWork = 100 * time.Millisecond, 10 * time.Second

	turnstileURL = "https://challenges.cloudflare.com/turnstile/v0"
)

// A Challenge is what a visitor must do before it gets a place.
type Challenge struct {
	Work      time.Duration `yaml:"work"`
	Turnstile *Turnstile    `yaml:"turnstile"`
}

// Turnstile names a widget of Cloudflare Turnstile.
type Turnstile struct {
	SiteKey    string `yaml:"site_key"`
	SecretFile string `yaml:"secret_file"`
	URL        URL    `yaml:"url"`

	Secret string // from SecretFile
}

// A Lane is a queue of its own for the holders of some codes.
type Lane struct {
	CodesFile string     `yaml:"codes_file"`
	Share     Percentage `yaml:"share"`
	OpensAt   time.Time  `yaml:"opens_at"`

	Codes codes.Set // from CodesFile
}

// A Percentage is a share of a whole, which is kept as a number from 0 to 1.
type Percentage float64

func (p *Percentage) parse(text string) (err error) {
	*p, err = ParsePercentage(text)
	return err
}

// ParsePercentage reads a share such as 50%. Its error completes "expected ...".
func ParsePercentage(text string) (Percentage, error) {
	number, ok := strings.CutSuffix(text, "%")
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if inRange := 0 <= n && n <= 100; !ok || err != nil || !inRange {
		return 0, errors.New("a share from 0% to 100%, with its % sign")
	}
	return Percentage(n / 100), nil
}

// IsFair reports whether the room can ask more of a newcomer than to wait.
func (r *Room) IsFair() bool { return r.PlacesPerIP > 0 || r.Challenge != nil || len(r.Lanes) > 0 }

// WidgetOrigin returns the web origin from which Turnstile's widget loads, or "" for a room without one.
func (r *Room) WidgetOrigin() string {
	if r.Challenge == nil || r.Challenge.Turnstile == nil {
		return ""
	}
	u, _ := url.Parse(string(r.Challenge.Turnstile.URL)) // it has been parsed before
	return u.Scheme + "://" + u.Host
}

// checkFairness checks the settings that say who may join a line, and for how long.
func (l *loader) checkFairness(key string, room *Room) {
	if l.given(key + ".max_session") {
		l.require(time.Second <= room.MaxSession && room.MaxSession <= 7*24*time.Hour, key+".max_session", "expected from 1s to 168h")
		room.Session = min(room.Session, max(room.MaxSession, time.Second))
	}
	l.require(room.ClosesAt.IsZero() || room.ClosesAt.After(room.OpensAt), key+".closes_at", "expected a time after opens_at")
	l.require(room.PlacesPerIP <= maxPlacesPerIP, key+".places_per_ip", "expected at most %d", maxPlacesPerIP)
	if room.Challenge != nil {
		l.checkChallenge(key+".challenge", room.Challenge)
	}
	l.require(!room.CodesOnly || len(room.Lanes) > 0, key+".codes_only", "expected lanes beside it, since nobody could join otherwise")
	l.checkLanes(key+".lanes", room)
}

func (l *loader) checkChallenge(key string, c *Challenge) {
	l.require(l.given(key+".work") != l.given(key+".turnstile"), key, "expected either work or turnstile")
	l.require(!l.given(key+".work") || minWork <= c.Work && c.Work <= maxWork, key+".work", "expected from %v to %v", minWork, maxWork)
	if t := c.Turnstile; t != nil {
		l.require(t.SiteKey != "", key+".turnstile.site_key", "missing; expected the widget's site key")
		l.require(t.SecretFile != "", key+".turnstile.secret_file", "missing; expected a file that holds the widget's secret key")
		t.Secret = l.readSecret(key+".turnstile.secret_file", t.SecretFile)
		t.URL = URL(strings.TrimSuffix(string(cmp.Or(t.URL, turnstileURL)), "/"))
	}
}

func (l *loader) checkLanes(key string, room *Room) {
	l.require(len(room.Lanes) <= maxLanes, key, "expected at most %d lanes", maxLanes)
	var shares Percentage
	names := sortedKeys(room.Lanes)
	for i, name := range names[:min(len(names), maxLanes)] {
		at, lane := join(key, name), room.Lanes[name]
		l.checkName(at, name)
		l.require(name != "general", at, `expected another name, since "general" is the lane that needs no code`)
		l.require(l.given(at+".share"), at+".share", "missing; expected the lane's share of the admissions, such as 50%%")
		shares += lane.Share
		l.require(room.ClosesAt.IsZero() || room.ClosesAt.After(lane.OpensAt), at+".opens_at", "expected a time before closes_at")

		l.require(lane.CodesFile != "", at+".codes_file", "missing; expected a CSV file of codes")
		if data, ok := l.readNamed(at+".codes_file", lane.CodesFile); ok {
			var err error
			lane.Codes, err = codes.Parse(data)
			l.require(err == nil, at+".codes_file", "%s: %v", lane.CodesFile, err)
		}
		for _, earlier := range names[:i] {
			n := lane.Codes.Shared(room.Lanes[earlier].Codes)
			l.require(n == 0, at+".codes_file", "expected each code in one lane, but %d of these are also in the lane %s", n, earlier)
		}
	}
	l.require(shares < 1.000001, key, "expected shares that add up to at most 100%%, but found %.4g%%", 100*float64(shares))
}
