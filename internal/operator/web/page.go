package web

import (
	_ "embed"
	"html/template"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/operator/pages"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/timetext"
	"github.com/queuety-pool/queuety-pool/pool"
)

//go:embed page.html.tmpl
var pageSource string

var pageTemplate = template.Must(pages.NewTemplate().Parse(pageSource))

type page struct {
	Machine, Run, Version string
	Status                pool.Status
	Backlog               pages.Answer[[]report.QueueStatus]
	Activity              pages.Answer[activity]
	Buried                pages.Answer[report.BuriedNow]
	Running               []pages.RunningJob

	// In a network the page is that of one Site, or else has Sites. Unknown is what was asked for and is no site.
	Site    *operator.Member
	Sites   *siteList
	Unknown string
}

func (s *Server) servePage(w http.ResponseWriter, r *http.Request, status pool.Status) {
	p := &page{Status: status, Version: s.config.Version}
	if q := s.queue.Load(); q != nil {
		p.fill(q, strings.TrimSpace(r.URL.Query().Get("site")))
	} else {
		p.Backlog.IsOverdue, p.Activity.IsOverdue, p.Buried.IsOverdue = true, true, true
	}
	code := http.StatusOK
	if p.Unknown != "" {
		code = http.StatusNotFound
	}
	pages.Send(w, code, pageTemplate, p)
}

func (p *page) fill(q *queue, askedSite string) {
	scope, shown := q.Scope(), view{queue: q}
	if scope.IsNetwork() && askedSite != "" {
		p.Site = scope.Find(askedSite)
		if p.Site != nil {
			shown.siteID = p.Site.ID
		} else {
			p.Unknown = askedSite
		}
	}
	// Each may wait for the database, and they do that together.
	var reads sync.WaitGroup
	reads.Go(func() { p.Backlog = shown.backlog() })
	reads.Go(func() { p.Activity = shown.activity() })
	reads.Go(func() { p.Buried = shown.buried() })
	reads.Wait()
	p.Machine, p.Run, p.Running = q.Machine, q.Run, p.running(q.PoolKey, q.Machine)
	if !scope.IsNetwork() || p.Site != nil {
		return
	}
	p.Sites, p.Backlog.Value = listSites(scope.Sites, p.Backlog.Value, p.Running), scope.SumQueues(p.Backlog.Value, q.Names)
	for i, job := range p.Running {
		p.Running[i].SiteLink = "?site=" + strconv.FormatUint(job.SiteID, 10)
	}
}

// running has this pool's jobs as its loop has them now, and then the others' as the database last had them.
func (p *page) running(poolKey uint64, machine string) (all []pages.RunningJob) {
	stored := map[jobs.SiteRef]report.RunningJob{}
	for _, job := range p.Activity.Value.Running {
		stored[jobs.SiteRef{SiteID: job.SiteID, Ref: job.Ref}] = job
	}
	for _, own := range p.Status.Running {
		if p.Site != nil && p.Site.ID != own.Site.ID {
			continue
		}
		ref := jobs.SiteRef{SiteID: own.Site.ID, Ref: own.Ref()}
		job := stored[ref] // for its attempt
		job.Place, job.Ref, job.Handler, job.Queue = report.PlaceOf(own.Site), own.Ref(), own.Handler, own.Queue
		if !operator.Sources.Of(own.Source).HasQueues {
			job.Queue = own.Source.Name()
		}
		all = append(all, pages.RunningJob{RunningJob: job, For: timetext.Span(own.For)})
		delete(stored, ref)
	}
	for _, job := range p.Activity.Value.Running {
		_, isUnlisted := stored[jobs.SiteRef{SiteID: job.SiteID, Ref: job.Ref}]
		wasOurs := job.Context.Pool().Machine == machine || (job.Pool != nil && *job.Pool == poolKey)
		if isUnlisted && !wasOurs {
			all = append(all, pages.Elsewhere(job, p.Activity.Value.Machines, p.Activity.Age))
		}
	}
	return all
}

// DatabaseIsInTrouble reports whether any part of the page is unknown or old for that.
func (p *page) DatabaseIsInTrouble() bool {
	return p.Backlog.IsInTrouble() || p.Activity.IsInTrouble() || p.Buried.IsInTrouble()
}

// Machines is the fleet.
func (p *page) Machines() pages.Machines {
	machines := pages.SortMachines(p.Activity.Value.Machines, p.Machine)
	for _, list := range [][]pages.Machine{machines.Present, machines.Gone} {
		for i := range list {
			list[i].State = PublicReason(list[i].State)
		}
	}
	return machines
}

// Claimable is the sum over the pool's queues.
func (p *page) Claimable() (total int64) {
	for _, q := range p.Backlog.Value {
		total += q.Claimable
	}
	return total
}

// Workers counts every child.
func (p *page) Workers() int {
	return p.Status.Booting + p.Status.Idle + p.Status.Busy + p.Status.Stopping
}

// Size is the chart of the pool's recent past, of at least a minute.
func (p *page) Size() pages.Chart {
	const leastSeconds = 60
	seconds := max(len(p.Status.History), leastSeconds)
	chart := pages.Chart{ID: "size-chart", Title: "Workers and busy workers over time", Top: float64(p.Status.Max)}
	for ago := seconds - 1; ago >= 0; ago-- {
		chart.Times = append(chart.Times, time.Now().Unix()-int64(ago))
	}
	workers, busy := make([]*float64, seconds), make([]*float64, seconds)
	for i, sample := range p.Status.History {
		at := seconds - len(p.Status.History) + i
		workers[at], busy[at] = new(float64(sample.Size)), new(float64(sample.Busy))
	}
	chart.Series = []pages.Series{{Label: "workers", Colour: "size", Values: workers}, {Label: "busy", Colour: "working", Values: busy}}
	return chart
}

// HasOtherSources reports whether there are sources to tell apart.
func (p *page) HasOtherSources() bool {
	return slices.ContainsFunc(p.Backlog.Value, func(q report.QueueStatus) bool { return q.Source != operator.Sources[0].Source.Name() })
}

// MayHaveFailed reports whether a source's jobs are failed where another's are buried.
func (p *page) MayHaveFailed() bool {
	return slices.ContainsFunc(p.Backlog.Value, func(q report.QueueStatus) bool { return !pages.Describe(q.Source).Buries })
}
