// Package php is the host: a resident PHP process that has a site loaded. It knows no queue. What
// runs a source's jobs in it is an Adapter, with its own requests and replies.
package php

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/sites"
)

const (
	bootTimeout = 2 * time.Minute
	// BriefShutdown is how long the site's shutdown hooks may take where nobody gives them longer.
	BriefShutdown = 5 * time.Second
	// exitLag is how long after a process's exit its pipe may close, and the reverse.
	exitLag    = 200 * time.Millisecond
	maxMessage = 8 << 20
)

// Config is what a process loads, and where its output goes.
type Config struct {
	Site    sites.Site
	Adapter Adapter
	Log     *slog.Logger
}

// Process is one PHP process with the site loaded. It does one thing at a time.
type Process struct {
	// Hello is what it said once the site had loaded.
	Hello Hello

	process *proc.Process
	in, out *os.File
	lines   *bufio.Scanner
	output  *proc.Output
	log     *slog.Logger
	heap    int64
	// checkedAt is the time of the last reply, before which the host has tried the connections.
	checkedAt time.Time
	// spent says that it has been killed or has lost a connection, and must be replaced.
	spent bool
}

// Start boots a process. If the site does not load, the error is a *BootError.
func Start(ctx context.Context, config Config) (*Process, error) {
	p, err := spawn(config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, bootTimeout, fmt.Errorf("the site did not load within %s", bootTimeout))
	defer cancel()
	stopWatching := context.AfterFunc(ctx, p.process.KillGroup)
	defer stopWatching()

	p.send(bootMessage(config), nil)
	answer, err := receive[bootAnswer](p)
	if answer.Hello != nil {
		p.Hello, p.heap = *answer.Hello, answer.Hello.Heap
		return p, nil
	}
	printed := p.kill()
	switch {
	case ctx.Err() != nil:
		return nil, &BootError{Message: context.Cause(ctx).Error()}
	case answer.BootFailed != nil:
		return nil, answer.BootFailed
	}
	return nil, &BootError{Message: fmt.Sprintf("%s ended before the site had loaded (%s; %v) %s", config.Site.PHP, p.process.Ending(), err, printed)}
}

func spawn(config Config) (p *Process, err error) {
	null, nullErr := os.Open(os.DevNull)
	theirIn, ourIn, inErr := os.Pipe()
	ourOut, theirOut, outErr := os.Pipe()
	defer func() {
		closeAll(null, theirIn, theirOut)
		if err != nil {
			closeAll(ourIn, ourOut)
		}
	}()
	if err := errors.Join(nullErr, inErr, outErr); err != nil {
		return nil, err
	}
	output, err := proc.NewOutput("php", config.Log)
	if err != nil {
		return nil, err
	}
	process, err := proc.Start(proc.Command{
		Args: []string{config.Site.PHP, "-d", "zend.exception_ignore_args=1", "-r", loader},
		Env:  os.Environ(), Dir: config.Site.WorkingDir(), BlockStopSignals: true,
		Files: []*os.File{null, output.Writer, output.Writer, theirIn, theirOut},
	})
	if err != nil {
		output.Close()
		return nil, err
	}
	p = &Process{process: process, in: ourIn, out: ourOut, lines: bufio.NewScanner(ourOut), output: output, log: config.Log}
	p.lines.Buffer(nil, maxMessage)
	go p.breakPipesAtExit()
	return p, nil
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

// breakPipesAtExit is needed since what the process started has inherited its pipes, and may keep them open.
func (p *Process) breakPipesAtExit() {
	<-p.process.Exited()
	p.process.KillGroup()
	_ = p.in.SetWriteDeadline(time.Now())
	_ = p.out.SetReadDeadline(time.Now().Add(exitLag))
}

// kill returns the end of what the process printed.
func (p *Process) kill() string {
	p.spent = true
	p.process.KillGroup()
	<-p.process.Exited()
	printed := p.output.Flush()
	p.output.Close()
	closeAll(p.in, p.out)
	return printed
}

// Usable reports whether the process may be given work.
func (p *Process) Usable() bool {
	select {
	case <-p.process.Exited():
		return false
	default:
		return !p.spent
	}
}

// Exited is closed when the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.process.Exited() }

// PID is the process's id.
func (p *Process) PID() int { return p.process.PID }

// Resident is the process's resident size in bytes.
func (p *Process) Resident() int64 { return proc.Resident(p.process.PID) }

// Heap is the size of PHP's heap in bytes, as of the last reply.
func (p *Process) Heap() int64 { return p.heap }

// CheckedAt is when its connections to the database were last known to be alive. It is zero before the first request.
func (p *Process) CheckedAt() time.Time { return p.checkedAt }

// Close lets the process leave, and kills it if it lingers.
func (p *Process) Close() {
	ctx, cancel := context.WithTimeoutCause(context.Background(), BriefShutdown, fmt.Errorf("they ran past %s", BriefShutdown))
	defer cancel()
	p.Shutdown(ctx)
}

// Shutdown lets the process leave, and gives the site's shutdown hooks until ctx ends.
func (p *Process) Shutdown(ctx context.Context) {
	_ = p.in.Close()
	select {
	case <-p.process.Exited():
	case <-ctx.Done():
		p.log.Error("the site's shutdown hooks were cut off, so work that they had left is lost", "why", context.Cause(ctx).Error())
	}
	p.kill()
}

// WithShutdownTimeout bounds the shutdown hooks by the timeout of a job, where zero is none.
func WithShutdownTimeout(ctx context.Context, jobTimeout time.Duration) (context.Context, context.CancelFunc) {
	if jobTimeout <= 0 {
		return context.WithCancel(ctx)
	}
	timeout := max(jobTimeout, BriefShutdown)
	return context.WithTimeoutCause(ctx, timeout, fmt.Errorf("they ran past the timeout of %s", timeout))
}
