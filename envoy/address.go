package envoy

import (
	"net"
	"net/netip"
	"path/filepath"
	"strconv"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"

	"seawall/internal/config"
)

func (b *builder) address(a config.Address) *corev3.Address {
	if a.Network == "unix" {
		return &corev3.Address{Address: &corev3.Address_Pipe{Pipe: &corev3.Pipe{Path: b.absolute(a.Address)}}}
	}
	host, digits, err := net.SplitHostPort(a.Address)
	b.fail(err)
	port, err := strconv.ParseUint(digits, 10, 16)
	b.fail(err)
	return &corev3.Address{Address: &corev3.Address_SocketAddress{SocketAddress: &corev3.SocketAddress{
		Address:       host,
		PortSpecifier: &corev3.SocketAddress_PortValue{PortValue: uint32(port)},
	}}}
}

// listenAddress is address for a listener. As in Go, [::] takes IPv4 too.
func (b *builder) listenAddress(a config.Address) *corev3.Address {
	address := b.address(a)
	if socket := address.GetSocketAddress(); socket.GetAddress() == "::" {
		socket.Ipv4Compat = true
	}
	return address
}

// absolute lets Envoy be started in another folder.
func (b *builder) absolute(path string) string {
	path, err := filepath.Abs(path)
	b.fail(err)
	return path
}

func isSet(a config.Address) bool { return a.Network != "" }

// isHostName reports whether the address needs a DNS lookup.
func isHostName(a config.Address) bool {
	_, err := netip.ParseAddrPort(a.Address)
	return a.Network == "tcp" && err != nil
}

// bindable spells out the two hosts that Go can listen on and Envoy cannot.
func bindable(a config.Address) config.Address {
	host, port, err := net.SplitHostPort(a.Address)
	if a.Network != "tcp" || err != nil {
		return a
	}
	switch host {
	case "":
		a.Address = net.JoinHostPort("0.0.0.0", port)
	case "localhost":
		a.Address = net.JoinHostPort("127.0.0.1", port)
	}
	return a
}
