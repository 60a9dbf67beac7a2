package buffer

import (
	"cmp"
	"encoding/base32"
	"slices"
	"strings"
	"time"

	"seawall/buffer/internal/receiptstore"
	"seawall/buffer/internal/record"
	"seawall/buffer/internal/seal"
	"seawall/buffer/internal/sender"
	"seawall/internal/web"
)

// A Write is a request to be stored.
type Write struct {
	Topic string
	// Request is the request as the origin would have received it.
	Request *web.Request
	// Body is kept, and must not change.
	Body []byte
	// Readable reports whether the operator has asked that any consumer can read a header.
	Readable func(name string) bool

	// Room and Visitor are empty if the request came without a token.
	Room, Visitor string
	// Account is the sender's verified login, and Browser the value of our cookie. Each may be empty.
	Account, Browser string
	// Key is the client's idempotency key, from ParseKey, or empty.
	Key string
	// Form says that a person has sent a form, and may well send it again.
	Form bool

	// Each of these is worked out when it is first needed.
	foundCredential *sender.Credential
	foundClaims     *sender.Claims
}

// Why a write is forwarded at once, as MustForward gives it.
const (
	Expiring = "expiring" // its signature or its token would not outlive a backlog
	NoKeys   = "no_keys"  // it, or its response, has secrets that there is no key to seal
)

// leastTokenLife is what a bearer token must have left for its write to wait at all.
const leastTokenLife = time.Minute

// MustForward says why a write cannot be buffered, or returns "". It needs no Body.
func (w *Write) MustForward(hasKeys bool) string {
	switch now := time.Now(); {
	case sender.HasExpiringSignature(w.Request, now):
		return Expiring
	case !hasKeys && (w.Form || slices.ContainsFunc(w.Request.Header, sender.IsSecret)):
		return NoKeys
	case w.Key == "" && !w.Form && w.claims().ExpireBefore(now.Add(leastTokenLife)):
		return Expiring // A write that may be a repeat must meet its first copy, and is not forwarded.
	}
	return ""
}

func (w *Write) credential() *sender.Credential {
	if w.foundCredential == nil {
		w.foundCredential = new(sender.CredentialOf(w.Request.Header))
	}
	return w.foundCredential
}

func (w *Write) claims() *sender.Claims {
	if w.foundClaims == nil {
		w.foundClaims = new(sender.ClaimsOf(w.Request.Header))
	}
	return w.foundClaims
}

// subject returns a digest of whom the write's JWT says that it is for, or "".
func (w *Write) subject() string {
	if c := w.claims(); c.Subject != "" {
		return digest("subject", c.Issuer, c.Subject)
	}
	return ""
}

// describesBody lists the headers that any consumer can always read.
var describesBody = []string{"content-type", "content-encoding", "traceparent", "tracestate"}

// toRecord returns the write as it is stored. id is what all of its copies have in common.
func (w *Write) toRecord(receipt, id, browser string) *record.Write {
	req := w.Request
	r := &record.Write{
		Method: req.Method, Host: req.Host, Target: req.Target, Receipt: receipt, Time: time.Now(), Body: w.Body,
		Header:   append(make(web.Header, 0, 8), web.Field{Name: record.KeyHeader, Value: uuid(id)}),
		Envelope: record.Envelope{Client: w.network(), Account: w.account(), Browser: browser, Header: make(web.Header, 0, len(req.Header))},
	}
	if w.Key != "" {
		r.Header.Add("seawall-client-key", w.Key)
	}
	if w.Visitor != "" {
		r.Header.Add(record.VisitorHeader, w.Visitor)
		r.Header.Add(record.RoomHeader, w.Room)
	}
	for _, f := range req.Header {
		switch {
		case f.Name == record.KeyHeader:
		case slices.Contains(describesBody, f.Name), w.Readable(f.Name) && !sender.IsSecret(f):
			r.Header = append(r.Header, f)
		default:
			r.Envelope.Header = append(r.Envelope.Header, f)
		}
	}
	return r
}

func (w *Write) account() string { return accountDigest(w.Account) }

func accountDigest(account string) string {
	if account == "" {
		return ""
	}
	return digest("account", account)
}

// needsCookie reports whether the sender's browser is to be given our cookie.
func (w *Write) needsCookie(keys *seal.Keys) bool {
	return w.Browser == "" && !keys.Empty() && (w.Form || w.Request.Header.Has("cookie"))
}

// browserOf returns the value that our cookie has, or is to have, after an attempt. It may be "".
func (w *Write) browserOf(attempt receiptstore.Attempt, keys *seal.Keys) string {
	switch {
	case !w.needsCookie(keys):
		return w.Browser
	case w.Form && w.Key == "":
		return secretID(keys, "browser", attempt.Receipt) // Both answers to a double tap must set the same.
	}
	return attempt.ID // Knowing another's key must not earn their cookie.
}

// secretID returns a text in the form of a receipt's ID, which only a holder of the keys can work out from the parts.
func secretID(keys *seal.Keys, parts ...string) string {
	return base32.StdEncoding.EncodeToString(keys.MAC(digest(parts...))[:20])[:26]
}

// recordKey returns the key of the write's record. Writes of one key are delivered in their order, one at
// a time. A write whose sender is not known has a key of its own, made from id.
func (w *Write) recordKey(id string) string {
	if known := cmp.Or(w.account(), w.visitor()); known != "" {
		return known
	}
	if subject := w.subject(); subject != "" {
		return subject
	}
	switch c := w.credential(); {
	case c.Certainty < sender.Likely:
		return record.UnorderedKey(digest(w.network())[:8], id)
	case c.IsOnlyKeys():
		return digest(append(c.Identity(), w.network())...)
	default:
		return digest(c.Identity()...)
	}
}

func (w *Write) network() string {
	if !w.Request.Client.IsValid() {
		return ""
	}
	return w.Request.Network().String()
}

func (w *Write) visitor() string {
	if w.Visitor == "" {
		return ""
	}
	return digest("visitor", w.Room, w.Visitor)
}

func (w *Write) address() string {
	if !w.Request.Client.IsValid() {
		return ""
	}
	return digest("address", w.Request.Client.String())
}

// isUnique reports whether a key has the form of a UUID or a ULID.
func isUnique(key string) bool {
	digits := strings.ReplaceAll(key, "-", "")
	return len(digits) == 32 && strings.Trim(digits, "0123456789abcdefABCDEF") == "" ||
		len(key) == 26 && key[0] <= '7' && strings.Trim(key, "0123456789ABCDEFGHJKMNPQRSTVWXYZ") == ""
}

// scope returns a digest of those among whom the write's key must be unique.
//
// A key that is a UUID or a ULID cannot be guessed. So it can do with an identity that is not
// verified, or with none, and then outlasts a new token, a new cookie or a new address.
func (w *Write) scope() string {
	if known := cmp.Or(w.account(), w.visitor()); known != "" {
		return known
	}
	unique := isUnique(w.Key)
	if unique && w.claims().Subject != "" {
		return w.subject()
	}
	c := *w.credential()
	if unique {
		c = c.Lasting()
	}
	switch identity := c.Identity(); {
	case c.Certainty >= sender.Likely:
		return digest(identity...)
	case unique:
		return ""
	case identity != nil:
		return digest(append(identity, w.address())...)
	}
	return w.address()
}
