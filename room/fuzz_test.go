package room

import (
	"testing"

	"seawall/internal/codes"
	"seawall/internal/keyring"
)

func signerOf(room string, secrets ...string) ticketSigner {
	var keys keyring.Set
	for _, secret := range secrets {
		keys = append(keys, keyring.Key{Signer: []byte(secret)})
	}
	return newTicketSigner(room, keys)
}

// A ticket opens as it was sealed, and in no other room, under no other key and
// with no part of it replaced.
func FuzzTicket(f *testing.F) {
	old, rotated := signerOf("sale", "old"), signerOf("sale", "new", "old")
	strangers := []ticketSigner{signerOf("other", "old"), signerOf("sale", "new")}
	f.Add("", int64(0), int64(0), int64(0), int64(0), uint8(0), "B")
	f.Add("ann", int64(1_800_000_000_000), int64(7), int64(-1), int64(1<<62), uint8(50), "AAAA")
	f.Add("bob", int64(1), int64(2), int64(3), int64(4), uint8(72), "\r\n")
	f.Fuzz(func(t *testing.T, account string, issued, epoch, generation, position int64, at uint8, patch string) {
		want := ticket{id: accountID("sale", account), issued: issued, epoch: epoch, generation: generation, position: position}
		if generation%2 != 0 {
			want.address, want.counted, want.code, want.proven = addressKey(issued|1), epoch, codes.Digest(position), generation < 0
		}
		text := old.seal(want)
		if got, key := rotated.open(text); got != want || key != 1 {
			t.Fatalf("got %+v by key %d, want %+v by key 1", got, key, want)
		}
		for i, p := range strangers {
			if _, key := p.open(text); key >= 0 {
				t.Errorf("stranger %d opens %s", i, text)
			}
		}
		start := int(at) % len(text)
		forged := text[:start] + patch + text[min(start+len(patch), len(text)):]
		if got, key := rotated.open(forged); forged != text && (key >= 0 || got != ticket{}) {
			t.Errorf("%q opens, though %q was sealed", forged, text)
		}
	})
}
