package envoy

import (
	"net"
	"net/netip"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	tlsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/tls/v3"
)

// edgeTLS returns the TLS settings for connections from clients.
func (b *builder) edgeTLS() *corev3.TransportSocket {
	common := &tlsv3.CommonTlsContext{
		AlpnProtocols: []string{"h2", "http/1.1"},
		TlsParams:     &tlsv3.TlsParameters{TlsMinimumProtocolVersion: tlsv3.TlsParameters_TLSv1_2},
	}
	if b.opts.TLSSecret == "" {
		common.TlsCertificates = certificate(b.opts.TLSCert, b.opts.TLSKey)
	} else {
		common.TlsCertificateSdsSecretConfigs = []*tlsv3.SdsSecretConfig{{
			Name: "edge",
			SdsConfig: &corev3.ConfigSource{ConfigSourceSpecifier: &corev3.ConfigSource_PathConfigSource{
				PathConfigSource: &corev3.PathConfigSource{Path: b.opts.TLSSecret},
			}},
		}}
	}
	return b.tlsSocket(&tlsv3.DownstreamTlsContext{CommonTlsContext: common})
}

// sidecarTLS returns the TLS settings for connections to the sidecar.
func (b *builder) sidecarTLS() *corev3.TransportSocket {
	host, _, _ := net.SplitHostPort(b.opts.Sidecar.Address) // a Unix socket has no host for the certificate to name
	common := clientTLS(b.opts.SidecarCA, host, "h2")
	if b.opts.SidecarCert != "" {
		common.TlsCertificates = certificate(b.opts.SidecarCert, b.opts.SidecarKey)
	}
	return b.tlsSocket(&tlsv3.UpstreamTlsContext{CommonTlsContext: common})
}

// originTLS returns the TLS settings for connections to the origin, on which Envoy speaks one protocol.
func (b *builder) originTLS(protocol string) *corev3.TransportSocket {
	context := &tlsv3.UpstreamTlsContext{CommonTlsContext: clientTLS(b.absolute(b.opts.UpstreamCA), b.opts.UpstreamName, protocol)}
	// As a client, Envoy otherwise stops at TLS 1.2.
	context.CommonTlsContext.TlsParams = &tlsv3.TlsParameters{TlsMaximumProtocolVersion: tlsv3.TlsParameters_TLSv1_3}
	if _, err := netip.ParseAddr(b.opts.UpstreamName); err != nil {
		context.Sni = b.opts.UpstreamName
	}
	return b.tlsSocket(context)
}

// clientTLS accepts a certificate from an authority in a file, which must be for host unless that is empty.
func clientTLS(caFile, host, protocol string) *tlsv3.CommonTlsContext {
	validation := &tlsv3.CertificateValidationContext{TrustedCa: fromFile(caFile)}
	if host != "" {
		name := &tlsv3.SubjectAltNameMatcher{SanType: tlsv3.SubjectAltNameMatcher_IP_ADDRESS, Matcher: matchExactly(host)}
		if _, err := netip.ParseAddr(host); err != nil {
			name.SanType = tlsv3.SubjectAltNameMatcher_DNS
		}
		validation.MatchTypedSubjectAltNames = []*tlsv3.SubjectAltNameMatcher{name}
	}
	return &tlsv3.CommonTlsContext{
		AlpnProtocols:         []string{protocol},
		ValidationContextType: &tlsv3.CommonTlsContext_ValidationContext{ValidationContext: validation},
	}
}

func (b *builder) tlsSocket(context message) *corev3.TransportSocket {
	return &corev3.TransportSocket{
		Name:       "envoy.transport_sockets.tls",
		ConfigType: &corev3.TransportSocket_TypedConfig{TypedConfig: b.pack(context)},
	}
}

func certificate(chainFile, keyFile string) []*tlsv3.TlsCertificate {
	return []*tlsv3.TlsCertificate{{CertificateChain: fromFile(chainFile), PrivateKey: fromFile(keyFile)}}
}

func fromFile(name string) *corev3.DataSource {
	return &corev3.DataSource{Specifier: &corev3.DataSource_Filename{Filename: name}}
}
