package hosted

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

// No fault here ends a job, so none may run twice.
var faults = []struct {
	name   string
	inject func(r *run, random *rand.Rand) error
}{
	{"host killed", func(r *run, _ *rand.Rand) error {
		r.host.Signal(syscall.SIGKILL)
		<-r.host.Exited
		return r.startHost()
	}},
	{"host restarted", func(r *run, _ *rand.Rand) error { return errors.Join(r.stopHost(), r.startHost()) }},
	{"settings changed", func(r *run, _ *rand.Rand) error {
		err := r.configure()
		r.host.Signal(syscall.SIGHUP)
		return err
	}},
	{"pool killed", func(r *run, _ *rand.Rand) error { return r.killHelper("serve") }},
	{"watcher killed", func(r *run, _ *rand.Rand) error { return r.killHelper("watch") }},
	{"site broken", (*run).breakSite},
}

// injectFaults goes through them in one shuffled order after another.
func (r *run) injectFaults(random *rand.Rand, end time.Time) error {
	for {
		for _, i := range random.Perm(len(faults)) {
			if time.Sleep(time.Duration(2000+random.IntN(8000)) * time.Millisecond); time.Now().After(end) {
				return nil
			}
			if r.host.Gone() {
				return fmt.Errorf("the host has ended with %s", r.host.ProcessState)
			}
			r.record.faults[faults[i].name]++
			if err := faults[i].inject(r, random); err != nil {
				return err
			}
		}
	}
}

// configure writes another file each time. It tells the jobs which start of a host it is, since a killed one's finish beside the next one's.
func (r *run) configure() error {
	variables := fmt.Sprintf("%s: %s, %s: %d, WRITTEN: %d", script.DirVariable, r.Dir, script.PoolVariable, r.starts, time.Now().UnixNano())
	return os.WriteFile(r.path("host.yaml"), fmt.Appendf(nil, "defaults: {env: {%s}}\nsites: [%s]\n", variables, r.path("sites/*")), 0o644)
}

func (r *run) startHost() error {
	r.starts++
	log, err := os.OpenFile(r.path("log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err = errors.Join(err, r.configure()); err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd := testbed.Command(r.Binaries.Pool(), "host", "--config="+r.path("host.yaml"), "--state="+r.path("state"),
		fmt.Sprint("--max-workers=", workers), "--log-level=debug", r.mark())
	cmd.Stderr = log
	r.host, err = testbed.Start(cmd)
	return err
}

func (r *run) stopHost() error {
	r.host.Signal(syscall.SIGTERM)
	if !testbed.Eventually(patience, r.host.Gone) {
		return errors.New("the host does not stop")
	}
	if !r.host.ProcessState.Success() {
		return fmt.Errorf("the host has stopped with %s", r.host.ProcessState)
	}
	return nil
}

// killHelper kills one that has that task, if there is one.
func (r *run) killHelper(task string) error {
	for _, child := range testbed.Children(r.host.Process.Pid) {
		if line, _ := os.ReadFile(fmt.Sprint("/proc/", child.PID, "/cmdline")); strings.Contains(string(line), "helper\x00"+task) {
			_ = syscall.Kill(child.PID, syscall.SIGKILL) // it may just have left
			break
		}
	}
	return nil
}

func (r *run) breakSite(random *rand.Rand) error {
	file := r.path(fmt.Sprint("broken-", r.tenants[random.IntN(sites)].UID))
	if err := os.WriteFile(file, nil, 0o644); err != nil {
		return err
	}
	time.Sleep(time.Duration(500+random.IntN(4000)) * time.Millisecond)
	return os.Remove(file)
}
