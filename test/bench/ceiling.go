package main

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/sqltext"
	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// startCeiling runs the least that the tables allow: one reader hands ids to goroutines, which settle
// one job and claim the next in a commit. It has no processes, leases, pauses or limits.
func startCeiling(q *queue) (stop func()) { return startBareLoop(q, 64, (*bareWorker).work) }

// startBatchCeiling is the same with a batch of jobs to each commit.
func startBatchCeiling(q *queue) (stop func()) {
	return startBareLoop(q, 2*workers*batch, (*bareWorker).workInBatches)
}

func startBareLoop(q *queue, page int, work func(*bareWorker, context.Context, <-chan uint64)) (stop func()) {
	db, err := sql.Open("mysql", q.DSN(q.address))
	must(err)
	ctx, cancel := context.WithCancel(context.Background())
	ids := make(chan uint64, page)
	var running sync.WaitGroup
	running.Go(func() { readIDs(ctx, db, ids) })
	for range workers {
		w := newBareWorker(db)
		running.Go(func() { work(w, ctx, ids) })
	}
	return func() {
		cancel()
		running.Wait()
		_ = db.Close()
	}
}

func readIDs(ctx context.Context, db *sql.DB, ids chan<- uint64) {
	defer close(ids)
	higher, err := db.Prepare(testbed.Tables.Replace(`SELECT COUNT(*) FROM {jobs} FORCE INDEX (idx_queue_claim)
		WHERE queue = 'default' AND status = 'pending' AND priority > 0`))
	must(err)
	next, err := db.Prepare(testbed.Tables.Replace(`SELECT id FROM {jobs} FORCE INDEX (idx_queue_claim)
		WHERE queue = 'default' AND status = 'pending' AND priority = 0 AND id > ? AND available_at <= UTC_TIMESTAMP() ORDER BY id LIMIT ` + strconv.Itoa(cap(ids))))
	must(err)
	for cursor := uint64(0); ctx.Err() == nil; {
		must(higher.QueryRow().Scan(new(int)))
		rows, err := next.Query(cursor)
		must(err)
		found := false
		for ; rows.Next(); found = true {
			must(rows.Scan(&cursor))
			ids <- cursor
		}
		if must(rows.Err()); !found {
			time.Sleep(50 * time.Millisecond)
		}
	}
}

type bareWorker struct {
	conn                             *sql.Conn
	settle, claim, logBoth, logFirst *sql.Stmt
}

func newBareWorker(db *sql.DB) *bareWorker {
	conn, err := db.Conn(context.Background())
	must(err)
	w := &bareWorker{conn: conn}
	w.say("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
	w.say("SET autocommit = 0, time_zone = '+00:00'")
	prepare := func(query string) *sql.Stmt {
		stmt, err := conn.PrepareContext(context.Background(), testbed.Tables.Replace(query))
		must(err)
		return stmt
	}
	const logStart = `INSERT INTO {logs} (job_id, handler, queue, event, attempt, duration_ms) VALUES (?, 'noop', 'default', 'started', 1, NULL)`
	w.settle = prepare(`UPDATE {jobs} FORCE INDEX (PRIMARY) SET status = 'completed', completed_at = NOW() WHERE id = ? AND status = 'processing' AND attempts = 1`)
	w.claim = prepare(`UPDATE {jobs} FORCE INDEX (PRIMARY) SET status = 'processing', reserved_at = NOW(), attempts = attempts + 1
		WHERE id = ? AND status = 'pending' AND available_at <= NOW()`)
	w.logFirst, w.logBoth = prepare(logStart), prepare(logStart+`, (?, 'noop', 'default', 'completed', 1, 0)`)
	w.say("COMMIT") // so that no table is held
	return w
}

func (w *bareWorker) say(statement string) {
	_, err := w.conn.ExecContext(context.Background(), statement)
	must(err)
}

func (w *bareWorker) work(ctx context.Context, ids <-chan uint64) {
	defer func() { _ = w.conn.Close() }()
	run := func(stmt *sql.Stmt, args ...any) {
		_, err := stmt.Exec(args...)
		must(err)
	}
	var last uint64
	for id := range ids {
		if ctx.Err() != nil {
			continue
		}
		if last == 0 {
			run(w.claim, id)
			run(w.logFirst, id)
		} else {
			run(w.settle, last) // ids ascend, so this order cannot deadlock
			run(w.claim, id)
			run(w.logBoth, id, last)
		}
		w.say("COMMIT")
		last = id
	}
}

func (w *bareWorker) workInBatches(ctx context.Context, ids <-chan uint64) {
	defer func() { _ = w.conn.Close() }()
	var last, next []uint64
	for id := range ids {
		if next = append(next, id); len(next) < batch || ctx.Err() != nil {
			continue
		}
		var rows []string
		for _, id := range last {
			rows = append(rows, fmt.Sprintf("(%d, 'noop', 'default', 'completed', 1, 0)", id))
		}
		for _, id := range next {
			rows = append(rows, fmt.Sprintf("(%d, 'noop', 'default', 'started', 1, NULL)", id))
		}
		if last != nil {
			w.say(testbed.Tables.Replace(`UPDATE {jobs} FORCE INDEX (PRIMARY) SET status = 'completed', completed_at = NOW()
				WHERE id IN (` + sqltext.IDList(last) + `) AND status = 'processing' AND attempts = 1`))
		}
		w.say(testbed.Tables.Replace(`UPDATE {jobs} FORCE INDEX (PRIMARY) SET status = 'processing', reserved_at = NOW(), attempts = attempts + 1
			WHERE id IN (` + sqltext.IDList(next) + `) AND status = 'pending' AND available_at <= NOW()`))
		w.say(testbed.Tables.Replace(`INSERT INTO {logs} (job_id, handler, queue, event, attempt, duration_ms) VALUES `) + strings.Join(rows, ","))
		w.say("COMMIT")
		last, next = next, nil
	}
}
