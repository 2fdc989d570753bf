package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/store"
	"github.com/queuety-pool/queuety-pool/test/testbed"
)

const (
	tenfold = 10
	// steepestGrowth is the most that ten times the work may cost, with room for the machine's noise.
	steepestGrowth = 12
)

// growth is a cost that is measured at a usual size and at ten times that.
type growth struct {
	what  string
	usual int
	cost  func(q *queue, size int) time.Duration
}

var growths = []growth{
	{"rate-limited handlers", 300, behindHandlers},
	{"rate-limited jobs of one handler", 10_000, behindOwnRates},
	{"full groups", 300, behindGroups},
	{"full group budgets", 300, behindBudgets},
	{"queues with full budgets", 6, behindQueues},
	{"MiB dispatched", 3, dispatchLine},
}

func (g growth) figure(size int) string { return fmt.Sprintf("growth, %d %s", size, g.what) }

func growthTrials() (trials []trial) {
	for _, g := range growths {
		for _, size := range []int{g.usual, tenfold * g.usual} {
			trials = append(trials, trial{name: g.figure(size), run: func(b *bench, name string) {
				q := b.emptyQueue(false)
				q.exec("TRUNCATE {pool_limits}")
				b.note(name, milliseconds(g.cost(q, size)))
			}})
		}
	}
	return trials
}

// untilFreeJob adds a job that nothing holds, and returns the CPU time that a new pool's parent takes to start it.
func (q *queue) untilFreeJob(words ...string) time.Duration {
	q.add(store.Job{Handler: "go", Payload: endless})
	pool := q.startPool(2, words...)
	defer q.stop()
	q.awaitStarts(1)
	return cpuTime(pool.Process.Pid)
}

// fillRateLimited adds jobs whose one start of the hour has been taken.
func (q *queue) fillRateLimited(jobs int, handler string) {
	must(q.Fill(jobs, "handler, payload", handler+", ?", `{"__queuety_runtime":{"rate_limit":[1,3600]}}`))
	q.exec("INSERT INTO {pool_limits} (kind, name, slot, busy_until) SELECT DISTINCT 'rate', handler, 0, NOW() + INTERVAL 1 HOUR FROM {jobs}")
}

func behindHandlers(q *queue, handlers int) time.Duration {
	q.fillRateLimited(handlers, "CONCAT('h', i)")
	// These handlers do not exist, and by default that would hold their jobs before the limit does.
	return q.untilFreeJob("QUEUETY_HANDLER_WAIT=0")
}

func behindOwnRates(q *queue, jobs int) time.Duration {
	q.fillRateLimited(jobs, "'go'")
	return q.untilFreeJob()
}

// fillNamed gives each of the names n0, n1 and so on a job that runs elsewhere, and ten that wait.
func (q *queue) fillNamed(names int, column, groupLimit string) {
	must(q.Fill(11*names, "handler, payload, status, reserved_at, concurrency_limit, "+column,
		"'go', '{}', IF(i < ?, 'processing', 'pending'), NOW(), "+groupLimit+", CONCAT('n', i % ?)", names, names))
}

// listNames lists those names, each with the suffix.
func listNames(names int, suffix string) string {
	list := make([]string, names)
	for i := range list {
		list[i] = fmt.Sprint("n", i, suffix)
	}
	return strings.Join(list, ",")
}

func behindGroups(q *queue, groups int) time.Duration {
	q.fillNamed(groups, "concurrency_group", "1")
	return q.untilFreeJob()
}

func behindBudgets(q *queue, groups int) time.Duration {
	q.fillNamed(groups, "concurrency_group", "NULL")
	return q.untilFreeJob("QUEUETY_RESOURCE_GROUP_COST_BUDGETS=" + listNames(groups, "=1"))
}

func behindQueues(q *queue, queues int) time.Duration {
	q.fillNamed(queues, "queue", "NULL")
	return q.untilFreeJob("QUEUETY_RESOURCE_QUEUE_COST_BUDGETS="+listNames(queues, "=1"), "--queue="+listNames(queues, "")+",default")
}

// dispatchLine returns the CPU time of the command, for one job whose payload is full of quotes.
func dispatchLine(q *queue, mebibytes int) time.Duration {
	const item = `"a",`
	cmd := testbed.Command(q.bench.binaries.Pool(), q.words("dispatch")...)
	cmd.Stdin = strings.NewReader(`{"handler":"go","payload":[` + strings.Repeat(item, mebibytes<<20/len(item)) + "0]}\n")
	must(cmd.Run())
	return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}
