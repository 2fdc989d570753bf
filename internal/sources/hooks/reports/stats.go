package reports

import (
	"context"
	"database/sql"
	"encoding/json"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/sqltext"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// sourceOfSite is how the pool's tables name one.
type sourceOfSite struct {
	blog   uint64
	source jobs.Source
}

func placesOf(of []report.SiteSource) map[sourceOfSite]report.Place {
	places := map[sourceOfSite]report.Place{}
	for _, one := range of {
		places[sourceOfSite{one.WordPress.WordPress.Blog, one.Source}] = one.Place
	}
	return places
}

// AddStats adds what pools have counted of actions and events. One table has that for all the sites of a network.
func AddStats(ctx context.Context, of []report.SiteSource, since time.Time, all *report.Tallies) error {
	if len(of) == 0 {
		return nil
	}
	if err := addTallies(ctx, of, since, all); err != nil {
		return err
	}
	return addLongestFailures(ctx, of, since, all)
}

// addLongestFailures leaves out an operator's cancellations, which the tallies do not have.
func addLongestFailures(ctx context.Context, of []report.SiteSource, since time.Time, all *report.Tallies) error {
	places := placesOf(of)
	return of[0].WordPress.Each(ctx, `SELECT blog, source, hook, MAX(duration_ms) FROM {hook_failures} WHERE failed_at >= ? AND error_message <> ? GROUP BY 1, 2, 3`,
		[]any{report.DateTime(since), jobs.CancelledByOperator}, func(rows *sql.Rows) error {
			var in sourceOfSite
			var hook string
			var ms int64
			err := rows.Scan(&in.blog, &in.source, &hook, &ms)
			if _, isWanted := places[in]; isWanted {
				all.OfHandler(in.source, hook).AddFailure(ms)
			}
			return err
		})
}

func addTallies(ctx context.Context, of []report.SiteSource, since time.Time, all *report.Tallies) error {
	db, places := of[0].WordPress, placesOf(of)
	var blogs []uint64
	for _, one := range of {
		blogs = append(blogs, one.WordPress.WordPress.Blog)
	}
	// The key begins with the minute, so only a look into each minute reaches a site's rows without reading every other's.
	return db.Each(ctx, `SELECT blog, source, hook, UNIX_TIMESTAMP(t.minute), completed, failed, queued_s, durations
		FROM (SELECT DISTINCT minute FROM {hook_tallies} WHERE minute >= ?) minutes STRAIGHT_JOIN {hook_tallies} t FORCE INDEX (PRIMARY)
		ON t.minute = minutes.minute AND t.blog IN (`+sqltext.IDList(slices.Compact(blogs))+`)`,
		[]any{report.DateTime(since.Truncate(time.Minute))}, func(rows *sql.Rows) error {
			var in sourceOfSite
			var hook string
			var minute int64
			var completed, failed, waited float64
			var text []byte
			err := rows.Scan(&in.blog, &in.source, &hook, &minute, &completed, &failed, &waited, &text)
			if _, isWanted := places[in]; err != nil || !isWanted {
				return err
			}
			ofHook := all.OfHandler(in.source, hook)
			for _, t := range []*report.Tally{ofHook, all.OfStep(minute)} {
				t.AddAttempts(completed, failed)
				t.AddWaits(waited, completed+failed)
			}
			var durations map[int64]float64
			err = json.Unmarshal(text, &durations)
			for ms, count := range durations {
				ofHook.AddDuration(ms, count)
			}
			return err
		})
}
