// Package proc runs the servers that the demo, the benchmarks and the tests
// need beside them.
package proc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"seawall/internal/config"
)

const (
	startTimeout = 3 * time.Minute // Kafka can take over a minute on a busy machine
	stopTimeout  = 30 * time.Second
	maxOutput    = 1 << 20
)

// A Process is a child that has been started.
type Process struct {
	cmd    *exec.Cmd
	exited chan struct{}
	err    error // set before exited is closed
	output output
}

// Start runs a server, and returns once it accepts connections at addr.
func Start(ctx context.Context, cmd *exec.Cmd, addr config.Address) (*Process, error) {
	p := &Process{cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.SysProcAttr = &p.output, childAttributes()
	if cmd.Stderr == nil {
		cmd.Stderr = &p.output
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		p.err = cmd.Wait()
		close(p.exited)
	}()
	if err := p.awaitListener(ctx, addr); err != nil {
		p.Kill()
		return nil, fmt.Errorf("start %s: %w\n%s", cmd.Path, err, p.Output())
	}
	return p, nil
}

func (p *Process) awaitListener(ctx context.Context, addr config.Address) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		if conn, err := new(net.Dialer).DialContext(ctx, addr.Network, addr.Address); err == nil {
			return conn.Close()
		}
		select {
		case <-p.exited:
			return errors.Join(errors.New("it exited"), p.err)
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// Pid returns the process's id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Exited is closed when the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(s os.Signal) { _ = p.cmd.Process.Signal(s) }

// Stop asks the process to end, waits for that, and returns how it ended.
func (p *Process) Stop() error {
	p.Signal(syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-time.After(stopTimeout):
		p.Kill()
	}
	return p.err
}

// Kill ends the process at once.
func (p *Process) Kill() {
	p.Signal(os.Kill)
	<-p.exited
}

// KillGroup ends the process and its descendants at once.
func (p *Process) KillGroup() {
	_ = syscall.Kill(-p.Pid(), syscall.SIGKILL) // on Linux, Start made it the leader of a group
	p.Kill()
}

// Output returns the first megabyte that the process printed.
func (p *Process) Output() string {
	p.output.mu.Lock()
	defer p.output.mu.Unlock()
	return p.output.text.String()
}

type output struct {
	mu   sync.Mutex // guards text
	text bytes.Buffer
}

func (o *output) Write(b []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.text.Write(b[:min(len(b), maxOutput-o.text.Len())])
	return len(b), nil
}
