package cache

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func TestABanCountsInAnySpelling(t *testing.T) {
	for line, want := range map[string]Reason{
		"Cache-Control: no-cache; max-age=0":                 noCache,
		"Cache-Control: no-cache max-age=0":                  noCache,
		"Cache-Control: public;no-store":                     noStore,
		"Cache-Control: max-age=60, public; PRIVATE":         private,
		"Cache-Control: private\tmax-age=60":                 private,
		`Cache-Control: "no-store"`:                          noStore,
		`Cache-Control: "public, no-store"`:                  noStore,
		"Cache-Control: 'no-cache'":                          noCache,
		"Cache-Control: Cache-Control: no-store":             noStore,
		"Cache-Control: no_store":                            noStore,
		"Cache-Control: nocache":                             noCache,
		"Cache-Control: no store":                            noStore,
		`Cache-Control: no-cache="x-a", public; no-cache`:    noCache,
		"Cache-Control: no-store; must-understand":           noStore,
		"Cache-Control: public; max-age=0":                   expired,
		"Cache-Control: max-age=60, public s-maxage=0":       expired,
		"Cache-Control: max-age: 0":                          expired,
		"Pragma: no-cache;":                                  noCache,
		"CDN-Cache-Control: max-age=60;no-store":             noStore,
		"CDN-Cache-Control: max-age=60; private":             private,
		"CDN-Cache-Control: public; max-age=0":               expired,
		"CDN-Cache-Control: max-age=60 no-store":             noStore,
		"CDN-Cache-Control: max-age=60, nocache":             noCache,
		"Vary: Accept; *":                                    varyStar,
		`Cache-Control: max-age=60, x="no-store; private"`:   "",
		`Cache-Control: max-age=60, no-cache="private"`:      "",
		"Cache-Control: max-age=60, x-private, no-transform": "",
	} {
		play(t, Policy{TTL: time.Hour}, func(s *scene) {
			if got := s.visit(get()).answer(200, "body", line); got != want {
				t.Errorf("%s: not stored because of %q, want %q", line, got, want)
			}
		})
	}
}

func TestAMalformedDirectiveOnlyRestricts(t *testing.T) {
	route := Policy{TTL: 20 * time.Second, StaleWhileRevalidate: 10 * time.Second}
	for control, want := range map[string][2]time.Duration{
		"public; max-age=5":             {5 * time.Second, 10 * time.Second},
		"public; max-age=500":           {20 * time.Second, 10 * time.Second},
		"max-age=9, public; s-maxage=5": {5 * time.Second, 0},
		"public must-revalidate":        {20 * time.Second, 0},
	} {
		lk, now := newLookup(get(), &route), time.Now()
		e, _, why := newEntry(now, now, lk, 200, header("Cache-Control: "+control), 1)
		if why != "" {
			t.Fatalf("%s: not stored because of %q", control, why)
		}
		if got := [2]time.Duration{e.remaining(now, &route), originOr(e.whileRevalidate, route.StaleWhileRevalidate)}; got != want || e.public {
			t.Errorf("%s: fresh and stale for %v, want %v; public is %v", control, got, want, e.public)
		}
	}
	play(t, Policy{}, func(s *scene) {
		if why := s.visit(get("Authorization: a")).answer(200, "mine", "Cache-Control: max-age=5, x; must-revalidate; public"); why != authorized {
			t.Errorf("an answer to a credential is not stored because of %q", why)
		}
	})
}

func TestNoSeparatorHidesABan(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 1))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	for range 5000 {
		ban := pick("no-store", "no-cache", "private")
		words := []string{pick(ban, strings.ToUpper(ban), `"`+ban+`"`, strings.ReplaceAll(ban, "-", "_"))}
		for range random.IntN(4) {
			words = append(words, pick("public", "max-age=60", "s-maxage=60", `x="a, b"`, "immutable", "max-age = 5"))
		}
		random.Shuffle(len(words), func(i, j int) { words[i], words[j] = words[j], words[i] })
		line := pick("Cache-Control: ", "CDN-Cache-Control: ") + words[0]
		for _, word := range words[1:] {
			line += pick(",", ", ", ";", "; ", " ", "\t", " ;, ") + word
		}
		if argument, banned := controlOf(header(line)).directives[ban]; !banned || argument != "" {
			t.Fatalf("%s: the ban is missed", line)
		}
	}
}

func TestVaryCountsWithAnySeparator(t *testing.T) {
	for _, vary := range []string{"Accept; Accept-Language", "Accept Accept-Language", `"Accept-Language"`} {
		play(t, Policy{TTL: time.Hour}, func(s *scene) {
			s.visit(get("Accept-Language: de")).answer(200, "de", "Vary: "+vary)
			s.visit(get("Accept-Language: de")).has("de")
			s.visit(get("Accept-Language: fr")).is(Miss).Fill.Close()
		})
	}
}

func TestAClientsBanCountsInAnySpelling(t *testing.T) {
	play(t, Policy{TTL: time.Hour, AllowNoCache: true}, func(s *scene) {
		s.visit(get()).answer(200, "body")
		s.visit(get("Cache-Control: no-cache; max-age=0")).is(Pass).Fill.Close()
		s.visit(get("Cache-Control: no-cache no-store")).is(Bypass)
	})
}
