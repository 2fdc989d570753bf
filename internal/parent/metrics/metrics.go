// Package metrics is the pool in Prometheus's terms. Every label is a queue that the pool serves,
// one of a fixed set of words, or one of a bounded number of names.
package metrics

import (
	"slices"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sources"
)

const namespace = "queuety"

// Metrics counts what happens in a pool.
type Metrics struct {
	attention atomic.Pointer[map[string]int]
	registry  *prometheus.Registry
	queues    []string
	// hasSources says that a queue's series have the label source too, as they do in a pool that may run a source without queues.
	hasSources                                bool
	version                                   string
	jobs, deferrals, exits, refusals, bundled *prometheus.CounterVec
	duration, wait                            *prometheus.HistogramVec
	databaseErrors                            prometheus.Counter
	handlers                                  *byHandler
}

// New makes the metrics of a pool on the queues and the sources.
func New(queues []string, wanted jobs.Sources, version string) *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry(), queues: queues, hasSources: slices.ContainsFunc(wanted, isOneQueue), version: version}
	with := promauto.With(m.registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, buckets ...float64) *prometheus.HistogramVec {
		return with.NewHistogramVec(prometheus.HistogramOpts{Namespace: namespace, Name: name, Help: help, Buckets: buckets}, m.queueLabels())
	}
	m.jobs = counter("jobs_total", "Attempts that have ended, by outcome.", append(m.queueLabels(), "outcome")...)
	m.handlers = newByHandler(with)
	m.bundled = counter("bundled_jobs_total", "Jobs that were settled with a bundle: completed, or unstarted and given back.", "outcome")
	m.deferrals = counter("deferrals_total", "Jobs that were due and were held back.", "reason")
	m.exits = counter("worker_exits_total", "Workers that have exited.", "reason")
	m.refusals = counter("spawn_refusals_total", "Times that the pool began refusing to grow.", "reason")
	m.databaseErrors = counter("database_errors_total", "Statements and connections that failed.").WithLabelValues()
	m.duration = histogram("job_duration_seconds", "Time inside the handler.", .001, .005, .025, .1, .25, 1, 2.5, 10, 30, 60, 300, 1800)
	m.wait = histogram("job_wait_seconds", "Time from due to claimed, in whole seconds.", 0, 1, 2, 5, 15, 60, 300, 1800, 7200)
	// An alert on an increase misses the first one of a series that did not exist before it.
	for _, name := range wanted {
		m.beginSeries(name)
	}
	for _, resource := range []string{"memory", "processes", "descriptors", "connections"} {
		m.refusals.WithLabelValues(resource)
	}
	m.deferrals.WithLabelValues(string(jobs.MemoryShort))
	m.exits.WithLabelValues("crashed")
	m.exits.WithLabelValues("boot_failed")
	return m
}

// The outcomes of a run that has no result of its own.
const refused, cancelled jobs.Outcome = "refused", "cancelled"

func isOneQueue(name jobs.Source) bool { return !sources.HasQueues(name) }

func (m *Metrics) beginSeries(name jobs.Source) {
	queues, outcomes := m.queues, []jobs.Outcome{jobs.Completed, jobs.Buried, refused}
	if isOneQueue(name) {
		queues = []string{name.Name()}
	}
	if sources.TraitsOf(name).Retries {
		outcomes = append(outcomes, jobs.Retried, jobs.Snoozed, jobs.Released)
	}
	for _, queue := range queues {
		labels := m.labelsOf(name, queue)
		for _, outcome := range outcomes {
			m.jobs.WithLabelValues(append(labels, string(outcome))...)
		}
		m.duration.WithLabelValues(labels...)
		m.wait.WithLabelValues(labels...)
	}
}

func (m *Metrics) queueLabels() []string {
	if m.hasSources {
		return []string{"source", "queue"}
	}
	return []string{"queue"}
}

// labelsOf has the values of queueLabels. Recovery may settle a job of a source that the pool was not asked for.
func (m *Metrics) labelsOf(name jobs.Source, queue string) []string {
	label := m.label(queue)
	if isOneQueue(name) {
		label = name.Name()
	}
	if m.hasSources {
		return []string{name.Name(), label}
	}
	return []string{label}
}

// label is the pool's own spelling of a queue's name, which the table matches loosely.
func (m *Metrics) label(queue string) string {
	if i := slices.IndexFunc(m.queues, func(ours string) bool { return jobs.Fold(ours) == jobs.Fold(queue) }); i >= 0 {
		return m.queues[i]
	}
	return others
}

// Finished counts an attempt.
func (m *Metrics) Finished(job jobs.Finished) {
	queue, outcome := m.labelsOf(job.Job.Source, job.Job.Queue), job.Outcome
	if job.InBundle && !job.Refused {
		m.bundled.WithLabelValues(string(outcome)).Inc()
	}
	switch {
	case job.Cancelled, job.WasGivenUp() && !sources.TraitsOf(job.Job.Source).CancelSettles:
		outcome = cancelled
	case job.Refused:
		outcome = refused
	case outcome == jobs.Unstarted, job.WasGivenUp(): // the telling of a batch or a workflow is no attempt
		return
	case outcome.Spent():
		m.handlers.count(job)
		m.duration.WithLabelValues(queue...).Observe(job.Working.Seconds())
		m.wait.WithLabelValues(queue...).Observe(float64(job.QueuedS))
	}
	m.jobs.WithLabelValues(append(queue, string(outcome))...).Inc()
}

// Deferred counts a deferral.
func (m *Metrics) Deferred(reason jobs.Reason) { m.deferrals.WithLabelValues(string(reason)).Inc() }

// Exited counts a child's exit.
func (m *Metrics) Exited(reason string) { m.exits.WithLabelValues(reason).Inc() }

// SpawnRefused counts a refusal to grow.
func (m *Metrics) SpawnRefused(reason string) { m.refusals.WithLabelValues(reason).Inc() }

// DatabaseError counts a failed statement.
func (m *Metrics) DatabaseError() { m.databaseErrors.Inc() }
