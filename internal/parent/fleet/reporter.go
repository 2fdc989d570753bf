// Package fleet is the view of every pool on a database. Each writes a row of its own; nothing
// registers them, and nothing here judges them.
package fleet

import (
	"context"
	"encoding/json"
	"math"
	"math/rand/v2"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/queuety-pool/queuety-pool/internal/command/version"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/parent/supervision"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/store"
)

// Reporter keeps this pool's row.
type Reporter struct {
	store    *store.Store
	settings *settings.Settings
	name     string
	began    time.Time

	mu    sync.Mutex
	tally store.Tally

	// unanswered is a write that may or may not have landed. It is repeated under the same id.
	unanswered *store.Tally
	writeID    uint64
}

// NewReporter makes the reporter of this process.
func NewReporter(queue *store.Store, s *settings.Settings, began time.Time) *Reporter {
	host, _ := os.Hostname()
	return &Reporter{store: queue, settings: s, name: host + ":" + strconv.Itoa(os.Getpid()), began: began}
}

// Name is what this machine calls itself.
func (r *Reporter) Name() string { return r.name }

// Count adds a finished attempt to the next report.
func (r *Reporter) Count(job jobs.Finished) {
	if job.Refused || !job.Outcome.Spent() {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tally.Jobs++
	if job.Outcome != jobs.Completed {
		r.tally.Failed++
	}
	r.tally.WorkingUS += job.Working.Microseconds()
	r.tally.WaitingUS += job.Waiting.Microseconds()
	r.tally.QueuedS += job.QueuedS
}

// reading is flat pairs. What was not measured is absent.
func (r *Reporter) reading(state *supervision.PoolState) map[string]any {
	pairs := map[string]any{
		"uptime_s": int64(time.Since(r.began).Seconds()), "cpus": runtime.NumCPU(),
		"queues": strings.Join(r.settings.Queues, ","), "version": version.String(),
	}
	var system unix.Sysinfo_t
	if unix.Sysinfo(&system) == nil {
		pairs["load"] = math.Round(float64(system.Loads[0])/(1<<unix.SI_LOAD_SHIFT)*100) / 100
	}
	if state == nil {
		return pairs
	}
	pairs["workers_busy"], pairs["workers_idle"] = state.Busy, state.Idle
	if room := state.Headroom; room.Source != "" {
		pairs["memory_limit_bytes"], pairs["memory_headroom_bytes"], pairs["memory_source"] = room.Limit, room.Bytes, room.Source
	}
	return pairs
}

// Context is the JSON for a job's log rows: where it ran, and how that machine was. state may be nil.
func (r *Reporter) Context(state *supervision.PoolState) string {
	text, _ := json.Marshal(map[string]any{"machine": r.name, "run": r.settings.Run, "reading": r.reading(state)})
	return string(text)
}

// Report writes the work since the last report, and a new reading. One goroutine at a time may call it.
func (r *Reporter) Report(ctx context.Context, state *supervision.PoolState) error {
	reading, _ := json.Marshal(r.reading(state))
	row := store.Machine{Machine: r.name, Run: r.settings.Run, Queues: strings.Join(r.settings.Queues, ","), Reading: reading}
	if r.unanswered != nil {
		row.Tally = *r.unanswered
		if err := r.store.Report(ctx, row, r.writeID); err != nil {
			return err
		}
	}
	r.mu.Lock()
	row.Tally, r.tally = r.tally, store.Tally{}
	r.mu.Unlock()
	r.unanswered, r.writeID = &row.Tally, rand.Uint64()>>1
	err := r.store.Report(ctx, row, r.writeID)
	if err == nil {
		r.unanswered = nil
	}
	return err
}
