package pool

import (
	"context"
	"fmt"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// childProcess is a real child and its socket.
type childProcess struct {
	process *proc.Process
	conn    *net.UnixConn
	encoder *wire.Encoder[wire.Down]
	output  *proc.Output
}

func (p *Pool) startProcess(c *child) (process, error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, fmt.Errorf("make a socket for a child: %w", err)
	}
	defer func() { _ = theirs.Close() }()
	cp := &childProcess{conn: ours, encoder: wire.NewEncoder[wire.Down](ours)}
	null, err := os.Open(os.DevNull)
	if err == nil {
		defer func() { _ = null.Close() }()
		cp.output, err = proc.NewOutput("child", p.config.Log)
	}
	if err == nil {
		cp.process, err = proc.Start(proc.Command{
			Args: []string{p.config.Child}, Env: append(os.Environ(), wire.Marker+"=1"), Independent: true,
			Files: []*os.File{null, cp.output.Writer, cp.output.Writer, theirs},
		})
		if err != nil {
			cp.output.Close()
		}
	}
	if err != nil {
		_ = ours.Close()
		return nil, err
	}
	go p.follow(c, cp)
	return cp, nil
}

func socketPair() (ours *net.UnixConn, theirs *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	file, theirs := os.NewFile(uintptr(fds[0]), "child"), os.NewFile(uintptr(fds[1]), "pool")
	defer func() { _ = file.Close() }()
	conn, err := net.FileConn(file)
	if err != nil {
		_ = theirs.Close()
		return nil, nil, err
	}
	return conn.(*net.UnixConn), theirs, nil
}

// follow passes on everything that the child says, and then its exit, once all that it started is dead.
func (p *Pool) follow(c *child, cp *childProcess) {
	go func() {
		<-cp.process.Exited()
		_ = cp.conn.CloseRead() // what it has sent can still be read
	}()
	for decoder := wire.NewDecoder[wire.Up](cp.conn); ; {
		message, err := decoder.Next()
		if err != nil {
			break
		}
		if line := message.Log; line != nil {
			line.Relay(p.config.Log, "pid", cp.pid())
		} else {
			cp.creditOutput(&message)
			p.post(context.Background(), func(now time.Time) { p.onMessage(now, c, &message) })
		}
	}
	// A child that has closed its socket, or garbled it, can no longer be supervised.
	select {
	case <-cp.process.Exited():
	case <-time.After(500 * time.Millisecond):
	}
	cp.process.KillGroup()
	<-cp.process.Exited()
	proc.KillStrays(cp.process.Started, true)
	printed := jobs.CleanText(cp.output.Flush(), jobs.MaxErrorText)
	cp.output.Close()
	_ = cp.conn.Close()
	p.post(context.Background(), func(now time.Time) {
		p.onExit(now, c, exit{clean: cp.process.Succeeded(), ending: cp.process.Ending(), printed: printed})
	})
}

// creditOutput puts what a Go handler prints under its job. The child sends its report before it starts
// the handler, and Done after, but the pipe and the socket are read apart; see also send.
func (cp *childProcess) creditOutput(message *wire.Up) {
	switch report := message.Report; {
	case message.Done != nil:
		cp.output.Flush()
		cp.output.Begin(0)
	case report != nil && report.Claimed != nil:
		cp.output.Begin(report.Claimed.ID)
	case (report != nil && report.Answered) || message.Leaving != "":
		cp.output.Begin(0)
	}
}

func (cp *childProcess) pid() int   { return cp.process.PID }
func (cp *childProcess) terminate() { cp.process.Signal(unix.SIGTERM) }
func (cp *childProcess) kill()      { cp.process.Signal(unix.SIGKILL) }

// send cannot block: a child has at most a few small messages unread. A failure shows as its exit.
func (cp *childProcess) send(message wire.Down) {
	if message.Offer != nil && len(message.Offer.IDs) > 0 {
		cp.output.Hold() // only the answer says whose the next lines are
	}
	_ = cp.encoder.Send(message)
}
