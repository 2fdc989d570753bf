package traffic

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/queuety-pool/queuety-pool/test/testbed"
	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

const (
	// mostAtOnce leaves some of FPM's processes for the requests that the site sends to itself.
	mostAtOnce = 8
	// patience is well over the minute for which a pool may hold a job back.
	patience = 3 * time.Minute
	// replayTime is how long a pool gets to put back an event that a request has erased.
	replayTime = 10 * time.Second
)

// run is one site under the traffic.
type run struct {
	Options
	*outcome
	dir  string
	db   *testbed.Database
	site *testbed.ServedSite
	pool *testbed.Process // while there should be one
}

func (r *run) perform(server *testbed.Server) {
	began := time.Now()
	r.err = r.exercise(server)
	if ledger, err := readLedger(r.path("ledger")); err == nil {
		r.tally = count(ledger, r.runner != ownRunners)
	} else {
		r.err = cmp.Or(r.err, err)
	}
	fmt.Printf("The run %q took %s.\n", r.name(), time.Since(began).Round(time.Second))
}

func (r *run) exercise(server *testbed.Server) (err error) {
	if err := errors.Join(os.Mkdir(r.dir, 0o755), os.WriteFile(r.path("ledger"), nil, 0o644)); err != nil {
		return err
	}
	if r.db, err = server.NewDatabase(); err != nil {
		return err
	}
	defer r.db.Drop()
	site, err := r.install()
	if err != nil {
		return err
	}
	if r.hasRedis {
		redis, err := site.AddRedis()
		if err != nil {
			return err
		}
		defer redis.Stop()
	}
	if r.spawnsCron() {
		if err := site.LetVisitsSpawnCron(); err != nil {
			return err
		}
	}
	mark := script.DirVariable + "=" + r.dir
	defer testbed.KillMarked(mark)
	if r.site, err = site.Serve(r.db, mark); err != nil {
		return err
	}
	defer r.site.Close()
	return errors.Join(r.load(), os.WriteFile(r.path("web.log"), []byte(r.site.Web.Log()), 0o644))
}

func (r *run) load() error {
	steps := []func() error{r.send, r.drainByOwnRunners}
	if r.runner != ownRunners {
		steps = []func() error{r.startPool, r.send, r.drainByPool, r.stopPool}
	}
	if r.runner == poolAndCompanion {
		steps = append([]func() error{r.installCompanion}, steps...)
	}
	for _, step := range append(steps, r.awaitIdleWeb, r.findEndedSeries) {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) send() error {
	p := planner{rand.New(rand.NewPCG(r.Seed, 5)), []string{event}}
	if r.hasActions {
		p.kinds = append(p.kinds, action)
	}
	var paths []string
	for _, b := range r.blogs() {
		paths = append(paths, b.path)
	}
	var requests errgroup.Group
	requests.SetLimit(mostAtOnce)
	for _, request := range p.plan(r.Jobs, paths) {
		time.Sleep(request.gap)
		text, _ := json.Marshal(request)
		requests.Go(func() error { return r.site.Get(request.site + "?script=" + url.QueryEscape(string(text))) })
	}
	// The recurring event now stores no more jobs, so that there is a last one.
	return errors.Join(requests.Wait(), os.WriteFile(r.path("traffic-has-ended"), nil, 0o644))
}

func (r *run) awaitIdleWeb() error {
	return r.await("the site's requests to end", func() (bool, error) { return r.site.Web.Idle(), nil })
}

func (r *run) drainByOwnRunners() error {
	return r.await("the last jobs", func() (bool, error) {
		if !r.site.Web.Idle() {
			return false, nil
		}
		waiting, err := r.countWaiting()
		if err != nil || waiting == 0 {
			return true, err
		}
		for _, b := range r.blogs() {
			err = errors.Join(err, r.site.Get(b.path+"?hurry"))
		}
		return false, err
	})
}

// drainByPool returns once nothing has been stored or running for a while.
func (r *run) drainByPool() error {
	if err := r.awaitIdleWeb(); err != nil {
		return err
	}
	lastWaiting := time.Now()
	return r.await("the last jobs", func() (bool, error) {
		before, err := r.countSoFar()
		waiting, waitingErr := r.countWaiting()
		after, afterErr := r.countSoFar()
		if err = errors.Join(err, waitingErr, afterErr); err != nil || waiting > 0 || after.runningJobs > 0 || after.jobs != before.jobs {
			lastWaiting = time.Now()
			return false, err
		}
		lacksSome := len(after.lostOfPool)+len(after.lostActions) > 0
		// A job that has just been taken is neither stored nor started.
		return time.Since(lastWaiting) > replayTime || !lacksSome && time.Since(lastWaiting) > time.Second, nil
	})
}

func (r *run) countSoFar() (tally, error) {
	ledger, err := readLedger(r.path("ledger"))
	return count(ledger, true), err
}

func (r *run) stopPool() error {
	pool := r.pool
	r.pool = nil
	pool.Signal(syscall.SIGTERM)
	if !testbed.Eventually(patience, pool.Gone) {
		return errors.New("the pool does not stop")
	}
	if !pool.ProcessState.Success() {
		return fmt.Errorf("the pool has stopped with %s", pool.ProcessState)
	}
	return nil
}

func (r *run) await(what string, fact func() (bool, error)) error {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if r.pool != nil && r.pool.Gone() {
			return fmt.Errorf("the pool has ended with %s", r.pool.ProcessState)
		}
		if holds, err := fact(); holds || err != nil {
			return err
		}
	}
	return fmt.Errorf("gave up waiting for %s", what)
}
