// Package stranger makes the sidecar's own requests, such as background refreshes, look as if
// they came from an outside client. They really come from this machine, and an origin may show
// a local client private content, which the cache would then share.
package stranger

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"seawall/internal/web"
)

const (
	// network belongs to AS112 (RFC 7535), which only answers DNS queries, so
	// no visitor has an address in it. The ranges for documentation would not do,
	// since many libraries count them as private. Nothing is ever sent there.
	network = "192.31.196."

	// maxHops is the length of the X-Forwarded-For with which a request sets out.
	maxHops = 16
)

// addressHeaders returns the headers in which Envoy, load balancers and CDNs name
// the client alone. An origin that misses the one it reads falls back on its peer,
// which is local, so a stranger's request has them all.
func addressHeaders() []string {
	return []string{
		"x-envoy-external-address", "x-real-ip", "x-client-ip", "x-cluster-client-ip", "true-client-ip",
		"cf-connecting-ip", "fastly-client-ip", "fly-client-ip", "x-azure-clientip",
	}
}

// addressAt returns the address that stands nth from the end of a chain.
func addressAt(n int) string {
	return network + strconv.Itoa(n)
}

// chainOf returns an X-Forwarded-For of n addresses. They all differ, so the
// one that Envoy takes for the client tells how many proxies it trusts.
func chainOf(n int) string {
	var chain []string
	for ; n > 0; n-- {
		chain = append(chain, addressAt(n))
	}
	return strings.Join(chain, ", ")
}

// trustedHops returns the number of proxies that Envoy has trusted in a request of ours.
func trustedHops(req *web.Request) int {
	for n := 1; n <= maxHops; n++ {
		if req.Client.String() == addressAt(n) {
			return n
		}
	}
	return 0
}

// ForwardedFor returns the X-Forwarded-For with which a request of ours sets out.
func ForwardedFor() string { return chainOf(maxHops) }

// IsAt reports whether Envoy has taken an address from such an X-Forwarded-For.
func IsAt(client netip.Addr) bool { return client.Is4() && strings.HasPrefix(client.String(), network) }

// Sent reports whether a request's X-Forwarded-For is one that ForwardedFor made.
func Sent(req *web.Request) bool {
	return strings.HasPrefix(req.Header.Get("x-forwarded-for"), network)
}

// Disguise adds to the edits for one of our own requests the address headers of an outside
// client who came through every trusted proxy. A header that edits already sets is kept, since
// the cache stores the response under its value.
func Disguise(req *web.Request, edits web.Edits) web.Edits {
	length := trustedHops(req) + 1
	client := addressAt(length)
	set := slices.Clone(edits.Set)
	if !set.Has("forwarded") && req.Header.Has("forwarded") && !slices.Contains(edits.Remove, "forwarded") {
		set.Add("forwarded", "for="+client) // a proxy has named this machine there
	}
	for i, f := range set {
		if f.Name == "forwarded" {
			set[i].Value = withClient(client, f.Value)
		}
	}
	if !set.Has("x-forwarded-for") {
		set.Add("x-forwarded-for", chainOf(length))
	}
	for _, name := range addressHeaders() {
		if !set.Has(name) {
			set.Add(name, client)
		}
	}
	edits.Set = set
	return edits
}

// withClient names the client in each element of a line of Forwarded that names none.
func withClient(client, line string) string {
	elements := strings.Split(line, ",")
	for i, element := range elements {
		switch {
		case web.TrimSpace(element) == "for=unknown":
			elements[i] = "for=" + client
		case !strings.Contains(strings.ToLower(element), "for="):
			elements[i] += ";for=" + client
		}
	}
	return strings.Join(elements, ",")
}
