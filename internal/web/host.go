package web

import "strings"

// Hostname reduces an authority to the name that routes match: in lower case,
// without a port or trailing dots. Anything but digits after the last colon is
// kept, so that a malformed authority matches no route's host.
func Hostname(authority string) string {
	if rest := strings.TrimRight(authority, "0123456789"); strings.HasSuffix(rest, ":") {
		authority = rest[:len(rest)-1]
	}
	return strings.ToLower(strings.TrimRight(authority, "."))
}
