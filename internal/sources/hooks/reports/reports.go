// Package reports is what the commands and the pages read of actions and events, and how they have the site change them.
package reports

import (
	"context"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/pauses"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/cron"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookclaims"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

// complete is all that the reports of either source are.
type complete interface {
	source.Reports
	source.LiveReports
	source.FailureReports
	source.JobChanger
	source.Pausable
	source.WaitingReports
	source.RecurringReports
}

var _, _ complete = Actions{}, Events{}

// ofSource is what the two have in common.
type ofSource struct {
	db   *client.DB
	name jobs.Source
}

// Pauses is those of its hooks and groups.
func (r ofSource) Pauses() pauses.Table { return hookclaims.In(r.db).Pauses(r.name) }

// SetPause needs no table to be made, since the whole network has one.
func (r ofSource) SetPause(ctx context.Context, name string, paused bool) error {
	return r.Pauses().Set(ctx, name, paused)
}

// OfActions is on a site's Action Scheduler.
func OfActions(site report.SiteDB) Actions { return Actions{ofSource{site.WordPress, names.Actions}} }

// OfEvents is on a site's WP-Cron.
func OfEvents(site report.SiteDB) Events {
	events := Events{ofSource: ofSource{site.WordPress, names.Cron}}
	if site.Roster != nil {
		events.passedOver = cron.RunnersOf(site.Roster, site.Listed).Has
	} else if site.IsHosted {
		events.passedOver = cron.EveryRunner.Has
	}
	return events
}

// ClaimedSites lists the sites of a network that have any claim on an action or an event.
func ClaimedSites(ctx context.Context, network report.SiteDB) ([]uint64, error) {
	return hookclaims.In(network.WordPress).ClaimedSites(ctx)
}
