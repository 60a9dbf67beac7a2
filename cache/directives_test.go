package cache

import (
	"testing"
	"time"

	"seawall/internal/web"
)

func TestAMalformedLifetimeDoesNotSaturate(t *testing.T) {
	for text, want := range map[string]time.Duration{"2170000000A": 0, "99999999999.5": 0, "2170000000": forever - time.Second} {
		if got := parseSeconds(text); got != want {
			t.Errorf("%s: got %v, want %v", text, got, want)
		}
	}
}

func TestNoCacheWithAMalformedListCoversTheWholeResponse(t *testing.T) {
	for argument, want := range map[string]string{
		`" X-A 0 "`: "", `"x-a`: "", `"x-a, x-b`: "", `"x-a;x-b"`: "", `" , "`: "",
		`x-a`: "x-a", `"x-a,, X-B "`: "x-a,, X-B ",
	} {
		d := parseControl(web.Header{{Name: "cache-control", Value: "no-cache=" + argument}}, "cache-control")
		if got, ok := d["no-cache"]; !ok || got != want {
			t.Errorf("no-cache=%s withholds %q, want %q", argument, got, want)
		}
	}
}
