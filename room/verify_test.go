package room

import (
	"crypto/x509"
	"encoding/base64"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"seawall/internal/keyring"
	"seawall/internal/test/rig"
)

func newKeys(t testing.TB, algorithm string) keyring.Set {
	t.Helper()
	text, err := keyring.Generate(algorithm)
	if err != nil {
		t.Fatal(err)
	}
	keys, err := keyring.ParseOwn(text)
	if err != nil {
		t.Fatal(err)
	}
	return keys
}

func mint(t *testing.T, key keyring.Key, payload map[string]any) string {
	t.Helper()
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: key.Algorithm, Key: jose.JSONWebKey{Key: key.Signer, KeyID: key.ID}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	token, err := jwt.Signed(signer).Claims(payload).Serialize()
	if err != nil {
		t.Fatal(err)
	}
	return token
}

func TestClaims(t *testing.T) {
	keys, now := newKeys(t, "HS256"), time.Unix(1_000_000, 0)
	signers := []Signer{{Keys: keys, Audience: "sale", Issuer: "queue"}}
	for _, c := range []struct {
		claim string
		value any
		want  error
	}{
		{"exp", 1_000_000 - 29, nil},
		{"exp", 1_000_000 - 30, ErrExpired},
		{"exp", 1_000_100.5, nil},
		{"exp", nil, ErrInvalid},
		{"exp", "never", ErrInvalid},
		{"nbf", 1_000_000 + 30, nil},
		{"nbf", 1_000_000 + 31, ErrInvalid},
		{"aud", []string{"other", "sale"}, nil},
		{"aud", "Sale", ErrInvalid},
		{"aud", nil, ErrInvalid},
		{"iss", "other", ErrInvalid},
		{"iss", nil, ErrInvalid},
		{"sub", nil, ErrInvalid},
		{"sub", "a\nb", ErrInvalid},
		{"sub", "admin ", ErrInvalid},
		{"sub", strings.Repeat("x", 257), ErrInvalid},
		{"swv", 2, ErrInvalid},
		{"pad", strings.Repeat("x", maxTokenBytes), ErrInvalid},
	} {
		payload := map[string]any{"sub": "v", "aud": "sale", "iss": "queue", "exp": 1_000_100}
		if payload[c.claim] = c.value; c.value == nil {
			delete(payload, c.claim)
		}
		v, token := NewVerifier(), mint(t, keys[0], payload)
		for range 2 { // the second answer comes from memory
			if a, err := v.Verify(now, token, signers); !errors.Is(err, c.want) || (a.Visitor == "v") != (c.want == nil) {
				t.Errorf("%s=%.20v: got %q, %v; want %v", c.claim, c.value, a.Visitor, err, c.want)
			}
		}
	}
}

func TestKeyDecidesTheAlgorithm(t *testing.T) {
	keys := newKeys(t, "RS256")
	payload := map[string]any{"sub": "v", "aud": "sale", "exp": time.Now().Add(time.Hour).Unix()}
	public, _ := x509.MarshalPKIXPublicKey(keys[0].Verifier)
	genuine := mint(t, keys[0], payload)
	for name, token := range map[string]string{
		"the public key as a secret": mint(t, keyring.Key{ID: keys[0].ID, Algorithm: jose.HS256, Signer: public}, payload),
		"another RSA algorithm":      mint(t, keyring.Key{ID: keys[0].ID, Algorithm: jose.PS256, Signer: keys[0].Signer}, payload),
		"none":                       base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + strings.Split(genuine, ".")[1] + ".",
		"genuine":                    genuine,
	} {
		if _, err := NewVerifier().Verify(time.Now(), token, []Signer{{Keys: keys, Audience: "sale"}}); (err == nil) != (name == "genuine") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestMemoryOutlivesNoTrust(t *testing.T) {
	own, partner, now := newKeys(t, "HS256"), newKeys(t, "EdDSA"), time.Now()
	token, err := Pass(partner, "sale", "v", time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	impostor := newKeys(t, "EdDSA")
	impostor[0].ID = partner[0].ID

	v := NewVerifier()
	for _, c := range []struct {
		name    string
		at      time.Time
		signers []Signer
		want    error
	}{
		{"trusted", now, []Signer{{Keys: append(own, partner...), Audience: "sale"}}, nil},
		{"later", now.Add(2 * time.Minute), []Signer{{Keys: partner, Audience: "sale"}}, ErrExpired},
		{"key removed", now, []Signer{{Keys: own, Audience: "sale"}}, ErrInvalid},
		{"key replaced under its id", now, []Signer{{Keys: impostor, Audience: "sale"}}, ErrInvalid},
		{"one signer's key, another's audience", now, []Signer{{Keys: own, Audience: "sale"}, {Keys: partner, Audience: "hosted"}}, ErrInvalid},
	} {
		if _, err := v.Verify(c.at, token, c.signers); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, err, c.want)
		}
	}
}

func TestMemoryIsBoundedAndUsed(t *testing.T) {
	keys, now, v := newKeys(t, "HS256"), time.Now(), NewVerifier()
	signers := []Signer{{Keys: keys, Audience: "sale"}}
	for _, memo := range v.memo {
		memo.Resize(8)
	}
	var token string
	for i := range 2000 {
		token, _ = Pass(keys, "sale", strconv.Itoa(i), time.Hour)
		if a, err := v.Verify(now, token, signers); a.Visitor != strconv.Itoa(i) {
			t.Fatalf("token %d: got %q, %v", i, a.Visitor, err)
		}
	}
	if n := v.memo[0].Len(); n != 8 {
		t.Errorf("a shard holds %d tokens, want 8", n)
	}
	keys[0].Verifier = nil // a signature can no longer be checked
	if _, err := v.Verify(now, token, signers); err != nil {
		t.Errorf("a remembered token was checked again: %v", err)
	}
}

func TestEndingAnOutsideTokenSparesTheNextOne(t *testing.T) {
	onBothStores(t, Rules{Capacity: 1}, func(f *fleet) {
		issue := func(sub string, life time.Duration, withTime bool) *visitor {
			payload := map[string]any{"aud": "sale", "sub": sub, "exp": time.Now().Add(life).Unix()}
			if withTime {
				payload["iat"] = time.Now().Unix()
			}
			return &visitor{f: f, token: mint(f.T, f.rules.Keys[0], payload)}
		}
		for sub, withTime := range map[string]bool{"ann": false, "bob": true} {
			older := issue(sub, 3*time.Hour, withTime)
			f.after(time.Second)
			ended := issue(sub, time.Hour, withTime)
			ended.leave()
			shorter, longer := issue(sub, time.Minute, withTime), issue(sub, 2*time.Hour, withTime)
			f.after(time.Second)
			ended.uses(ErrEnded)
			shorter.uses(nil)
			longer.uses(nil)
			if withTime {
				older.uses(ErrEnded)
			}

			rig.Must(f.T, f.next().Revoke(f.Context(), sub))
			f.after(time.Second)
			longer.uses(ErrEnded)
		}
	})
}
