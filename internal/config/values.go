package config

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// A scalar is a setting that is written as one piece of text. The error of
// parse completes the sentence "expected ...".
type scalar interface {
	parse(text string) error
}

// A Count is a whole number above zero. Zero means that it was left out.
type Count int64

const maxCount = 1e15 // exact as a float64, and as a number in a header

func (c *Count) parse(text string) error {
	n, err := strconv.ParseInt(strings.TrimSuffix(text, ".0"), 10, 64)
	if err != nil || n < 1 || n >= maxCount {
		return errors.New("a whole number above 0, in at most 15 plain digits")
	}
	*c = Count(n)
	return nil
}

// A Rate is a count in a period.
type Rate struct {
	Count int64
	Per   time.Duration
}

var ratePattern = regexp.MustCompile(`^(\d+) */ *(s|sec|second|m|min|minute|h|hour|d|day)$`)

// ParseRate reads a rate such as 20/s. Its error completes "expected ...".
func ParseRate(text string) (Rate, error) {
	var count Count
	m := ratePattern.FindStringSubmatch(strings.ToLower(text))
	if m == nil || count.parse(m[1]) != nil {
		return Rate{}, errors.New("a rate such as 20/s, 600/m, 1000/h or 5000/d, with a whole number above 0")
	}
	periods := map[byte]time.Duration{'s': time.Second, 'm': time.Minute, 'h': time.Hour, 'd': 24 * time.Hour}
	rate := Rate{Count: int64(count), Per: periods[m[2][0]]}
	if rate.PerSecond() > 1e9 {
		return Rate{}, errors.New("a rate of at most 1000000000/s")
	}
	return rate, nil
}

func (r *Rate) parse(text string) (err error) {
	*r, err = ParseRate(text)
	return err
}

func (r Rate) String() string {
	units := map[time.Duration]string{time.Second: "s", time.Minute: "m", time.Hour: "h", 24 * time.Hour: "d"}
	return fmt.Sprintf("%d/%s", r.Count, units[r.Per])
}

// PerSecond returns the count in one second.
func (r Rate) PerSecond() float64 {
	return float64(r.Count) / r.Per.Seconds()
}

// A Size is a number of bytes.
type Size int64

var sizePattern = regexp.MustCompile(`^(\d+(?:\.\d+)?) *(?:b|([kmg])(i?)b?)$`)

// ParseSize reads a size such as 256MiB. Its error completes "expected ...".
func ParseSize(text string) (Size, error) {
	m := sizePattern.FindStringSubmatch(strings.ToLower(text))
	if m == nil {
		return 0, errors.New("a size with its unit, such as 512KiB, 256MiB or 2GiB")
	}
	units := map[string]float64{"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30}
	n, err := strconv.ParseFloat(m[1], 64)
	n *= units[m[2]+m[3]]
	if err != nil || n < 1 || n > 1<<40 {
		return 0, errors.New("a size from 1B to 1024GiB")
	}
	return Size(n), nil
}

func (s *Size) parse(text string) (err error) {
	*s, err = ParseSize(text)
	return err
}

// An Address is a place to listen on or connect to.
type Address struct {
	Network string // "tcp" or "unix"
	Address string
}

// ParseAddress reads host:port or unix:path. Its error completes "expected ...".
func ParseAddress(text string) (Address, error) {
	if path, ok := strings.CutPrefix(text, "unix:"); ok && path != "" {
		return Address{"unix", strings.TrimPrefix(path, "//")}, nil
	}
	_, port, err := net.SplitHostPort(text)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return Address{}, errors.New("an address such as 127.0.0.1:9002 or unix:/run/seawall/grpc.sock")
	}
	return Address{"tcp", text}, nil
}

func (a *Address) parse(text string) (err error) {
	*a, err = ParseAddress(text)
	return err
}

// Dialable returns the address at which a listener on a can be reached from the
// same machine.
func (a Address) Dialable() Address {
	switch host, port, err := net.SplitHostPort(a.Address); {
	case a.Network != "tcp" || err != nil:
	case host == "", host == "0.0.0.0", host == "::", host == "localhost":
		a.Address = net.JoinHostPort("127.0.0.1", port)
	}
	return a
}

func (a Address) String() string {
	if a.Network == "unix" {
		return "unix:" + a.Address
	}
	return a.Address
}

// KeyKind says what a limit counts by.
type KeyKind string

// The things that a limit can count by.
const (
	ByIP      KeyKind = "ip"
	ByToken   KeyKind = "token"
	ByAccount KeyKind = "account"
	ByHeader  KeyKind = "header"
	ByGlobal  KeyKind = "global"
)

// A LimitKey says which requests share a bucket.
type LimitKey struct {
	Kind   KeyKind
	Header HeaderName // for ByHeader
}

func (k *LimitKey) parse(text string) error {
	kind, name, named := strings.Cut(strings.ToLower(text), ":")
	k.Kind = KeyKind(kind)
	switch {
	case !named && (k.Kind == ByIP || k.Kind == ByToken || k.Kind == ByAccount || k.Kind == ByGlobal):
		return nil
	case k.Kind == ByHeader && k.Header.parse(strings.TrimSpace(name)) == nil:
		return nil
	}
	return errors.New(`ip, token, account, global or "header:NAME"`)
}

// A HeaderName is the name of a request header, in lower case.
type HeaderName string

func (h *HeaderName) parse(text string) error {
	if !isName(text) {
		return errors.New("a header's full name, such as x-api-key, without a wildcard")
	}
	*h = HeaderName(strings.ToLower(text))
	return nil
}

// A CookieName is the name of a cookie.
type CookieName string

func (c *CookieName) parse(text string) error {
	if !isName(text) {
		return errors.New("a cookie's full name, without spaces, =, ; or a wildcard")
	}
	*c = CookieName(text)
	return nil
}

// isName reports whether text names one header or cookie. HTTP allows a * in a
// name, but whoever writes one means a wildcard, which would match nothing.
func isName(text string) bool {
	return httpguts.ValidHeaderFieldName(text) && !strings.Contains(text, "*")
}

// A CIDR is a range of client addresses.
type CIDR struct{ netip.Prefix }

func (c *CIDR) parse(text string) error {
	if addr, err := netip.ParseAddr(text); err == nil {
		text = fmt.Sprintf("%s/%d", addr, addr.BitLen())
	}
	prefix, err := netip.ParsePrefix(text)
	if err != nil || prefix.Addr().Is4In6() {
		return errors.New("an address or a range, such as 10.0.0.0/8 or 2001:db8::/32")
	}
	c.Prefix = prefix.Masked()
	return nil
}

// A URL is an absolute http or https URL.
type URL string

func (u *URL) parse(text string) error {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return secretError{errors.New("an http or https URL")}
	}
	*u = URL(text)
	return nil
}

// A secretError is a parse error for text that may hold a password, so the message must not
// quote that text.
type secretError struct{ error }

// An Origin is "*", or a web origin as a browser writes it.
type Origin string

func (o *Origin) parse(text string) error {
	if text == "*" {
		*o = "*"
		return nil
	}
	u, err := url.Parse(strings.ToLower(strings.TrimSuffix(text, "/")))
	if err != nil || u.Scheme == "" || u.Host == "" || u.String() != u.Scheme+"://"+u.Host || strings.Contains(text, "*") {
		return errors.New(`"*", or an origin such as https://www.shop.example, without a path or wildcard`)
	}
	defaultPorts := map[string]string{"http": ":80", "https": ":443"}
	*o = Origin(strings.TrimSuffix(u.String(), defaultPorts[u.Scheme]))
	return nil
}

// Hostname returns the origin's host, without a port.
func (o Origin) Hostname() string {
	u, _ := url.Parse(string(o)) // it has been parsed before
	return u.Hostname()
}

func parseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	if err != nil || d < 0 || d > 366*24*time.Hour {
		return 0, errors.New("a duration with its unit, such as 500ms, 30s, 5m or 24h, of at most a year")
	}
	return d, nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, errors.New("true or false")
}
