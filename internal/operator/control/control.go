// Package control is the owner-only socket through which a preStop hook drains a pool.
package control

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	request, answer = "drain\n", "drained\n"
	timeout         = time.Second
)

// Listen serves the socket until stop is called. drain must return once the pool has stopped.
// It changes the umask for a moment, so it must be called before anything is spawned.
func Listen(path string, drain func(context.Context) error) (stop func(), err error) {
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
			serving.Go(func() { serve(conn, drain) })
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

func serve(conn net.Conn, drain func(context.Context) error) {
	defer func() { _ = conn.Close() }()
	_ = conn.SetReadDeadline(time.Now().Add(timeout))
	line, _ := bufio.NewReader(io.LimitReader(conn, 64)).ReadString('\n')
	if line == request && drain(context.Background()) == nil {
		_, _ = io.WriteString(conn, answer)
	}
}

// Drain has the pool stop claiming, and returns once it runs no job.
func Drain(path string) error {
	conn, err := net.DialTimeout("unix", path, 5*timeout)
	if err != nil {
		return fmt.Errorf("no pool answers on the control socket: %w", err)
	}
	defer func() { _ = conn.Close() }()
	if _, err := io.WriteString(conn, request); err != nil {
		return err
	}
	line, _ := bufio.NewReader(conn).ReadString('\n')
	if line != answer {
		return errors.New("the pool went away before it had drained")
	}
	return nil
}
