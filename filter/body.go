package filter

import (
	"context"
	"time"
)

// BodyTimeout is how long a client has to send a body that was asked for.
const BodyTimeout = 30 * time.Second

// MaxBody returns the size beyond which a body that was asked for is of no use.
func (x *Exchange) MaxBody() int64 {
	if x.doctor.wantsBody {
		return x.req.ContentLength()
	}
	return int64(x.route.Buffer.MaxBody)
}

// RequestBody answers a request whose body was asked for, always with a reply. It keeps body,
// and may block. If end is false, either trailers follow, or the body was too large for the
// proxy's buffer. Only a Content-Length can tell the two cases apart.
func (x *Exchange) RequestBody(ctx context.Context, body []byte, end bool) Decision {
	var d Decision
	if x.doctor.wantsBody {
		d = x.doctor.takeBody(body)
	} else {
		d = x.buffer.takeBody(ctx, body, end)
	}
	x.record(ctx, d, nil)
	return d
}

// NoRequestBody returns the refusal for a request whose body was asked for, and
// did not come before ctx ended, the filter stopped or BodyTimeout passed.
func (x *Exchange) NoRequestBody(ctx context.Context) Decision {
	why := &bodyTimeout
	select {
	case <-x.services.Stopped():
		why = &shuttingDown
	default:
	}
	d := x.refuse(why, problem{})
	x.record(ctx, d, ctx.Err())
	return d
}
