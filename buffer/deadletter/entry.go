package deadletter

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"seawall/buffer/internal/record"
	"seawall/buffer/internal/seal"
)

const (
	hidden = "[hidden]"
	// minSecret is the length from which a part of a hidden value is sought in the origin's
	// answer. A shorter one, such as a cookie of "1", would match by chance.
	minSecret = 6
)

// An Entry describes an open letter, without the values of its credentials. Its texts come from a
// client or the origin, and may hold any bytes.
type Entry struct {
	// Receipt is the letter's Source if the record had none.
	Receipt string `json:"receipt"`
	State   string `json:"state"`
	Status  int    `json:"status,omitzero"`
	Reason  string `json:"reason"`
	// Time is when the drain gave up, and Accepted when the sidecar stored the write.
	Time     time.Time `json:"time"`
	Accepted time.Time `json:"accepted"`
	Source   string    `json:"source"`

	Method    string `json:"method"`
	Host      string `json:"host"`
	Path      string `json:"path"`
	Client    string `json:"client,omitzero"`
	Account   string `json:"account,omitzero"`
	BodyBytes int    `json:"body_bytes"`
	// Answer is the start of the origin's response.
	Answer string `json:"answer"`
	// Problem, if set, says why the sealed headers or the answer are left out.
	Problem string `json:"problem,omitzero"`

	// Header has a line "name: value" for each field.
	Header []string `json:"headers,omitzero"`
	// Body is as the client sent it, and so may hold a password.
	Body string `json:"body,omitzero"`
}

// Any header may be some shop's credential, so only these are shown with their values.
var shownHeaders = []string{
	"accept", "accept-encoding", "accept-language", "content-encoding", "content-length", "content-type", "origin", "prefer", "user-agent",
	"sec-fetch-dest", "sec-fetch-mode", "sec-fetch-site", "traceparent", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto",
	"x-request-id", "x-requested-with", "seawall-client-key", record.KeyHeader, record.RoomHeader, record.VisitorHeader,
}

var secretParameter = regexp.MustCompile(`(?i)([?&;][^=&;]*(?:auth|code|jwt|key|nonce|pass|secret|session|sid|sig|token)[^=&;]*=)([^&;]+)`)

func describe(l *letter, keys *seal.Keys) *Entry {
	w, _ := record.Decode(l.record) // Reason says if it cannot be sent
	err := w.Open(keys)
	e := &Entry{
		Receipt: l.ID, State: l.State, Status: l.Status, Time: l.Time.UTC(), Accepted: w.Time.UTC(), Source: l.Source,
		Method: w.Method, Host: w.Host, Path: secretParameter.ReplaceAllString(w.Target, "${1}"+hidden),
		Client: w.Envelope.Client, Account: w.Envelope.Account, BodyBytes: len(w.Body), Body: string(w.Body),
	}
	var known secrets
	known.add(w.Envelope.Browser)
	for _, m := range secretParameter.FindAllStringSubmatch(w.Target, -1) {
		known.add(m[2])
	}
	for _, f := range slices.Concat(w.Header, w.Envelope.Header) {
		if !slices.Contains(shownHeaders, strings.ToLower(f.Name)) {
			known.add(f.Value)
			f.Value = hidden
		}
		e.Header = append(e.Header, f.Name+": "+f.Value)
	}
	e.Reason = known.hideIn(l.Reason)

	// An error page may quote a credential, which can be found only if the headers are open.
	var answer []byte
	if err == nil {
		answer, err = l.Excerpt(keys)
	}
	if e.Answer = known.hideIn(string(answer)); err != nil {
		e.Problem = err.Error()
	}
	if strings.HasPrefix(e.Answer, "Location: ") {
		e.Answer = secretParameter.ReplaceAllString(e.Answer, "${1}"+hidden)
	}
	return e
}

// secrets are the values that must not be shown, the longest first.
type secrets []string

// add notes a value, and its parts: each cookie's value, or the token after a scheme.
func (s *secrets) add(value string) {
	parts := []string{value}
	if _, password, ok := (&http.Request{Header: http.Header{"Authorization": {value}}}).BasicAuth(); ok {
		parts = append(parts, password)
	}
	for _, part := range strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(` ;,"`, r) }) {
		_, afterName, _ := strings.Cut(part, "=")
		parts = append(parts, part, afterName)
	}
	for _, part := range parts {
		decoded, _ := url.PathUnescape(part) // it is empty if the part is not escaped well
		for _, secret := range []string{part, decoded} {
			if len(secret) >= minSecret && !slices.Contains(*s, secret) {
				*s = append(*s, secret)
			}
		}
	}
	slices.SortFunc(*s, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
}

func (s secrets) hideIn(text string) string {
	cut := len(text) >= record.MaxExcerpt
	for _, secret := range s {
		text = strings.ReplaceAll(text, secret, hidden)
		// An excerpt may end in the middle of one.
		for n := min(len(secret)-1, len(text)); cut && n >= minSecret; n-- {
			if rest, ok := strings.CutSuffix(text, secret[:n]); ok {
				text, cut = rest+hidden, false
			}
		}
	}
	return text
}
