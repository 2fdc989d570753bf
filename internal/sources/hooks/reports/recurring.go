package reports

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/database/sqltext"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/actions"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/cron"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

// This file lists the series of actions and events, and when each hook last completed.

// mostSeries bounds a site's list. A shop may have one for each subscription.
const mostSeries = 1000

// recurrence finds seconds or a cron expression in a serialized schedule, whose property has had two names.
var recurrence = regexp.MustCompile(`(?:recurrence|interval_in_seconds)";(?:i:|s:\d+:")(\d+)"?;`)

// cronField finds those of a serialized cron expression.
var cronField = regexp.MustCompile(`i:\d;s:\d+:"([^"]*)"`)

func recurrenceOf(schedule string) string {
	if found := recurrence.FindStringSubmatch(schedule); found != nil {
		seconds, _ := strconv.ParseInt(found[1], 10, 64)
		return report.Every(seconds)
	}
	_, parts, _ := strings.Cut(schedule, "cronParts")
	parts, _, _ = strings.Cut(parts, "}")
	var fields []string
	for _, field := range cronField.FindAllStringSubmatch(parts, -1) {
		fields = append(fields, field[1])
	}
	return strings.Join(fields, " ")
}

// logEndsSeries tells a failure that ended its series from one whose next run has since been cancelled or deleted, which leaves no trace.
// An ordinary failure's log ends with its cause, after a colon. The remarks on five failures and on a timeout have none.
const logEndsSeries = `(SELECT message NOT LIKE '%:%' OR message LIKE 'unexpected shutdown%' OR message LIKE 'There was a failure scheduling%'
	FROM {action_logs} l WHERE l.action_id = a.action_id ORDER BY log_id DESC LIMIT 1)`

// Recurring lists the pending actions that have a schedule, and the failed ones that have ended their series within a month.
func (r Actions) Recurring(ctx context.Context, hooks []string) ([]report.Series, error) {
	var waiting report.Where
	waiting.Add(`a.status = ?`, actions.Pending)
	going, err := r.series(ctx, hooks, waiting, `a.action_id, COALESCE(a.scheduled_date_gmt, ''), 0, ''`)
	if err != nil {
		return nil, err
	}
	const month = 30 * 24 * time.Hour
	var last report.Where
	last.Add(`a.status = ? AND a.last_attempt_gmt > ? AND `+logEndsSeries, actions.Failed, actions.Date(time.Now().Add(-month)))
	last.Add(isNotInPool, r.db.WordPress.Blog, string(names.Actions))
	last.Add(`NOT EXISTS (SELECT 1 FROM {actions} other WHERE other.hook = a.hook AND other.args = a.args AND other.group_id = a.group_id
		AND (other.action_id > a.action_id OR other.status = ?))`, actions.Pending)
	stopped, err := r.series(ctx, hooks, last, `0, '', a.action_id, a.last_attempt_gmt`)
	return append(going, stopped...), err
}

// series takes the columns of a series from NextID on.
func (r Actions) series(ctx context.Context, hooks []string, where report.Where, nextAndStop string) ([]report.Series, error) {
	where.Add(`(a.schedule LIKE '%IntervalSchedule"%' OR a.schedule LIKE '%CronSchedule"%')`)
	where.AddIn("a.hook", hooks)
	all, err := report.Collect(ctx, r.db, fmt.Sprintf(`SELECT hook, COALESCE((SELECT slug FROM {action_groups} g WHERE g.group_id = a.group_id), ''),
		%s, schedule, %s FROM {actions} a WHERE %s LIMIT %d`,
		arguments, nextAndStop, where, mostSeries), where.Args, func(s *report.Series) []any {
		s.Source = names.Actions
		return []any{&s.Handler, &s.Group, &s.Payload, &s.Recurs, &s.NextID, &s.NextAt, &s.StoppedID, &s.StoppedAt}
	})
	for i, s := range all {
		all[i].Payload, all[i].Recurs = report.Brief(s.Payload), recurrenceOf(s.Recurs)
	}
	return all, err
}

// Recurring lists the events that have a schedule.
func (r Events) Recurring(ctx context.Context, hooks []string) (all []report.Series, err error) {
	option, err := cron.Read(ctx, r.db)
	for _, event := range option.Events {
		isWanted := len(hooks) == 0 || slices.Contains(hooks, event.Hook)
		if event.Schedule != "" && isWanted && !r.isPassedOver(event.Hook) && len(all) < mostSeries {
			all = append(all, report.Series{
				Source: names.Cron, Handler: event.Hook, Payload: report.Brief(cron.Readable(event.Args)), Recurs: report.Every(event.IntervalS),
				NextAt: report.DateTime(event.Due), NextID: event.ID,
			})
		}
	}
	return all, err
}

// LastRuns may list an action's hook twice for a site: as pools have noted it, and as the site's own table has it.
func LastRuns(ctx context.Context, of []report.SiteSource, hooks []string) (runs []report.LastRun, err error) {
	if len(of) == 0 || len(hooks) == 0 {
		return nil, nil
	}
	runs, err = notedRuns(ctx, of, hooks)
	for _, one := range of {
		if one.Source != names.Actions || err != nil {
			continue
		}
		var stored []report.LastRun
		stored, err = storedRuns(ctx, one, hooks)
		runs, err = append(runs, stored...), one.Explain(err)
	}
	return runs, err
}

func notedRuns(ctx context.Context, of []report.SiteSource, hooks []string) (runs []report.LastRun, err error) {
	places := placesOf(of)
	var where report.Where
	where.AddIn("hook", hooks)
	if len(of) == 1 {
		where.Add("blog = ?", of[0].WordPress.WordPress.Blog)
	}
	err = of[0].WordPress.Each(ctx, `SELECT blog, source, hook, ROUND(1000 * UNIX_TIMESTAMP(completed_at)), usual_ms FROM {hook_runs} WHERE `+where.String(), where.Args,
		func(rows *sql.Rows) error {
			var in sourceOfSite
			var hook string
			var atMS, usualMS int64
			err := rows.Scan(&in.blog, &in.source, &hook, &atMS, &usualMS)
			if place, isWanted := places[in]; isWanted {
				runs = append(runs, report.LastRun{Place: place, Source: in.source, Handler: hook, At: time.UnixMilli(atMS), Usual: new(time.Duration(usualMS) * time.Millisecond)})
			}
			return err
		})
	return runs, err
}

// storedRuns has the actions that the site's own runners have completed.
func storedRuns(ctx context.Context, site report.SiteSource, hooks []string) (runs []report.LastRun, err error) {
	const last = `(SELECT hook, COALESCE(UNIX_TIMESTAMP(last_attempt_gmt), 0) FROM {actions} WHERE hook = ? AND status = '` + actions.Complete + `'
		ORDER BY scheduled_date_gmt DESC LIMIT 1)`
	err = site.WordPress.Each(ctx, strings.Join(slices.Repeat([]string{last}, len(hooks)), " UNION ALL "), sqltext.Args(hooks), func(rows *sql.Rows) error {
		run := report.LastRun{Place: site.Place, Source: names.Actions}
		var at int64
		err := rows.Scan(&run.Handler, &at)
		run.At = time.Unix(at, 0)
		runs = append(runs, run)
		return err
	})
	if keepsThemElsewhere := dberr.MissingTable(err); keepsThemElsewhere {
		return nil, nil
	}
	return runs, err
}
