package cache

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"seawall/internal/test/rig"
	"seawall/internal/web"
)

// answerAsS3 answers as a bucket does: only a request with Origin is told that the response
// varies by it. The body is the value of that header.
func answerAsS3(v *visit, req *web.Request, control string) {
	lines, origin := []string{"Cache-Control: public, " + control}, req.Header.Get("origin")
	if origin != "" {
		lines = append(lines, "Vary: Origin", "Access-Control-Allow-Origin: *")
	}
	v.answer(200, "for "+origin, lines...)
}

func TestADefaultResponseWithoutVaryDisplacesNoVariant(t *testing.T) {
	play(t, Policy{}, func(s *scene) {
		fetch := func(req *web.Request) { answerAsS3(s.visit(req).is(Miss), req, "max-age=60") }
		fetch(get("Origin: a"))
		fetch(get())
		s.visit(get("Origin: a")).has("for a")
		s.visit(get()).has("for ")
		fetch(get("Origin: b"))

		time.Sleep(2 * time.Minute)
		fetch(get())
		fetch(get("Origin: a"))
	})
}

func TestAShorterVaryDisplacesNoVariant(t *testing.T) {
	play(t, Policy{}, func(s *scene) {
		s.visit(get("Origin: a")).answer(200, "a", "Cache-Control: s-maxage=60", "Vary: Origin, Accept")
		s.visit(get()).answer(200, "default", "Cache-Control: s-maxage=60", "Vary: Accept")
		s.visit(get("Origin: a")).has("a")
		s.visit(get()).has("default")
	})
}

func TestASlowDefaultResponseDisplacesNoVariant(t *testing.T) {
	play(t, Policy{}, func(s *scene) {
		slow, next := s.visit(get()), s.visit(get("Origin: a"))
		time.Sleep(s.policy.FillTimeout + time.Second)
		answerAsS3(next.is(Miss), get("Origin: a"), "max-age=60")
		answerAsS3(slow, get(), "max-age=60")
		s.visit(get("Origin: a")).has("for a")
	})
}

func TestVaryIsForgottenOnceTheOriginHasDroppedIt(t *testing.T) {
	for name, c := range map[string]struct {
		pause time.Duration
		purge bool
		next  string
	}{
		"the same request gets none": {pause: 2 * time.Minute, next: "Accept: a"},
		"none has come for long":     {pause: 2 * time.Hour, next: "Accept: b"},
		"the URL is purged":          {purge: true, next: "Accept: b"},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, Policy{TTL: time.Minute}, func(s *scene) {
				s.visit(get("Accept: a")).answer(200, "old", "Vary: Accept")
				time.Sleep(c.pause)
				if c.purge {
					s.cache.PurgeURL("shop", "/", &s.policy)
				}
				s.visit(get(c.next)).is(Miss).answer(200, "new")
				s.visit(get("Accept: c")).has("new")
			})
		})
	}
}

// Once one response has named Origin, every request gets its own variant from every replica,
// in whatever order the copies expire and are fetched again.
func TestAFleetKeepsTheVariantsOfAnOriginThatOmitsVary(t *testing.T) {
	t.Parallel()
	caches, random := startCaches(t, rig.StartRedis(t), 3), rand.New(rand.NewPCG(5, 2))
	policy := patient
	policy.TTL = 15 * time.Millisecond
	for i := range 300 {
		req := get()
		if n := random.IntN(3); n > 0 || i == 0 {
			req = get(fmt.Sprint("Origin: ", n))
		}
		result, err := caches[random.IntN(len(caches))].Lookup(t.Context(), req, &policy)
		rig.Must(t, err)
		if result.Fill != nil {
			answerAsS3(&visit{Result: result}, req, "immutable")
		} else if got, want := string(result.Response.Body), "for "+req.Header.Get("origin"); got != want {
			t.Fatalf("request %d: a %s gave %q, want %q", i, result.Outcome, got, want)
		}
		time.Sleep(time.Duration(random.IntN(3)) * time.Millisecond)
	}
}
