package web

import (
	"slices"
	"strings"
)

// CDNCacheControl is the field of RFC 9213 that addresses every CDN.
const CDNCacheControl = "cdn-cache-control"

// A CDNControl is a response field that some CDN obeys over Cache-Control.
type CDNControl struct {
	Name string
	// NoStore is the value that forbids storing the response.
	NoStore string
	// Key names the dynamic metadata that holds NoStore. Fields share a key where
	// they can, since each key costs Envoy time.
	Key string
}

// Always reports whether the field is set even if the origin did not send it. The
// others are only overwritten.
func (c CDNControl) Always() bool { return c.Name == CDNCacheControl }

// CDNControls lists the fields to overwrite in a private response that the
// sidecar does not see.
func CDNControls() []CDNControl {
	noStore := func(name string) CDNControl { return CDNControl{name, "no-store", CDNCacheControl} }
	return []CDNControl{
		noStore(CDNCacheControl),
		noStore("cloudflare-cdn-cache-control"),
		noStore("netlify-cdn-cache-control"),
		noStore("vercel-cdn-cache-control"),
		noStore("akamai-cache-control"),
		noStore("edge-control"),
		noStore("surrogate-control"),
		{"x-accel-expires", "0", "x-accel-expires"},
	}
}

// OverwriteCDNControls returns the edits that CDNControls asks of a response with this header.
func OverwriteCDNControls(header Header) (edits Edits) {
	for _, c := range CDNControls() {
		if c.Always() || header.Has(c.Name) {
			edits.Set.Add(c.Name, c.NoStore)
		}
	}
	return edits
}

// isCDNControl also knows other vendors' fields, by the suffix that RFC 9213 gives them.
func isCDNControl(name string) bool {
	return strings.HasSuffix(name, "-cache-control") || name == "edge-control" || name == "surrogate-control" || name == "x-accel-expires"
}

// MakePrivate returns the edits after which no shared cache may store a response
// with this header. What the origin has told the browser stays.
func MakePrivate(header Header) Edits {
	var edits Edits
	for _, f := range header {
		if isCDNControl(f.Name) {
			edits.Remove = append(edits.Remove, f.Name)
		}
	}
	var control []string
	for member := range header.Members("cache-control") {
		if !hasDirectiveName(member, "public", "s-maxage", "private") {
			control = append(control, member)
		}
	}
	edits.Set = Header{{"cache-control", strings.Join(append(control, "private"), ",")}, {CDNCacheControl, "no-store"}}
	for member := range header.Members("surrogate-control") {
		if hasDirectiveName(member, "content") { // it asks the CDN to process ESI tags
			edits.Set.Add("surrogate-control", "no-store, "+member)
		}
	}
	return edits
}

func hasDirectiveName(member string, names ...string) bool {
	name, _, _ := strings.Cut(member, "=")
	return slices.Contains(names, strings.ToLower(TrimSpace(name)))
}

// Apply makes the edits to a header, in place.
func (e Edits) Apply(header Header) Header {
	header = slices.DeleteFunc(header, func(f Field) bool { return slices.Contains(e.Remove, f.Name) || e.Set.Has(f.Name) })
	return append(header, e.Set...)
}
