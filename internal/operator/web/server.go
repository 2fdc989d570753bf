// Package web is the read-only HTTP side of a pool: probes, metrics and the fleet page.
package web

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/parent/capacity"
	"github.com/queuety-pool/queuety-pool/internal/parent/metrics"
	"github.com/queuety-pool/queuety-pool/internal/parent/supervision"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/store"
)

// loopPatience is how long the supervisor's loop may take to answer before it counts as stuck.
const loopPatience = 3 * time.Second

// Server answers from the moment it listens, before there is a database or a pool.
type Server struct {
	http    *http.Server
	address string
	state   func(context.Context) (supervision.PoolState, error)
	metrics *metrics.Metrics
	queue   atomic.Pointer[queue]
}

// queue is what the server reads from the database, once there is one.
type queue struct {
	machine, run string
	backlog      paced[[]store.QueueStatus]
	activity     paced[activity]
}

// Listen starts serving.
func Listen(address string, state func(context.Context) (supervision.PoolState, error), m *metrics.Metrics) (*Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	s := &Server{address: listener.Addr().String(), state: state, metrics: m}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", s.withState(func(w http.ResponseWriter, _ *http.Request, _ supervision.PoolState) { _, _ = fmt.Fprintln(w, "ok") }))
	routes.HandleFunc("GET /readyz", s.withState(serveReadiness))
	routes.HandleFunc("GET /metrics", s.withState(s.serveMetrics))
	routes.HandleFunc("GET /{$}", s.withState(s.servePage))
	routes.Handle("GET /assets/{file}", http.FileServerFS(assets))
	s.http = &http.Server{
		Handler: routes, ReadHeaderTimeout: 5 * time.Second, ReadTimeout: 10 * time.Second,
		WriteTimeout: 15 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
		ConnState: newCrowd(capacity.HTTPConnections()).track,
	}
	go func() { _ = s.http.Serve(listener) }()
	return s, nil
}

// Address is where the server listens.
func (s *Server) Address() string { return s.address }

// Attach gives the server the database to read from.
func (s *Server) Attach(db *store.Store, effective *settings.Settings, machine string) {
	q := &queue{machine: machine, run: effective.Run}
	q.backlog.read = func(ctx context.Context) ([]store.QueueStatus, error) {
		return db.Backlog(ctx, effective.Queues, effective.Budgets)
	}
	q.activity.read = func(ctx context.Context) (activity, error) { return readActivity(ctx, db, effective.Queues) }
	s.queue.Store(q)
}

// Close stops serving.
func (s *Server) Close() { _ = s.http.Close() }

func (s *Server) withState(serve func(http.ResponseWriter, *http.Request, supervision.PoolState)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), loopPatience)
		defer cancel()
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if state, err := s.state(ctx); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		} else {
			serve(w, r, state)
		}
	}
}

func serveReadiness(w http.ResponseWriter, _ *http.Request, state supervision.PoolState) {
	if state.Unready != "" {
		http.Error(w, state.Unready, http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ready")
}

func (s *Server) serveMetrics(w http.ResponseWriter, r *http.Request, state supervision.PoolState) {
	var backlog []store.QueueStatus
	if q := s.queue.Load(); q != nil {
		backlog, _ = q.backlog.get()
	}
	s.metrics.Handler(state, backlog).ServeHTTP(w, r)
}
