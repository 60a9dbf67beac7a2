package main

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"sync"
)

type sourceKey struct{}

// from makes the requests of a context come from a loopback address.
func from(ctx context.Context, source netip.Addr) context.Context {
	return context.WithValue(ctx, sourceKey{}, source)
}

// visitorAddress returns the nth visitor's own.
func visitorAddress(n uint64) netip.Addr {
	return netip.AddrFrom4([4]byte{127, byte(100 + n/62_500), byte(n / 250 % 250), byte(n%250 + 1)})
}

// sources is a transport that keeps apart the connections of each source address.
type sources struct {
	*http.Transport
	bySource sync.Map // of *http.Transport
}

func (s *sources) RoundTrip(req *http.Request) (*http.Response, error) {
	source, ok := req.Context().Value(sourceKey{}).(netip.Addr)
	if !ok {
		return s.Transport.RoundTrip(req)
	}
	own, ok := s.bySource.Load(source)
	if !ok {
		t := s.Clone()
		t.DialContext = (&net.Dialer{LocalAddr: net.TCPAddrFromAddrPort(netip.AddrPortFrom(source, 0))}).DialContext
		own, _ = s.bySource.LoadOrStore(source, t)
	}
	return own.(*http.Transport).RoundTrip(req)
}

func (s *sources) CloseIdleConnections() {
	s.Transport.CloseIdleConnections()
	for _, t := range s.bySource.Range {
		t.(*http.Transport).CloseIdleConnections()
	}
}
