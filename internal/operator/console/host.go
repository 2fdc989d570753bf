package console

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"regexp"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/operator/pages"
)

// This file is the console of a host. It lists the sites, and passes the rest on to a console of each, which runs as that site's owner.

// HostConfig is what it shows, and to whom.
type HostConfig struct {
	Password, Title string
	View            func() HostView
	// Dial connects to the mounted console of the site whose FolderOf that is. Its error is for the visitor.
	Dial func(ctx context.Context, folder string) (net.Conn, error)
	Log  *slog.Logger
}

// HostView is the host at one moment.
type HostView struct {
	Summary    string
	Complaints []string
	Sites      []HostSite
}

// HostSite is one row of it.
type HostSite struct {
	Path, URL, User, State    string
	IsRefused, IsBad, HasPool bool
	Trouble                   []string
	Workers                   int
	Completed, Failed         int64
	NextJob                   *string
}

// Folder is the site's.
func (s HostSite) Folder() string { return FolderOf(s.Path) }

// FolderOf is what the addresses of a site's pages have before their names.
func FolderOf(path string) string { return fmt.Sprintf("site-%.8x", sha256.Sum256([]byte(path))) }

var sitesFolder = regexp.MustCompile(`/(site-[0-9a-f]{16})/[^/]*$`)

// Host is one that is listening.
type Host struct {
	config   HostConfig
	listener net.Listener
	gate     *gate
}

// NewHost takes what Bind has opened, and serves nothing yet.
func NewHost(listener net.Listener, config HostConfig) *Host {
	return &Host{config, listener, newGate(config.Password, listener, config.Log)}
}

// Link is what to open. Without a password it has the token.
func (h *Host) Link() string { return h.gate.link() }

type folderKey struct{}

// Serve serves until ctx ends.
func (h *Host) Serve(ctx context.Context) error {
	proxy := h.proxy()
	guarded := behind(h.gate, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Context().Value(folderKey{}) != nil:
			proxy.ServeHTTP(w, r)
		case r.URL.Path == "/":
			h.show(w, http.StatusOK, h.config.View(), "")
		default:
			http.NotFound(w, r)
		}
	}))
	return serve(ctx, h.listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		found := sitesFolder.FindStringSubmatch(r.URL.Path)
		switch {
		case found == nil:
			guarded.ServeHTTP(w, r)
		case !h.gate.hasAdmitted(r): // a cookie from here would count for this folder alone
			w.Header().Set("Location", "../")
			w.WriteHeader(http.StatusSeeOther)
		default:
			guarded.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), folderKey{}, found[1])))
		}
	}))
}

func (h *Host) proxy() http.Handler {
	dial := func(ctx context.Context, _, address string) (net.Conn, error) {
		folder, _, _ := strings.Cut(address, ":")
		return h.config.Dial(ctx, folder)
	}
	return &httputil.ReverseProxy{
		Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true},
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", r.In.Context().Value(folderKey{}).(string)
			r.Out.Header.Del("Cookie") // the session opens every site
			r.Out.Header.Del("Authorization")
			r.Out.Header.Set(visitorHeader, r.In.RemoteAddr)
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			h.show(w, http.StatusBadGateway, HostView{}, err.Error())
		},
	}
}

// visitorHeader tells a mounted console whom to name in its log.
const visitorHeader = "Queuety-Visitor"

func (h *Host) show(w http.ResponseWriter, status int, view HostView, problem string) {
	pages.Send(w, status, templates["host"], struct {
		HostView
		Title, Problem string
		RefreshMS      int64
	}{view, h.config.Title, problem, refreshEvery.Milliseconds()})
}
