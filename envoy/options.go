package envoy

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"time"

	"seawall/internal/config"
)

const (
	defaultUpstreamTimeout = time.Minute
	// systemAuthorities is where Debian, Alpine and Envoy's own images keep them.
	systemAuthorities = "/etc/ssl/certs/ca-certificates.crt"
)

// Options describe what lies around Envoy. Listen and Upstream are required.
type Options struct {
	Listen   config.Address
	Upstream config.Address
	// UpstreamTLS has Envoy speak TLS to the origin, whose certificate must be for UpstreamName and come
	// from an authority in the file UpstreamCA. The defaults are Upstream's host, and the system's authorities.
	UpstreamTLS              bool
	UpstreamName, UpstreamCA string
	// RedirectHTTP opens a listener that redirects to HTTPS.
	RedirectHTTP config.Address
	// ProxyProtocol takes the client's address from the header that a network load balancer sends first.
	ProxyProtocol bool
	// AccessLog is the file to which Envoy writes a line of JSON for each request.
	AccessLog string
	// OTLP is a collector of traces that speaks gRPC, and TraceShare is the share of requests that begin one.
	OTLP       config.Address
	TraceShare config.Percentage
	// Sidecar is where Envoy finds Seawall. The default is listen.grpc.
	Sidecar config.Address
	// SidecarCA is the file of the authority that signed the certificate of listen.tls.
	// SidecarCert and SidecarKey are the client certificate that Envoy presents.
	SidecarCA, SidecarCert, SidecarKey string
	// Admin opens Envoy's admin interface, which is otherwise off.
	Admin config.Address
	// Stats opens a listener for /ready and /stats/prometheus alone. It needs Admin.
	Stats config.Address
	// TLSCert and TLSKey are the files of the listener's certificate. In their
	// place, TLSSecret is a file that holds the SDS secret "edge", whose
	// certificate Envoy renews without a restart.
	TLSCert, TLSKey, TLSSecret string
	// TrustedHops is the number of proxies in front of Envoy.
	TrustedHops uint
	// UpstreamTimeout is how long the origin may be silent once it has the whole
	// request, before its response or in the middle of it. The default is a minute.
	UpstreamTimeout time.Duration
	// MaxRate and MaxMemory, if set, are the requests that this Envoy takes and the
	// memory that it has. Beyond either, it answers 503 without calling the sidecar.
	MaxRate   config.Rate
	MaxMemory config.Size
	// Version is Envoy's, such as 1.36 or 1.36.2. The default is a later one.
	Version string
	// ExtAuthz calls the sidecar through ext_authz, and not ext_proc.
	ExtAuthz bool
	// Module, if set, runs Seawall inside Envoy, with no sidecar. MaxMemory is then for both.
	Module *Module
}

// withDefaults fills in what was left out, and spells each address as Envoy needs it.
func (opts Options) withDefaults(file *config.File) Options {
	opts.Listen, opts.Admin, opts.Stats = bindable(opts.Listen), bindable(opts.Admin), bindable(opts.Stats)
	opts.RedirectHTTP = bindable(opts.RedirectHTTP)
	if opts.UpstreamTLS {
		host, _, _ := net.SplitHostPort(opts.Upstream.Address) // a Unix socket has none
		opts.UpstreamName, opts.UpstreamCA = cmp.Or(opts.UpstreamName, host), cmp.Or(opts.UpstreamCA, systemAuthorities)
	}
	opts.Upstream, opts.OTLP = opts.Upstream.Dialable(), opts.OTLP.Dialable()
	if opts.Module == nil {
		opts.Sidecar = cmp.Or(opts.Sidecar, file.Listen.GRPC).Dialable()
	}
	opts.UpstreamTimeout = cmp.Or(opts.UpstreamTimeout, defaultUpstreamTimeout)
	opts.Version = cmp.Or(opts.Version, "1.40")
	return opts
}

// check refuses options that contradict each other or the file.
func (opts Options) check(file *config.File) error {
	if opts.Module != nil {
		if err := opts.checkModule(file); err != nil {
			return err
		}
	}
	jobs := file.JobsForExtProc()
	switch {
	case isHostName(opts.Listen) || isHostName(opts.Admin) || isHostName(opts.Stats) || isHostName(opts.RedirectHTTP):
		return errors.New("a listener needs an IP address, not a host name")
	case isSet(opts.RedirectHTTP) && opts.RedirectHTTP == opts.Listen:
		return errors.New("the listener that redirects needs an address of its own")
	case !opts.UpstreamTLS && opts.UpstreamName+opts.UpstreamCA != "":
		return errors.New("the origin's name and authority are of no use without TLS to the origin")
	case opts.UpstreamTLS && opts.UpstreamName == "":
		return errors.New("an origin on a Unix socket needs the name that its certificate is for")
	case opts.ExtAuthz && len(jobs) > 0:
		return fmt.Errorf("ext_authz sees neither a body nor a response, so it cannot do these jobs: %s",
			strings.Join(jobs, ", "))
	case opts.MaxRate.Count > 0 && opts.MaxRate.Per != time.Second:
		return fmt.Errorf("expected Envoy's greatest rate by the second, such as 2000/s, but found %s", opts.MaxRate)
	case opts.MaxMemory > 0 && opts.MaxMemory < 2*programMemory:
		return errors.New("an Envoy with under 128 MiB would refuse nearly every request")
	case opts.minorVersion() < 36:
		return fmt.Errorf("expected an Envoy version from 1.36 on, but found %q", opts.Version)
	case isSet(opts.Stats) && !isSet(opts.Admin):
		return errors.New("the listener for statistics needs an admin interface, which may be a Unix socket")
	case opts.Module == nil && file.GRPCTLS != nil && opts.SidecarCA == "":
		return errors.New("the file has listen.tls, so Envoy needs the authority that signed the sidecar's certificate")
	case max(uint64(opts.TrustedHops), uint64(opts.MaxRate.Count), uint64(settingsFor(file).concurrency)) > math.MaxUint32:
		return errors.New("the trusted hops, the greatest rate and the waiting requests must each fit in 32 bits")
	}
	return nil
}

// minorVersion returns 36 for Envoy 1.36.2, and 0 if Version cannot be read.
func (opts Options) minorVersion() (minor int) {
	if _, err := fmt.Sscanf(strings.TrimPrefix(opts.Version, "v"), "1.%d", &minor); err != nil {
		return 0
	}
	return minor
}
