package web

// Notes are what Seawall tells Envoy about a request, for its access log and its traces. They travel as
// dynamic metadata, and only for a request that has NotesHeader, since they cost Envoy some time.
const (
	NotesHeader = "seawall-notes"

	RouteNote   = "route"
	CacheNote   = "cache"   // the result of the lookup
	VisitorNote = "visitor" // the reference
	HeldNote    = "held_ms" // absent for a request that did not wait
)

// Notes lists them all.
func Notes() []string { return []string{RouteNote, CacheNote, VisitorNote, HeldNote} }
