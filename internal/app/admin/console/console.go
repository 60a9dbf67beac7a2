// Package console serves the page from which a sale is run.
//
// The page is static and holds no secret. It calls the admin API with the token that its user
// gives it. All its URLs are relative, so it works behind any path prefix.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"
)

var (
	//go:embed static
	static embed.FS
	//go:embed index.html
	index string
	//go:embed frame.js
	frameScript string
)

const (
	// pagePolicy lets the page load and call nothing but the admin port, and lets no text become markup.
	pagePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; frame-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
	// framePolicy is for the frame that shows a preview. A shop's own template may run there, so the
	// sandbox gives it an origin of its own, from which the console and its storage are out of reach.
	framePolicy = "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline' https:; style-src 'unsafe-inline' https:; " +
		"img-src data: https:; font-src data: https:; form-action 'none'; frame-ancestors 'self'"

	htmlType = "text/html; charset=utf-8"
)

// A file is a response that never changes while the process runs.
type file struct {
	body                      []byte
	contentType, policy, etag string
}

func newFile(body []byte, contentType, policy string) file {
	return file{body, contentType, policy, fmt.Sprintf(`"%.12x"`, sha256.Sum256(body))}
}

// Handler serves the page at / and its files under /console/.
func Handler() http.Handler {
	files := load()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f, ok := files[r.URL.Path]
		switch {
		case r.URL.Path == "/console/":
			w.Header().Set("Location", "../") // http.Redirect would make it absolute, and so lose a prefix
			w.WriteHeader(http.StatusFound)
		case !ok:
			http.NotFound(w, r)
		default:
			f.serve(w, r)
		}
	})
}

// load returns the files by their paths.
func load() map[string]file {
	types := map[string]string{".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml"}
	files := map[string]file{}
	// The page names every module, so that a browser need not discover them one round trip after another.
	var preloads strings.Builder
	names, _ := fs.Glob(static, "static/*") // the pattern is valid
	for _, name := range names {
		body, _ := static.ReadFile(name) // it has just been listed
		url := "console/" + path.Base(name)
		files["/"+url] = newFile(body, types[path.Ext(name)], pagePolicy)
		if path.Ext(name) == ".js" {
			fmt.Fprintf(&preloads, "<link rel=\"modulepreload\" href=%q>\n", url)
		}
	}
	files["/"] = newFile([]byte(strings.Replace(index, "<!-- modules -->\n", preloads.String(), 1)), htmlType, pagePolicy)
	files["/console/frame"] = newFile([]byte("<!doctype html><title>Preview</title><script>"+frameScript+"</script>"), htmlType, framePolicy)
	return files
}

func (f file) serve(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Type", f.contentType)
	header.Set("Content-Security-Policy", f.policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", f.etag)
	if f.policy == pagePolicy {
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
	}
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(f.body))
}
