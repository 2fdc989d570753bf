// Package console is the operator's site: the whole fleet's jobs with their payloads, and the means to change them.
// All its routes are on one level and its links relative, so that it also works below a proxy's path.
package console

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/operator/attention"
	"github.com/queuety-pool/queuety-pool/internal/operator/pages"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// Config is what a console shows, and to whom.
type Config struct {
	// Without a Password, only its link gives access, and only on loopback.
	Password string
	// IsMounted says that it is one site of a host's console, which has the gate and alone can reach the listener.
	IsMounted bool
	// Title says which queue this is.
	Title string
	// Scope has the sites as they are now. ListSites lists those of a network again.
	Scope     operator.Scope
	ListSites func(context.Context) (operator.Scope, error)
	// Apply makes a change in a scope of one site, with the site's own code where that is needed.
	Apply       func(context.Context, operator.Scope, report.Change) (report.Changed, error)
	ParseMoment func(string) (report.Moment, error)
	Log         *slog.Logger
}

// Console is one that is listening.
type Console struct {
	config   Config
	listener net.Listener
	gate     *gate // nil if it is mounted
	reads    pages.Reads
	sites    *siteList
	reviewer attention.Reviewer
	plans    plans
	journal  *journal
}

// ErrNeedsPassword is the error for an address that others can reach.
var ErrNeedsPassword = errors.New("an address that is not loopback needs a password")

// Bind opens the address for a console that has that password.
func Bind(address, password string) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	if !resolved.IP.IsLoopback() && password == "" {
		return nil, ErrNeedsPassword
	}
	return net.Listen("tcp", resolved.String())
}

// New takes what Bind has opened, and serves nothing yet.
func New(listener net.Listener, config Config) *Console {
	c := &Console{config: config, listener: listener, reads: pages.Reads{Pace: pace, Most: mostReads}, sites: newSiteList(config.Scope, config.ListSites)}
	if !config.IsMounted {
		c.gate = newGate(config.Password, listener, config.Log)
	}
	return c
}

// Link is what to open. Without a password it has the token.
func (c *Console) Link() string { return c.gate.link() }

// Serve serves until ctx ends. A change that is under way is then stopped between two commits, and logged as far as it came.
func (c *Console) Serve(ctx context.Context) error {
	c.journal = newJournal(ctx, c.config.Log, func() {
		c.reviewer.Forget()
		c.reads.Forget()
	})
	defer c.journal.wait()
	return serve(ctx, c.listener, c.routes())
}

func serve(ctx context.Context, listener net.Listener, routes http.Handler) error {
	server := &http.Server{
		Handler: routes, ReadHeaderTimeout: 5 * time.Second, ReadTimeout: 10 * time.Second,
		WriteTimeout: time.Minute, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	err := server.Serve(listener)
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// largestForm is far more than any of the console's forms.
const largestForm = 64 << 10

func (c *Console) routes() http.Handler {
	private := http.NewServeMux()
	for pattern, serve := range map[string]func(*visit) error{
		"GET /{$}": c.overview, "GET /handlers": c.handlers, "GET /queues": c.queues, "GET /sites": c.listOfSites, "GET /machines": c.machines,
		"GET /jobs": c.jobs, "GET /failures": c.failures, "GET /job": c.job, "GET /recurring": c.recurring,
		"GET /confirm": c.confirm, "POST /apply": c.apply, "POST /pause": c.pause, "GET /activity": c.activity,
	} {
		private.Handle(pattern, c.visited(serve))
	}
	if c.gate == nil {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.RemoteAddr = r.Header.Get(visitorHeader)
			private.ServeHTTP(w, r)
		})
	}
	return behind(c.gate, private)
}

// behind adds what comes before any page: the gate, the assets, and the checks of a request.
func behind(g *gate, private http.Handler) http.Handler {
	routes := http.NewServeMux()
	routes.Handle("GET /assets/{file}", pages.Assets())
	routes.HandleFunc("POST /login", g.logIn)
	routes.HandleFunc("POST /logout", g.logOut)
	routes.Handle("/", g.guard(private))
	sameOrigin := http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(routes, largestForm))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("X-Frame-Options", "DENY")
		w.Header().Set("Referrer-Policy", "same-origin")
		r.URL.Path, r.URL.RawPath = withoutPrefix(r.URL.Path), ""
		sameOrigin.ServeHTTP(w, r)
	})
}

// withoutPrefix drops whatever path a proxy serves the console under, if it has not done that itself.
func withoutPrefix(asked string) string {
	folder, page := path.Split(asked)
	if strings.HasSuffix(folder, "/assets/") {
		return "/assets/" + page
	}
	return "/" + page
}
