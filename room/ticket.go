package room

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/base64"
	"encoding/binary"
	"strings"

	"seawall/internal/codes"
	"seawall/internal/keyring"
)

// A ticket is what a visitor holds while it waits. It is no JWT, so it can never
// pass for a token, and it costs one HMAC to read whatever the keys are.
//
// Format 1, in unpadded base64url, with numbers in big-endian order:
//
//	format(1) key(4) id(10) issued(8) epoch(8) generation(8) position(8) mac(16)
//
// Format 2 has more fields before the mac. A ticket in which all of those are zero has the shorter format 1.
//
//	address(8) counted(8) code(8) proven(1)
type ticket struct {
	id     visitorID
	issued int64 // at first contact

	// These are zero until the visitor has joined.
	epoch, generation, position int64

	// address is what the place counts for, and counted is the last generation that has been told so.
	address addressKey
	counted int64
	// code is one that the visitor has given. Outside the general lane, it is the one that bought the place.
	code codes.Digest
	// proven says that the visitor has met the room's challenge, and has yet to join.
	proven bool
}

// joinedAfter reports whether t was given its place later than other.
func (t ticket) joinedAfter(other ticket) bool {
	return cmp.Or(cmp.Compare(t.epoch, other.epoch), cmp.Compare(t.generation, other.generation), cmp.Compare(t.position, other.position)) > 0
}

const (
	keyHintBytes = 4
	macBytes     = 16
	format1Bytes = 1 + keyHintBytes + len(visitorID{}) + 4*8 + macBytes
	format2Bytes = format1Bytes + 3*8 + 1
)

// A visitorID is random, or else made from an account.
type visitorID [10]byte

// crockford leaves out the letters that are misheard on the telephone.
var crockford = base32.NewEncoding("0123456789ABCDEFGHJKMNPQRSTVWXYZ")

// String returns the visitor's name: the reference on its page, and its token's sub.
func (id visitorID) String() string { return crockford.EncodeToString(id[:]) }

func randomID() (id visitorID) {
	_, _ = rand.Read(id[:]) // it never fails
	return id
}

func accountID(room, account string) visitorID {
	sum := sha256.Sum256([]byte("seawall account 1\x00" + room + "\x00" + account))
	return visitorID(sum[:])
}

// canonicalVisitor reads a reference as someone would type it from the page.
// Any other name is returned as it is.
func canonicalVisitor(text string) string {
	plain := strings.NewReplacer("-", "", " ", "", "O", "0", "I", "1", "L", "1").Replace(strings.ToUpper(text))
	if id, err := crockford.DecodeString(plain); err == nil && len(id) == len(visitorID{}) {
		return plain
	}
	return text
}

// A ticketSigner seals and opens the tickets of one room. Its first key seals.
type ticketSigner []ticketKey

type ticketKey struct {
	hint   [keyHintBytes]byte
	secret []byte
}

func newTicketSigner(room string, keys keyring.Set) ticketSigner {
	var p ticketSigner
	for _, key := range keys {
		if secret := key.Derive("seawall ticket 1 " + room); secret != nil {
			sum := sha256.Sum256(secret)
			p = append(p, ticketKey{[keyHintBytes]byte(sum[:]), secret})
		}
	}
	return p
}

func (k ticketKey) mac(body []byte) []byte {
	h := hmac.New(sha256.New, k.secret)
	h.Write(body)
	return h.Sum(nil)[:macBytes]
}

func (p ticketSigner) seal(t ticket) string {
	b := append(make([]byte, 0, format2Bytes), 1)
	b = append(append(b, p[0].hint[:]...), t.id[:]...)
	for _, n := range [...]int64{t.issued, t.epoch, t.generation, t.position} {
		b = binary.BigEndian.AppendUint64(b, uint64(n))
	}
	if t.address != 0 || t.code != 0 || t.proven {
		for _, n := range [...]uint64{uint64(t.address), uint64(t.counted), uint64(t.code)} {
			b = binary.BigEndian.AppendUint64(b, n)
		}
		b = append(b, 0)
		b[0] = 2
		if t.proven {
			b[len(b)-1] = 1
		}
	}
	return base64.RawURLEncoding.EncodeToString(append(b, p[0].mac(b)...))
}

// open returns the ticket, and the index of the key that sealed
// it, which is -1 if none did.
func (p ticketSigner) open(text string) (t ticket, key int) {
	if len(text) > base64.RawURLEncoding.EncodedLen(format2Bytes) {
		return t, -1
	}
	b, err := base64.RawURLEncoding.DecodeString(text)
	known := len(b) == format1Bytes && b[0] == 1 || len(b) == format2Bytes && b[0] == 2
	if err != nil || !known || len(text) != base64.RawURLEncoding.EncodedLen(len(b)) {
		return t, -1
	}
	body, mac := b[:len(b)-macBytes], b[len(b)-macBytes:]
	for i, k := range p {
		if rest, ok := bytes.CutPrefix(body[1:], k.hint[:]); ok && hmac.Equal(mac, k.mac(body)) {
			rest = rest[copy(t.id[:], rest):]
			for j, n := range [...]*int64{&t.issued, &t.epoch, &t.generation, &t.position} {
				*n = int64(binary.BigEndian.Uint64(rest[8*j:]))
			}
			if rest = rest[4*8:]; b[0] == 2 {
				t.address, t.counted = addressKey(binary.BigEndian.Uint64(rest)), int64(binary.BigEndian.Uint64(rest[8:]))
				t.code, t.proven = codes.Digest(binary.BigEndian.Uint64(rest[16:])), rest[24] == 1
			}
			return t, i
		}
	}
	return t, -1
}
