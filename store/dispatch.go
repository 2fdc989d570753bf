package store

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/queuety-pool/queuety-pool/internal/database/sqltext"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// DefaultTable is the jobs table under the default prefixes.
const DefaultTable = "wp_queuety_jobs"

// Job is a job to dispatch. Only Handler is required.
type Job struct {
	Handler string
	// Payload is JSON of at most 32 MiB, stored byte for byte. Empty is stored as [], as the plugin does.
	Payload     []byte
	Queue       string        // "default" if empty
	Priority    int           // 0 to 3; higher runs first
	Delay       time.Duration // rounded up to whole seconds
	MaxAttempts int           // 3 if zero
	DependsOn   uint64        // a job that must complete first
	Group       string        // a concurrency group
	GroupLimit  int           // how many of Group may run at once; zero is no limit
	Cost        *int          // cost units; 1 if nil, and 0 is free
}

// Execer is a *sql.DB, *sql.Conn or *sql.Tx of the MySQL driver.
type Execer interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// Dispatch inserts a job into the named jobs table and returns its id. Given a transaction,
// the job exists only if that commits. The connection may be in any time zone.
//
// A payload past the server's max_allowed_packet is refused. One within a few kilobytes of it
// needs maxAllowedPacket=0 in the DSN, which has the driver cut its packets to the server's size.
func Dispatch(ctx context.Context, db Execer, table string, job Job) (uint64, error) {
	job.Handler, job.Group = strings.TrimSpace(job.Handler), strings.TrimSpace(job.Group)
	job.Queue = cmp.Or(strings.TrimSpace(job.Queue), "default")
	if len(bytes.TrimSpace(job.Payload)) == 0 {
		job.Payload = []byte("[]")
	}
	if job.Cost == nil {
		job.Cost = new(1)
	}
	if err := job.validate(); err != nil {
		return 0, jobs.Invalid(err)
	}
	result, err := execWithPayload(ctx, db, len(job.Payload), `INSERT INTO `+sqltext.QuoteName(table)+` (queue, handler, payload, priority, max_attempts,
		depends_on, concurrency_group, concurrency_limit, cost_units, available_at, created_at)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, UTC_TIMESTAMP() + INTERVAL ? SECOND, UTC_TIMESTAMP())`,
		job.Queue, job.Handler, string(job.Payload), job.Priority, cmp.Or(job.MaxAttempts, 3), sqltext.OrNull(job.DependsOn),
		sqltext.OrNull(job.Group), sqltext.OrNull(job.GroupLimit), *job.Cost, int64(math.Ceil(job.Delay.Seconds())))
	if err != nil {
		return 0, fmt.Errorf("insert a job with a payload of %d bytes: %w", len(job.Payload), err)
	}
	id, err := result.LastInsertId()
	return uint64(id), err
}

func (j *Job) validate() error {
	switch {
	case j.Handler == "":
		return errors.New("the handler's name is empty")
	case strings.Contains(j.Queue, ","):
		return errors.New("a job goes to one queue, so its name cannot hold a comma")
	case j.GroupLimit != 0 && j.Group == "":
		return errors.New("a limit needs a group")
	case j.Delay < 0:
		return errors.New("the delay is negative")
	}
	return cmp.Or(
		jobs.CheckName("handler", j.Handler, 255), jobs.CheckName("queue", j.Queue, jobs.MaxQueueName), jobs.CheckName("group", j.Group, 191),
		checkRange("priority", j.Priority, 3), checkRange("attempts", j.MaxAttempts, jobs.MaxAttempts),
		checkRange("limit", j.GroupLimit, math.MaxUint16), checkRange("cost", *j.Cost, math.MaxInt32),
		checkPayload(j.Payload))
}

func checkRange(what string, value, limit int) error {
	if value < 0 || value > limit {
		return fmt.Errorf("%s is %d; want 0 to %d", what, value, limit)
	}
	return nil
}

func checkPayload(payload []byte) error {
	switch {
	case len(payload) > jobs.MaxPayload:
		return fmt.Errorf("the payload has %d bytes; the limit is %d", len(payload), jobs.MaxPayload)
	case !utf8.Valid(payload):
		return errors.New("the payload is not UTF-8")
	case !json.Valid(payload):
		return fmt.Errorf("the payload is not JSON: %w", json.Unmarshal(payload, new(any)))
	}
	return nil
}
