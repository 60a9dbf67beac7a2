package console

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
)

func get(t *testing.T, path, etag string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil)
	r.Header.Set("If-None-Match", etag)
	Handler().ServeHTTP(w, r)
	return w
}

func TestEveryFileThatThePageNamesIsServed(t *testing.T) {
	named := regexp.MustCompile(`(?:src|href)="([^"#]+)"`).FindAllStringSubmatch(get(t, "/", "").Body.String(), -1)
	if len(named) < 20 {
		t.Fatalf("the page names only %v", named)
	}
	for _, url := range append(named, []string{1: ""}) {
		path := "/" + url[1] // an absolute URL is then not found
		w := get(t, path, "")
		if w.Code != http.StatusOK || w.Header().Get("Content-Type") == "" || !strings.Contains(w.Header().Get("Content-Security-Policy"), "frame-ancestors 'none'") {
			t.Errorf("%s gets %d with %v", path, w.Code, w.Header())
		}
		if again := get(t, path, w.Header().Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s is sent again with %d", path, again.Code)
		}
	}
}

func TestOtherPaths(t *testing.T) {
	if w := get(t, "/console/", ""); w.Code != http.StatusFound || w.Header().Get("Location") != "../" {
		t.Errorf("the folder gets %d with %v", w.Code, w.Header())
	}
	if w := get(t, "/console/types.d.ts", ""); w.Code != http.StatusNotFound {
		t.Errorf("a file that is not the page's gets %d", w.Code)
	}
	if policy := get(t, "/console/frame", "").Header().Get("Content-Security-Policy"); !strings.HasPrefix(policy, "sandbox allow-scripts;") {
		t.Errorf("the preview's frame has the policy %q", policy)
	}
}
