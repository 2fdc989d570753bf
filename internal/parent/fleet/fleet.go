// Package fleet publishes this pool in the view of every pool on a database. Each writes a row of its
// own; nothing registers them, and nothing judges them.
package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"math/rand/v2"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/pool"
)

// Config is how a pool describes itself.
type Config struct {
	DB           *client.DB
	Machine, Run string
	Queues       []string
	// Sources returns those that the pool serves now. It is nil in a pool that can have only one.
	Sources func() jobs.Sources
	Version string
	Began   time.Time
	// Every is the time between two writes, and Retain that of --retain.
	Every, Retain time.Duration
}

// Publisher keeps this pool's row.
type Publisher struct {
	config    Config
	hasOwnRow atomic.Bool

	mu    sync.Mutex
	tally report.Work
	// bySource is the jobs and failures of each source since the pool began, as pairs of the reading.
	bySource map[string]int64

	// unanswered is a write that may or may not have landed. It is repeated under the same id.
	unanswered *report.Work
	writeID    uint64
}

// NewPublisher makes the publisher of this process.
func NewPublisher(config Config) *Publisher {
	return &Publisher{config: config, bySource: map[string]int64{}}
}

// MachineName is what this process calls itself among the pools.
func MachineName() string {
	host, _ := os.Hostname()
	return host + ":" + strconv.Itoa(os.Getpid())
}

// HostedName is that of every pool that this machine's host starts. A site's then share one row.
func HostedName() string {
	host, _ := os.Hostname()
	return host + operator.HostsName
}

// Name is what this machine calls itself.
func (p *Publisher) Name() string {
	if p.hasOwnRow.Load() {
		return MachineName()
	}
	return p.config.Machine
}

// TakeOwnRow leaves the row of HostedName to the pool that follows.
func (p *Publisher) TakeOwnRow() { p.hasOwnRow.Store(true) }

// Count adds a finished attempt to the next write.
func (p *Publisher) Count(job jobs.Finished) {
	if job.Refused || job.WasGivenUp() || !job.Outcome.Spent() {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tally.Jobs++
	p.bySource[job.Job.Source.Name()+"_jobs"]++
	if job.Outcome != jobs.Completed {
		p.tally.Failed++
		p.bySource[job.Job.Source.Name()+"_failed"]++
	}
	p.tally.WorkingUS += job.Working.Microseconds()
	p.tally.WaitingUS += job.Waiting.Microseconds()
	p.tally.QueuedS += job.QueuedS
}

// reading is flat pairs. What was not measured is absent.
func (p *Publisher) reading(status *pool.Status) map[string]any {
	pairs := map[string]any{
		"uptime_s": int64(time.Since(p.config.Began).Seconds()), "cpus": runtime.NumCPU(),
		"queues": strings.Join(p.config.Queues, ","), "version": p.config.Version,
	}
	var system unix.Sysinfo_t
	if err := unix.Sysinfo(&system); err == nil {
		pairs["load"] = math.Round(float64(system.Loads[0])/(1<<unix.SI_LOAD_SHIFT)*100) / 100
	}
	if status == nil {
		return pairs
	}
	pairs["workers_busy"], pairs["workers_idle"] = status.Busy, status.Idle
	if sites := status.Sites; sites != nil {
		pairs["sites"], pairs["sites_failing"] = sites.Served, sites.Failing
	}
	if room := status.Headroom; room.Known() {
		pairs["memory_limit_bytes"], pairs["memory_headroom_bytes"], pairs["memory_source"] = room.Limit, room.Bytes, room.Source
	}
	return pairs
}

func (p *Publisher) addSources(pairs map[string]any) {
	if p.config.Sources == nil {
		return
	}
	pairs["sources"] = strings.Join(p.config.Sources().Names(), ",")
	p.mu.Lock()
	defer p.mu.Unlock()
	for name, count := range p.bySource {
		pairs[name] = count
	}
}

// LogContext is the JSON for a job's log rows: where it ran, and how that machine was. status may be nil.
func (p *Publisher) LogContext(status *pool.Status) string {
	text, _ := json.Marshal(map[string]any{"machine": p.Name(), "run": p.config.Run, "reading": p.reading(status)})
	return string(text)
}

// longestState leaves room for the reason why a pool is unready.
const longestState = 300

// Publish writes the work since the last write, and a new reading. One goroutine at a time may call it.
func (p *Publisher) Publish(ctx context.Context, status *pool.Status, bulletin operator.Bulletin) error {
	pairs := p.reading(status)
	pairs[operator.BulletinKey] = bulletin.JSON()
	p.addSources(pairs)
	pairs["state"], pairs["reporting_s"] = cmp.Or(jobs.CleanText(status.Unready, longestState), "ready"), p.config.Every.Seconds()
	if p.config.Retain > 0 {
		pairs["retain_s"] = p.config.Retain.Seconds()
	}
	reading, _ := json.Marshal(pairs)
	row := row{Machine: p.Name(), Run: p.config.Run, Queues: strings.Join(p.config.Queues, ","), Reading: reading}
	if p.unanswered != nil {
		row.Work = *p.unanswered
		if err := writeRow(ctx, p.config.DB, row, p.writeID); err != nil {
			return err
		}
	}
	p.mu.Lock()
	row.Work, p.tally = p.tally, report.Work{}
	p.mu.Unlock()
	p.unanswered, p.writeID = &row.Work, rand.Uint64()>>1
	err := writeRow(ctx, p.config.DB, row, p.writeID)
	if err == nil {
		p.unanswered = nil
	}
	return err
}
