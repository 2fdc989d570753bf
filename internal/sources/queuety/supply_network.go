package queuety

import (
	"strconv"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/jobclaims"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/jobtable"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/periodic"
)

var _ source.Scout = Driver{}

// choreTables is those in which periodic work is found.
var choreTables = []string{"schedules", "workflows", "batches"}

// TableKinds begins with the table of jobs.
func (Driver) TableKinds(jobs.Source) []string { return append([]string{"jobs"}, choreTables...) }

// Glance asks when each queue next has a job or a schedule its tick, and whether there is anything to recover or to tidy.
func (Driver) Glance(g *source.Glance, _ jobs.Source) {
	tables, _ := g.Roster.TablesOf(g.Site.ID)
	askOfQueues(g, tables)
	askOfHousekeeping(g, tables)
}

func askOfQueues(g *source.Glance, tables database.Tables) {
	// The jobs go by the server's clock, so it says how long it is until each is due.
	after := func(note func(jobs.Source, time.Time)) func(time.Time, string) {
		return func(readAt time.Time, milliseconds string) {
			wait, _ := strconv.ParseInt(milliseconds, 10, 64)
			note(names.Queuety, time.UnixMilli(readAt.UnixMilli()+wait))
		}
	}
	since, asksLater := g.Since[names.Queuety]
	for _, queue := range g.Queues {
		g.Add(after(g.NoteFirst), jobtable.FirstWaitIn(tables), queue)
		if asksLater {
			g.Add(after(g.NoteLater), jobtable.FirstWaitSinceIn(tables), queue, time.Since(since).Microseconds())
		}
	}
	if !g.Site.HasClaims() {
		return
	}
	g.Add(after(g.NoteFirst), periodic.FirstWaitIn(tables))
	g.MoreTables++
	if asksLater {
		g.Add(after(g.NoteLater), periodic.FirstWaitSinceIn(tables), time.Since(since).Microseconds())
	}
}

func askOfHousekeeping(g *source.Glance, tables database.Tables) {
	noteIn := func(list *jobs.Sources) func(time.Time, string) {
		return func(time.Time, string) {
			if !list.Has(names.Queuety) {
				*list = append(*list, names.Queuety)
			}
		}
	}
	g.Add(noteIn(&g.Running), jobtable.AnyRunningIn(tables))
	if g.Site.HasClaims() {
		g.Add(noteIn(&g.Running), jobclaims.AnyClaimIn(tables))
		g.MoreTables++
	}
	if g.AsksChores && g.Site.HasClaims() {
		g.Add(noteIn(&g.Chores), periodic.AnyWorkIn(tables))
	}
	if !g.AsksChores || !g.Site.Has(choreTables...) {
		return
	}
	for _, expression := range jobtable.AnyChoreIn(tables) {
		g.Add(noteIn(&g.Chores), expression)
	}
	if g.Site.HasClaims() {
		g.Add(noteIn(&g.Chores), jobclaims.AnyBegunDeadlineIn(tables))
	}
}
