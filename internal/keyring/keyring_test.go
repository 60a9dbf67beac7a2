package keyring

import (
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const (
	secret  = `{"kty":"oct","kid":"a","k":"c2Vhd2FsbC10ZXN0LXNlY3JldC1vZi0zMi1ieXRlcyE"}`
	public  = `{"kty":"OKP","crv":"Ed25519","kid":"b","x":"Ru2mBsw5MNKJE8cNLpmFvSsfLcWU6ZNN4lV7nO1HEUM"}`
	foreign = `{"kty":"oct","use":"enc","k":"c2Vhd2FsbC10ZXN0LXNlY3JldC1vZi0zMi1ieXRlcyE"}`
)

func set(keys ...string) string { return `{"keys":[` + strings.Join(keys, ",") + `]}` }

func TestParse(t *testing.T) {
	for _, c := range []struct {
		text         string
		own, outside string // a part of the error, or "" for none
	}{
		{set(secret, public), "", ""},
		{"\ufeff" + set(secret) + "\r\n", "", ""},
		{set(public), "only a public key", ""},
		{set(secret, foreign), `key 2: its use is "enc"`, ""},
		{set(), "no keys", ""},
		{set(`{"kty":"oct","k":"c2hvcnQ"}`), "at least 32", "at least 32"},
		{set(strings.Replace(secret, `"kid"`, `"alg":"RS256","kid"`, 1)), "only with HS256", "only with HS256"},
		{secret, "expected a JWK Set", "expected a JWK Set"},
		{`{"seawall_format":2,"keys":[]}`, "format 2", "format 2"},
	} {
		_, own := ParseOwn([]byte(c.text))
		_, outside := ParseOutside([]byte(c.text))
		for i, err := range []error{own, outside} {
			if want := []string{c.own, c.outside}[i]; (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", c.text, err, want)
			}
		}
	}
}

type transport func() (string, error)

func (f transport) RoundTrip(*http.Request) (*http.Response, error) {
	body, err := f()
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func TestRemote(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fetches atomic.Int64
		var published atomic.Value
		published.Store(set(secret))
		r := Follow("https://keys.example", &http.Client{Transport: transport(func() (string, error) {
			if fetches.Add(1); published.Load() == "" {
				return "", errors.New("down")
			}
			return published.Load().(string), nil
		})}, slog.Default(), func(error) {})
		defer r.Close()
		want := func(id string) {
			t.Helper()
			synctest.Wait()
			if keys, _ := r.Current(); len(keys) != 1 || keys[0].ID != id {
				t.Fatalf("the keys are %v, want %s", keys, id)
			}
		}
		want("a")

		published.Store(set(public))
		time.Sleep(refreshEvery)
		want("b")

		for _, broken := range []string{"", "<html>", strings.Repeat(" ", maxSetBytes) + set(secret)} {
			published.Store(broken)
			time.Sleep(2 * refreshEvery)
			want("b")
		}

		published.Store(set(secret))
		before := fetches.Load()
		for range 1000 {
			r.NoteUnknownKey()
			time.Sleep(10 * time.Millisecond)
		}
		want("a")
		if n := fetches.Load() - before; n < 4 || n > 6 {
			t.Errorf("ten seconds of unknown key ids caused %d fetches, want about 5", n)
		}
	})
}
