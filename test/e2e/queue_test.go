package e2e

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/store"
	"github.com/queuety-pool/queuety-pool/test/testbed"
	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

// patience only bounds a failing test; a passing one never waits it out.
const patience = 90 * time.Second

// queue is one test's database, directory and pools.
type queue struct {
	*testing.T
	db      *testbed.Database
	dir     string
	program string   // the pool
	words   []string // given to every command
	tables  *strings.Replacer
	pools   []*pool
}

// newQueue makes a migrated queue whose pools know the handlers "go" and "exec".
func newQueue(t *testing.T) *queue {
	t.Parallel()
	return queueOn(t, server)
}

func queueOn(t *testing.T, on *testbed.Server) *queue {
	q := emptyQueue(t, on)
	q.must(q.db.Migrate())
	q.must(os.Symlink(binaries.Scripted(), q.path("handlers/exec")))
	q.with("QUEUETY_DSN="+q.db.DSN(on.Address), "QUEUETY_CHILD="+binaries.Scripted(), "QUEUETY_HANDLERS="+q.path("handlers"))
	return q
}

func emptyQueue(t *testing.T, on *testbed.Server) *queue {
	q := &queue{T: t, tables: testbed.Tables, program: binaries.Pool()}
	var err error
	q.dir, err = os.MkdirTemp("", "qp")
	q.must(err)
	q.must(os.Mkdir(q.path("handlers"), 0o755))
	q.db, err = on.NewDatabase()
	q.must(err)
	// With a home of its own, a test reads nobody's WP-CLI configuration. Nor does its doctor ask this machine's systemd.
	q.with(q.mark(), "HOME="+q.path("home"), "QUEUETY_UNIT=off", "QUEUETY_RETRY_BACKOFF=0", "QUEUETY_HANDLER_WAIT=0", "GORACE=atexit_sleep_ms=0 log_path="+q.path("race"))
	t.Cleanup(q.finish)
	return q
}

func privateServer(t *testing.T, options ...string) *testbed.Server {
	t.Parallel()
	private, err := testbed.StartServer(options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(private.Close)
	return private
}

func (q *queue) mark() string         { return script.DirVariable + "=" + q.dir }
func (q *queue) with(words ...string) { q.words = append(q.words, words...) }

// finish holds every test to the ledger's checks and to the race detector's.
func (q *queue) finish() {
	testbed.KillMarked(q.mark())
	for _, entry := range script.Read(q.dir) {
		if strings.HasPrefix(entry.Event, "over") {
			q.Errorf("breach: %+v", entry)
		}
	}
	races, _ := filepath.Glob(q.path("race.*"))
	for _, race := range races {
		q.Error(q.read(filepath.Base(race)))
	}
	for _, p := range q.pools {
		log := p.log()
		if strings.Contains(log, testbed.Password) {
			q.Error("the password is in the log")
		}
		if strings.Contains(log, "does not fit the state") {
			q.Error("an offer met an event that its table of transitions lacks")
		}
		if q.Failed() {
			q.Logf("log of pool %d:\n%s", p.pid(), log[max(len(log)-4000, 0):])
		}
	}
	if q.Failed() {
		q.Log(q.quietly("SELECT id, handler, status, attempts, LEFT(error_message, 200) FROM {jobs} ORDER BY status = 'completed', id LIMIT 20"))
	}
	q.db.Drop()
	_ = os.RemoveAll(q.dir)
}

func (q *queue) must(err error) {
	q.Helper()
	if err != nil {
		q.Fatal(err)
	}
}

func (q *queue) equal(what string, got, want any) {
	q.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		q.Fatalf("%s:\n got %.3000v\nwant %.3000v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (q *queue) contains(text string, parts ...string) {
	q.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			q.Fatalf("%q is missing from %.3000s", part, text)
		}
	}
}

func (q *queue) lacks(text string, parts ...string) {
	q.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			q.Fatalf("%q is in %.3000s", part, text)
		}
	}
}

func (q *queue) await(what string, fact func() bool) {
	q.Helper()
	if !testbed.Eventually(patience, fact) {
		q.Fatal("gave up waiting for " + what)
	}
}

func (q *queue) path(name string) string { return filepath.Join(q.dir, name) }

func (q *queue) read(name string) string {
	text, _ := os.ReadFile(q.path(name))
	return string(text)
}

func (q *queue) write(name, text string) string {
	q.Helper()
	// A descriptor open for writing that a parallel test's fork has inherited would make the file "busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	q.must(os.MkdirAll(filepath.Dir(q.path(name)), 0o755))
	q.must(os.WriteFile(q.path(name), []byte(text), 0o755))
	return q.path(name)
}

// open lets the jobs that wait at a gate go on.
func (q *queue) open(gate string) { q.write(gate, "") }

// shell adds an executable handler, which runs in the test's directory.
func (q *queue) shell(name, body string) {
	q.write("handlers/"+name, "#!/bin/bash\ncd \"$"+script.DirVariable+"\"\n"+body+"\n")
}

func (q *queue) exec(statement string, args ...any) {
	q.Helper()
	_, err := q.db.Exec(q.tables.Replace(statement), args...)
	q.must(err)
}

// query returns rows as text: "a b; c d".
func (q *queue) query(query string, args ...any) string {
	q.Helper()
	text, err := q.rows(query, args...)
	q.must(err)
	return text
}

func (q *queue) quietly(query string, args ...any) string {
	text, _ := q.rows(query, args...)
	return text
}

func (q *queue) rows(query string, args ...any) (string, error) {
	rows, err := q.db.Query(q.tables.Replace(query), args...)
	if err != nil {
		return "", err
	}
	defer func() { _ = rows.Close() }()
	columns, _ := rows.Columns()
	var lines []string
	for rows.Next() {
		fields, cells := make([]any, len(columns)), make([]string, len(columns))
		for i := range fields {
			fields[i] = new(sql.NullString)
		}
		if err := rows.Scan(fields...); err != nil {
			return "", err
		}
		for i, field := range fields {
			if cells[i] = "NULL"; field.(*sql.NullString).Valid {
				cells[i] = field.(*sql.NullString).String
			}
		}
		lines = append(lines, strings.Join(cells, " "))
	}
	return strings.Join(lines, "; "), rows.Err()
}

func (q *queue) awaitRows(want, query string, args ...any) {
	q.Helper()
	if !testbed.Eventually(patience, func() bool { return q.quietly(query, args...) == want }) {
		q.equal(query, q.query(query, args...), want)
	}
}

const jobState = "SELECT status, attempts FROM {jobs} WHERE id = ?"

// state is a job's status and attempts: "completed 1".
func (q *queue) state(id uint64) string { return q.query(jobState, id) }

func (q *queue) awaitState(id uint64, want string) {
	q.Helper()
	q.awaitRows(want, jobState, id)
}

func (q *queue) awaitEmpty() {
	q.Helper()
	q.awaitRows("0", "SELECT (SELECT COUNT(*) FROM {jobs} WHERE status IN ('pending', 'processing')) + (SELECT COUNT(*) FROM {pool_claims})")
}

func (q *queue) tally() string {
	return q.query("SELECT status, attempts, COUNT(*) FROM {jobs} GROUP BY status, attempts ORDER BY status, attempts")
}

func (q *queue) events(id uint64) string {
	return q.query("SELECT event FROM {logs} WHERE job_id = ? ORDER BY id", id)
}

func (q *queue) lastError(id uint64) string {
	return q.query("SELECT error_class, error_message FROM {logs} WHERE job_id = ? AND error_message IS NOT NULL ORDER BY id DESC LIMIT 1", id)
}

type (
	job = store.Job
	do  = script.Script
)

// add dispatches a script, to the Go handler unless the job names another.
func (q *queue) add(j job, s do) uint64 {
	q.Helper()
	if j.Handler = cmp.Or(j.Handler, "go"); j.Payload == nil {
		j.Payload = s.JSON()
	}
	id, err := store.Dispatch(context.Background(), q.db, q.tables.Replace("{jobs}"), j)
	q.must(err)
	return id
}

func (q *queue) addMany(n int, j job, s do) (ids []uint64) {
	for range n {
		ids = append(ids, q.add(j, s))
	}
	return ids
}

// ledger returns the entries of one event, for a job or for all if id is zero.
func (q *queue) ledger(event string, id uint64) []script.Entry {
	return slices.DeleteFunc(script.Read(q.dir), func(e script.Entry) bool { return e.Event != event || id != 0 && e.Job != id })
}

// awaitStart waits for the nth start of a job, or of all jobs if id is zero.
func (q *queue) awaitStart(id uint64, n int) script.Entry {
	q.Helper()
	q.await(fmt.Sprintf("start %d of job %d", n, id), func() bool { return len(q.ledger(script.Started, id)) >= n })
	return q.ledger(script.Started, id)[n-1]
}

func (q *queue) startOrder() (ids []uint64) {
	for _, entry := range q.ledger(script.Started, 0) {
		ids = append(ids, entry.Job)
	}
	return ids
}

func (q *queue) awaitPID(file string) (pid int) {
	q.Helper()
	q.await(file, func() bool {
		_, err := fmt.Sscanln(q.read(file), &pid)
		return err == nil
	})
	return pid
}

func (q *queue) kill(pid int, signal syscall.Signal) {
	q.Helper()
	q.must(syscall.Kill(pid, signal))
}

func (q *queue) awaitNoProcesses() {
	q.Helper()
	q.await("every process to end", func() bool { return len(testbed.Marked(q.mark())) == 0 })
}

// proxy puts a proxy before the database for the pools started from now on.
func (q *queue) proxy() *testbed.Proxy {
	proxy, err := testbed.NewProxy(q.db.Server.Address)
	q.must(err)
	q.Cleanup(proxy.Close)
	q.with("QUEUETY_DSN=" + q.db.DSN(proxy.Address))
	return proxy
}
