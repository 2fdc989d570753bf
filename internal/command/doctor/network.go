package doctor

import (
	"cmp"
	"context"
	"fmt"

	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/parent"
	"github.com/queuety-pool/queuety-pool/internal/parent/lookout"
	"github.com/queuety-pool/queuety-pool/internal/parent/network"
	"github.com/queuety-pool/queuety-pool/internal/schema"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
	"github.com/queuety-pool/queuety-pool/internal/sites/roster"
	"github.com/queuety-pool/queuety-pool/internal/source/checkup"
)

// mostNamed is how many sites get a finding of their own for the same check.
const mostNamed = 10

// checkOneOfMany says what it would take to serve the rest of a network in the same way.
func (e *Exam) checkOneOfMany(ctx context.Context, t *discovery.Target) {
	if t.Hello.SiteInNetwork == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, checkup.QueryTimeout)
	defer cancel()
	sites, err := roster.Count(ctx, t.DB, t.Hello.Activation.Database, t.Hello.Activation.Sites)
	if err != nil || sites < 2 {
		return // checkDatabase says what is wrong with the database
	}
	e.leavesOutSites = true
	limit, _ := t.DB.ConnectionLimit(ctx)
	need := parent.ShapeOf(t).Connections(t.Settings.MaxWorkers)
	e.note("network", Warn, "this pool serves 1 of the network's %d sites; such a pool for each would need up to %d connections, and %s is %d; "+
		"give --network to serve them all with one", sites, sites*need, limit.Name, limit.Most)
}

// checkNetwork lists the sites, boots each of them, and returns the largest heap that one loads to.
func (e *Exam) checkNetwork(ctx context.Context, t *discovery.Target) (largestHeap int64) {
	timed, cancel := context.WithTimeout(ctx, checkup.QueryTimeout)
	defer cancel()
	if err := t.ListSites(timed); err != nil {
		e.note("network", Fail, "%v", err)
		return 0
	}
	for _, complaint := range t.UnknownSites() {
		e.note("network", Warn, "%s", complaint)
	}
	if warning := t.SuspendedSites(); warning != "" {
		e.note("network", Warn, "%s", warning)
	}
	served := roster.Served(t.Network.Sites)
	e.noteRoster(t.Network.Sites, len(served))
	e.checkTableCache(timed, t, served)

	census := e.takeCensus(ctx, t, served)
	result := Warn // the pool would serve the others
	if census.working == 0 {
		result = Fail
	}
	e.noteSites(result, census.broken, "more sites cannot run all their jobs")
	e.noteSites(Warn, census.unusual, "more sites hide their jobs from SQL")
	if len(census.broken) == 0 && len(served) > 0 {
		e.note("sites", OK, "all %d load; the largest is %s, with %d MB of heap", len(served), census.largest, census.largestHeap>>20)
	}
	e.runStage(ctx, checkup.Network)
	for _, source := range operator.Sources.Sources() {
		switch count := census.having[source]; {
		case count == 0, e.shown.Barred.Has(source):
		case t.Sources.Has(source):
			e.note(source.Name(), OK, "its jobs are run on %d sites", count)
		default:
			e.shown.NoteLeftOut(source, fmt.Sprintf("%d sites have it, and this pool does not run its jobs", count))
		}
	}
	e.runStage(ctx, checkup.AfterNetwork)
	return census.largestHeap
}

func (e *Exam) noteRoster(all []roster.Site, served int) {
	var suspended, unselected int
	var tableless []string
	for _, site := range all {
		switch {
		case !site.IsSelected:
			unselected++
		case site.IsSuspended:
			suspended++
		case !site.Has(roster.Options):
			tableless = append(tableless, site.URL+": "+network.LacksOptions)
		}
	}
	result := OK
	if served == 0 {
		result = Warn
	}
	e.note("network", result, "%d of its %d sites are served; %d are left out by the settings, and %d are archived, deactivated or spam", served, len(all), unselected, suspended)
	e.noteSites(Warn, tableless, "more sites lack their tables")
}

// checkSitesTables names the sites whose own tables the pool could not migrate. It would serve the others.
func (e *Exam) checkSitesTables(ctx context.Context, t *discovery.Target) {
	var held []string
	for _, site := range t.Network.Sites {
		tables, hasAny := t.PoolTablesOf(site)
		if !hasAny {
			continue
		}
		timed, cancel := context.WithTimeout(ctx, checkup.QueryTimeout)
		outlook, err := schema.Look(timed, tables)
		cancel()
		if err := cmp.Or(err, outlook.Obstacle); err != nil {
			held = append(held, fmt.Sprintf("%s has tables that cannot be migrated now: %v", site.URL, err))
		}
	}
	e.noteSites(Warn, held, "more sites have tables that cannot be migrated now")
}

func (e *Exam) noteSites(result string, findings []string, more string) {
	for _, finding := range findings[:min(len(findings), mostNamed)] {
		e.note("sites", result, "%s", finding)
	}
	if len(findings) > mostNamed {
		e.note("sites", result, "%d %s", len(findings)-mostNamed, more)
	}
}

// checkTableCache counts the tables that the lookout reads again and again. The server must open anew each that it has no room for.
func (e *Exam) checkTableCache(ctx context.Context, t *discovery.Target, served []roster.Site) {
	need := lookout.TablesRead(served, t.Sources)
	caches, err := t.DB.TableCaches(ctx)
	switch {
	case err != nil:
		e.note("table cache", Warn, "it cannot be read: %v", err)
	case need > min(caches.Open, caches.Definitions):
		e.note("table cache", Warn, "the pool reads %d tables every few seconds, and table_open_cache is %d and table_definition_cache %d; "+
			"raise both to %d, or the server and the sites spend time on opening tables", need, caches.Open, caches.Definitions, 2*need)
	default:
		e.note("table cache", OK, "the pool reads %d tables every few seconds, and the server has room for %d", need, min(caches.Open, caches.Definitions))
	}
}
