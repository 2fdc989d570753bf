// Package child is the process that runs jobs: it claims what its parent offers, runs it, and settles it.
package child

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/queuety-pool/queuety-pool/internal/attempt"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/sources"
	"github.com/queuety-pool/queuety-pool/internal/wire"
	"github.com/queuety-pool/queuety-pool/signals"
)

// child is the state of the one goroutine that claims, runs and settles.
type child struct {
	source.Child
	parent *link

	// works is in the order of the drivers. phpWorks is those of them that run the site's code.
	works, phpWorks []*work
	workOf          map[jobs.Source]*work
	residents       []source.Residents
	// work is that of the source which the child has last been made ready for. The others are at rest, or have never connected.
	// phpWork is the last such that has PHP.
	work, phpWork *work
	// bundle is set while one runs.
	bundle source.Bundle

	// setUpFor is the site of a network that the child is set up for, and offeredSite that of the last offer. Both are nil before the first.
	setUpFor, offeredSite *wire.Site
	bootPatience          time.Duration

	// ceiling is that of the last offer of a job.
	ceiling int64
	// stopWaitBegan is from when a child that is to stop counts its wait for the database.
	stopWaitBegan time.Time

	// phpLock names the connections of the PHP that was last made ready, also once the sessions have moved on.
	phpLock string

	jobLengths jobLengths
	// phpHeap is that of the last process that was usable.
	phpHeap int64
	// saidRenewing says that the parent waits to hear that PHP has been replaced, and hasLostSite that it could not be.
	saidRenewing, hasLostSite bool
	// mustTrySite says that the site has changed, and that only a boot shows whether it still loads.
	mustTrySite bool
}

// ErrNoPool is that of a process which no pool has started.
var ErrNoPool = errors.New("no pool has started this program")

// Run serves the pool that started this process. The process is to exit soon after.
func Run(funcs map[string]source.Func) error {
	if os.Getenv(wire.Marker) == "" {
		fmt.Fprintln(os.Stderr, "this program is a worker of queuety-pool; name it with the pool's --child flag")
		fmt.Fprintln(os.Stderr, wire.Current.Line())
		return ErrNoPool
	}
	_ = os.Unsetenv(wire.Marker)
	unix.CloseOnExec(wire.FD) // handlers' processes must not inherit it
	// Go's poller then serves the socket, and an idle child keeps no thread in a system call.
	_ = unix.SetNonblock(wire.FD, true)
	if len(funcs) == 0 && runtime.GOMAXPROCS(0) > proc.PlainChildProcessors {
		runtime.GOMAXPROCS(proc.PlainChildProcessors)
	}
	intents := signals.Watch()
	proc.ReserveThreads()
	defer proc.PauseReaping() // the program's deferred calls may wait for processes of their own
	return serve(newLink(os.NewFile(wire.FD, "pool"), intents), funcs)
}

func newChild(parent *link, funcs map[string]source.Func) *child {
	shared := source.Child{Funcs: funcs, Stopping: parent.stopping, Send: parent.send, WhileBeating: parent.whileBeating}
	return &child{Child: shared, parent: parent, workOf: map[jobs.Source]*work{}, jobLengths: jobLengths{}}
}

func serve(parent *link, funcs map[string]source.Func) error {
	c := newChild(parent, funcs)
	select {
	case c.Start = <-parent.start:
	case <-parent.stopping.Done():
		// To leave without a word is how a child of no protocol answers.
		parent.send(wire.Up{BootFailed: "it was stopped before it had started"})
		return nil
	}
	if err := wire.Match(c.Start.Protocol, wire.Current); err != nil {
		parent.send(wire.Up{BootFailed: err.Error(), Mismatch: true})
		return nil
	}
	if unknown := slices.DeleteFunc(slices.Clone(c.Start.Sources), sources.IsKnown); len(unknown) > 0 {
		parent.send(wire.Up{BootFailed: fmt.Sprintf("the worker program lacks the source %s; rebuild the worker program", unknown[0]), Mismatch: true})
		return nil
	}
	if err := c.boot(); err != nil {
		parent.send(wire.Up{BootFailed: jobs.CleanText(err.Error(), jobs.MaxErrorText), InMaintenance: php.IsMaintenance(err)})
		return nil
	}
	defer c.disconnect()
	defer eachSecondOf(c.shutDown, parent.sayLeaving)
	for {
		offer := c.awaitOffer()
		if offer == nil {
			parent.sayLeaving()
			return nil
		}
		if err := c.runJobs(offer); err != nil {
			return err
		}
	}
}

// boot connects, loads the site, starts the resident handlers, and says that the child is ready.
func (c *child) boot() error {
	start, log := c.Start, c.parent.log
	c.Config = attempt.Config{
		Lease: start.Database.Lease, Policy: start.Policy, Log: log,
		Alive: c.parent.beat, Failed: c.parent.complain, GivesUp: c.givesUp,
	}
	c.Budgets, c.Memory = start.Budgets, proc.NewOwnMemory()
	if start.Site != nil {
		c.PHP = &source.PHP{Succession: php.NewSuccession(php.Config{Site: *start.Site, Log: log}, start.Isolation), Replacer: c}
		c.PHP.Frugal = start.Frugal
	}
	if err := c.openWorks(sources.Drivers); err != nil {
		return err
	}
	if err := c.work.Rest(); err != nil {
		return fmt.Errorf("connect to the database: %w", err)
	}
	if c.hasSite() {
		proc.MarkAdoptedWith(proc.Mark(start.Owner))
	}
	if c.hasSite() && !c.servesNetwork() {
		if err := c.bootPHP(); err != nil {
			c.disconnect()
			return err
		}
	}
	size := c.Memory.MeasureFresh()
	if process := c.currentPHP(); process != nil {
		size += process.Size()
	}
	for _, residents := range c.residents {
		if err := residents.Start(); err != nil {
			c.shutDown()
			c.disconnect()
			return err
		}
		ofHandlers, _ := residents.Memory()
		size += ofHandlers
	}
	c.parent.send(wire.Up{Ready: &wire.Ready{
		Protocol: wire.Current, GoHandlers: slices.Collect(maps.Keys(c.Funcs)), Resident: size, Memory: c.MemoryUsed(),
	}})
	return nil
}

func (c *child) hasSite() bool { return c.PHP != nil }

// currentPHP is nil unless there is a usable process.
func (c *child) currentPHP() *php.Process {
	if !c.hasSite() {
		return nil
	}
	return c.PHP.Current()
}
