package metrics

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/pool"
)

// Handler serves the counts with the gauges of one moment. A backlog that is not known is absent.
func (m *Metrics) Handler(status pool.Status, backlog report.Backlog) http.Handler {
	now := prometheus.NewRegistry()
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return promauto.With(now).NewGaugeVec(prometheus.GaugeOpts{Namespace: namespace, Name: name, Help: help}, labels)
	}
	gauge("build_info", "The pool's version.", "version").WithLabelValues(m.version).Set(1)
	workers := gauge("workers", "Children by state.", "state")
	for name, count := range map[string]int{"booting": status.Booting, "idle": status.Idle, "busy": status.Busy, "stopping": status.Stopping} {
		workers.WithLabelValues(name).Set(float64(count))
	}
	gauge("workers_target", "The size that the pool is aiming at.").WithLabelValues().Set(float64(status.Target))
	ready := gauge("ready", "1 if the pool can take work.").WithLabelValues()
	if status.Unready == "" {
		ready.Set(1)
	}
	if room := status.Headroom; room.Known() {
		gauge("memory_headroom_bytes", "How much more memory the pool may use.").WithLabelValues().Set(float64(room.Bytes))
		gauge("memory_limit_bytes", "The limit that leaves the least headroom.").WithLabelValues().Set(float64(room.Limit))
	}
	if count := status.Sites; count != nil {
		gauge("sites", "The sites of the network that are served.").WithLabelValues().Set(float64(count.Served))
		gauge("sites_open", "Those that have work, and are being read for it.").WithLabelValues().Set(float64(count.Open))
		gauge("sites_failing", "Those that have jobs which cannot be run.").WithLabelValues().Set(float64(count.Failing))
	}
	if status.Startable != nil {
		gauge("backlog_startable", "Jobs that only lack a worker, up to 64.").WithLabelValues().Set(float64(*status.Startable))
	}
	if counts := m.attention.Load(); counts != nil {
		concerns := gauge("attention", "What needs attention, as the console and the notices have it.", "kind")
		for kind, count := range *counts {
			concerns.WithLabelValues(kind).Set(float64(count))
		}
	}

	claimable := gauge("backlog_claimable", "Jobs that are due and not blocked.", m.queueLabels()...)
	oldest := gauge("backlog_oldest_seconds", "How long the oldest claimable job has been due.", m.queueLabels()...)
	for _, queue := range backlog.Served {
		labels := m.labelsOf(jobs.Source(queue.Source), queue.Queue)
		claimable.WithLabelValues(labels...).Set(float64(queue.Claimable))
		age := oldest.WithLabelValues(labels...)
		if queue.OldestS != nil {
			age.Set(float64(*queue.OldestS))
		}
	}
	if backlog.Served != nil {
		gauge("backlog_age_seconds", "How long ago the backlog was counted.").WithLabelValues().Set(backlog.Age.Seconds())
	}
	unserved := gauge("unserved_claimable", "Jobs that are due and not blocked, in a queue that no pool serves.", "queue")
	oldestUnserved := gauge("unserved_oldest_seconds", "How long the oldest of them has been due.", "queue")
	for _, queue := range withinBound(backlog.Unserved) {
		unserved.WithLabelValues(queue.Queue).Set(float64(queue.Claimable))
		oldestUnserved.WithLabelValues(queue.Queue).Set(float64(*queue.OldestS))
	}
	return promhttp.HandlerFor(prometheus.Gatherers{m.registry, now}, promhttp.HandlerOpts{DisableCompression: true})
}

const mostUnserved = 20

// withinBound adds up all but the queues with the most jobs.
func withinBound(unserved []report.QueueStatus) []report.QueueStatus {
	queues := slices.SortedStableFunc(slices.Values(unserved), func(a, b report.QueueStatus) int { return cmp.Compare(b.Claimable, a.Claimable) })
	for i := mostUnserved; i < len(queues); i++ {
		queues[i].Queue = others
	}
	return report.SumQueues(queues)
}

// SetAttention takes how many things need it, by their kind.
func (m *Metrics) SetAttention(counts map[string]int) { m.attention.Store(&counts) }
