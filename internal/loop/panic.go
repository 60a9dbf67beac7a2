package loop

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"
)

const (
	panicMessage = "recovered from a panic"
	// restartPause keeps a loop that panics at once from spinning, and from flooding the log.
	restartPause = time.Second
)

// Try calls work. If that panics, it reports the panic and returns it as an error, with which
// the caller can answer those who wait for the work.
func Try(log *slog.Logger, work func()) (err error) {
	defer Catch(log, &err)
	work()
	return nil
}

// Catch is deferred by a function that a library calls, and that returns an error. If the function
// panics, Catch reports that and makes it the error.
func Catch(log *slog.Logger, err *error) {
	if cause := recover(); cause != nil {
		*err = Report(log, cause)
	}
}

// Guard returns a function that calls work, and reports a panic instead of passing it on.
func Guard(log *slog.Logger, work func()) func() {
	return func() { _ = Try(log, work) } // It has been reported.
}

// Run calls a long-running loop. After a panic it pauses and calls the loop again, unless ctx has ended.
func Run(ctx context.Context, log *slog.Logger, run func(context.Context)) {
	for again := true; again; {
		again = Try(log, func() { run(ctx) }) != nil && Sleep(ctx, restartPause)
	}
}

// Report logs what recover has returned, with the stack of the panic, and returns it as an error.
// It must be called from the deferred function that recovered.
func Report(log *slog.Logger, cause any) error {
	log.Error(panicMessage, "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
	return fmt.Errorf("panic: %v", cause)
}

// CountPanics returns a logger that writes to log, and calls count for each panic that is reported
// to it or to a logger derived from it. So a package needs only its logger to have its panics counted.
func CountPanics(log *slog.Logger, count func()) *slog.Logger {
	return slog.New(panicCounter{log.Handler(), count})
}

type panicCounter struct {
	next  slog.Handler
	count func()
}

func (h panicCounter) Enabled(ctx context.Context, level slog.Level) bool {
	return level == slog.LevelError || h.next.Enabled(ctx, level)
}

func (h panicCounter) Handle(ctx context.Context, r slog.Record) error {
	if r.Message == panicMessage {
		h.count()
	}
	if !h.next.Enabled(ctx, r.Level) {
		return nil
	}
	return h.next.Handle(ctx, r)
}

func (h panicCounter) WithAttrs(attrs []slog.Attr) slog.Handler {
	return panicCounter{h.next.WithAttrs(attrs), h.count}
}

func (h panicCounter) WithGroup(name string) slog.Handler {
	return panicCounter{h.next.WithGroup(name), h.count}
}
