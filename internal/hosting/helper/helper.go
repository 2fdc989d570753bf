// Package helper starts a host's helpers and reads what they say, of which a site may have written any part. enter.go is the helper's own first step.
package helper

import (
	"bufio"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/queuety-pool/queuety-pool/internal/hosting/link"
	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// Command is the hidden one that a helper runs.
var Command = []string{"host", "helper"}

// Config is a helper to start.
type Config struct {
	Start link.Start
	// Listener is for link.Show.
	Listener *os.File
	// Log gets the helper's own lines.
	Log *slog.Logger
	// Hear gets each message, and Ended then how the process has ended. They are called on one goroutine.
	Hear  func(link.Up)
	Ended func(Ending)
}

// Ending is how a helper has ended.
type Ending struct {
	// IsClean says that it has exited by itself, as it does after a link.Failure too. Nothing that it had started is then left.
	IsClean bool
	How     string
}

// Helper is one that has been started.
type Helper struct {
	*proc.Process
	socket net.Conn

	mu     sync.Mutex
	unsent []link.Down
	wake   chan struct{}
}

// Start starts this very program, whatever an upgrade has since put in its place.
func Start(config Config) (*Helper, error) {
	ours, theirs, socketErr := proc.SocketPair("helper")
	logged, theirLog, pipeErr := os.Pipe()
	null, nullErr := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	defer proc.CloseAll(ours, theirs, theirLog, null)
	h := &Helper{wake: make(chan struct{}, 1)}
	err := errors.Join(socketErr, pipeErr, nullErr)
	if err == nil {
		h.socket, err = net.FileConn(ours)
	}
	if err != nil {
		proc.CloseAll(logged)
		return nil, fmt.Errorf("start a helper: %w", err)
	}
	files := []*os.File{null, null, theirLog, theirs}
	if config.Listener != nil {
		files = append(files, config.Listener)
	}
	h.Process, err = proc.Start(proc.Command{
		Program: "/proc/self/exe", Args: slices.Concat([]string{"queuety-pool"}, Command, []string{string(config.Start.Task), config.Start.Flags["path"]}),
		Dir: "/", Files: files, Independent: true, IsGoProgram: true,
	})
	if err != nil {
		proc.CloseAll(logged)
		_ = h.socket.Close()
		return nil, err
	}
	h.Send(link.Down{Start: &config.Start})
	go h.keepSending()
	go h.follow(config, logged)
	return h, nil
}

// Send does not wait, since the site's code can stop the helper.
func (h *Helper) Send(message link.Down) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.unsent = append(h.unsent, message)
	pace.Wake(h.wake)
}

func (h *Helper) keepSending() {
	for encoder := wire.NewEncoder[link.Down](h.socket); ; {
		select {
		case <-h.Exited():
			return
		case <-h.wake:
		}
		h.mu.Lock()
		unsent := h.unsent
		h.unsent = nil
		h.mu.Unlock()
		for _, message := range unsent {
			_ = encoder.Send(message) // a failure shows as its exit
		}
	}
}

// Kill ends the helper, and leaves any workers that it has to finish their jobs.
func (h *Helper) Kill() { h.Signal(unix.SIGKILL) }

// lastWords is how long what a helper has written may take to be read, once it has exited.
const lastWords = time.Second

func (h *Helper) follow(config Config, logged *os.File) {
	var relaying sync.WaitGroup
	relaying.Go(func() { relay(logged, config.Log, config.Start.Task == link.Serve) })
	go func() {
		<-h.Exited()
		_ = h.socket.SetReadDeadline(time.Now().Add(lastWords))
		_ = logged.SetReadDeadline(time.Now().Add(lastWords))
	}()
	var garbled error
	for decoder := wire.NewDecoder[link.Up](h.socket); garbled == nil; {
		var message link.Up
		if message, garbled = decoder.Next(); garbled == nil {
			config.Hear(message)
		}
	}
	select {
	case <-h.Exited():
	case <-time.After(lastWords):
		h.Kill()
		<-h.Exited()
	}
	relaying.Wait()
	proc.CloseAll(logged)
	_ = h.socket.Close()

	ending := Ending{IsClean: h.Succeeded(), How: h.Ending()}
	if errors.Is(garbled, bufio.ErrTooLong) {
		ending.How = "it has said more than a message may have"
	}
	config.Ended(ending)
}
