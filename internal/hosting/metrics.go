package hosting

import (
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/queuety-pool/queuety-pool/internal/capacity"
	"github.com/queuety-pool/queuety-pool/internal/operator/web"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/pool"
)

// This file serves the probes and the metrics. Of a site they show only its path.

func (h *host) listen() (*web.Server, error) {
	server, err := web.Listen(web.Config{
		Address: h.Listen, MaxConnections: capacity.HTTPConnections(capacity.DescriptorLimit()), Status: h.asPool, LacksPage: true,
		Metrics: func(own pool.Status, _ report.Backlog) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { h.serveMetrics(w, r, own) })
		},
	})
	if err == nil {
		h.Log.Info("listening", "address", server.Address())
	}
	return server, err
}

func (h *host) serveMetrics(w http.ResponseWriter, r *http.Request, own pool.Status) {
	status, err := h.status(r.Context())
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	now := prometheus.NewRegistry()
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return promauto.With(now).NewGaugeVec(prometheus.GaugeOpts{Namespace: "queuety", Name: name, Help: help}, labels)
	}
	gauge("build_info", "The host's version.", "version").WithLabelValues(h.Version).Set(1)
	if ready := gauge("ready", "1 if the host can run any site's jobs.").WithLabelValues(); own.Unready == "" {
		ready.Set(1)
	}
	workers := gauge("host_workers", "The host's workers, by state.", "state")
	workers.WithLabelValues("busy").Set(float64(own.Busy))
	workers.WithLabelValues("free").Set(float64(own.Idle))
	if status.Room.Known() {
		gauge("memory_headroom_bytes", "How much more memory the sites may use, as of the last time that any ran.").WithLabelValues().Set(float64(status.Room.Bytes))
	}

	sites := gauge("host_sites", "The host's sites, by state.", "state")
	for _, state := range States {
		sites.WithLabelValues(state)
	}
	failing := gauge("site_failing", "1 if the site is refused or failing.", "site")
	busy := gauge("site_workers", "The jobs that the site is running.", "site")
	queued := gauge("site_queued_seconds", "How long the site has waited for a worker.", "site")
	size := gauge("site_memory_bytes", "What the site's processes use.", "site")
	concerns := gauge("attention", "What needs attention on the site.", "site", "kind")
	attempts := promauto.With(now).NewCounterVec(prometheus.CounterOpts{
		Namespace: "queuety", Name: "site_jobs_total", Help: "Attempts that have ended, by outcome.",
	}, []string{"site", "outcome"})
	for _, s := range status.Sites {
		name := strings.ToValidUTF8(s.Site, "\uFFFD")
		sites.WithLabelValues(s.State).Inc()
		if isFailing := failing.WithLabelValues(name); s.IsBad() {
			isFailing.Set(1)
		}
		busy.WithLabelValues(name).Set(float64(s.Workers))
		queued.WithLabelValues(name).Set(float64(s.QueuedS))
		size.WithLabelValues(name).Set(float64(s.MemoryMB << 20))
		attempts.WithLabelValues(name, "completed").Add(float64(max(s.Completed, 0)))
		attempts.WithLabelValues(name, "failed").Add(float64(max(s.Failed, 0)))
		for _, c := range s.Attention {
			concerns.WithLabelValues(name, string(c.Kind)).Inc()
		}
	}
	promhttp.HandlerFor(now, promhttp.HandlerOpts{DisableCompression: true}).ServeHTTP(w, r)
}
