package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// This file measures what an operator waits for on a site with a long history, and how fast that is trimmed.

const historyJobs, historyLogs = 1_000_000, 5_000_000

var (
	consoleViews = []string{
		"", "?since=24h", "handlers", "handlers?since=24h", "queues", "machines", "failures", "recurring", "job?id=500000", "job?id=900000",
		"jobs?payload=never", "jobs?payload=Иван", "jobs?named=rar",
		"jobs", "jobs?status=buried", "jobs?handler=rare", "jobs?queue=none", "jobs?error=never", "jobs?until=23h", "confirm?verb=retry&all=1",
	}
	historyCommands = []string{"stats", "stats --since=24h"}
)

var consoleTrials = []trial{
	{name: "console", run: timeConsole},
	{name: "console, viewers", run: countViewersReads, once: true},
	{name: "retention", run: timeRetention, once: true},
}

func consoleTargets() (all []target) {
	for _, view := range consoleViews {
		all = append(all, target{figure: "console /" + view, unit: "ms", most: 1000})
	}
	for _, command := range historyCommands {
		all = append(all, target{figure: command, unit: "ms", most: 1000})
	}
	return append(all,
		target{figure: "ten viewers", against: "one viewer", unit: "statements a minute", most: 1.05},
		target{figure: "retention", against: "Go, beside retention", least: 1},
		target{figure: "retention, alone", unit: "jobs/s"})
}

const logContext = `'{"machine":"worker-7f9c6d5b8-x2x4k:1","reading":{"cpus":2,"load":1.5,"memory_headroom_bytes":1073741824,"memory_limit_bytes":2147483648,` +
	`"memory_source":"cgroup","queues":"default","uptime_s":86400,"version":"1","workers_busy":5,"workers_idle":1},"run":"default"}'`

// history has a day's jobs of 40 handlers and 4 queues: the first 80% have ended, one in sixteen of those buried, and the rest wait.
func (b *bench) history() *queue {
	q, fresh := b.queue("history", false)
	if !fresh {
		return q
	}
	secondsAgo := func(rows int) string { return fmt.Sprintf("NOW() - INTERVAL (%d - i) * 86400 DIV %[1]d SECOND", rows) }
	ended, isBuried := fmt.Sprint("i < ", historyJobs*8/10), "i % 16 = 5"
	must(q.Fill(historyJobs, "handler, queue, payload, status, attempts, created_at, available_at, completed_at, failed_at, error_message",
		fmt.Sprintf(`IF(i %% 100000 = 7, 'rare', CONCAT('App\\Jobs\\Handler', i %% 40)), CONCAT('queue', i %% 4), CONCAT('{"order":', i, '}'),
		IF(%[1]s, IF(%[2]s, 'buried', 'completed'), 'pending'), %[1]s, %[3]s, %[3]s, IF(%[1]s AND NOT %[2]s, %[3]s, NULL), IF(%[1]s AND %[2]s, %[3]s, NULL),
		IF(%[1]s AND %[2]s, CONCAT('Order ', i, ' could not be sent: the carrier answered with the status 503'), NULL)`, ended, isBuried, secondsAgo(historyJobs))))
	must(q.FillTable(testbed.Tables.Replace("{logs}"), historyLogs, "job_id, handler, event, attempt, duration_ms, memory_peak_kb, context, created_at",
		fmt.Sprintf(`1 + i DIV 5, CONCAT('App\\Jobs\\Handler', i DIV 5 %% 40), IF(i %% 2 = 0, 'started', IF(i %% 101 = 1, 'failed', 'completed')), 1, i %% 3001, i %% 9001, %s, %s`,
			logContext, secondsAgo(historyLogs))))
	q.exec("ANALYZE TABLE {jobs}, {logs}")
	return q
}

// console is a running one, and a client that has signed in.
type console struct {
	root   string
	client *http.Client
}

func (q *queue) startConsole() console {
	cmd := testbed.Command(q.bench.binaries.Pool(), q.words("console")...)
	printed, err := cmd.StdoutPipe()
	must(err)
	process, err := testbed.Start(cmd)
	must(err)
	q.running = append(q.running, process)
	link, err := bufio.NewReader(printed).ReadString('\n')
	must(err)
	root, token, _ := strings.Cut(strings.TrimSpace(link), "?")
	jar, _ := cookiejar.New(nil)
	c := console{root, &http.Client{Jar: jar}}
	c.get("activity?" + token)
	return c
}

// get reports whether the page has all its figures.
func (c console) get(view string) (isWhole bool) {
	response, err := c.client.Get(c.root + view)
	must(err)
	defer func() { _ = response.Body.Close() }()
	page, err := io.ReadAll(response.Body)
	must(err)
	if response.StatusCode != http.StatusOK {
		panic(view + ": " + response.Status)
	}
	return !strings.Contains(string(page), "Still reading") && !strings.Contains(string(page), "Unknown:")
}

// timeConsole starts a console for each view, so that none finds an answer waiting. A page that comes without all its figures does not count.
func timeConsole(b *bench, _ string) {
	q := b.history()
	for _, view := range consoleViews {
		c := q.startConsole()
		b.awaitQuietServer()
		began := time.Now()
		await(view, func() bool { return c.get(view) })
		b.note("console /"+view, milliseconds(time.Since(began)))
		q.stop()
	}
	for _, command := range historyCommands {
		began := time.Now()
		must(testbed.Command(q.bench.binaries.Pool(), q.words(strings.Fields(command)...)...).Run())
		b.note(command, milliseconds(time.Since(began)))
	}
}

// countViewersReads has them watch the overview for a minute, as its script does.
func countViewersReads(b *bench, _ string) {
	q := b.history()
	for figure, viewers := range map[string]int{"one viewer": 1, "ten viewers": 10} {
		c := q.startConsole()
		before, end := q.status("Com_select"), time.Now().Add(time.Minute)
		var watching sync.WaitGroup
		for i := range viewers {
			watching.Go(func() {
				for time.Sleep(time.Duration(i) * 190 * time.Millisecond); time.Now().Before(end); time.Sleep(2 * time.Second) {
					c.get("")
				}
			})
		}
		watching.Wait()
		b.note(figure, q.status("Com_select")-before)
		q.stop()
	}
}

// timeRetention counts the old jobs that go in a second, each with its two log rows: alone, and in a pool that runs no-op jobs as fast as it can.
func timeRetention(b *bench, name string) {
	const old, waiting = 100_000, 100_000
	for _, isBusy := range []bool{false, true} {
		q := b.emptyQueue(false)
		must(q.Fill(old, "handler, payload, status, completed_at", "'noop', '{}', 'completed', NOW() - INTERVAL 2 DAY + INTERVAL i DIV 1000 SECOND"))
		must(q.FillTable(testbed.Tables.Replace("{logs}"), 2*old, "job_id, handler, event, context, created_at",
			"1 + i DIV 2, 'noop', 'completed', "+logContext+", NOW() - INTERVAL 2 DAY + INTERVAL i DIV 2000 SECOND"))
		if isBusy {
			must(q.Fill(waiting, "handler, payload", "'noop', '{}'"))
		}
		q.exec("TRUNCATE {pool_limits}")
		b.awaitQuietServer()
		began := time.Now()
		q.startPool(6, "--retain=1")
		await("the old rows to go", func() bool {
			time.Sleep(100 * time.Millisecond)
			return q.number(fmt.Sprint("SELECT COUNT(*) FROM {logs} WHERE id = ", 2*old)) == 0
		})
		seconds := time.Since(began).Seconds()
		if isBusy {
			b.note(name, old/seconds)
			b.note("Go, beside retention", q.number("SELECT COUNT(*) FROM {jobs} WHERE status = 'completed'")/seconds)
		} else {
			b.note(name+", alone", old/seconds)
		}
		q.stop()
	}
}
