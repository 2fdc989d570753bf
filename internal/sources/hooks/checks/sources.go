package checks

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/source/checkup"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/actions"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/cron"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookclaims"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/wordpress"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

// checkSources says how the pool would run each source that the site has, or what to set so that it does.
func checkSources(ctx context.Context, e *checkup.Exam) {
	if e.Site == nil || e.Site.Path == "" {
		return
	}
	site, err := findSources(ctx, e)
	if errors.Is(err, wordpress.ErrNoWordPress) {
		return
	}
	if err != nil {
		e.Note("sources", checkup.Warn, "the site does not say whether it has Action Scheduler and WP-Cron: %v", err)
		return
	}
	cacheAllows := checkObjectCache(ctx, e, site.ObjectCache)
	ctx, cancel := context.WithTimeout(ctx, checkup.QueryTimeout)
	defer cancel()
	if site.HasQueuety && !e.Sources.Has(names.Queuety) {
		e.NoteLeftOut(names.Queuety, "the site has Queuety, and this pool does not run its jobs")
	}
	if !cacheAllows {
		return
	}
	checkActions(ctx, e, site.Actions)
	checkCron(ctx, e, site.Cron)
	checkIsolation(ctx, e)
}

// checkObjectCache reports whether it lets a pool run actions and events.
func checkObjectCache(ctx context.Context, e *checkup.Exam, found wordpress.CacheFindings) bool {
	const check = "object cache"
	if !found.IsPersistent {
		return true
	}
	result := checkup.Warn
	if runsAny(e) {
		result = checkup.Fail
	}
	err := wordpress.TryCache(ctx, *e.Site)
	switch {
	case errors.Is(err, wordpress.ErrPrivateCache):
		e.Note(check, result, "no pool runs the site's actions and events: %v", err)
	case err != nil:
		e.Note(check, result, "it could not be tried: %v", err)
	default:
		e.Note(check, checkup.OK, "it is persistent, and processes share it")
	}
	return err == nil
}

func checkIsolation(_ context.Context, e *checkup.Exam) {
	if e.WordPressDB != nil && !e.Isolation.Renews() {
		e.Note("isolation", checkup.Warn, "under --isolation=worker, what an action or an event leaves for shutdown, as WooCommerce does with its webhooks, "+
			"waits until its worker is replaced; leave --isolation unset")
	}
}

// findSources boots the site once more, unless doctor has had to ask it.
func findSources(ctx context.Context, e *checkup.Exam) (*wordpress.Findings, error) {
	if said := source.DetailsOf[*wordpress.Findings](e.Findings.WordPress); said != nil {
		return said, nil
	}
	process, err := php.Start(ctx, php.Config{Site: *e.Site, Adapter: wordpress.Adapter, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, err
	}
	defer process.Close()
	return wordpress.FindingsOf(process)
}

func checkActions(ctx context.Context, e *checkup.Exam, found *wordpress.ActionFindings) {
	const check = "actions"
	switch {
	case e.Wanted.Has(names.Actions) && !e.Whichever && !e.Sources.Has(names.Actions):
		e.Note(check, checkup.Warn, "%s", NoActionScheduler)
		return
	case found == nil:
		return
	case !e.Sources.Has(names.Actions):
		e.NoteLeftOut(names.Actions, "the site has Action Scheduler "+found.Version+", and this pool does not run its actions")
		return
	}
	blind := found.Blind
	if indexes, err := actions.ReadIndexes(ctx, e.WordPressDB); err == nil && indexes == (actions.Indexes{}) {
		blind = cmp.Or(blind, actions.LacksIndexes)
	}
	switch {
	case blind != "":
		e.Note(check, checkup.Warn, "Action Scheduler %s: %s, so its own runner is called every few seconds, and --parallel and --timeouts do not apply", found.Version, blind)
	case found.FreesAfter() < 0:
		e.Note(check, checkup.Warn, "Action Scheduler %s: its own runners are not kept out, since %s", found.Version, wordpress.NeverFreesClaims)
	default:
		e.Note(check, checkup.OK, "Action Scheduler %s: its actions run in order, %d at a time", found.Version, found.Places())
	}
}

func checkCron(ctx context.Context, e *checkup.Exam, found wordpress.CronFindings) {
	const check = "cron"
	switch isRun := e.Sources.Has(names.Cron); {
	case found.OtherRunner != "":
		e.Note(check, checkup.OK, "WP-Cron is left to %s, which runs it", found.OtherRunner)
	case !isRun && found.VisitsRunIt:
		e.NoteLeftOut(names.Cron, "this pool does not run WP-Cron, so its events wait for visits")
	case !isRun:
		e.NoteLeftOut(names.Cron, "this pool does not run WP-Cron, and under DISABLE_WP_CRON nor do visits, so its events need a crontab")
	case found.Blind != "":
		e.Note(check, checkup.Warn, "%s, so WordPress is asked for them every few seconds, and --parallel and --timeouts do not apply", found.Blind)
	default:
		checkCronOption(ctx, e)
	}
	if e.IsHosted && e.Sources.Has(names.Cron) && found.VisitsRunIt {
		e.Advise("Keep visits from running its events, with no timeout or record: set DISABLE_WP_CRON to true in wp-config.php.")
	}
}

func checkCronOption(ctx context.Context, e *checkup.Exam) {
	switch option, err := cron.Read(ctx, e.WordPressDB); {
	case err != nil:
		e.Note("cron", checkup.Fail, "its option cannot be read: %v", err)
	case option.IsUnreadable():
		e.Note("cron", checkup.Warn, "the cron option is corrupt, so the pool runs no event, and leaves WP-Cron's lock alone: %v", option.Fault)
	case option.Fault != nil:
		e.Note("cron", checkup.Warn, "the cron option is corrupt, and only %d events can be read: %v", len(option.Events), option.Fault)
	default:
		e.Note("cron", checkup.OK, "WP-Cron's %d events run when they are due, with no visits and no crontab", len(option.Events))
	}
}

// checkHookTables makes a child's statements for hook jobs, so that they match no row.
func checkHookTables(ctx context.Context, e *checkup.Exam) {
	if e.WordPressDB == nil {
		return
	}
	if unsafe, _ := hookclaims.In(e.WordPressDB).WithoutTransactions(ctx); len(unsafe) > 0 {
		e.Note("engine", checkup.Fail, "%s"+LacksTransactions, strings.Join(unsafe, " and "))
	}
	if e.IsReadOnly {
		return
	}
	var onActions []string
	if indexes, _ := actions.ReadIndexes(ctx, e.WordPressDB); e.Sources.Has(names.Actions) && indexes != (actions.Indexes{}) {
		onActions = actions.Rehearsals
	}
	session, err := hookclaims.In(e.WordPressDB).Session(0, 0)
	if err == nil {
		defer session.Close()
		err = session.RehearseAll(onActions...)
	}
	e.NoteRehearsal("hook claims", "claim actions and events", err)
}
