package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

// bench is the server, the binaries and the figures so far.
type bench struct {
	dir      string
	binaries testbed.Binaries
	server   *testbed.Server
	queues   map[string]*queue
	hosts    map[hostSize]*hosted
	figures  map[string][]float64
	shop     *backloggedShop
	// closers end what trials keep from round to round.
	closers []func()
}

// newBench builds the binaries, unless it is given a directory of them.
func newBench(binaries string) *bench {
	b := &bench{queues: map[string]*queue{}, hosts: map[hostSize]*hosted{}, figures: map[string][]float64{}}
	var err error
	b.dir, err = os.MkdirTemp("", "qp-bench")
	must(err)
	b.binaries = testbed.Binaries(filepath.Join(b.dir, "bin"))
	if binaries == "" {
		_, err = testbed.Build(string(b.binaries), false)
	} else {
		err = os.CopyFS(string(b.binaries), os.DirFS(binaries))
	}
	must(err)
	must(os.Symlink("scripted", filepath.Join(b.dir, "bin/exec")))
	b.server, err = testbed.StartServer("--innodb-buffer-pool-size=3G") // all data in memory
	must(err)
	return b
}

func (b *bench) close() {
	for _, end := range b.closers {
		end()
	}
	for _, q := range b.queues {
		testbed.KillMarked(q.mark())
	}
	b.server.Close()
	_ = os.RemoveAll(b.dir)
}

func (b *bench) note(figure string, value float64) {
	b.figures[figure] = append(b.figures[figure], value)
	fmt.Fprintf(os.Stderr, "  %-52s %10.2f\n", figure, value)
}

// queue is a database that its trials keep from round to round.
type queue struct {
	*testbed.Database
	bench *bench
	dir   string
	site  *testbed.Site
	// address is where workers find the server.
	address string
	running []*testbed.Process
}

func (b *bench) queue(name string, withSite bool) (q *queue, fresh bool) {
	if q := b.queues[name]; q != nil {
		return q, false
	}
	q = b.newQueue(name, b.server)
	if withSite {
		var err error
		q.site, err = testbed.NewSite(q.dir, q.Database, "wp_", "")
		must(err)
	}
	must(testbed.Command(b.binaries.Pool(), q.words("migrate")...).Run()) // the build that is measured may have an older schema
	return q, true
}

func (b *bench) newQueue(name string, server *testbed.Server) *queue {
	db, err := server.NewDatabase()
	must(err)
	q := &queue{Database: db, bench: b, dir: filepath.Join(b.dir, fmt.Sprint("q", len(b.queues))), address: server.Address}
	must(os.Mkdir(q.dir, 0o755))
	b.queues[name] = q
	return q
}

// plainSite is a new site without Queuety. A pool makes its own tables.
func (b *bench) plainSite(name string, server *testbed.Server) *queue {
	q := b.newQueue(name, server)
	var err error
	q.site, err = testbed.NewPlainSite(q.dir, q.Database)
	must(err)
	return q
}

// emptyQueue returns a queue with no job, no log row and an empty ledger.
func (b *bench) emptyQueue(withSite bool) *queue {
	q, _ := b.queue(fmt.Sprint("empty", withSite), withSite)
	q.exec("TRUNCATE {jobs}; TRUNCATE {logs}; TRUNCATE {pool_claims}")
	_ = os.Remove(filepath.Join(q.dir, "ledger"))
	return q
}

func (q *queue) mark() string { return script.DirVariable + "=" + q.dir }

func (q *queue) exec(statement string) {
	_, err := q.Exec(testbed.Tables.Replace(statement))
	must(err)
}

func (q *queue) number(query string) (n float64) {
	must(q.QueryRow(testbed.Tables.Replace(query)).Scan(&n))
	return n
}

// status is one of the server's counters.
func (q *queue) status(name string) (n float64) {
	must(q.QueryRow("SHOW GLOBAL STATUS LIKE '"+name+"'").Scan(&name, &n))
	return n
}

func await(what string, fact func() bool) {
	if !testbed.Eventually(3*time.Minute, fact) {
		panic("gave up waiting for " + what)
	}
}

// words is what a command needs to work on the queue.
func (q *queue) words(more ...string) []string {
	if q.site != nil {
		return slices.Concat(more, q.site.Variables, []string{"--path=" + q.dir, "TMPDIR=" + q.bench.dir, "SITE_DB_HOST=" + q.address, q.mark()})
	}
	return append(more, "QUEUETY_DSN="+q.DSN(q.address), "QUEUETY_HANDLERS="+string(q.bench.binaries), q.mark())
}

// startPool returns once that many workers are ready.
func (q *queue) startPool(workers int, flags ...string) *testbed.Process {
	return q.launchPool(workers, append(flags, fmt.Sprint("QUEUETY_WORKERS=", workers))...)
}

// launchPool leaves the size to the flags, and returns once that many workers are ready.
func (q *queue) launchPool(workers int, flags ...string) *testbed.Process {
	log, err := os.CreateTemp(q.dir, "log")
	must(err)
	defer func() { _ = log.Close() }()
	if q.site == nil {
		flags = append(flags, "QUEUETY_CHILD="+q.bench.binaries.Scripted())
	}
	cmd := testbed.Command(q.bench.binaries.Pool(), q.words(flags...)...)
	cmd.Stderr = log
	pool, err := testbed.Start(cmd)
	must(err)
	q.running = append(q.running, pool)
	await("the workers", func() bool {
		text, _ := os.ReadFile(log.Name())
		return bytes.Count(text, []byte("worker ready")) >= workers
	})
	return pool
}

// stop kills all workers. A drain is not what is measured, and the plugin's workers ignore TERM.
func (q *queue) stop() {
	testbed.KillMarked(q.mark())
	for _, process := range q.running {
		<-process.Exited
	}
	q.running = nil
}

// behindProxy sends the workers through a proxy that adds delay to each round trip.
func (q *queue) behindProxy(delay time.Duration) (proxy *testbed.Proxy, restore func()) {
	proxy, err := testbed.NewProxy(q.Server.Address)
	must(err)
	proxy.Delay.Store(int64(delay))
	q.address = proxy.Address
	return proxy, func() {
		proxy.Close()
		q.address = q.Server.Address
	}
}

// awaitQuietServer lets the server finish what the last trial left it.
func (b *bench) awaitQuietServer() {
	testbed.Eventually(20*time.Second, func() bool {
		before := testbed.Stat(b.server.PID()).CPUTime()
		time.Sleep(200 * time.Millisecond)
		return testbed.Stat(b.server.PID()).CPUTime()-before < 0.025
	})
}
