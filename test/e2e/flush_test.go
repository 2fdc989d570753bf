package e2e

import (
	"fmt"
	"testing"
)

// rareProbes leaves a flush to find new jobs by asking for them.
var rareProbes = []string{"QUEUETY_WORKER_SLEEP=600", "QUEUETY_WORKER_POOL_SCALE_INTERVAL=600"}

// addsJobAtExit is PHP that has a shutdown hook add a copy of job 1.
func (q *queue) addsJobAtExit() string {
	return fmt.Sprintf(`register_shutdown_function(function () {
		[$address, $user, $password, $name] = json_decode(getenv('STANDIN_DATABASE'));
		(new mysqli($address, $user, $password, $name))->query('%s');
	});`, q.tables.Replace("INSERT INTO {jobs} (handler, payload, available_at) SELECT handler, payload, available_at FROM {jobs} WHERE id = 1"))
}

func TestFlushRunsTheJobsThatItsLastExitsAdd(t *testing.T) {
	t.Parallel()
	for _, isolation := range []string{"auto", "job", "worker"} {
		t.Run(isolation, func(t *testing.T) {
			q := newLongLived(t)
			q.with(rareProbes...)
			q.addPHP(`file_put_contents('runs', 'x', FILE_APPEND); if (filesize('runs') < 3) {` + q.addsJobAtExit() + `}`)
			q.run("flush", "--workers=2", "--isolation="+isolation)
			q.equal("rows", q.tally(), "completed 1 3")
		})
	}
}

func TestFlushEndsThoughEveryExitAddsAJob(t *testing.T) {
	q := newLongLived(t)
	q.addPHP(q.addsJobAtExit())
	_, log, status := q.try("", "flush", "--isolation=worker")
	q.equal("the status, and the rows", []any{status, q.tally()}, "[0 pending 0 1; completed 1 11]")
	q.contains(log, "keep adding jobs")
}
