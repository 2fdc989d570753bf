package e2e

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/store"
)

// caller opens connections as a user's program does, with the driver's defaults.
func (q *queue) caller(parameters string) *sql.DB {
	db, err := sql.Open("mysql", q.db.DSN(server.Address)+parameters)
	q.must(err)
	q.Cleanup(func() { _ = db.Close() })
	return db
}

func (q *queue) begin(db *sql.DB) *sql.Tx {
	tx, err := db.Begin()
	q.must(err)
	return tx
}

func keyed(key string) job { return job{Handler: "go", Payload: []byte("{}"), UniqueKey: key} }

func (q *queue) dispatchOn(db store.Execer, j job) uint64 {
	q.Helper()
	id, err := store.Dispatch(q.Context(), db, store.DefaultTable, j)
	q.must(err)
	return id
}

// onlyExec hides all else that a database or a transaction can do.
type onlyExec struct{ store.Execer }

// inTransaction reads first, so that its snapshot is older than the jobs of the callers that it waits for.
func inTransaction(db *sql.DB, level sql.IsolationLevel, wrap func(*sql.Tx) store.Execer) func(job) (uint64, error) {
	return func(j job) (uint64, error) {
		tx, err := db.BeginTx(context.Background(), &sql.TxOptions{Isolation: level})
		if err != nil {
			return 0, err
		}
		defer func() { _ = tx.Rollback() }()
		if _, err := tx.Exec("DO (SELECT COUNT(*) FROM wp_queuety_webhooks)"); err != nil {
			return 0, err
		}
		id, err := store.Dispatch(context.Background(), wrap(tx), store.DefaultTable, j)
		return id, errors.Join(err, tx.Commit())
	}
}

// waysToDispatch has one for each kind of Execer and each isolation level.
func waysToDispatch(db *sql.DB) (ways []func(job) (uint64, error)) {
	ctx := context.Background()
	for _, level := range []sql.IsolationLevel{sql.LevelReadUncommitted, sql.LevelReadCommitted, sql.LevelRepeatableRead, sql.LevelSerializable} {
		ways = append(ways, inTransaction(db, level, func(tx *sql.Tx) store.Execer { return tx }))
	}
	return append(ways,
		inTransaction(db, sql.LevelDefault, func(tx *sql.Tx) store.Execer { return onlyExec{tx} }),
		func(j job) (uint64, error) { return store.Dispatch(ctx, db, store.DefaultTable, j) },
		func(j job) (uint64, error) { return store.Dispatch(ctx, onlyExec{db}, store.DefaultTable, j) },
		func(j job) (uint64, error) {
			conn, err := db.Conn(ctx)
			if err != nil {
				return 0, err
			}
			defer func() { _ = conn.Close() }()
			return store.Dispatch(ctx, conn, store.DefaultTable, j)
		},
	)
}

func TestUniqueJobIsExactUnderConcurrentDispatch(t *testing.T) {
	q := newQueue(t)
	ways := slices.Concat(waysToDispatch(q.caller("")), waysToDispatch(q.caller("?interpolateParams=true&clientFoundRows=true")))
	const rounds, keys = 6, 3
	for round := range rounds {
		var mu sync.Mutex
		var callers sync.WaitGroup
		answers := map[string]map[uint64]int{}
		for key := range keys {
			key := fmt.Sprint("key ", key)
			answers[key] = map[uint64]int{}
			for _, dispatch := range ways {
				callers.Go(func() {
					id, err := dispatch(keyed(key))
					if err != nil {
						t.Error(err)
					}
					mu.Lock()
					defer mu.Unlock()
					answers[key][id]++
				})
			}
		}
		callers.Wait()
		for key, ids := range answers {
			q.equal("different ids for "+key, len(ids), 1)
			for id := range ids {
				q.equal("that job", q.query("SELECT status, available_at <= NOW() FROM {jobs} WHERE id = ?", id), "pending 1")
			}
		}
		q.equal("pending jobs", q.query("SELECT COUNT(*) FROM {jobs} WHERE status = 'pending'"), keys)
		// As a worker or a person would who knows nothing of keys.
		q.exec([]string{"UPDATE {jobs} SET status = 'completed'", "DELETE FROM {jobs}", "UPDATE {jobs} SET status = 'buried'"}[round%3])
	}
}

func TestUniqueJobsNeverOverlapWhileAPoolEndsThem(t *testing.T) {
	q := newQueue(t)
	q.start("--workers=3")
	// The ledger holds the runs of a group to its limit, of which the pool is not told.
	hot := job{Handler: "go", UniqueKey: "hot", Payload: do{Group: "hot", Limit: 1, Sleep: 10 * time.Millisecond}.JSON()}
	enough, stop := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	defer callers.Wait()
	defer stop()
	for _, dispatch := range waysToDispatch(q.caller(""))[1:6] {
		callers.Go(func() {
			for enough.Err() == nil {
				if _, err := dispatch(hot); err != nil {
					t.Error(err)
				}
				time.Sleep(10 * time.Millisecond)
			}
		})
	}
	q.await("the key to be taken many times", func() bool {
		if unfinished := q.query("SELECT COUNT(*) FROM {jobs} WHERE status IN ('pending', 'processing')"); unfinished != "0" {
			q.equal("unfinished jobs", unfinished, 1)
		}
		return q.query("SELECT COUNT(*) >= 20 FROM {jobs} WHERE status = 'completed'") == "1"
	})
}

func TestJobGetsItsTurnThoughCallersHoldItWithoutABreak(t *testing.T) {
	q := newQueue(t)
	db := q.caller("")
	id := q.add(keyed("hot"), do{})
	tx := q.begin(db)
	q.dispatchOn(tx, keyed("hot"))
	q.start()
	// Each transaction ends only once the worker is waiting behind it, so a worker that merely tried would never get the job.
	q.await("the job to start", func() bool {
		q.awaitRows("1", "SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'SELECT 1 FROM `wp_queuety_jobs%FOR UPDATE'")
		q.must(tx.Commit())
		tx = q.begin(db)
		q.dispatchOn(tx, keyed("hot"))
		return q.state(id) != "pending 0"
	})
	q.must(tx.Rollback())
	q.awaitState(id, "completed 1")
}

func TestCallerThatGivesUpLeavesNoDuplicate(t *testing.T) {
	q := newQueue(t)
	db := q.caller("")
	for i := range 300 {
		conn, err := db.Conn(t.Context())
		q.must(err)
		hurried, cancel := context.WithTimeout(t.Context(), time.Duration(i)*10*time.Microsecond)
		_, err = store.Dispatch(hurried, []store.Execer{db, conn, onlyExec{db}}[i%3], store.DefaultTable, keyed("one"))
		q.lacks(fmt.Sprint(err), "\n")
		cancel()
		_ = conn.Close()
	}
	id := q.dispatchOn(db, keyed("one"))
	q.equal("jobs", q.query("SELECT id, available_at <= NOW() FROM {jobs}"), fmt.Sprint(id, " 1"))
}

func TestCallerThatGivesUpLosesNoLaterWriteOnItsConnection(t *testing.T) {
	q := newQueue(t)
	db := q.caller("")
	var added []uint64
	for i := range 400 {
		conn, err := db.Conn(t.Context())
		q.must(err)
		hurried, cancel := context.WithTimeout(t.Context(), time.Duration(i)*10*time.Microsecond)
		_, _ = store.Dispatch(hurried, conn, store.DefaultTable, keyed(fmt.Sprint(i)))
		cancel()
		// The driver closes a connection whose statement was cut short.
		if id, err := store.Dispatch(t.Context(), conn, store.DefaultTable, job{Handler: "later"}); err == nil {
			added = append(added, id)
		}
		_ = conn.Close()
	}
	q.equal("whether any connection was left open", len(added) > 0, true)
	q.equal("jobs whose id was returned", q.query("SELECT COUNT(*) FROM {jobs} WHERE handler = 'later'"), len(added))
}

func TestHeldJobStopsNoOtherOfAnOperatorsChange(t *testing.T) {
	for verb, before := range map[string]string{"cancel": "pending", "delete": "pending", "retry": "buried"} {
		t.Run(verb, func(t *testing.T) {
			q := newQueue(t)
			held, free, plain := q.add(keyed("held"), do{}), q.add(keyed("free"), do{}), q.add(job{}, do{})
			q.exec("UPDATE {jobs} SET status = '" + before + "'")
			unchanged := func() string { return q.query("SELECT id FROM {jobs} WHERE status = ? AND id <= ?", before, plain) }
			tx := q.begin(q.caller(""))
			q.dispatchOn(tx, keyed("held"))
			q.refused(1, fmt.Sprintf("job %d is held by an open transaction", held), verb, fmt.Sprint(held, free, plain))
			q.equal("the jobs that are as they were", unchanged(), held)

			// A transaction that ends soon is waited for.
			const waiting = " FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'SELECT 1 FROM `wp_queuety_pool_keys%'"
			abandoned := q.query("SELECT COALESCE(MAX(id), 0)" + waiting)
			var command sync.WaitGroup
			command.Go(func() { q.try("", verb, fmt.Sprint(held)) })
			q.awaitRows("1", "SELECT COUNT(*)"+waiting+" AND id > "+abandoned)
			q.must(tx.Rollback())
			command.Wait()
			q.equal("the jobs that are as they were", unchanged(), "")
		})
	}
}

func TestUniqueJobStaysInATransactionThatWasBegunByHand(t *testing.T) {
	q := newQueue(t)
	conn, err := q.caller("").Conn(t.Context())
	q.must(err)
	defer func() { _ = conn.Close() }()
	for _, begin := range []string{"START TRANSACTION", "SET autocommit = 0"} {
		_, err := conn.ExecContext(t.Context(), begin)
		q.must(err)
		q.dispatchOn(conn, keyed("one"))
		_, err = conn.ExecContext(t.Context(), "ROLLBACK")
		q.must(err)
		q.equal("jobs after "+begin, q.tally(), "")
	}
}

// awaitWaiters waits until that many callers are inside the statement that takes a key.
func (q *queue) awaitWaiters(n int) {
	q.Helper()
	q.awaitRows(fmt.Sprint(n), "SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'INSERT INTO `wp_queuety_pool_keys%'")
}

func TestRollbackFreesTheKeyForThoseWhoWait(t *testing.T) {
	q := newQueue(t)
	db := q.caller("")
	tx := q.begin(db)
	undone := q.dispatchOn(tx, keyed("one"))
	q.equal("the same key again, and another's meanwhile", []uint64{q.dispatchOn(tx, keyed(" one ")), q.dispatchOn(db, keyed("One"))}, []uint64{undone, undone + 2})
	answers := make(chan string)
	for range 3 {
		go func() { answers <- fmt.Sprintln(store.Dispatch(t.Context(), db, store.DefaultTable, keyed("one"))) }()
	}
	q.awaitWaiters(3)
	q.must(tx.Rollback())
	first := <-answers
	q.equal("the answers", <-answers+<-answers, first+first)
	q.equal("the job", q.query("SELECT id, '<nil>' FROM {jobs} WHERE id <> ?", undone+2)+"\n", first)
}

func TestFailedUniqueDispatchLeavesNoJobInTheTransaction(t *testing.T) {
	q := newQueue(t)
	db := q.caller("?innodb_lock_wait_timeout=1")
	holder, waiter := q.begin(db), q.begin(db)
	q.dispatchOn(holder, keyed("one"))
	_, err := store.Dispatch(t.Context(), waiter, store.DefaultTable, keyed("one"))
	q.equal("whether it is a lock, and a bad job", []bool{dberr.Locked(err), errors.Is(err, store.ErrInvalidJob)}, "[true false]")
	_, err = store.Dispatch(t.Context(), onlyExec{db}, store.DefaultTable, keyed("one"))
	q.equal("whether it is a lock outside a transaction too", dberr.Locked(err), true)
	q.must(errors.Join(waiter.Commit(), holder.Rollback()))

	q.exec("DROP TABLE {pool_keys}")
	_, err = store.Dispatch(t.Context(), onlyExec{db}, store.DefaultTable, keyed("one"))
	q.contains(fmt.Sprint(err), "queuety-pool migrate")
	q.equal("jobs", q.tally(), "")
	q.equal("the command, which makes the table", q.run("dispatch", "go", "--unique=one"), q.run("dispatch", "go", "--unique=one"))
}

func TestFoundJobWaitsForTheCallersTransactionAndNoOtherDoes(t *testing.T) {
	q := newQueue(t)
	db := q.caller("")
	running := q.add(job{UniqueKey: "running"}, do{Gate: "go"})
	next := q.add(job{}, do{})
	pending := q.add(job{UniqueKey: "pending"}, do{})
	tx := q.begin(db)
	q.equal("the job found", q.dispatchOn(tx, keyed("pending")), pending)
	q.start("--workers=1")
	q.awaitStart(running, 1)
	q.equal("the job found", q.dispatchOn(tx, keyed("running")), running)
	q.open("go")
	q.awaitRows("1", "SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'UPDATE `wp_queuety_jobs%completed%'")
	q.equal("the next job, which the waiting worker must not hold", q.query("SELECT id FROM {jobs} WHERE id = ? FOR UPDATE SKIP LOCKED", next), next)

	q.start("--workers=1")
	q.awaitState(next, "completed 1")
	q.awaitState(q.add(job{}, do{}), "completed 1")
	q.equal("those that were found", q.state(running)+" "+q.state(pending), "processing 1 pending 0")
	q.must(tx.Commit())
	q.awaitEmpty()
	q.equal("rows", q.tally(), "completed 1 4")
}

func TestKeyIsHeldUntilTheJobEndsAndRetryTakesItBack(t *testing.T) {
	q := newQueue(t)
	failing := job{UniqueKey: "one", Backoff: []time.Duration{time.Hour}}
	first := q.add(failing, do{Fault: "error"})
	q.run("flush")
	q.equal("while it waits for its retry, in another queue", q.add(job{UniqueKey: "one", Queue: "mail"}, do{}), first)
	q.equal("whether another handler has keys of its own", q.add(job{Handler: "other", UniqueKey: "one"}, do{}) != first, true)

	q.run("bury", fmt.Sprint(first))
	q.contains(q.run("inspect", fmt.Sprint(first), "--format=json"), `"unique_key": "one"`)
	second := q.add(failing, do{})
	q.refused(1, fmt.Sprintf("same unique key as job %d", second), "retry", fmt.Sprint(first))
	q.run("retry", fmt.Sprint(second))
	q.run("cancel", fmt.Sprint(second))
	q.try("", "retry-buried")
	retried := q.query("SELECT id FROM {jobs} WHERE handler = 'go' AND status = 'pending'")
	q.equal("the one that has the key again", q.add(failing, do{}), retried)
}

func TestHousekeepingForgetsOnlySpentKeys(t *testing.T) {
	q := newQueue(t)
	held := q.add(job{UniqueKey: "held", Delay: time.Hour}, do{})
	buried := q.add(job{UniqueKey: "buried", MaxAttempts: 1}, do{Fault: "error"})
	q.add(job{UniqueKey: "ended"}, do{})
	q.add(job{UniqueKey: "taken again"}, do{})
	q.run("flush")
	tx := q.begin(q.caller(""))
	again := q.dispatchOn(tx, job{Handler: "go", UniqueKey: "taken again", Delay: time.Hour})
	var deleted []string
	for i := range 500 {
		deleted = append(deleted, fmt.Sprintf("('key:%d', '', 9999)", i))
	}
	q.exec("INSERT INTO {pool_keys} VALUES " + strings.Join(deleted, ","))
	q.start()
	q.awaitRows("3", "SELECT COUNT(*) FROM {pool_keys}")
	q.must(tx.Commit())
	q.equal("the keys", q.query("SELECT job_id FROM {pool_keys} ORDER BY job_id"), fmt.Sprint(held, "; ", buried, "; ", again))
}

func TestDispatchesOfTheSameKeysInOppositeOrdersBothGoThrough(t *testing.T) {
	q := newQueue(t)
	var lines []string
	for i := range 200 {
		lines = append(lines, fmt.Sprintf(`{"handler": "go", " Unique ": %d, "timeout": "5m", "backoff": [1, "2m"]}`+"\r\n", i))
	}
	// Both wait in the middle, each with half of the keys.
	tx := q.begin(q.caller(""))
	q.dispatchOn(tx, keyed("100"))
	var printed [2][]string
	var commands sync.WaitGroup
	for i := range printed {
		input := strings.Join(lines, "")
		slices.Reverse(lines)
		commands.Go(func() {
			ids, complaint, _ := q.try(input, "dispatch")
			printed[i] = strings.Fields(ids + complaint)
		})
	}
	q.awaitWaiters(2)
	q.must(tx.Commit())
	commands.Wait()
	slices.Reverse(printed[1])
	q.equal("the ids", printed[1], printed[0])
	q.equal("ids and jobs", []any{len(printed[0]), q.tally()}, "[200 pending 0 200]")
}

func TestBadOptionsOfAJobAreRefusedByName(t *testing.T) {
	q := newQueue(t)
	for flag, cause := range map[string]string{
		"--unique=": "not blank", "--unique=\xff": "not UTF-8", "--unique=" + strings.Repeat("é", 256): "has 256 characters; the limit is 255",
		"--timeout=0": "more than zero", "--timeout=soon": "want a time", "--backoff=linear": "such as 5,30,10m", "--backoff=1,,2": "such as",
		"--backoff=" + strings.Repeat("1,", 256): "has 256 waits",
	} {
		q.refused(2, cause, "dispatch", "go", flag)
	}
	q.refused(2, "must be a JSON object or empty", "dispatch", "go", "--payload=[1]", "--timeout=1")
	q.equal("jobs", q.tally(), "")
}
