package web

import (
	"cmp"
	"embed"
	"encoding/json"
	"fmt"
	"html/template"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/docker/go-units"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/pool"
)

//go:embed assets
var assets embed.FS

//go:embed page.html.tmpl
var pageSource string

var sourceTitles = map[string]string{jobs.Queuety.Name(): "Queuety", jobs.Actions.Name(): "Action Scheduler", jobs.Cron.Name(): "WP-Cron"}

var pageTemplate = template.Must(template.New("page").Funcs(template.FuncMap{
	"bytes":   func(n int64) string { return units.BytesSize(float64(n)) },
	"seconds": func(n int64) string { return (time.Duration(n) * time.Second).String() },
	"reading": readable,
	"source":  func(name string) string { return sourceTitles[name] },
}).Parse(pageSource))

type page struct {
	activity
	Machine, Run, Version string
	Status                pool.Status
	Queues                []operator.QueueStatus
	Buried                []operator.Burial
	Unread                bool // the database did not answer

	// In a network the page is that of one Site, or else has Sites. Unknown is what was asked for and is no site.
	Site    *operator.Site
	Sites   *siteList
	Unknown string
}

func (s *Server) servePage(w http.ResponseWriter, r *http.Request, status pool.Status) {
	p := page{Status: status, Version: s.config.Version, Unread: true}
	if q := s.queue.Load(); q != nil {
		p.fill(q, strings.TrimSpace(r.URL.Query().Get("site")))
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src data:")
	if p.Unknown != "" {
		w.WriteHeader(http.StatusNotFound)
	}
	_ = pageTemplate.Execute(w, p)
}

func (p *page) fill(q *queue, askedSite string) {
	shown := q.whole
	if q.Network != nil && askedSite != "" {
		if p.Site = q.findSite(askedSite); p.Site != nil {
			shown = q.viewOfSite(p.Site.ID)
		} else {
			p.Unknown = askedSite
		}
	}
	// Each may wait for the database, and they do that together.
	var backlogErr, activityErr, buriedErr error
	var reads sync.WaitGroup
	reads.Go(func() { p.Queues, backlogErr = shown.backlog.get() })
	reads.Go(func() { p.activity, activityErr = shown.activity.get() })
	reads.Go(func() { p.Buried, buriedErr = shown.buried.get() })
	reads.Wait()
	p.Machine, p.Run, p.Unread = q.Machine, q.Run, cmp.Or(backlogErr, activityErr, buriedErr) != nil
	if q.Network != nil && p.Site == nil {
		network := q.Network()
		p.Sites, p.Queues = listSites(network.Sites, p.Queues, p.Running), network.SumQueues(p.Queues, q.Names)
	}
}

// Claimable is the sum over the pool's queues.
func (p page) Claimable() (total int64) {
	for _, q := range p.Queues {
		total += q.Claimable
	}
	return total
}

// Workers counts every child.
func (p page) Workers() int {
	return p.Status.Booting + p.Status.Idle + p.Status.Busy + p.Status.Stopping
}

// Outline is the points of a step chart of the size or of the busy workers, in a box of 100 by 100.
func (p page) Outline(busy bool) string {
	var points strings.Builder
	step := 100 / float64(p.ChartSeconds())
	left := 100 - step*float64(len(p.Status.History))
	fmt.Fprintf(&points, "%.2f,100", left)
	for i, sample := range p.Status.History {
		count := sample.Size
		if busy {
			count = sample.Busy
		}
		y := 100 - 100*float64(min(count, p.Status.Max))/float64(max(p.Status.Max, 1))
		fmt.Fprintf(&points, " %.2f,%.1f %.2f,%.1f", left+step*float64(i), y, left+step*float64(i+1), y)
	}
	return points.String() + " 100,100"
}

// ChartSeconds is the time that the chart spans.
func (p page) ChartSeconds() int64 { return max(int64(len(p.Status.History)), 60) }

// HasHookJobs reports whether there are sources to tell apart.
func (p page) HasHookJobs() bool {
	return slices.ContainsFunc(p.Queues, func(q operator.QueueStatus) bool { return q.Source != jobs.Queuety.Name() })
}

// Age is how long a job has run, if it runs in this pool.
func (p page) Age(job operator.RunningJob) string {
	if age, ours := p.Status.Running[jobs.SiteRef{SiteID: job.SiteID, Ref: job.Ref}]; ours {
		return age.Round(100 * time.Millisecond).String()
	}
	return "elsewhere"
}

// Progress is what the job's last heartbeat said.
func (p page) Progress(job operator.RunningJob) [][2]string { return operator.Pairs(job.Heartbeat) }

// readable shows a reading's sizes and times in the units that their keys end in.
func readable(reading json.RawMessage) [][2]string {
	pairs := operator.Pairs(reading)
	for i, pair := range pairs {
		number, err := strconv.ParseInt(pair[1], 10, 64)
		if name, ok := strings.CutSuffix(pair[0], "_bytes"); ok && err == nil {
			pair = [2]string{name, units.BytesSize(float64(number))}
		} else if name, ok := strings.CutSuffix(pair[0], "_s"); ok && err == nil {
			pair = [2]string{name, (time.Duration(number) * time.Second).String()}
		}
		pairs[i] = [2]string{strings.ReplaceAll(pair[0], "_", " "), pair[1]}
	}
	return pairs
}
