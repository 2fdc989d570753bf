package console

import (
	"embed"
	"errors"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"sync"

	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/operator/pages"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

//go:embed templates
var templateFiles embed.FS

// templates has each page by its name, inside the frame unless it has its own.
var templates = func() map[string]*template.Template {
	byName := map[string]*template.Template{}
	files, _ := fs.Glob(templateFiles, "templates/*.page.tmpl")
	for _, file := range files {
		all := template.Must(pages.NewTemplate().ParseFS(templateFiles, "templates/*.part.tmpl", file))
		byName[strings.TrimSuffix(path.Base(file), ".page.tmpl")] = all.Lookup("frame")
	}
	return byName
}()

// visit is one request for a page. It is also what every template gets, with the page's own part in Data.
type visit struct {
	console *Console
	w       http.ResponseWriter
	r       *http.Request
	// Query is without the spaces around its values.
	Query url.Values
	// Site is the one that the visit is narrowed to, if any.
	Site *report.Place

	Page, Title string
	IsLive      bool
	Data        any
	// Trouble is what is wrong with the database, if a read has met anything.
	Trouble    string
	unreadable unreadableSites

	reading sync.WaitGroup
	mu      sync.Mutex
}

// complaint is an error that is the visitor's to mend.
type complaint struct {
	status int
	error
}

func complain(status int, format string, args ...any) error {
	return complaint{status, fmt.Errorf(format, args...)}
}

func (c *Console) visited(serve func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{console: c, w: w, r: r, Query: url.Values{}, unreadable: unreadableSites{}}
		err := v.begin()
		if err == nil {
			err = serve(v)
		}
		if err == nil {
			return
		}
		status := http.StatusServiceUnavailable
		if known, isComplaint := errors.AsType[complaint](err); isComplaint {
			status = known.status
		}
		v.send(status, "problem", http.StatusText(status), err.Error())
	})
}

func (v *visit) begin() error {
	if err := v.r.ParseForm(); err != nil {
		return complain(http.StatusBadRequest, "The address or the form cannot be read: %v", err)
	}
	for name, values := range v.r.Form {
		for _, value := range values {
			v.Query.Add(name, strings.TrimSpace(strings.ToValidUTF8(value, "\uFFFD")))
		}
	}
	asked := v.Query.Get("site")
	if asked == "" || !v.IsNetwork() {
		return nil
	}
	site := v.console.scope(nil).Find(asked)
	if site == nil {
		v.Query.Del("site")
		return complain(http.StatusNotFound, "The network serves no site %.80s.", asked)
	}
	v.Site = new(site.Place())
	v.Query.Set("site", strconv.FormatUint(v.Site.SiteID, 10))
	return nil
}

// scope is one site of the network, or for nil all the sites.
func (c *Console) scope(site *report.Place) operator.Scope {
	if site == nil {
		return c.sites.get()
	}
	return c.sites.get().OfSite(site.SiteID)
}

// showLive shows a page that keeps itself up to date.
func (v *visit) showLive(page, title string, data any) error {
	v.reading.Wait()
	v.IsLive = true
	v.send(http.StatusOK, page, title, data)
	return nil
}

func (v *visit) send(status int, page, title string, data any) {
	v.Page, v.Title, v.Data = page, title, data
	pages.Send(v.w, status, templates[page], v)
}

// The rest is for the templates.

// IsNetwork reports whether there are sites to choose from.
func (v *visit) IsNetwork() bool { return v.console.config.Scope.IsNetwork() }

// IsMounted reports whether it is one site of a host's console.
func (v *visit) IsMounted() bool { return v.console.config.IsMounted }

// Subject says which queue this is the console of.
func (v *visit) Subject() string { return v.console.config.Title }

// RefreshMS is how often a live page is fetched.
func (v *visit) RefreshMS() int64 { return refreshEvery.Milliseconds() }

// QueueOwners names the sources that have queues.
func (*visit) QueueOwners() string { return operator.Sources.WithQueues().Titles() }
