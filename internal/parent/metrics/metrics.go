// Package metrics is the pool in Prometheus's terms. Every label is a queue that the pool serves or
// one of a fixed set of words.
package metrics

import (
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/queuety-pool/queuety-pool/internal/command/version"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/parent/supervision"
	"github.com/queuety-pool/queuety-pool/store"
)

const namespace = "queuety"

// Metrics counts what happens in a pool. It is a backlog.Observer.
type Metrics struct {
	registry                         *prometheus.Registry
	queues                           []string
	jobs, deferrals, exits, refusals *prometheus.CounterVec
	duration, wait                   *prometheus.HistogramVec
	databaseErrors                   prometheus.Counter
}

// New makes the metrics of a pool on the queues.
func New(queues []string) *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry(), queues: queues}
	with := promauto.With(m.registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, buckets ...float64) *prometheus.HistogramVec {
		return with.NewHistogramVec(prometheus.HistogramOpts{Namespace: namespace, Name: name, Help: help, Buckets: buckets}, []string{"queue"})
	}
	m.jobs = counter("jobs_total", "Attempts that have ended, by outcome.", "queue", "outcome")
	m.deferrals = counter("deferrals_total", "Jobs that were due and were held back.", "reason")
	m.exits = counter("worker_exits_total", "Workers that have exited.", "reason")
	m.refusals = counter("spawn_refusals_total", "Times that the pool began refusing to grow.", "reason")
	m.databaseErrors = counter("database_errors_total", "Statements and connections that failed.").WithLabelValues()
	m.duration = histogram("job_duration_seconds", "Time inside the handler.", .001, .005, .025, .1, .25, 1, 2.5, 10, 30, 60, 300, 1800)
	m.wait = histogram("job_wait_seconds", "Time from due to claimed, in whole seconds.", 0, 1, 2, 5, 15, 60, 300, 1800, 7200)
	// An alert on an increase misses the first one of a series that did not exist before it.
	for _, queue := range queues {
		for _, outcome := range []jobs.Outcome{jobs.Completed, jobs.Retried, jobs.Buried, jobs.Released, refused} {
			m.jobs.WithLabelValues(queue, string(outcome))
		}
		m.duration.WithLabelValues(queue)
		m.wait.WithLabelValues(queue)
	}
	for _, resource := range []string{"memory", "processes", "descriptors", "connections"} {
		m.refusals.WithLabelValues(resource)
	}
	m.deferrals.WithLabelValues(string(jobs.MemoryShort))
	m.exits.WithLabelValues("crashed")
	m.exits.WithLabelValues("boot_failed")
	return m
}

const refused jobs.Outcome = "refused"

// label is the pool's own spelling of a queue's name, which the table matches loosely.
func (m *Metrics) label(queue string) string {
	if i := slices.IndexFunc(m.queues, func(ours string) bool { return jobs.Fold(ours) == jobs.Fold(queue) }); i >= 0 {
		return m.queues[i]
	}
	return "(other)"
}

// Finished counts an attempt.
func (m *Metrics) Finished(job jobs.Finished) {
	queue, outcome := m.label(job.Job.Queue), job.Outcome
	switch {
	case job.Refused:
		outcome = refused
	case outcome == jobs.Unstarted:
		return
	case outcome.Spent():
		m.duration.WithLabelValues(queue).Observe(job.Working.Seconds())
		m.wait.WithLabelValues(queue).Observe(float64(job.QueuedS))
	}
	m.jobs.WithLabelValues(queue, string(outcome)).Inc()
}

// Deferred counts a deferral.
func (m *Metrics) Deferred(reason jobs.Reason) { m.deferrals.WithLabelValues(string(reason)).Inc() }

// Exited counts a worker's exit.
func (m *Metrics) Exited(reason string) { m.exits.WithLabelValues(reason).Inc() }

// SpawnRefused counts a refusal to grow.
func (m *Metrics) SpawnRefused(reason string) { m.refusals.WithLabelValues(reason).Inc() }

// DatabaseError counts a failed statement.
func (m *Metrics) DatabaseError() { m.databaseErrors.Inc() }

// Handler serves the counts with the gauges of one moment. A backlog that is not known is absent.
func (m *Metrics) Handler(state supervision.PoolState, backlog []store.QueueStatus) http.Handler {
	now := prometheus.NewRegistry()
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return promauto.With(now).NewGaugeVec(prometheus.GaugeOpts{Namespace: namespace, Name: name, Help: help}, labels)
	}
	gauge("build_info", "The pool's version.", "version").WithLabelValues(version.String()).Set(1)
	workers := gauge("workers", "Children by state.", "state")
	for name, count := range map[string]int{"booting": state.Booting, "idle": state.Idle, "busy": state.Busy, "stopping": state.Stopping} {
		workers.WithLabelValues(name).Set(float64(count))
	}
	gauge("workers_target", "The size that the pool is aiming at.").WithLabelValues().Set(float64(state.Target))
	if ready := gauge("ready", "1 if the pool can take work.").WithLabelValues(); state.Unready == "" {
		ready.Set(1)
	}
	if room := state.Headroom; room.Source != "" {
		gauge("memory_headroom_bytes", "How much more memory the pool may use.").WithLabelValues().Set(float64(room.Bytes))
		gauge("memory_limit_bytes", "The limit that leaves the least headroom.").WithLabelValues().Set(float64(room.Limit))
	}
	claimable := gauge("backlog_claimable", "Jobs that are due and not blocked.", "queue")
	oldest := gauge("backlog_oldest_seconds", "How long the oldest claimable job has been due.", "queue")
	for _, queue := range backlog {
		claimable.WithLabelValues(m.label(queue.Queue)).Set(float64(queue.Claimable))
		if age := oldest.WithLabelValues(m.label(queue.Queue)); queue.OldestS != nil {
			age.Set(float64(*queue.OldestS))
		}
	}
	return promhttp.HandlerFor(prometheus.Gatherers{m.registry, now}, promhttp.HandlerOpts{DisableCompression: true})
}
