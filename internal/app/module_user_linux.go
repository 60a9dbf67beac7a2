package app

import (
	"net"
	"os"
	"syscall"
)

// isSameUser reports whether the process at the other end of a Unix socket runs as our user. An
// abstract socket has no permissions of its own.
func isSameUser(conn net.Conn) (same bool) {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return false
	}
	err = raw.Control(func(fd uintptr) {
		peer, err := syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED)
		same = err == nil && int(peer.Uid) == os.Geteuid()
	})
	return same && err == nil
}
