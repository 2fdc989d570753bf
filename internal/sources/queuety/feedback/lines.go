package feedback

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// MaxStatement is the most bytes in a line that an executable writes to its descriptor.
const MaxStatement = 64 << 10

// Verdict is what an executable has said of its attempt.
type Verdict struct {
	// Permanent is why the job is to be buried, which may be empty. It outranks Snooze.
	Permanent *string
	Snooze    *jobs.Snooze
	// AnswersLikeResident says that it has said done or error, though it was started for one job.
	AnswersLikeResident bool
}

// ErrNotResident is what is wrong with that.
var ErrNotResident = errors.New("the handler has answered with done or error, as a resident one does; name it in --resident, or answer by the exit status")

// Lines is what an executable writes to its descriptor.
type Lines struct{ reader *bufio.Reader }

// NewLines may be read on after in has ended, if that has more by then.
func NewLines(in io.Reader) Lines { return Lines{bufio.NewReaderSize(in, MaxStatement+len("\r\n"))} }

// next returns a line that is too long cut short, though still too long.
func (l Lines) next() (line []byte, isLast bool) {
	line, err := l.reader.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		line = bytes.Clone(line)
	}
	for errors.Is(err, bufio.ErrBufferFull) {
		_, err = l.reader.ReadSlice('\n')
	}
	return line, err != nil
}

// ReadLines hears an executable's JSON lines until they end. It never stops reading before, so the writer never blocks for long.
func (l *Listener) ReadLines(in io.Reader) (verdict Verdict) {
	lines := NewLines(in)
	for number, isLast := 1, false; !isLast; number++ {
		var line []byte
		line, isLast = lines.next()
		said, err := parseLine(line)
		if err == nil && (said.isDone || said.Error != nil) {
			verdict.AnswersLikeResident, err = true, ErrNotResident
		}
		if err != nil {
			l.ignore(line, err, "line", number)
			continue
		}
		l.act(said)
		verdict.Permanent, verdict.Snooze = cmp.Or(said.Permanent, verdict.Permanent), cmp.Or(said.Snooze, verdict.Snooze)
	}
	return verdict
}

// parseLine takes a blank line for one that says nothing.
func parseLine(line []byte) (*statement, error) {
	if len(bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))) > MaxStatement {
		return nil, fmt.Errorf("it is longer than %d bytes", MaxStatement)
	}
	if line = trim(line); len(line) == 0 {
		return &statement{}, nil
	}
	return parseStatement(line)
}

func trim(line []byte) []byte { return bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF"))) }

func excerpt(line []byte) string { return jobs.CleanText(string(trim(line)), 200) }

func (l *Listener) ignore(line []byte, why error, pairs ...any) {
	l.complain("a line on QUEUETY_FD is ignored", append(pairs, "error", why.Error(), "text", excerpt(line))...)
}

// act keeps a line's progress, and logs its message.
func (l *Listener) act(said *statement) {
	if said.progress != nil {
		l.KeepProgress(said.progress)
	}
	if said.message != nil {
		l.Logger().LogAttrs(context.Background(), said.level, *said.message, said.fields...)
	}
}

// Environment is ours for an executable, with its descriptor, and without the variables of any job that we are ourselves run for.
func Environment(fd int) []string {
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "QUEUETY_JOB_") || strings.HasPrefix(variable, "QUEUETY_FD=")
	})
	return append(inherited, "QUEUETY_FD="+strconv.Itoa(fd))
}
