// Package consoles gives a host's console what it shows: the list of sites, and a console for each that is opened.
package consoles

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/queuety-pool/queuety-pool/internal/hosting/helper"
	"github.com/queuety-pool/queuety-pool/internal/hosting/installs"
	"github.com/queuety-pool/queuety-pool/internal/hosting/link"
	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/operator/console"
)

const (
	// mostOpen bounds the sites' consoles. The one that was used longest ago makes room.
	mostOpen = 16
	// startTimeout leaves time to say so, before the visitor's request times out.
	startTimeout = 50 * time.Second
)

// Consoles is those of one host. Any goroutine may use it.
type Consoles struct {
	state string
	given installs.Given
	log   *slog.Logger
	// folder has their sockets, and only we can enter it.
	folder string

	mu      sync.Mutex
	open    map[string]*opened
	count   int
	running sync.WaitGroup
}

type opened struct {
	*helper.Helper
	socket string
	usedAt time.Time
	// settled is closed once it serves, or has ended with err.
	settled chan struct{}
	err     error
}

// New starts none yet.
func New(state string, given installs.Given, log *slog.Logger) (*Consoles, error) {
	folder, err := os.MkdirTemp("", "queuety-pool-")
	return &Consoles{state: state, given: given, log: log, folder: folder, open: map[string]*opened{}}, err
}

// Close waits for each to stop its changes between two commits.
func (c *Consoles) Close() {
	c.mu.Lock()
	for _, o := range c.open {
		o.Signal(unix.SIGTERM)
	}
	c.mu.Unlock()
	c.running.Wait()
	_ = os.RemoveAll(c.folder)
}

// Dial is that of console.HostConfig.
func (c *Consoles) Dial(ctx context.Context, folder string) (net.Conn, error) {
	o, err := c.find(folder)
	if err != nil {
		return nil, err
	}
	select {
	case <-o.settled:
	case <-time.After(startTimeout):
		return nil, fmt.Errorf("the site has not loaded within %s", startTimeout)
	}
	if o.err != nil {
		return nil, o.err
	}
	return new(net.Dialer).DialContext(ctx, "unix", o.socket)
}

func (c *Consoles) find(folder string) (o *opened, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if o = c.open[folder]; o == nil {
		if o, err = c.start(folder); err != nil {
			return nil, err
		}
		c.open[folder] = o
	}
	if o.usedAt = time.Now(); len(c.open) > mostOpen {
		oldest := slices.MinFunc(slices.Collect(maps.Keys(c.open)), func(a, b string) int { return c.open[a].usedAt.Compare(c.open[b].usedAt) })
		c.open[oldest].Signal(unix.SIGTERM)
		delete(c.open, oldest)
	}
	return o, nil
}

// start needs the lock.
func (c *Consoles) start(folder string) (*opened, error) {
	plan, err := c.given.Read()
	if err != nil {
		return nil, err
	}
	found, _ := plan.Find()
	at := slices.IndexFunc(found, func(i installs.Install) bool { return console.FolderOf(i.Path) == folder && i.Refusal == "" })
	if at < 0 {
		return nil, errors.New("the host serves no such site")
	}
	c.count++
	o := &opened{socket: filepath.Join(c.folder, strconv.Itoa(c.count)), settled: make(chan struct{})}
	listener, err := listen(o.socket)
	if err != nil {
		return nil, err
	}
	defer proc.CloseAll(listener)

	var settling sync.Once
	settle := func(err error) { settling.Do(func() { o.err = err; close(o.settled) }) }
	c.running.Add(1)
	o.Helper, err = helper.Start(helper.Config{
		Start: found[at].Start(link.Show, false), Listener: listener, Log: c.log.With("site", found[at].Path),
		Hear: func(message link.Up) {
			if message.Failure != nil {
				settle(errors.New(message.Failure.Why))
			}
			if message.Serves {
				settle(nil)
			}
		},
		Ended: func(ending helper.Ending) {
			defer c.running.Done()
			settle(errors.New("its console has ended: " + ending.How))
			c.mu.Lock()
			defer c.mu.Unlock()
			maps.DeleteFunc(c.open, func(_ string, other *opened) bool { return other == o })
		},
	})
	if err != nil {
		c.running.Done()
	}
	return o, err
}

func listen(socket string) (*os.File, error) {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	defer func() { _ = listener.Close() }()
	return listener.File()
}
