package config

import (
	"crypto/tls"
	"crypto/x509"
)

// ClientTLS says how a server's certificate is verified, and which client certificate is
// presented.
type ClientTLS struct {
	CAFile     string `yaml:"ca_file"`
	CertFile   string `yaml:"cert_file"`
	KeyFile    string `yaml:"key_file"`
	ServerName string `yaml:"server_name"`
}

func (l *loader) readClientTLS(key string, c ClientTLS) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS12, ServerName: c.ServerName,
		RootCAs: l.readAuthorities(key+".ca_file", c.CAFile), Certificates: l.readKeyPair(key, c.CertFile, c.KeyFile),
	}
}

// ServerTLS names a listener's certificate, and the authorities that its clients must be
// signed by.
type ServerTLS struct {
	CertFile string `yaml:"cert_file"`
	KeyFile  string `yaml:"key_file"`
	// ClientCAFile, if set, makes every client show a certificate.
	ClientCAFile string `yaml:"client_ca_file"`
}

func (l *loader) readServerTLS(key string, s ServerTLS) *tls.Config {
	if !l.given(key) {
		return nil
	}
	l.require(s.CertFile != "", key+".cert_file", "missing; expected the listener's certificate")
	c := &tls.Config{
		MinVersion: tls.VersionTLS12, NextProtos: []string{"h2"},
		Certificates: l.readKeyPair(key, s.CertFile, s.KeyFile), ClientCAs: l.readAuthorities(key+".client_ca_file", s.ClientCAFile),
	}
	if s.ClientCAFile != "" {
		c.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return c
}

// readAuthorities returns nil if no file is named.
func (l *loader) readAuthorities(key, path string) *x509.CertPool {
	pem, ok := l.readNamed(key, path)
	if !ok {
		return nil
	}
	pool := x509.NewCertPool()
	l.require(pool.AppendCertsFromPEM(pem), key, "expected certificates in PEM")
	return pool
}

func (l *loader) readKeyPair(key, certFile, keyFile string) []tls.Certificate {
	l.require((certFile == "") == (keyFile == ""), key+".cert_file", "expected both cert_file and key_file, or neither")
	cert, haveCert := l.readNamed(key+".cert_file", certFile)
	secret, haveKey := l.readNamed(key+".key_file", keyFile)
	if !haveCert || !haveKey {
		return nil
	}
	pair, err := tls.X509KeyPair(cert, secret)
	l.require(err == nil, key+".cert_file", "expected a certificate and its key in PEM: %v", err)
	return []tls.Certificate{pair}
}
