// Package probe is the protocol between extproc doctor and the endpoint of Seawall
// that answers it.
package probe

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net/netip"
	"strconv"
	"strings"
	"time"
)

const (
	// Path is the endpoint's, under /.seawall/.
	Path = "doctor"
	// Header carries the proof to the endpoint, and the Report back as JSON. A request for
	// any other path that has a valid proof gets a Report too.
	Header = "seawall-doctor"

	// Sample is the body of every answer. A body_format would change it.
	Sample = "\"seawall\" \x00\xff\n"
	// SampleType is its Content-Type.
	SampleType = "application/x-seawall-sample"
	// Marker is what the endpoint has Envoy append to each header. It is harmless in all.
	Marker = "seawall_doctor"
	// ReservedHeader is one that Envoy lets a sidecar set only by its mutation_rules, in
	// a request and in an answer alike. The endpoint sets it to Marker.
	ReservedHeader = "x-envoy-external-address"
)

// The query parameters of a probe. If a probe has a body, the endpoint asks Envoy for it.
const (
	// HoldParameter is a duration for which the request is kept waiting.
	HoldParameter = "hold"
	// PassParameter makes the ext_authz filter let the probe through to ext_proc.
	PassParameter = "pass"
)

// A Report is what a replica saw of a request.
type Report struct {
	Replica      Replica    `json:"replica"`
	Client       netip.Addr `json:"client,omitzero"`
	ForwardedFor []string   `json:"forwarded_for,omitzero"`
	// ExtAuthz says that this call came through ext_authz. Charged says that an earlier call
	// about the same request has already charged its limits.
	ExtAuthz  bool `json:"ext_authz,omitzero"`
	Charged   bool `json:"charged,omitzero"`
	BodyBytes int  `json:"body_bytes,omitzero"`
	// Held is how many of the doctor's requests the replica held at once.
	Held int `json:"held,omitzero"`
}

// A Replica describes one sidecar or module, and gives no secret away.
type Replica struct {
	Name    string    `json:"name"`
	Version string    `json:"version"`
	Time    time.Time `json:"time"`
	// Module says that the replica runs inside Envoy.
	Module bool `json:"module,omitzero"`
	// Config is the file's digest, and Keys are those of its keys, in order.
	Config string `json:"config"`
	Keys   string `json:"keys"`
	// Refused says that the replica has refused a reload, so the files on disk are not in
	// force.
	Refused bool `json:"refused,omitzero"`
	// Evicts is Redis's policy, if that can lose keys.
	Evicts string `json:"evicts,omitzero"`
	// Degraded says what the replica cannot do as its file asks.
	Degraded string `json:"degraded,omitzero"`
}

// proofLife allows for the longest examination, and for a clock that is wrong.
const proofLife = time.Hour

// Proof returns a signed timestamp, which shows that its sender has one of the secrets. It
// contains no secret, since a CDN may log it.
func Proof(secrets [][]byte, at time.Time) string {
	stamp := strconv.FormatInt(at.Unix(), 10)
	return strings.Join(append([]string{stamp}, signatures(secrets, stamp)...), ".")
}

// VerifyProof reports whether text is a recent proof of one of the secrets.
func VerifyProof(text string, secrets [][]byte, now time.Time) bool {
	stamp, rest, _ := strings.Cut(text, ".")
	seconds, err := strconv.ParseInt(stamp, 10, 64)
	if err != nil || now.Sub(time.Unix(seconds, 0)).Abs() > proofLife {
		return false
	}
	for _, want := range signatures(secrets, stamp) {
		for got := range strings.SplitSeq(rest, ".") {
			if hmac.Equal([]byte(got), []byte(want)) {
				return true
			}
		}
	}
	return false
}

// signatures signs with every secret, so that replicas that share any can be compared.
func signatures(secrets [][]byte, stamp string) (all []string) {
	for _, secret := range secrets {
		mac := hmac.New(sha256.New, secret)
		mac.Write([]byte("seawall doctor " + stamp))
		all = append(all, base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:18]))
	}
	return all
}
