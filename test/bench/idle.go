package main

import (
	"database/sql"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

var idleBaseline = trial{name: "idle, a bare loop of SELECT 1", run: bareIdle, once: true}

var idleTrials = []trial{
	{name: "idle, 6 workers", run: idle(workers, backlog{name: "nothing"}), once: true},
	{name: "idle, 64 workers, 100k blocked", run: idle(64, backlog{"only blocked", 0, 100_000, "depends_on", "1"}), once: true},
	{name: "idle, 64 workers, 100k delayed", run: idle(64, backlog{"only delayed", 0, 100_000, "available_at", "NOW() + INTERVAL 1 DAY"}), once: true},
}

// bareIdle is what this machine charges a Go program for waking to ask anything at all, as often as a pool does.
func bareIdle(b *bench, name string) {
	const span = 15 * time.Second
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	db, err := sql.Open("mysql", b.emptyQueue(false).DSN(b.server.Address))
	must(err)
	defer func() { _ = db.Close() }()
	used := cpuTime(os.Getpid())
	for end := time.Now().Add(span); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		must(db.QueryRow("SELECT 1").Scan(new(int)))
	}
	b.note(name, 100*float64(cpuTime(os.Getpid())-used)/float64(span))
}

func idle(size int, load backlog) func(*bench, string) {
	const span = 30 * time.Second
	return func(b *bench, name string) {
		q := b.stage(load, false)
		q.exec(swapTables)
		b.awaitQuietServer()
		pool := q.startPool(size, "--child="+filepath.Join(string(b.binaries), "queuety-child")).Process.Pid
		defer q.stop()
		time.Sleep(6 * time.Second) // each child sends one statement when it first falls idle
		tree := testbed.Marked(q.mark())
		statements, own, server := q.status("Questions"), cpuTime(tree...), cpuTime(b.server.PID())
		time.Sleep(span)
		b.note(name+": statements", (q.status("Questions")-statements)/span.Seconds())
		b.note(name+": own CPU", 100*float64(cpuTime(tree...)-own)/float64(span))
		b.note(name+": server's CPU", 100*float64(cpuTime(b.server.PID())-server)/float64(span))
		b.note(name+": parent", float64(testbed.Stat(pool).ResidentMemory())/(1<<20))
		b.note(name+": child", float64(testbed.Children(pool)[0].ResidentMemory())/(1<<20))
	}
}
