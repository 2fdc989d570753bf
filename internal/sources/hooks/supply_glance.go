package hooks

import (
	"context"
	"database/sql"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/pauses"
	"github.com/queuety-pool/queuety-pool/internal/sites/roster"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/actions"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/cron"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookclaims"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

var _ source.Scout = Driver{}

// Glance asks when the site next has an action, or an event.
func (Driver) Glance(g *source.Glance, name jobs.Source) {
	_, tables := g.Roster.TablesOf(g.Site.ID)
	if name == names.Actions {
		askOfActions(g, tables.Actions())
	} else {
		askOfEvents(g, tables.Options())
	}
	if g.AsksPauses {
		g.Add(func(time.Time, string) { g.KeepsPause = true }, pauses.Fingerprint(hookclaims.PausesTable), g.Site.ID)
		g.AsksPauses = false // one table has those of both sources
	}
}

func askOfActions(g *source.Glance, table string) {
	first := actions.FirstDateIn(table)
	if g.AsksChores { // a running action then counts as due: its runner may have died, and only a clean-up fails it
		first = actions.RunningOrFirstDateIn(table)
	}
	g.Add(func(_ time.Time, date string) { g.NoteFirst(names.Actions, timeOfAction(date)) }, first)
	if since, asksLater := g.Since[names.Actions]; asksLater {
		g.Add(func(_ time.Time, date string) { g.NoteLater(names.Actions, timeOfAction(date)) }, actions.FirstDateSinceIn(table), actions.Date(since))
	}
}

// timeOfAction takes what is no date for long ago.
func timeOfAction(date string) time.Time {
	due, err := time.Parse(time.DateTime, date)
	if err != nil {
		return time.Unix(0, 0)
	}
	return due
}

// dueEvents is when a site's events are due. It is the note of a sighting, so that the option is read again only if it has changed.
type dueEvents struct {
	fingerprint sql.NullString
	runners     cron.Runners // which are left out
	due         []time.Time
	// hasQueuetysRunner says that the plugin's own event is among those that are left out.
	hasQueuetysRunner bool
}

func askOfEvents(g *source.Glance, options string) {
	var fingerprint sql.NullString
	g.Add(func(_ time.Time, value string) { fingerprint = sql.NullString{String: value, Valid: true} }, cron.FingerprintIn(options))
	g.Afterwards = append(g.Afterwards, func(ctx context.Context) (err error) {
		events, _ := g.LastNotes[names.Cron].(dueEvents)
		if events.fingerprint != fingerprint || events.runners != cron.RunnersOf(g.Roster, g.Site) {
			events, err = readDueEvents(ctx, g, options)
		}
		events.noteIn(g)
		return err
	})
}

func readDueEvents(ctx context.Context, g *source.Glance, options string) (dueEvents, error) {
	ctx, cancel := context.WithTimeout(ctx, g.Timeout)
	defer cancel()
	option, err := cron.ReadFrom(ctx, g.Roster.DB, options)
	if err != nil {
		return dueEvents{}, err
	}
	if option.IsBehind { // a request has written back an old copy
		g.Damaged = append(g.Damaged, names.Cron)
	}
	events := dueEvents{fingerprint: option.Fingerprint, runners: cron.RunnersOf(g.Roster, g.Site)}
	for _, event := range option.Events {
		if !events.runners.Has(event.Hook) {
			events.due = append(events.due, event.Due)
		} else if event.Hook == cron.QueuetysRunner {
			events.hasQueuetysRunner = true
		}
	}
	return events, nil
}

func (e dueEvents) noteIn(g *source.Glance) {
	g.Notes[names.Cron] = e
	// The plugin has its event wherever it is active, so its jobs are in tables that the pool does not know of.
	if e.hasQueuetysRunner && !g.Site.Has("jobs") {
		g.IsAmiss = true
	}
	since, asksLater := g.Since[names.Cron]
	for _, due := range e.due {
		g.NoteFirst(names.Cron, due)
		if asksLater && !due.Before(since) {
			g.NoteLater(names.Cron, due)
		}
	}
}

// TableKinds has one for each source. The events also go by whether a site has Queuety's jobs, wanted or not.
func (Driver) TableKinds(name jobs.Source) []string {
	if name == names.Actions {
		return []string{"actions"}
	}
	return []string{roster.Options, "jobs"}
}
