package proc

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/queuety-pool/queuety-pool/internal/logline"
)

// The limits on what a job prints, per stream. The rest is read and dropped, so the job never blocks.
const (
	maxLine       = 8 << 10
	maxStructured = 64 << 10 // for a line of JSON, which is of no use in pieces
	maxOutput     = 1 << 20
	lineCost      = 128 // what a line counts for beyond its text, so that empty lines add up too
	maxTail       = 8 << 10
)

// Output logs what a process writes to one stream, line by line, in bounded memory.
type Output struct {
	// Writer is the process's end. Close it once the process has started.
	Writer *os.File
	reader *os.File
	raw    syscall.RawConn
	stream string
	log    *slog.Logger

	mu           sync.Mutex
	resumed      *sync.Cond
	held, closed bool
	jobID        uint64
	jobLabels    []any
	spent        int
	line, tail   []byte
	buffer       [16 << 10]byte
}

// NewOutput starts reading a new pipe.
func NewOutput(stream string, log *slog.Logger) (*Output, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	return FollowOutput(reader, writer, stream, log)
}

// FollowOutput starts reading a pipe that is open already, and whose reader does not block.
func FollowOutput(reader, writer *os.File, stream string, log *slog.Logger) (*Output, error) {
	raw, err := reader.SyscallConn()
	if err != nil {
		return nil, err
	}
	o := &Output{Writer: writer, reader: reader, raw: raw, stream: stream, log: log}
	o.resumed = sync.NewCond(&o.mu)
	go o.follow()
	return o, nil
}

// follow reads until the pipe is closed. It reads the raw descriptor under the lock, so that Flush
// can do the same without taking lines out of order.
func (o *Output) follow() {
	var ended bool
	readIfReady := func(fd uintptr) (wasReady bool) {
		o.mu.Lock()
		defer o.mu.Unlock()
		for o.held {
			o.resumed.Wait()
		}
		if ended = o.closed; ended {
			return true
		}
		n, err := o.read(fd, len(o.buffer))
		ended = n == 0 && err == nil
		return !errors.Is(err, unix.EAGAIN)
	}
	for !ended {
		if err := o.raw.Read(readIfReady); err != nil {
			return
		}
	}
}

// read needs the lock.
func (o *Output) read(fd uintptr, most int) (int, error) {
	n, err := unix.Read(int(fd), o.buffer[:min(most, len(o.buffer))])
	if n <= 0 {
		return 0, err
	}
	data := o.buffer[:n]
	o.tail = append(o.tail, data[max(0, n-maxTail):]...)
	o.tail = o.tail[:copy(o.tail, o.tail[max(0, len(o.tail)-maxTail):])]
	for len(data) > 0 && o.spent < maxOutput {
		text, _, ended := bytes.Cut(data[:min(len(data), maxStructured-len(o.line))], []byte("\n"))
		o.line, data = append(o.line, text...), data[len(text):]
		if ended {
			data = data[1:]
		}
		if ended || len(o.line) == maxStructured || (len(o.line) >= maxLine && !mayBeStructured(o.line)) {
			o.emit()
		}
	}
	return n, nil
}

func mayBeStructured(line []byte) bool {
	return bytes.HasPrefix(bytes.TrimLeft(line, " \t"), []byte("{"))
}

// emit keeps the level and the fields of a line of JSON that has a level.
func (o *Output) emit() {
	text := bytes.TrimRight(o.line, "\r")
	var labels []any
	if o.jobID != 0 {
		labels = append([]any{"job", o.jobID}, o.jobLabels...)
	}
	var structured *logline.Line
	if mayBeStructured(text) {
		structured = logline.Parse(text)
	}
	if structured != nil {
		o.log.Log(context.Background(), structured.Level, cmp.Or(structured.Message, "output"), slices.Concat([]any{"stream", o.stream}, labels, structured.Pairs)...)
	} else {
		for piece := range slices.Chunk(text, maxLine) {
			o.log.Info("output", append([]any{"stream", o.stream, "text", string(piece)}, labels...)...)
		}
	}
	o.spent += len(o.line) + lineCost
	o.line = o.line[:0]
	if o.spent >= maxOutput {
		o.log.Warn("output past 1 MiB is dropped", "stream", o.stream, "job", o.jobID)
	}
}

// Hold leaves what follows in the pipe until Begin, for when it is not yet known whose it will be.
func (o *Output) Hold() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.held = !o.closed
}

// Begin credits what follows to a job, with a fresh allowance. The labels are further pairs for its lines.
func (o *Output) Begin(jobID uint64, labels ...any) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.jobID, o.jobLabels, o.spent, o.tail = jobID, labels, 0, o.tail[:0]
	o.held = false
	o.resumed.Broadcast()
}

// Flush logs what has been written so far and returns the end of it. It does not wait for more,
// since a process that the job left behind may keep the pipe open.
func (o *Output) Flush() (tail string) { return o.flush(maxOutput) }

// PassOn logs that many bytes of held output, and credits what follows them to a job. It is still held then.
func (o *Output) PassOn(size int, jobID uint64) {
	o.flush(size)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.jobID, o.jobLabels, o.spent, o.tail = jobID, nil, 0, o.tail[:0]
}

// Unread is how many bytes are in the pipe.
func (o *Output) Unread() (size int) {
	_ = o.raw.Control(func(fd uintptr) { size, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) })
	return size
}

func (o *Output) flush(most int) (tail string) {
	_ = o.raw.Control(func(fd uintptr) {
		o.mu.Lock()
		defer o.mu.Unlock()
		for left := most; left > 0; {
			n, _ := o.read(fd, left)
			if n == 0 {
				return
			}
			left -= n
		}
	})
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.line) > 0 {
		o.emit()
	}
	return string(bytes.TrimSpace(o.tail))
}

// Close stops reading, and drops what is held.
func (o *Output) Close() {
	o.mu.Lock()
	o.held, o.closed = false, true
	o.resumed.Broadcast()
	o.mu.Unlock()
	_ = o.Writer.Close()
	_ = o.reader.Close()
}
