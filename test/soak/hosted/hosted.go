// Package hosted is the soak's phase with a host. Sites of different users get jobs while the host, its helpers and the sites fail.
package hosted

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

const (
	sites, workers = 6, 3
	// patience is well over the time for which a host leaves a site that has failed, or a dead pool's jobs.
	patience = 4 * time.Minute
)

// Options describes the phase.
type Options struct {
	// Dir is for the sites, the ledger and the host's log. Any user must be able to reach it.
	Dir      string
	Binaries testbed.Binaries
	Seed     uint64
	Duration time.Duration
}

type run struct {
	Options
	tenants []*testbed.Tenant
	// Only the faults use host, and count how often one has been started.
	host   *testbed.Process
	starts int
	record Record
}

// Run returns once every job has ended, or has had the time to.
func Run(o Options) (Record, error) {
	r := &run{Options: o, record: Record{jobs: map[string]job{}, faults: map[string]int{}}}
	server, err := testbed.StartServer()
	if err != nil {
		return r.record, err
	}
	defer server.Close()
	defer testbed.KillMarked(r.mark())
	if err := r.install(server); err != nil {
		return r.record, err
	}
	if err := r.startHost(); err != nil {
		return r.record, err
	}
	end := time.Now().Add(o.Duration)
	var beside sync.WaitGroup
	var loadErr error
	beside.Go(func() { loadErr = r.load(rand.New(rand.NewPCG(o.Seed, 6)), end) })
	err = r.injectFaults(rand.New(rand.NewPCG(o.Seed, 7)), end)
	beside.Wait()
	if err = errors.Join(err, loadErr); err != nil {
		return r.record, err
	}
	testbed.Eventually(patience, func() bool { return r.readLedger() != nil || len(r.record.lost()) == 0 })
	err = r.stopHost()
	testbed.Eventually(time.Minute, func() bool { r.record.left = testbed.Marked(r.mark()); return len(r.record.left) == 0 })
	return r.record, errors.Join(err, r.readLedger())
}

func (r *run) path(name string) string { return filepath.Join(r.Dir, name) }
func (r *run) mark() string            { return script.DirVariable + "=" + r.Dir }

func (r *run) install(server *testbed.Server) error {
	model, err := testbed.NewModel(r.path("model"), server, "soak-host.php")
	for i := 0; i < sites && err == nil; i++ {
		var t *testbed.Tenant
		t, err = model.NewTenant(r.path(fmt.Sprint("sites/s", i)), server)
		r.tenants = append(r.tenants, t)
	}
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(r.path("ledger"), nil, 0o666), os.Chmod(r.path("ledger"), 0o666))
}

// load has one request at a time store a few jobs. It lingers, so that a pool may have come and gone when it writes its copy of the cron option.
func (r *run) load(random *rand.Rand, end time.Time) error {
	for time.Now().Before(end) {
		t := r.tenants[min(random.IntN(sites), random.IntN(sites))] // some are busy, and some often idle
		code := []string{fmt.Sprintf("usleep(%d);", random.IntN(2)*random.IntN(3_000_000))}
		for range 1 + random.IntN(6) {
			name, j := fmt.Sprint("j", len(r.record.jobs)), job{uid: t.UID, due: time.Now().Unix() + int64(random.IntN(2)*random.IntN(15))}
			r.record.jobs[name] = j
			code = append(code, fmt.Sprintf(`Soak\Host\store(%t, %d, '%s', %d);`, random.IntN(2) == 0, j.due, name, random.IntN(800)))
		}
		if _, err := t.Eval(strings.Join(code, ""), r.mark()); err != nil {
			return err
		}
		time.Sleep(time.Duration(random.IntN(700)) * time.Millisecond)
	}
	return nil
}

func (r *run) readLedger() error {
	text, err := os.ReadFile(r.path("ledger"))
	r.record.read(string(text))
	return err
}
