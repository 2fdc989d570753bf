package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

const (
	workers = 6
	// window is the longest that one rate is measured for.
	window = 4 * time.Second
)

// backlog is a table of no-op jobs, behind a number of rows that cannot run.
type backlog struct {
	name    string
	waiting int
	ahead   int
	// column and value are what keeps the rows ahead from running.
	column, value string
}

var (
	small     = backlog{name: "1k waiting", waiting: 1000}
	medium    = backlog{name: "10k waiting", waiting: 10_000}
	large     = backlog{name: "100k waiting", waiting: 100_000}
	huge      = backlog{name: "1M waiting", waiting: 1_000_000}
	history   = backlog{"1M completed", 10_000, 1_000_000, "status", "'completed'"}
	delayed   = backlog{"100k delayed ahead", 10_000, 100_000, "available_at", "NOW() + INTERVAL 1 DAY"}
	dependent = backlog{"100k blocked ahead", 10_000, 100_000, "depends_on", "1"}
)

// runner starts idle workers on a queue, and returns what stops them.
type runner struct {
	name  string
	site  bool
	start func(q *queue) (stop func())
}

func pools(count int, flags ...string) func(*queue) func() {
	return func(q *queue) func() {
		for range count {
			q.startPool(workers/count, flags...)
		}
		return q.stop
	}
}

// batch is the size at which --batch and the bare loop are compared.
const batch = 32

var batchFlag = fmt.Sprint("--batch=", batch)

var (
	ceiling    = runner{"ceiling", false, startCeiling}
	goPool     = runner{"Go", false, pools(1)}
	threePools = runner{"3 pools of 2", false, pools(3)}
	phpPool    = runner{"PHP", true, pools(1)}
	python     = runner{"resident Python", false, startPython}
	plugin     = runner{"plugin", true, startPlugin}

	batchCeiling = runner{"batch ceiling", false, startBatchCeiling}
	goBatch      = runner{"Go batch", false, pools(1, batchFlag)}
	phpBatch     = runner{"PHP batch", true, pools(1, batchFlag)}
)

// startPython has the plain child, since the scripted one has a Go handler of the jobs' name.
func startPython(q *queue) func() {
	if _, err := os.Lstat(filepath.Join(q.dir, "noop")); err != nil {
		must(os.Symlink(filepath.Join(testbed.Root(), "test/bench/noop.py"), filepath.Join(q.dir, "noop")))
	}
	return pools(1, "--child="+filepath.Join(string(q.bench.binaries), "queuety-child"), "--handlers="+q.dir, "--resident=noop")(q)
}

func startPlugin(q *queue) func() {
	pool, err := testbed.Start(q.site.Command(fmt.Sprintf("Q::run_worker_pool(%d);", workers), q.mark(), "SITE_DB_HOST="+q.address))
	must(err)
	q.running = append(q.running, pool)
	await("the plugin's workers", func() bool { return len(testbed.Children(pool.Process.Pid)) == workers })
	return q.stop
}

func throughputTrials() (trials []trial) {
	add := func(r runner, load backlog, delay time.Duration) {
		name := r.name + ", " + load.name
		if delay > 0 {
			name += ", +" + delay.String()
		}
		trials = append(trials, trial{name: name, site: r.site, run: func(b *bench, name string) {
			q := b.stage(load, r.site)
			if delay > 0 {
				_, restore := q.behindProxy(delay)
				defer restore()
			}
			defer r.start(q)()
			b.awaitQuietServer()
			q.exec(swapTables)
			done := q.completions(0.9*float64(load.waiting), window)
			b.note(name, done.jobs/done.elapsed.Seconds())
			if load == large {
				b.note(name+": server's CPU", milliseconds(done.serverCPU)/done.jobs)
				b.note(name+": other CPU", milliseconds(done.allCPU-done.serverCPU)/done.jobs)
			}
		}})
	}
	for _, r := range []runner{ceiling, goPool, phpPool, plugin} {
		add(r, small, 0)
	}
	for _, r := range []runner{ceiling, goPool, python, phpPool, batchCeiling, goBatch, phpBatch, plugin} {
		add(r, large, 0)
	}
	for _, r := range []runner{goPool, goBatch} {
		add(r, large, time.Millisecond)
	}
	for _, load := range []backlog{medium, huge, history, delayed, dependent} {
		add(goPool, load, 0)
	}
	add(threePools, medium, 0)
	for _, r := range []runner{ceiling, goPool, phpPool, plugin} {
		add(r, small, time.Millisecond)
	}
	return append(trials, trial{name: "cost per job", run: costPerJob}, trial{name: "64 workers", run: manyWorkers})
}

const swapTables = "RENAME TABLE {jobs} TO swapping, staged TO {jobs}, swapping TO staged"

// stage fills a table up to the backlog, and sets it aside so that workers can start on an empty one.
func (b *bench) stage(load backlog, withSite bool) *queue {
	q, fresh := b.queue(fmt.Sprint(load.name, withSite), withSite)
	handler := "'noop'"
	if withSite {
		handler = "'nothing'"
	}
	if fresh {
		q.exec("CREATE TABLE staged LIKE {jobs}")
		if load.ahead > 0 {
			must(q.Fill(load.ahead, "handler, payload, "+load.column, handler+", '[]', "+load.value))
		}
	}
	q.exec("TRUNCATE {logs}; TRUNCATE {pool_claims}; UPDATE {jobs} SET status = 'completed' WHERE status = 'processing'")
	missing := load.waiting - int(q.number(fmt.Sprint("SELECT COUNT(*) FROM {jobs} WHERE status = 'pending' AND id > ", load.ahead)))
	must(q.Fill(missing, "handler, payload", handler+", '[]'"))
	q.exec("ANALYZE TABLE {jobs}")
	q.exec(swapTables)
	return q
}

// work is what was done in a stretch of time, and what it took.
type work struct {
	jobs                       float64
	elapsed, serverCPU, allCPU time.Duration
}

// completions measures from the first completed job until there are most, or for that span.
func (q *queue) completions(most float64, span time.Duration) work {
	const count = "SELECT COUNT(*) FROM {logs} WHERE event = 'completed'"
	var first float64
	await("the first job", func() bool { first = q.number(count); return first > 0 })
	began, server, all := time.Now(), cpuTime(q.Server.PID()), machineCPU()
	// A job leaves two log rows, and their highest id costs nothing to read.
	for time.Since(began) < span && q.number("SELECT MAX(id) FROM {logs}") < 2*most {
		time.Sleep(10 * time.Millisecond)
	}
	done := work{elapsed: time.Since(began), serverCPU: cpuTime(q.Server.PID()) - server, allCPU: machineCPU() - all}
	done.jobs = q.number(count) - first
	return done
}

func costPerJob(b *bench, _ string) {
	q := b.stage(medium, false)
	proxy, restore := q.behindProxy(0)
	defer restore()
	defer goPool.start(q)()
	commits, trips := q.status("Com_commit"), proxy.RoundTrips.Load()
	q.exec(swapTables)
	q.completions(9000, window)
	q.stop()
	jobs := q.number("SELECT COUNT(*) FROM {logs} WHERE event = 'completed'")
	b.note("commits per job", (q.status("Com_commit")-commits)/jobs)
	b.note("round trips per job", float64(proxy.RoundTrips.Load()-trips)/jobs)
}

// busyShare is the percentage of places that jobs of the given length keep filled.
func (q *queue) busyShare(places int, length time.Duration, columns, values string) float64 {
	const span = 10 * time.Second
	defer q.stop()
	must(q.Fill(2*places*int(span/length), "handler, payload"+columns, "'go', ?"+values, string(script.Script{Sleep: length}.JSON())))
	await("the first job", func() bool { return len(script.Read(q.dir)) > 0 })
	from := time.Now().Add(time.Second)
	time.Sleep(span + 2*time.Second)
	var inside time.Duration
	started := map[uint64]time.Duration{}
	for _, e := range script.Read(q.dir) {
		if at := min(max(e.At.Sub(from), 0), span); e.Event == script.Started {
			started[e.Job] = at
		} else {
			inside += at - started[e.Job]
		}
	}
	return 100 * inside.Seconds() / span.Seconds() / float64(places)
}

func manyWorkers(b *bench, name string) {
	q := b.emptyQueue(false)
	for range 8 {
		q.startPool(8)
	}
	b.note(name, q.busyShare(64, 250*time.Millisecond, "", ""))
}
