package proc

import (
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// largestPipe is the most that a pipe can be made to hold, as Linux is set up by default.
const largestPipe = 1 << 20

// Feed is a pipe from a process, which ends when it is told to. Its own end may never come, since
// something that the process has left behind may keep it open.
type Feed struct {
	// Writer is the process's end.
	Writer *os.File
	reader *os.File
	// readSinceEnd bounds what is read after End, for a leftover that goes on writing.
	readSinceEnd int
}

// NewFeed makes the pipe.
func NewFeed() (*Feed, error) {
	reader, writer, err := os.Pipe()
	return &Feed{Writer: writer, reader: reader}, err
}

// End has Read return what has been written so far, and then io.EOF. It may be called during a Read.
func (f *Feed) End() { _ = f.reader.SetReadDeadline(time.Now()) }

// Resume undoes End, for a process that runs on.
func (f *Feed) Resume() {
	_ = f.reader.SetReadDeadline(time.Time{})
	f.readSinceEnd = 0
}

func (f *Feed) Read(into []byte) (n int, err error) {
	n, err = f.reader.Read(into)
	if hasEnded := errors.Is(err, os.ErrDeadlineExceeded); !hasEnded {
		return n, err
	}
	raw, err := f.reader.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { n, _ = unix.Read(int(fd), into) })
	}
	if err != nil || n <= 0 || f.readSinceEnd >= largestPipe {
		return 0, io.EOF
	}
	f.readSinceEnd += n
	return n, nil
}

// Close closes both ends.
func (f *Feed) Close() {
	_ = f.Writer.Close()
	_ = f.reader.Close()
}
