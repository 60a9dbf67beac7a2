//go:build !linux

package app

import "net"

// isSameUser is never asked here, since the module runs only on Linux.
func isSameUser(net.Conn) bool { return false }
