// Package checks is doctor's checks of actions and events.
package checks

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/source/checkup"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/wordpress"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

// NoActionScheduler is said where actions were asked for by name, and the site has none.
const NoActionScheduler = "no active plugin of the site has Action Scheduler; its actions are run once one does"

// LacksTransactions follows the names of tables of hook jobs that are not InnoDB.
const LacksTransactions = " has no transactions or row locks, so events and actions could be lost or run twice; convert it to InnoDB"

// New has them all.
func New() checkup.Checks {
	return checkup.Checks{
		checkup.LoneSite:     checkSources,
		checkup.BootMember:   bootMember,
		checkup.Network:      checkNetwork,
		checkup.AfterNetwork: checkIsolation,
		checkup.Requests:     checkRequests,
		checkup.Tables:       checkHookTables,
	}
}

func runsAny(e *checkup.Exam) bool { return e.Sources.Has(names.Actions) || e.Sources.Has(names.Cron) }

// bootMember asks WordPress which sources the site has.
func bootMember(ctx context.Context, e *checkup.Exam) {
	site := e.Member
	process, err := php.Start(ctx, php.Config{Site: site.Site, Adapter: wordpress.Adapter, Log: slog.New(slog.DiscardHandler)})
	var found *wordpress.Findings
	if err == nil {
		process.Close()
		found, err = wordpress.FindingsOf(process)
	}
	if err != nil {
		site.Fault = fmt.Errorf("does not load: %w", err)
		return
	}
	site.Sources, site.Heap = append(site.Sources, found.Sources()...), process.Hello.Heap
	if e.Sources.Has(names.Actions) && found.Actions != nil && found.Actions.Blind != "" {
		site.Hidden = append(site.Hidden, found.Actions.Blind)
	}
	if e.Sources.Has(names.Cron) && found.Cron.OtherRunner == "" && found.Cron.Blind != "" {
		site.Hidden = append(site.Hidden, found.Cron.Blind)
	}
}

func checkNetwork(ctx context.Context, e *checkup.Exam) {
	found := source.DetailsOf[*wordpress.Findings](e.Findings.WordPress)
	if !checkObjectCache(ctx, e, found.ObjectCache) {
		e.Barred = append(e.Barred, names.Actions, names.Cron)
	}
	if e.Sources.Has(names.Cron) && found.Cron.VisitsRunIt {
		e.Advise("Keep visits from running the events of the sites that the pool serves: set DISABLE_WP_CRON to true in wp-config.php.")
	}
}
