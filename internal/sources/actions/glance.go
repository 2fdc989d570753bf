package actions

import "github.com/queuety-pool/queuety-pool/internal/database/sqltext"

// This file has expressions that name their own table, so that one statement can ask about many sites. Each is NULL for none.

// FirstDateIn is the date of the earliest pending action. It is empty if one is running, whose runner may have died.
// That status comes first in the index, so either takes one step.
func FirstDateIn(table string) string {
	return `(SELECT IF(status = '` + Pending + `', COALESCE(CAST(scheduled_date_gmt AS CHAR), ''), '') FROM ` + sqltext.QuoteName(table) +
		` WHERE ` + isUnfinished + ` ORDER BY status, scheduled_date_gmt LIMIT 1)`
}

// FirstDateSinceIn is the date of the earliest pending action from its argument on, which is a Date.
func FirstDateSinceIn(table string) string {
	return `(SELECT CAST(scheduled_date_gmt AS CHAR) FROM ` + sqltext.QuoteName(table) +
		` WHERE status = '` + Pending + `' AND scheduled_date_gmt >= ? ORDER BY scheduled_date_gmt LIMIT 1)`
}
