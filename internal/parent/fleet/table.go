package fleet

import (
	"context"
	"crypto/sha256"
	"encoding/json"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// row is what a pool publishes of itself. The first three fields name its row.
type row struct {
	Machine, Run, Queues string
	// Work is the work since the last write.
	report.Work
	// Reading is JSON, and opaque here.
	Reading []byte
}

// writeRow adds the tally to the machine's row, and replaces its reading.
// Repeating it with the same writeID adds nothing.
func writeRow(ctx context.Context, db *client.DB, m row, writeID uint64) error {
	identity := sha256.Sum256([]byte(m.Machine + "\x00" + m.Run + "\x00" + m.Queues))
	add := func(column string) string {
		return column + " = " + column + " + IF(write_id = VALUES(write_id), 0, VALUES(" + column + ")), "
	}
	_, err := db.Exec(ctx, `INSERT INTO {machines} (identity, machine, run, queues, jobs, failed, working_us, waiting_us,
		queued_s, reading, write_id, written_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NOW(3)) ON DUPLICATE KEY UPDATE `+
		add("jobs")+add("failed")+add("working_us")+add("waiting_us")+add("queued_s")+
		`reading = VALUES(reading), written_at = NOW(3), write_id = VALUES(write_id)`,
		identity[:], m.Machine, m.Run, m.Queues, m.Jobs, m.Failed, m.WorkingUS, m.WaitingUS, m.QueuedS, string(m.Reading), writeID)
	return err
}

// RewriteHosted changes the state and the bulletin in the row of a host's pool that has left, and dates it now.
// It leaves a row that has been written since it was read.
func RewriteHosted(ctx context.Context, db *client.DB, state string, edit func(*operator.Bulletin)) error {
	var identity, reading []byte
	var writeID uint64
	_, err := db.One(ctx, `SELECT identity, write_id, reading FROM {machines} WHERE machine = ? ORDER BY written_at DESC LIMIT 1`,
		[]any{HostedName()}, &identity, &writeID, &reading)
	var pairs map[string]json.RawMessage
	var bulletin operator.Bulletin
	isReadable := json.Unmarshal(reading, &pairs) == nil && json.Unmarshal(pairs[operator.BulletinKey], &bulletin) == nil
	if err != nil || !isReadable {
		return err
	}
	edit(&bulletin)
	pairs[operator.BulletinKey] = bulletin.JSON()
	pairs["state"], _ = json.Marshal(state)
	reading, _ = json.Marshal(pairs)
	_, err = db.Exec(ctx, `UPDATE {machines} SET reading = ?, written_at = NOW(3) WHERE identity = ? AND write_id = ?`, string(reading), identity, writeID)
	return err
}
