package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/store"
	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

const manySchedules = 1000

var scheduleTrials = []trial{
	{name: "schedules, idle", run: idleSchedules, once: true},
	{name: "schedules, tick to start", run: tickToStart, once: true},
	{name: "schedules, 1,000 due at once", run: allTickAtOnce},
}

var scheduleTargets = []target{
	{figure: "schedules, idle: statements that 1,000 add", unit: "/s", most: 1},
	{figure: "schedules, idle: server's CPU that 1,000 add", unit: "% of a core"},
	{figure: "schedules, tick to start, p50", unit: "ms"},
	{figure: "schedules, tick to start, slowest", unit: "ms", most: 1000},
	{figure: "schedules, 1,000 due at once: last job added", unit: "s"},
}

func (q *queue) addSchedules(count int, periodic store.Periodic) {
	tx, err := q.Begin()
	must(err)
	for i := range count {
		periodic.Name = fmt.Sprint("schedule ", i)
		must(store.Schedule(context.Background(), tx, store.DefaultTable, periodic))
	}
	must(tx.Commit())
}

func (q *queue) stopAndUnschedule() {
	q.stop()
	q.exec("TRUNCATE {pool_schedules}; TRUNCATE {pool_keys}")
}

func idleSchedules(b *bench, name string) {
	const span = 30 * time.Second
	q := b.emptyQueue(false)
	defer q.stopAndUnschedule()
	q.startPool(workers)
	measure := func() (statements, serverShare float64) {
		time.Sleep(6 * time.Second) // each child sends one statement when it first falls idle
		before, server := q.status("Questions"), cpuTime(b.server.PID())
		time.Sleep(span)
		return (q.status("Questions") - before) / span.Seconds(), 100 * float64(cpuTime(b.server.PID())-server) / float64(span)
	}
	statementsWithout, shareWithout := measure()
	q.addSchedules(manySchedules, store.Periodic{Every: 24 * time.Hour, Job: store.Job{Handler: "noop"}})
	statements, share := measure()
	b.note(name+": statements that 1,000 add", statements-statementsWithout)
	b.note(name+": server's CPU that 1,000 add", share-shareWithout)
}

// tickToStart has three pools, which all go for each tick.
func tickToStart(b *bench, name string) {
	const ticks = 30
	q := b.emptyQueue(false)
	defer q.stopAndUnschedule()
	threePools.start(q)
	q.addSchedules(1, store.Periodic{Every: time.Second, CatchUp: store.CatchUpAll, Job: store.Job{Handler: "go", Payload: script.Script{}.JSON()}})
	first := time.Unix(int64(q.number("SELECT UNIX_TIMESTAMP(valid_from) + 2 FROM {pool_schedules}")), 0)
	await("the ticks", func() bool { return len(script.Read(q.dir)) >= 2*ticks })
	var waits []float64
	for _, e := range script.Read(q.dir) {
		if e.Event == script.Started {
			waits = append(waits, milliseconds(e.At.Sub(first.Add(time.Duration(len(waits))*time.Second))))
		}
	}
	slices.Sort(waits)
	b.note(name+", p50", waits[len(waits)/2])
	b.note(name+", slowest", waits[len(waits)-1])
}

func allTickAtOnce(b *bench, name string) {
	q := b.emptyQueue(false)
	defer q.stopAndUnschedule()
	q.addSchedules(manySchedules, store.Periodic{Every: time.Hour, Job: store.Job{Handler: "noop"}})
	q.startPool(workers)
	due := time.Now().Add(3 * time.Second).Truncate(time.Second)
	q.exec(fmt.Sprintf("UPDATE {pool_schedules} SET next_at = FROM_UNIXTIME(%d)", due.Unix()))
	await("the jobs", func() bool { return q.number("SELECT COUNT(*) FROM {jobs}") == manySchedules })
	b.note(name+": last job added", time.Since(due).Seconds())
}
