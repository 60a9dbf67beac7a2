package app

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"seawall/internal/config"
	"seawall/internal/loop"
)

// In a hot restart two Envoys run side by side, each with an App. The ports, and the lines that
// are not in Redis, can belong to only one of them. They change hands like this:
//
//  1. The successor connects to its predecessor's socket, and starts all that it can without them.
//     If it fails from here on, the connection closes and the predecessor has changed nothing.
//  2. At its first request, the successor sends one byte. Without Redis it holds requests meanwhile.
//  3. The predecessor saves and closes its lines, gives up its ports, and closes the connection.
//     Its exit, for whatever reason, closes that too.
//  4. The successor reads the lines, lets the requests go on, and binds the ports.
//
// No hook of Envoy's would do for step 2. worker_thread_initialized comes before the listeners have
// been checked, drain_started comes for any drain and only once, and an Envoy that has only the filter calls neither.

const (
	// endingsTimeout is the longest that a predecessor keeps its lines for the orders under way.
	endingsTimeout = 5 * time.Second
	// handOverTimeout is how long a successor waits before it takes its predecessor for dead.
	handOverTimeout = 15 * time.Second
)

// RestartEpoch returns the epoch on Envoy's command line, or -1 if hot restarts are disabled.
func RestartEpoch(args []string) (epoch int) {
	args = strings.Fields(strings.Join(args, " ")) // Envoy also takes a flag and its value as one argument.
	if slices.Contains(args, "--disable-hot-restart") {
		return -1
	}
	if i := slices.Index(args, "--restart-epoch"); i >= 0 && i+1 < len(args) {
		epoch, _ = strconv.Atoi(args[i+1]) // Envoy has checked it.
	}
	return epoch
}

// socketsOf names the abstract Unix sockets on which the App of an epoch waits for its successor.
// There is one for each thing that the two may share, since the file may change between them.
// That of state_dir comes first.
func socketsOf(file *config.File, epoch int) (names []string) {
	for _, shared := range []string{file.StateDir, file.Listen.Admin.String()} {
		if shared != "" {
			names = append(names, fmt.Sprintf("@seawall-%x-%d", sha256.Sum256([]byte(shared)), epoch))
		}
	}
	return names
}

// A predecessor is the App in the Envoy that this one replaces.
type predecessor struct {
	conn net.Conn
	// sameState says that it has this App's state_dir.
	sameState bool
	// ask has it hand over. It does not block, since one byte always fits in the socket.
	ask func()
	// replaced is closed when this App has taken over.
	replaced chan struct{}
}

// findPredecessor returns nil if there is none. A port that is in use is then an error, as always.
func findPredecessor(ctx context.Context, file *config.File, epoch int) *predecessor {
	if epoch < 1 {
		return nil
	}
	for i, name := range socketsOf(file, epoch-1) {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", name)
		if err != nil {
			continue
		}
		if !isSameUser(conn) {
			_ = conn.Close() // Nothing has been written to it.
			continue
		}
		return &predecessor{conn: conn, sameState: i == 0 && file.StateDir != "", replaced: make(chan struct{}), ask: sync.OnceFunc(func() {
			// These fail only if it has gone, which takeOver sees too.
			_ = conn.SetDeadline(time.Now().Add(handOverTimeout))
			_, _ = conn.Write([]byte{1})
		})}
	}
	return nil
}

// checkLines refuses a file whose lines would begin empty, while the predecessor may have people in them. p may be nil.
func (p *predecessor) checkLines(file *config.File) error {
	if p == nil || p.sameState || file.Redis != nil {
		return nil
	}
	if len(file.RoomTemplates) > 0 || slices.ContainsFunc(slices.Collect(maps.Values(file.Rooms)), (*config.Room).HasLine) {
		return errors.New("the running Envoy keeps its lines in another folder, so a hot restart would empty them; " +
			"name that folder in state_dir, or keep the file at its old path")
	}
	return nil
}

// forget is for an App that has failed to start. p may be nil.
func (p *predecessor) forget() {
	if p != nil {
		_ = p.conn.Close() // Nothing has been written to it.
	}
}

// joinRestarts takes over from the predecessor when the time comes, and waits for a successor.
// Its goroutines last as long as the process.
func (a *App) joinRestarts(ctx context.Context) {
	log := a.services.Log
	if a.predecessor != nil {
		go loop.Guard(log, a.takeOver)()
	}
	if a.opts.epoch < 0 {
		return
	}
	handOver := sync.OnceFunc(a.handOver)
	for _, name := range socketsOf(a.file(), a.opts.epoch) {
		listener, err := new(net.ListenConfig).Listen(ctx, "unix", name)
		if err != nil {
			log.Warn("cannot wait for a hot restart; another Seawall may have the same state_dir", "error", err)
			continue
		}
		go loop.Guard(log, func() { a.awaitSuccessors(listener, handOver) })()
	}
}

func (a *App) awaitSuccessors(listener net.Listener, handOver func()) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			time.Sleep(time.Second) // It lacks file descriptors.
			continue
		}
		go loop.Guard(a.services.Log, func() {
			defer conn.Close()
			if !isSameUser(conn) {
				return
			}
			if n, _ := conn.Read(make([]byte, 1)); n == 1 {
				handOver()
			}
		})()
	}
}

func (a *App) takeOver() {
	p, log := a.predecessor, a.services.Log
	defer close(p.replaced)
	defer a.module.Serve()
	defer p.conn.Close()
	if _, err := io.Copy(io.Discard, p.conn); err != nil {
		log.Warn("the previous Envoy has not handed over, so this one goes on from what that last saved", "error", err)
	}
	if a.file().Redis == nil {
		if err := a.services.OpenLines(); err != nil {
			log.Error("cannot read the lines again, so they go on as they were when this Envoy started", "error", err)
		}
	}
	log.Info("took over from the previous Envoy")
}

// handOver leaves the App able to finish the requests that it has. With Redis it also takes new ones.
func (a *App) handOver() {
	if p := a.predecessor; p != nil { // It may have had no reason to take over yet.
		p.ask()
		<-p.replaced
	}
	a.draining.Store(true)
	if a.file().Redis == nil {
		a.stopWatching()
		a.watchers.Wait()
		a.module.Retire(a.services.HasLines())
		for deadline := time.Now().Add(endingsTimeout); a.services.Endings.Load() > 0 && time.Now().Before(deadline); {
			time.Sleep(10 * time.Millisecond)
		}
		if open := a.services.Endings.Load(); open > 0 {
			a.services.Log.Warn("some orders outlast the hand-over, so their sessions last until they expire", "requests", open)
		}
		a.services.CloseLines()
	}
	a.servers.health.Shutdown()
	_ = a.servers.admin.Close() // Nothing is left to do about its listener.
	go loop.Guard(a.services.Log, func() { a.servers.stopGRPC(func() {}) })()
	a.services.Log.Info("handed over to the next Envoy")
}
