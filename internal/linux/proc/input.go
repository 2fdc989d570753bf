package proc

import (
	"context"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Input is a pipe to a process, which shows how much that has read.
type Input struct {
	// Reader is the process's end. Close it once the process has started.
	Reader *os.File
	writer *os.File
}

// NewInput makes the pipe as small as can be. One byte then fills it, so that the kernel wakes its writer when that is read.
func NewInput() (*Input, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	_, _ = unix.FcntlInt(reader.Fd(), unix.F_SETPIPE_SZ, 1) // AwaitRead is only slower without
	return &Input{Reader: reader, writer: writer}, nil
}

// Write returns how much it has written by the time that ctx ends, or the process closes its end.
func (in *Input) Write(ctx context.Context, data []byte) (written int) {
	_ = in.writer.SetWriteDeadline(time.Time{})
	Interruptibly(ctx, func() { _ = in.writer.SetWriteDeadline(time.Now()) }, func() { written, _ = in.writer.Write(data) })
	return written
}

// Unread is how many bytes are in the pipe.
func (in *Input) Unread() (size int) {
	raw, _ := in.writer.SyscallConn() // it fails only for a closed file
	_ = raw.Control(func(fd uintptr) { size, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) })
	return size
}

// AwaitRead reports whether the process has read all, before ctx ends.
func (in *Input) AwaitRead(ctx context.Context) bool {
	const lookEvery = 10 * time.Millisecond
	raw, _ := in.writer.SyscallConn()
	for ctx.Err() == nil {
		_ = in.writer.SetWriteDeadline(time.Now().Add(lookEvery))
		if raw.Write(func(uintptr) (isDone bool) { return in.Unread() == 0 }) == nil {
			return true
		}
	}
	return false
}

// Close closes both ends, so that the process reads the end of its input.
func (in *Input) Close() {
	_ = in.Reader.Close()
	_ = in.writer.Close()
}

// Interruptibly runs work, and calls interrupt if ctx ends meanwhile. It returns once both have.
func Interruptibly(ctx context.Context, interrupt, work func()) {
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		interrupt()
		close(interrupted)
	})
	work()
	if !stop() {
		<-interrupted
	}
}
