package proc

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync"

	"seawall/internal/config"
)

// The ports lie below the range from which the kernel picks for outgoing
// connections, so none is taken between our choice and the child's bind.
const firstPort, portCount, blockSize = 11_000, 21_000, 50

// Ports hands out loopback addresses that are free, and none twice until all have been used.
//
// A port is free until its child binds it, and again while that child restarts. So that no other process
// picks it then, Ports reserves whole blocks, each by binding the UDP port at its start.
type Ports struct {
	mu       sync.Mutex // guards the fields below
	next     int
	reserved map[int]net.PacketConn // by the block's first port
}

// Next returns an address that nothing listens on.
func (p *Ports) Next() (config.Address, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for range portCount {
		port := firstPort + (os.Getpid()*blockSize+p.next)%portCount
		if p.next++; !p.reserve(port - port%blockSize) {
			continue
		}
		addr := config.Address{Network: "tcp", Address: fmt.Sprintf("127.0.0.1:%d", port)}
		if listener, err := net.Listen(addr.Network, addr.Address); err == nil {
			return addr, listener.Close()
		}
	}
	return config.Address{}, errors.New("no port is free")
}

func (p *Ports) reserve(block int) bool {
	if p.reserved[block] != nil {
		return true
	}
	conn, err := net.ListenPacket("udp", fmt.Sprintf("127.0.0.1:%d", block))
	if err != nil {
		return false
	}
	if p.reserved == nil {
		p.reserved = map[int]net.PacketConn{}
	}
	p.reserved[block] = conn
	return true
}
