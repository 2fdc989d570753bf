// Package web is the read-only HTTP side of a pool: probes, metrics and the fleet page.
// It asks for no password, so of what jobs and sites have written it shows only names: of handlers, queues and sites.
package web

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/operator/pages"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/pool"
)

// statusTimeout is how long the pool's loop may take to answer before it counts as stuck. On a starved machine a sound one takes seconds.
const statusTimeout = 10 * time.Second

// Config is where a server listens, and what it shows of its own pool.
type Config struct {
	Address        string
	MaxConnections int
	Version        string
	Status         func(context.Context) (pool.Status, error)
	// LacksPage leaves out the fleet page.
	LacksPage bool
	// Metrics serves them as of one moment.
	Metrics func(pool.Status, report.Backlog) http.Handler
}

// Server answers from the moment it listens, before there is a database or a pool.
type Server struct {
	config  Config
	http    *http.Server
	address string
	queue   atomic.Pointer[queue]
}

// Listen starts serving.
func Listen(config Config) (*Server, error) {
	listener, err := net.Listen("tcp", config.Address)
	if err != nil {
		return nil, err
	}
	s := &Server{config: config, address: listener.Addr().String()}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", s.withStatus(func(w http.ResponseWriter, _ *http.Request, _ pool.Status) { _, _ = fmt.Fprintln(w, "ok") }))
	routes.HandleFunc("GET /readyz", s.withStatus(serveReadiness))
	routes.HandleFunc("GET /metrics", s.withStatus(s.serveMetrics))
	if !config.LacksPage {
		routes.HandleFunc("GET /{$}", s.withStatus(s.servePage))
		routes.Handle("GET /assets/{file}", pages.Assets())
	}
	s.http = &http.Server{
		Handler: routes, ReadHeaderTimeout: 5 * time.Second, ReadTimeout: 10 * time.Second,
		WriteTimeout: statusTimeout + 12*time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
		ConnState: newCrowd(config.MaxConnections).track,
	}
	go func() { _ = s.http.Serve(listener) }()
	return s, nil
}

// Address is where the server listens.
func (s *Server) Address() string { return s.address }

// Attach gives the server the database to read from.
func (s *Server) Attach(attached Queue) { s.queue.Store(newQueue(attached)) }

// Close stops serving.
func (s *Server) Close() { _ = s.http.Close() }

func (s *Server) withStatus(serve func(http.ResponseWriter, *http.Request, pool.Status)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), statusTimeout)
		defer cancel()
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		status, err := s.config.Status(ctx)
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		status.Unready = PublicReason(status.Unready)
		serve(w, r, status)
	}
}

func serveReadiness(w http.ResponseWriter, _ *http.Request, status pool.Status) {
	if status.Unready != "" {
		http.Error(w, status.Unready, http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ready")
}

func (s *Server) serveMetrics(w http.ResponseWriter, r *http.Request, status pool.Status) {
	var backlog report.Backlog
	if q := s.queue.Load(); q != nil {
		backlog = q.backlogForMetrics()
	}
	s.config.Metrics(status, backlog).ServeHTTP(w, r)
}

// backlogForMetrics leaves out what is overdue, since a scrape would stamp an old figure with the present time.
func (q *queue) backlogForMetrics() (backlog report.Backlog) {
	all := view{queue: q}
	var reads sync.WaitGroup
	reads.Go(func() {
		if unserved := all.unserved(); !unserved.IsOverdue {
			backlog.Unserved = unserved.Value
		}
	})
	served := all.backlog()
	reads.Wait()
	if !served.IsKnown || served.IsOverdue {
		return backlog
	}
	backlog.Served, backlog.Age = q.Scope().SumQueues(served.Value, q.Names), served.Age
	return backlog
}
