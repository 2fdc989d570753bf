package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"time"
)

// maxMachines bounds the fleet's table where pods come and go faster than their rows age.
const maxMachines = "2000"

// Report adds a tally to the machine's row and replaces its reading, which is opaque here.
// Repeating a report with the same writeID adds nothing.
func (s *Store) Report(ctx context.Context, m Machine, writeID uint64) error {
	identity := sha256.Sum256([]byte(m.Machine + "\x00" + m.Run + "\x00" + m.Queues))
	add := func(column string) string {
		return column + " = " + column + " + IF(write_id = VALUES(write_id), 0, VALUES(" + column + ")), "
	}
	_, err := s.exec(ctx, s.db, `INSERT INTO {machines} (identity, machine, run, queues, jobs, failed, working_us, waiting_us,
		queued_s, reading, write_id, written_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NOW(3)) ON DUPLICATE KEY UPDATE `+
		add("jobs")+add("failed")+add("working_us")+add("waiting_us")+add("queued_s")+
		`reading = VALUES(reading), written_at = NOW(3), write_id = VALUES(write_id)`,
		identity[:], m.Machine, m.Run, m.Queues, m.Jobs, m.Failed, m.WorkingUS, m.WaitingUS, m.QueuedS, string(m.Reading), writeID)
	return err
}

// Fleet returns the machines of a run, or of all runs, and the time of the newest write of any machine.
func (s *Store) Fleet(ctx context.Context, run string) (machines []Machine, newest string, err error) {
	const rfc3339 = `'%Y-%m-%dT%H:%i:%sZ'`
	machines = []Machine{}
	err = s.each(ctx, s.db, `SELECT machine, run, queues, jobs, failed, working_us, waiting_us, queued_s, reading,
		TIMESTAMPDIFF(MICROSECOND, written_at, newest) / 1e6, DATE_FORMAT(written_at, `+rfc3339+`), DATE_FORMAT(newest, `+rfc3339+`)
		FROM {machines}, (SELECT MAX(written_at) AS newest FROM {machines}) fleet
		WHERE ? IN ('', run) ORDER BY run, machine, queues`, []any{run}, func(rows *sql.Rows) error {
		var m Machine
		err := rows.Scan(&m.Machine, &m.Run, &m.Queues, &m.Jobs, &m.Failed, &m.WorkingUS, &m.WaitingUS, &m.QueuedS,
			(*[]byte)(&m.Reading), &m.QuietS, &m.WrittenAt, &newest)
		machines = append(machines, m)
		return err
	})
	return machines, newest, err
}

// PruneFleet deletes the rows of machines silent for longer than age, and the oldest past the table's bound.
func (s *Store) PruneFleet(ctx context.Context, age time.Duration) (int64, error) {
	var overflow sql.NullString
	if _, err := s.one(ctx, s.db, `SELECT written_at FROM {machines} ORDER BY written_at DESC LIMIT 1 OFFSET `+maxMachines, nil, &overflow); err != nil {
		return 0, err
	}
	return s.exec(ctx, s.db, `DELETE FROM {machines} WHERE written_at < NOW() - INTERVAL ? SECOND OR written_at <= ?`,
		int64(age.Seconds()), overflow)
}
