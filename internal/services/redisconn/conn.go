package redisconn

import (
	"errors"
	"net"
	"os"
	"sync/atomic"
	"time"

	"seawall/internal/redisbatch"
)

const (
	// graceAfterPause is the time that Redis gets after a pause of this process, since the command may not have been sent.
	graceAfterPause = 100 * time.Millisecond
	// maxExtensions bounds what a process that is always starved of CPU adds to one read or write.
	maxExtensions = 3
)

// A pausableConn does not blame Redis for a deadline that passed while this process was paused.
// Go fails a read after its deadline even if the reply has long been in the socket.
type pausableConn struct {
	*net.TCPConn
	readBy, writeBy atomic.Int64 // in Unix nanoseconds
}

func (c *pausableConn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

func (c *pausableConn) SetReadDeadline(t time.Time) error {
	c.readBy.Store(t.UnixNano())
	return c.TCPConn.SetReadDeadline(t)
}

func (c *pausableConn) SetWriteDeadline(t time.Time) error {
	c.writeBy.Store(t.UnixNano())
	return c.TCPConn.SetWriteDeadline(t)
}

func (c *pausableConn) Read(b []byte) (int, error) {
	for extensions := 0; ; extensions++ {
		n, err := c.TCPConn.Read(b)
		if n > 0 || !extend(err, extensions, &c.readBy, c.SetReadDeadline) {
			return n, err
		}
	}
}

func (c *pausableConn) Write(b []byte) (written int, err error) {
	for extensions := 0; ; extensions++ {
		n, err := c.TCPConn.Write(b[written:])
		written += n
		if !extend(err, extensions, &c.writeBy, c.SetWriteDeadline) {
			return written, err
		}
	}
}

// extend moves a deadline that has passed, and reports whether to try again. A deadline that
// is noticed on time gets one short look more, since a pause may have ended just then.
func extend(err error, extensions int, deadline *atomic.Int64, set func(time.Time) error) bool {
	if err == nil || extensions == maxExtensions || !errors.Is(err, os.ErrDeadlineExceeded) {
		return false
	}
	now := time.Now()
	if now.Sub(time.Unix(0, deadline.Load())) > redisbatch.PauseThreshold {
		return set(now.Add(graceAfterPause)) == nil
	}
	return extensions == 0 && set(now.Add(redisbatch.PauseThreshold)) == nil
}
