package actions

import "github.com/queuety-pool/queuety-pool/internal/database/sqltext"

// This file has expressions that name their own table, so that one statement can ask about many sites. Each is NULL for none.

// FirstDateIn is the date of the earliest pending action.
func FirstDateIn(table string) string { return firstDate(table, "") }

// FirstDateSinceIn leaves out those before its argument, which is a Date.
func FirstDateSinceIn(table string) string { return firstDate(table, " AND scheduled_date_gmt >= ?") }

// The server reads a bare MIN from the index before it plans anything, at half the cost of an ORDER BY.
func firstDate(table, condition string) string {
	return `(SELECT MIN(scheduled_date_gmt) FROM ` + sqltext.QuoteName(table) + ` WHERE status = '` + Pending + `'` + condition + `)`
}

// AnyRunningIn says whether an action is in progress.
func AnyRunningIn(table string) string {
	return `(SELECT 1 FROM ` + sqltext.QuoteName(table) + ` WHERE status = '` + InProgress + `' LIMIT 1)`
}
