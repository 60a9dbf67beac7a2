package sender

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"slices"

	"seawall/internal/web"
)

// An Owner says who may read the origin's response to a write. Any one of its parts is proof enough.
type Owner struct {
	Room    string `json:"room,omitempty"`
	Visitor string `json:"visitor,omitempty"`
	Account string `json:"account,omitempty"`
	Browser string `json:"browser,omitempty"`
	// Credential holds a digest of each of the credential's fields. A reader must have them all.
	Credential []string `json:"credential,omitempty"`
	// Weak says that others may have that credential too.
	Weak bool `json:"weak,omitempty"`
}

// WithCredential returns the owner of a write that had this header.
func (o Owner) WithCredential(header web.Header) Owner {
	c := CredentialOf(header)
	keepsCookies := o.Browser != "" && (header.Has("sec-fetch-mode") || header.Has("upgrade-insecure-requests"))
	if c.Certainty == Weak && (o.Visitor != "" || o.Account != "" || keepsCookies) {
		return o // The sender has a better proof.
	}
	for _, f := range c.Fields {
		o.Credential = append(o.Credential, fieldDigest(f))
	}
	o.Weak = c.Certainty == Weak
	return o
}

func fieldDigest(f web.Field) string {
	sum := sha256.Sum256([]byte(f.Name + "\n" + f.Value))
	return hex.EncodeToString(sum[:16])
}

// A Reader is a request for a response.
type Reader struct {
	Header           web.Header
	Account, Browser string
	// IsVisitor says that the request has a token of the owner's visitor.
	IsVisitor bool
}

// A Standing is what a Reader has proved.
type Standing int

// The standings.
const (
	Stranger Standing = iota
	// Bearer knows the receipt, and the write has left nothing better to go by. Another
	// person may have sent the write, and given this one the link.
	Bearer
	Sender
)

// Standing returns what a reader is to the owner.
func (o Owner) Standing(r Reader) Standing {
	same := func(ours, theirs string) bool {
		return ours != "" && subtle.ConstantTimeCompare([]byte(ours), []byte(theirs)) == 1
	}
	switch hasCredential := len(o.Credential) > 0 && o.isPresentedIn(r.Header); {
	case r.IsVisitor, same(o.Account, r.Account), same(o.Browser, r.Browser), hasCredential && !o.Weak:
		return Sender
	case hasCredential, o.Visitor == "" && o.Account == "" && o.Browser == "" && len(o.Credential) == 0:
		return Bearer
	}
	return Stranger
}

func (o Owner) isPresentedIn(header web.Header) bool {
	var presented []string
	for _, f := range header {
		presented = append(presented, fieldDigest(f))
	}
	for cookie := range header.Cookies() {
		presented = append(presented, fieldDigest(cookieField(cookie)))
	}
	return !slices.ContainsFunc(o.Credential, func(digest string) bool { return !slices.Contains(presented, digest) })
}
