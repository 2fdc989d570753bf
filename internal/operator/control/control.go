// Package control is the owner-only socket through which a pool is drained, resized or asked for its flags. A request is one line, and so is its answer.
// Those lines must stay as they are, since an upgrade drains the old pool with the new command.
package control

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	drainRequest, drainAnswer = "drain\n", "drained\n"
	// scaleRequest is followed by a Size in JSON, and answered by a scaleAnswer.
	scaleRequest = "scale "
	// argumentsRequest is answered by a list in JSON.
	argumentsRequest = "arguments\n"
	// sitesRequest is for a host, and is answered by its status in JSON.
	sitesRequest = "sites\n"
	longestLine  = 1024
	timeout      = time.Second
)

// Pool is what answers the requests.
type Pool struct {
	// Drain must return once the pool has stopped.
	Drain func(context.Context) error
	Scale func(context.Context, Size) (Size, error)
	// Arguments is its flags, without any that is secret.
	Arguments []string
	// Sites is set for a host, which answers nothing else.
	Sites func(context.Context) (any, error)
}

// Size is the fewest and the most workers. In a request, nil leaves that bound as it is.
type Size struct {
	Min *int `json:"min"`
	Max *int `json:"max"`
}

func (s Size) isValid() bool { return (s.Min == nil || *s.Min >= 0) && (s.Max == nil || *s.Max >= 1) }

type scaleAnswer struct {
	Size
	Error string `json:"error,omitempty"`
}

// Listen serves the socket until stop is called.
// It changes the umask for a moment, so it must be called before anything is spawned.
func Listen(path string, pool Pool) (stop func(), err error) {
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		conn, err := net.DialTimeout("unix", path, timeout)
		if err == nil {
			_ = conn.Close()
			return nil, fmt.Errorf("another pool is listening on %s", path)
		}
		if errors.Is(err, unix.ECONNREFUSED) {
			_ = os.Remove(path) // left by a pool that was killed
		}
	}
	umask := unix.Umask(0o177)
	listener, err := net.Listen("unix", path)
	unix.Umask(umask)
	if err != nil {
		return nil, explain(err, path)
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err != nil {
				time.Sleep(timeout / 10) // out of descriptors, for now
				continue
			}
			serving.Go(func() { pool.serve(conn) })
		}
	})
	return func() {
		_ = listener.Close()
		serving.Wait()
	}, nil
}

// explain says what to do about a directory that a container lacks, or cannot write to.
func explain(err error, path string) error {
	directoryIsUnusable := errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EROFS)
	if directoryIsUnusable {
		return fmt.Errorf("%w; %s must be a directory that user %d can write to: make or mount it, or name another place", err, filepath.Dir(path), os.Getuid())
	}
	return err
}

func (p Pool) serve(conn net.Conn) {
	defer func() { _ = conn.Close() }()
	_ = conn.SetReadDeadline(time.Now().Add(timeout))
	line, _ := bufio.NewReader(io.LimitReader(conn, longestLine)).ReadString('\n')
	if p.Sites != nil {
		p.answerAsHost(conn, line)
		return
	}
	if line == drainRequest && p.Drain(context.Background()) == nil {
		_, _ = io.WriteString(conn, drainAnswer)
	}
	if line == argumentsRequest {
		_ = json.NewEncoder(conn).Encode(p.Arguments)
	}
	var asked Size
	if text, isScale := strings.CutPrefix(line, scaleRequest); isScale && json.Unmarshal([]byte(text), &asked) == nil && asked.isValid() {
		_ = json.NewEncoder(conn).Encode(p.answerScale(asked))
	}
}

func (p Pool) answerAsHost(conn net.Conn, request string) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*timeout)
	defer cancel()
	if request != sitesRequest {
		return
	}
	if status, err := p.Sites(ctx); err == nil {
		_ = conn.SetWriteDeadline(time.Now().Add(10 * timeout))
		_ = json.NewEncoder(conn).Encode(status)
	}
}

func (p Pool) answerScale(asked Size) scaleAnswer {
	ctx, cancel := context.WithTimeout(context.Background(), 5*timeout)
	defer cancel()
	size, err := p.Scale(ctx, asked)
	if err != nil {
		return scaleAnswer{Error: err.Error()}
	}
	return scaleAnswer{Size: size}
}

// ask returns the answer, which is empty if the pool has hung up or missed the deadline. A zero deadline is none.
func ask(path, request string, deadline time.Time) (string, error) {
	conn, err := net.DialTimeout("unix", path, 5*timeout)
	if err != nil {
		return "", fmt.Errorf("no pool answers on the control socket: %w", err)
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(deadline)
	if _, err := io.WriteString(conn, request); err != nil {
		return "", err
	}
	line, _ := bufio.NewReader(conn).ReadString('\n')
	return line, nil
}

// Drain has the pool stop claiming, and returns once it runs no job.
func Drain(path string) error {
	answer, err := ask(path, drainRequest, time.Time{})
	if err == nil && answer != drainAnswer {
		return errors.New("the pool went away before it had drained")
	}
	return err
}

// Scale resizes the pool, and returns both its bounds as they now are.
func Scale(path string, asked Size) (Size, error) {
	request, _ := json.Marshal(asked)
	line, err := ask(path, scaleRequest+string(request)+"\n", time.Time{})
	if err != nil {
		return Size{}, err
	}
	var answer scaleAnswer
	if json.Unmarshal([]byte(line), &answer) != nil {
		return Size{}, errors.New("the pool gave no answer; it has gone away, or is of a version that cannot be resized")
	}
	if answer.Error != "" {
		return Size{}, errors.New(answer.Error)
	}
	return answer.Size, nil
}

// Arguments returns the flags that the pool was started with, but for its DSN.
func Arguments(path string) (arguments []string, err error) {
	line, err := ask(path, argumentsRequest, time.Now().Add(10*timeout))
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal([]byte(line), &arguments)
	return arguments, err
}

// Sites reads a host's status.
func Sites(path string, into any) error {
	line, err := ask(path, sitesRequest, time.Now().Add(15*timeout))
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(line), into)
}
