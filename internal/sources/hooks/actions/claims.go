package actions

import (
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
)

// Claim is a row of Action Scheduler's own table of claims, by which its runners see that an action is taken.
// Its methods run inside a transaction of the holder's.
type Claim uint64

// NewClaim adds one.
func NewClaim(conn *client.Conn) (Claim, error) {
	id, err := conn.Insert(`INSERT INTO {action_claims} (date_created_gmt) VALUES (?)`, Date(time.Now()))
	return Claim(id), err
}

// Drop deletes it.
func (c Claim) Drop(conn *client.Conn) error {
	_, err := conn.Exec(`DELETE FROM {action_claims} WHERE claim_id = ?`, c)
	return err
}

// Take claims the first of the actions that can still be claimed, and returns its id, or zero.
// It waits for a row that is locked, since passing over it would change their order.
func (c Claim) Take(conn *client.Conn, ids []uint64) (uint64, error) {
	now := Date(time.Now())
	for _, id := range ids {
		matched, err := conn.Exec(`UPDATE {actions} a SET claim_id = ?, last_attempt_gmt = ? WHERE action_id = ? AND `+isClaimable, c, now, id, now)
		if matched > 0 || err != nil {
			return id, err
		}
	}
	return 0, nil
}

// Free takes the claim off an action. With onlyIfPending, one that has begun keeps it.
func (c Claim) Free(conn *client.Conn, id uint64, onlyIfPending bool) error {
	_, err := conn.Exec(`UPDATE {actions} FORCE INDEX (PRIMARY) SET claim_id = 0
		WHERE action_id = ? AND claim_id = ? AND (status = '`+Pending+`' OR NOT ?)`, id, c, onlyIfPending)
	return err
}

// UndoStart takes back Action Scheduler's mark that the action is in progress.
func (c Claim) UndoStart(conn *client.Conn, id uint64) error {
	_, err := conn.Exec(`UPDATE {actions} FORCE INDEX (PRIMARY) SET status = '`+Pending+`', attempts = attempts - 1
		WHERE action_id = ? AND claim_id = ? AND status = '`+InProgress+`'`, id, c)
	return err
}

// Touch keeps Action Scheduler's cleaner from taking a long action for dead. It does not wait for the action's own transaction.
func (c Claim) Touch(conn *client.Conn, id uint64) error {
	isOurs, err := conn.One(`SELECT 1 FROM {actions} FORCE INDEX (PRIMARY) WHERE action_id = ? AND claim_id = ? AND `+isUnfinished+`
		FOR UPDATE SKIP LOCKED`, []any{id, c}, new(int))
	if isOurs {
		_, err = conn.Exec(`UPDATE {actions} SET last_attempt_gmt = ? WHERE action_id = ?`, Date(time.Now()), id)
	}
	return err
}

// Status is that of the action, once whoever is writing it has ended. It is empty if the action has been deleted, or no longer has this claim.
// It is in lower case, since any other spelling can be claimed too.
func (c Claim) Status(conn *client.Conn, id uint64) (status string, err error) {
	_, err = conn.One(`SELECT LOWER(TRIM(status)) FROM {actions} FORCE INDEX (PRIMARY) WHERE action_id = ? AND claim_id = ? LOCK IN SHARE MODE`, []any{id, c}, &status)
	return status, err
}

// Tries is how often an action has been begun, and its group.
func Tries(conn *client.Conn, id uint64) (attempts int, group string, err error) {
	_, err = conn.One(`SELECT attempts, COALESCE((SELECT slug FROM {action_groups} g WHERE g.group_id = a.group_id), '') FROM {actions} a WHERE action_id = ?`,
		[]any{id}, &attempts, &group)
	return attempts, group, err
}

// Rehearsals are the statements above, written so that they match no row.
var Rehearsals = []string{
	`INSERT INTO {action_claims} (date_created_gmt) SELECT NOW() FROM DUAL WHERE FALSE`,
	`UPDATE {actions} SET claim_id = 0 WHERE action_id = 0`,
	`DELETE FROM {action_claims} WHERE claim_id = 0`,
}
