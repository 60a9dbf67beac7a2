package buffer

import (
	"cmp"
	"encoding/base32"
	"regexp"
	"slices"
	"time"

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

	credential sender.Credential
}

// Why a write is forwarded at once, as MustForward gives it.
const (
	Expiring = "expiring" // its signature or its token would not outlive a backlog
	NoKeys   = "no_keys"  // it, or its response, has secrets that there is no key to seal
)

// MustForward says why a write cannot be buffered, or returns "". It needs no Body.
func (w *Write) MustForward(hasKeys bool) string {
	switch {
	case sender.ExpiresSoon(w.Request, time.Now()):
		return Expiring
	case !hasKeys && (w.Form || slices.ContainsFunc(w.Request.Header, sender.IsSecret)):
		return NoKeys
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
		Envelope: record.Envelope{Account: w.account(), Browser: browser, Header: make(web.Header, 0, len(req.Header))},
	}
	if req.Client.IsValid() {
		r.Envelope.Client = req.Network().String()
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

// browserOf returns the value of the cookie by which the sender's browser will be known, or "" if
// it needs none. A new value follows from the receipt, so that both answers to a double tap set the same.
func (w *Write) browserOf(receipt string, keys *seal.Keys) string {
	if w.Browser != "" || keys.Empty() || !w.Form && !w.Request.Header.Has("cookie") {
		return w.Browser
	}
	return base32.StdEncoding.EncodeToString(keys.MAC("browser " + receipt)[:20])
}

// lane returns the key of the write's record. Writes of one key are delivered in their order, one at
// a time. A write whose sender is not known for certain has a key of its own, which is id.
func (w *Write) lane(id string) string {
	if w.Visitor == "" && w.Account == "" && w.credential.Certainty == sender.Named {
		return digest(w.credential.Identity()...)
	}
	return cmp.Or(w.visitor(), w.account(), id)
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

var uuidPattern = regexp.MustCompile(`^[[:xdigit:]]{8}(-?[[:xdigit:]]{4}){3}-?[[:xdigit:]]{12}$|^[0-7][0-9A-HJKMNP-TV-Z]{25}$`)

// scope returns a digest of those among whom the write's key must be unique.
//
// A key that is a UUID or a ULID cannot be guessed. So it can do with an identity that is not
// verified, or with none, and then outlasts a new token or a new address.
func (w *Write) scope() string {
	if known := cmp.Or(w.account(), w.visitor()); known != "" {
		return known
	}
	unique := uuidPattern.MatchString(w.Key)
	if unique {
		if subject := sender.ClaimedSubject(w.Request.Header); subject != "" {
			return digest("subject", subject)
		}
	}
	switch identity := w.credential.Identity(); {
	case w.credential.Certainty >= sender.Likely:
		return digest(identity...)
	case unique:
		return ""
	case identity != nil:
		return digest(append(identity, w.address())...)
	}
	return w.address()
}
