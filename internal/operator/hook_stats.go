package operator

import (
	"context"
	"database/sql"
	"encoding/json"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/database/sqltext"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// addHookTallies adds what pools have counted of actions and events. One table has that for all the sites of a network.
func (s Scope) addHookTallies(ctx context.Context, since time.Time, all *tallies) error {
	type lane struct {
		blog   uint64
		source jobs.Source
	}
	var db *client.DB
	var blogs []uint64
	isWanted := map[lane]bool{}
	for _, p := range s.parts() {
		if p.source.HasHookJobs() {
			db = p.hooks.DB
			blogs = append(blogs, db.WordPress.Blog)
			isWanted[lane{db.WordPress.Blog, p.source}] = true
		}
	}
	if db == nil {
		return nil
	}
	// The key begins with the minute, so only a look into each minute reaches a site's rows without reading every other's.
	err := db.Each(ctx, `SELECT blog, source, hook, UNIX_TIMESTAMP(t.minute), completed, failed, queued_s, durations
		FROM (SELECT DISTINCT minute FROM {hook_tallies} WHERE minute >= ?) minutes STRAIGHT_JOIN {hook_tallies} t FORCE INDEX (PRIMARY)
		ON t.minute = minutes.minute AND t.blog IN (`+sqltext.IDList(slices.Compact(blogs))+`)`,
		[]any{dateTime(since.Truncate(time.Minute))}, func(rows *sql.Rows) error {
			var in lane
			var hook string
			var minute int64
			var completed, failed, waited float64
			var text []byte
			if err := rows.Scan(&in.blog, &in.source, &hook, &minute, &completed, &failed, &waited, &text); err != nil || !isWanted[in] {
				return err
			}
			ofHook := all.ofHandler(in.source, hook)
			for _, t := range []*tally{ofHook, all.ofStep(minute)} {
				t.completed, t.failed, t.waited, t.waitsKnown = t.completed+completed, t.failed+failed, t.waited+waited, t.waitsKnown+completed+failed
			}
			var durations map[int64]float64
			err := json.Unmarshal(text, &durations)
			for ms, count := range durations {
				ofHook.addDuration(ms, count)
			}
			return err
		})
	if noneHasRun := dberr.MissingTable(err); noneHasRun {
		return nil
	}
	return err
}
