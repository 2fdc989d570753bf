package actions

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
)

// MarkerHook is the hook of a marker: an action that is not due for a year, and that a pool keeps claimed.
// Action Scheduler's runners count claims and stay out at their limit. Its cleaner frees a marker that is no longer refreshed.
const MarkerHook = "queuety_pool_is_running"

// noSchedule is how the schedule of an action that has no time of its own is stored.
const noSchedule = `O:28:"ActionScheduler_NullSchedule":0:{}`

// Markers is one pool's.
type Markers struct {
	DB *client.DB
	// Pool tells them from those of the others. It is shown as their argument.
	Pool string
}

// MarkerNote is among a marker's arguments, which Action Scheduler's screen shows. With them it must fit in 191 characters.
const MarkerNote = "Nothing is stuck. queuety-pool runs the actions, and this row keeps other runners out."

func (m Markers) args() string {
	text, _ := json.Marshal(map[string]string{"note": MarkerNote, "pool": m.Pool})
	return string(text)
}

// Hold keeps count of them claimed, as if last tried at that time.
func (m Markers) Hold(ctx context.Context, count int, lastTried time.Time) error {
	ours, err := m.DB.IDs(ctx, `SELECT action_id FROM {actions} WHERE hook = ? AND status = ? AND args = ? AND claim_id <> 0`, MarkerHook, Pending, m.args())
	if err != nil {
		return err
	}
	for _, id := range ours {
		if _, err := m.DB.Exec(ctx, `UPDATE {actions} SET last_attempt_gmt = ? WHERE action_id = ?`, Date(lastTried), id); err != nil {
			return err
		}
	}
	for range count - len(ours) {
		if err := m.add(ctx, lastTried); err != nil {
			return err
		}
	}
	return nil
}

func (m Markers) add(ctx context.Context, lastTried time.Time) error {
	return m.DB.Transact(ctx, func(tx client.Tx) error {
		if _, err := tx.Exec(ctx, `INSERT INTO {action_claims} (date_created_gmt) VALUES (?)`, Date(time.Now())); err != nil {
			return err
		}
		due := Date(time.Now().AddDate(1, 0, 0))
		_, err := tx.Exec(ctx, `INSERT INTO {actions} (hook, status, scheduled_date_gmt, scheduled_date_local, args, schedule, last_attempt_gmt, claim_id)
			VALUES (?, ?, ?, ?, ?, ?, ?, LAST_INSERT_ID())`, MarkerHook, Pending, due, due, m.args(), noSchedule, Date(lastTried))
		return err
	})
}

// Drop deletes this pool's.
func (m Markers) Drop(ctx context.Context) error { return m.delete(ctx, `args = ?`, m.args()) }

// DropLapsed deletes those of any pool that have been freed, run or cancelled, or were last tried before that time.
func (m Markers) DropLapsed(ctx context.Context, before time.Time) error {
	return m.delete(ctx, `(claim_id = 0 OR status <> ? OR last_attempt_gmt < ?)`, Pending, Date(before))
}

func (m Markers) delete(ctx context.Context, condition string, args ...any) error {
	claims := map[uint64]Claim{}
	err := m.DB.Each(ctx, `SELECT action_id, claim_id FROM {actions} WHERE hook = '`+MarkerHook+`' AND `+condition, args, func(rows *sql.Rows) error {
		var id uint64
		var claim Claim
		err := rows.Scan(&id, &claim)
		claims[id] = claim
		return err
	})
	for id, claim := range claims {
		if err == nil {
			err = m.deleteOne(ctx, id, claim)
		}
	}
	return err
}

func (m Markers) deleteOne(ctx context.Context, id uint64, claim Claim) error {
	return m.DB.Transact(ctx, func(tx client.Tx) error {
		if _, err := tx.Exec(ctx, `DELETE FROM {actions} WHERE action_id = ?`, id); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `DELETE FROM {action_logs} WHERE action_id = ?`, id); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, `DELETE FROM {action_claims} WHERE claim_id = ?`, claim)
		return err
	})
}
