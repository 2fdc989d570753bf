package php

import (
	"bufio"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"log/slog"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/sites"
)

//go:embed runner/*.php
var sources embed.FS

// loader reads the sources from the pipe, so that nothing is written to disk.
const loader = `/* queuety-pool runner */ $queuety_pool = ['in' => fopen('php://fd/3', 'rb')];
$queuety_pool += json_decode(fgets($queuety_pool['in']), true); eval($queuety_pool['sources']['main']);`

const (
	bootTimeout = 2 * time.Minute
	// BriefShutdown is how long the site's shutdown hooks may take where nobody gives them longer.
	BriefShutdown = 5 * time.Second
	maxMessage    = 8 << 20
)

// Runner is one PHP process with the site loaded. It does one thing at a time.
type Runner struct {
	Report  Report
	process *proc.Process
	in, out *os.File
	lines   *bufio.Scanner
	output  *proc.Output
	log     *slog.Logger
	dropped bool
}

// Start boots a runner. If the site does not load, the error is a *BootError.
func Start(ctx context.Context, site sites.Site, log *slog.Logger) (*Runner, error) {
	r, err := spawn(site, log)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, bootTimeout, fmt.Errorf("the site did not load within %s", bootTimeout))
	defer cancel()
	defer context.AfterFunc(ctx, r.process.KillGroup)()
	r.send(map[string]any{"site": site, "sources": readSources()}, nil)
	m, err := r.receive()
	if m.Hello != nil {
		r.Report = *m.Hello
		return r, nil
	}
	printed := r.kill()
	switch {
	case ctx.Err() != nil:
		return nil, &BootError{Message: context.Cause(ctx).Error()}
	case m.BootFailed != nil:
		return nil, m.BootFailed
	}
	return nil, &BootError{Message: fmt.Sprintf("%s ended before the site had loaded (%s; %v) %s", site.PHP, r.process.Ending(), err, printed)}
}

func readSources() map[string]string {
	texts := map[string]string{}
	names, _ := fs.Glob(sources, "runner/*.php")
	for _, name := range names {
		text, _ := sources.ReadFile(name)
		texts[strings.TrimSuffix(path.Base(name), ".php")] = strings.TrimPrefix(string(text), "<?php")
	}
	return texts
}

func spawn(site sites.Site, log *slog.Logger) (r *Runner, err error) {
	r = &Runner{log: log}
	null, nullErr := os.Open(os.DevNull)
	theirIn, ourIn, inErr := os.Pipe()
	ourOut, theirOut, outErr := os.Pipe()
	r.in, r.out = ourIn, ourOut
	defer func() {
		for _, file := range []*os.File{null, theirIn, theirOut} {
			_ = file.Close()
		}
		if err != nil {
			_, _ = ourIn.Close(), ourOut.Close()
		}
	}()
	if err := errors.Join(nullErr, inErr, outErr); err != nil {
		return nil, err
	}
	if r.output, err = proc.NewOutput("php", log); err != nil {
		return nil, err
	}
	r.process, err = proc.Start(proc.Command{
		Args: []string{site.PHP, "-d", "zend.exception_ignore_args=1", "-r", loader}, Env: os.Environ(), Dir: site.WorkingDir(), Deaf: true,
		Files: []*os.File{null, r.output.Writer, r.output.Writer, theirIn, theirOut},
	})
	if err != nil {
		r.output.Close()
		return nil, err
	}
	r.lines = bufio.NewScanner(r.out)
	r.lines.Buffer(nil, maxMessage)
	go func(r *Runner) {
		// What the runner started has inherited its pipes, so its death need not close them.
		<-r.process.Exited()
		r.process.KillGroup()
		_ = r.in.SetWriteDeadline(time.Now())
		_ = r.out.SetReadDeadline(time.Now().Add(200 * time.Millisecond))
	}(r)
	return r, nil
}

// send drops errors: a runner that cannot be written to is dead, and the next receive says how.
func (r *Runner) send(header any, payload []byte) {
	line, _ := json.Marshal(header)
	if line = append(line, '\n'); len(payload) < 4096 {
		line, payload = append(line, payload...), nil
	}
	if _, err := r.in.Write(line); err == nil && len(payload) > 0 {
		_, _ = r.in.Write(payload)
	}
}

func (r *Runner) receive() (m message, err error) {
	if !r.lines.Scan() {
		return m, errors.New("its pipe closed")
	}
	if err := json.Unmarshal(r.lines.Bytes(), &m); err != nil {
		return message{}, fmt.Errorf("it wrote something else than a message to its pipe: %w", err)
	}
	return m, nil
}

// Call does one operation. If the runner dies, or ctx ends and it is killed, it cannot be used again,
// and the error is a *jobs.Failure or the context's cause.
func (r *Runner) Call(ctx context.Context, request Request, answer func(*Question) Answer) (*Reply, error) {
	spare := context.AfterFunc(ctx, r.process.KillGroup)
	defer spare()
	var payload []byte
	if request.Job != nil {
		payload, request.PayloadSize = request.Job.Payload, len(request.Job.Payload)
		r.output.Begin(request.Job.ID)
	}
	r.send(request, payload)
	for {
		m, err := r.receive()
		switch {
		case m.Question != nil && answer != nil:
			r.send(answer(m.Question), nil)
		case m.Reply != nil:
			r.output.Flush()
			r.Report.Heap, r.dropped = m.Reply.Heap, m.Reply.Dropped || !spare()
			return m.Reply, nil
		default:
			return nil, r.died(ctx, m.Dying, err)
		}
	}
}

func (r *Runner) died(ctx context.Context, lastWords *jobs.Failure, err error) error {
	ending := fmt.Sprint(err)
	if lastWords == nil {
		select {
		case <-r.process.Exited():
			ending = r.process.Ending()
		case <-time.After(200 * time.Millisecond):
		}
	}
	printed := r.kill()
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case lastWords != nil:
		lastWords.Trace = printed
		return lastWords
	}
	return &jobs.Failure{Message: "PHP died during the job: " + ending, Class: jobs.ClassCrash, Trace: printed}
}

// kill returns the end of what the runner printed.
func (r *Runner) kill() string {
	r.dropped = true
	r.process.KillGroup()
	<-r.process.Exited()
	printed := r.output.Flush()
	r.output.Close()
	_, _ = r.in.Close(), r.out.Close()
	return printed
}

// Usable reports whether the runner may be given work.
func (r *Runner) Usable() bool {
	select {
	case <-r.process.Exited():
		return false
	default:
		return !r.dropped
	}
}

// Exited is closed when the process has ended.
func (r *Runner) Exited() <-chan struct{} { return r.process.Exited() }

// PID is the process's id.
func (r *Runner) PID() int { return r.process.PID }

// Resident is the process's resident size in bytes.
func (r *Runner) Resident() int64 { return proc.Resident(r.process.PID) }

// Close lets the runner leave, and kills it if it lingers.
func (r *Runner) Close() {
	ctx, cancel := context.WithTimeoutCause(context.Background(), BriefShutdown, fmt.Errorf("they ran past %s", BriefShutdown))
	defer cancel()
	r.Shut(ctx)
}

// Shut lets the runner leave, and gives the site's shutdown hooks until ctx ends.
func (r *Runner) Shut(ctx context.Context) {
	_ = r.in.Close()
	select {
	case <-r.process.Exited():
	case <-ctx.Done():
		r.log.Error("the site's shutdown hooks were cut off, so work that they had left is lost", "why", context.Cause(ctx).Error())
	}
	r.kill()
}
