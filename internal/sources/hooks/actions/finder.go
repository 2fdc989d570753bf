package actions

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/database/sqltext"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/pauses"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookjob"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

// Action is what can be known of one without its arguments.
type Action struct {
	ID                 uint64
	Hook, Group        string
	Priority, Attempts int
	// Date is when it is due, as it is stored.
	Date string
}

// Compare orders actions as Action Scheduler's own runner does.
func Compare(a, b Action) int {
	return cmp.Or(cmp.Compare(a.Priority, b.Priority), cmp.Compare(a.Attempts, b.Attempts), cmp.Compare(a.Date, b.Date), cmp.Compare(a.ID, b.ID))
}

// CompareInIndex orders them as they are read, which is without their attempts.
func CompareInIndex(a, b Action) int {
	a.Attempts = b.Attempts
	return Compare(a, b)
}

// Finder reads the actions that are due. It takes no locks.
type Finder struct {
	DB      *client.DB
	Indexes Indexes
	// Rules says which line an action is in, and Paused which are left out.
	Rules  jobs.Rules[int]
	Paused pauses.List
}

// Conditions on {actions} a. The argument of IsDue is the Date of now.
const (
	IsUnclaimed = `a.claim_id = 0`
	IsDue       = `a.scheduled_date_gmt <= ?`
	isClaimable = IsUnclaimed + ` AND a.status = '` + Pending + `' AND ` + IsDue
)

// AnyDue is an expression that is not NULL if an action can be claimed. Its argument is the Date of now.
func (f Finder) AnyDue() string {
	return `(SELECT 1 FROM {actions} a` + forceIndex(f.Indexes.Dates) + `WHERE ` + isClaimable + ` LIMIT 1)`
}

// LastID is an expression for the highest id.
const LastID = `(SELECT COALESCE(MAX(action_id), 0) FROM {actions})`

// CountBetween counts the actions after one id, up to another.
func CountBetween(ctx context.Context, db *client.DB, after, last uint64) (count uint64, err error) {
	_, err = db.One(ctx, `SELECT COUNT(*) FROM {actions} FORCE INDEX (PRIMARY) WHERE action_id > ? AND action_id <= ?`, []any{after, last}, &count)
	return count, err
}

// Page is the head of a line.
type Page struct {
	// Actions is in the order of Compare.
	Actions []Action
	// Last is set if more are due than were read. Those all come after it.
	Last *Action
}

// Since narrows a read, so that it is cheap however many actions wait. One field at most is set.
type Since struct {
	// ID asks for those added after it, and Date for those that have come due after it.
	ID   uint64
	Date string
	// From leaves out those that the index has before it.
	From *Action
}

// IsWhole reports whether the read finds the head of the line, and not only what has changed.
func (s Since) IsWhole() bool { return s.ID == 0 && s.Date == "" }

// Read returns up to limit of the line's actions that are due.
//
// The server is not asked to sort by attempts, since no index has them. They are zero unless someone has
// set a failed action to pending again, which then goes to the end of its page.
func (f Finder) Read(ctx context.Context, line string, now time.Time, since Since, limit int) (page Page, err error) {
	inLine, lineArgs := f.inLine(line)
	unpaused, pauseArgs := Unpaused(f.Paused)
	index, where, args := f.Indexes.Order, isClaimable+inLine+" AND "+unpaused, slices.Concat([]any{Date(now)}, lineArgs, pauseArgs)
	switch {
	case since.ID != 0:
		index, where, args = "PRIMARY", where+" AND a.action_id > ?", append(args, since.ID)
	case since.Date != "":
		index, where, args = f.Indexes.Dates, where+" AND a.scheduled_date_gmt > ?", append(args, since.Date)
	case since.From != nil && !strings.HasPrefix(since.From.Date, "0000"): // MySQL refuses to compare with a zero date
		from := since.From
		where += ` AND (a.priority > ? OR (a.priority = ? AND (a.scheduled_date_gmt > ? OR (a.scheduled_date_gmt = ? AND a.action_id >= ?))))`
		args = append(args, from.Priority, from.Priority, from.Date, from.Date, from.ID)
	}
	// What a pool has claimed and not begun may be freed again, and must then not be overtaken.
	const columns = `a.action_id, a.hook, COALESCE((SELECT slug FROM {action_groups} g WHERE g.group_id = a.group_id), ''), a.priority, a.attempts, a.scheduled_date_gmt`
	query := `(SELECT FALSE, ` + columns + ` FROM {actions} a` + forceIndex(index) + `WHERE ` + where + ` ORDER BY a.priority, a.scheduled_date_gmt, a.action_id LIMIT ?)
		UNION ALL (SELECT TRUE, ` + columns + ` FROM {hook_claims} c STRAIGHT_JOIN {actions} a FORCE INDEX (PRIMARY) ON a.action_id = c.job_id
		WHERE c.blog = ? AND c.source = ? AND c.line = ? AND c.slow = 0 AND a.status = '` + Pending + `' AND a.claim_id = c.action_claim)`
	unclaimed := 0
	err = f.DB.Each(ctx, query, append(args, limit, f.DB.WordPress.Blog, string(names.Actions), line), func(rows *sql.Rows) error {
		var a Action
		var isClaimed bool
		err := rows.Scan(&isClaimed, &a.ID, &a.Hook, &a.Group, &a.Priority, &a.Attempts, &a.Date)
		page.Actions = append(page.Actions, a)
		if !isClaimed {
			unclaimed++
		}
		return err
	})
	slices.SortFunc(page.Actions, Compare)
	if unclaimed == limit {
		page.Last = lastUntried(page.Actions)
	}
	return page, err
}

// lastUntried passes over the actions that their attempts have moved to the end, ahead of which unread ones belong.
func lastUntried(actions []Action) *Action {
	last := actions[len(actions)-1]
	for _, action := range slices.Backward(actions) {
		if action.Attempts == 0 && action.Priority == last.Priority {
			return &action
		}
	}
	return &last
}

// inLine is the conditions for an action to match the line's rule and no earlier one. The main line's matches none.
func (f Finder) inLine(line string) (conditions string, args []any) {
	for _, rule := range f.Rules {
		matches, arg := matching(rule)
		args = append(args, arg)
		if rule.Name == line {
			return conditions + " AND " + matches, args
		}
		conditions += " AND NOT (" + matches + ")"
	}
	return conditions, args
}

// Unpaused is the condition that an action matches none of the pauses.
func Unpaused(list pauses.List) (condition string, args []any) {
	condition = "TRUE"
	for _, pause := range list {
		matches, arg := matching(pause)
		condition, args = condition+" AND NOT ("+matches+")", append(args, arg)
	}
	return condition, args
}

func matching[T any](rule jobs.Rule[T]) (condition string, arg any) {
	pattern, isForGroup := rule.Pattern()
	if !isForGroup {
		return sqltext.Like("a.hook", pattern)
	}
	matches, arg := sqltext.Like("slug", pattern)
	return `a.group_id IN (SELECT group_id FROM {action_groups} WHERE slug <> '' AND ` + matches + `)`, arg
}

// OtherRunners is an expression that counts the live claims of Action Scheduler's own runners, with its arguments.
func OtherRunners(store hookjob.ActionStore, blog uint64, now time.Time) (expression string, args []any) {
	return `(SELECT COUNT(DISTINCT a.claim_id) FROM {actions} a` + forceIndex(store.ClaimsIndex) + `WHERE a.claim_id > 0 AND a.` + isUnfinished + `
		AND a.hook <> '` + MarkerHook + `' AND a.last_attempt_gmt > ? AND a.claim_id NOT IN (SELECT action_claim FROM {hook_claims} WHERE blog = ?))`,
		[]any{Date(now.Add(-store.StaleAfter)), blog}
}
