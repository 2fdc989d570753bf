//go:build wordpress

package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const mixedWorkload = `$fail = ['fault' => 'throw'];
	Q::dispatch('php'); Q::dispatch('php', $fail); Q::dispatch('php', $fail + ['name' => 'flaky', 'faults' => 1]); Q::dispatch('unknown')->max_attempts(1);
	Q::dispatch('php', ['name' => 'dependant'])->after(Probe\Job::dispatch('parent', ['middleware' => 'unique'])->id());
	foreach ([[], $fail] as $i => $script) {
		Q::create_batch([new Probe\Job("a$i"), new Probe\OneTry("b$i", $script), new Probe\Job("c$i")])
			->then(Probe\Then::class)->catch(Probe\Caught::class)->finally(Probe\Last::class)->dispatch();
		Q::chain([new Probe\Job("x$i"), new Probe\OneTry("y$i", $script), new Probe\Job("z$i")])->catch(Probe\Late::class)->dispatch();
		Q::workflow('steps')->then(Probe\First::class)->compensate_with(Probe\Undo::class)->then(Probe\Second::class)->then(Probe\Third::class)
			->compensate_on_failure()->max_attempts(2)->dispatch(['do_second' => $script]);
		Q::workflow('each')->for_each('items', Probe\Item::class, 'results')->then(Probe\Third::class)->max_attempts(1)->dispatch(['items' => [[], [], $script]]);
		Q::machine('m')->state('working')->action(Probe\Action::class)->on('done', 'over')
			->state('over', Queuety\Enums\StateMachineStatus::Completed)->max_attempts(2)->dispatch($script);
	}
	Q::workflow('parallel')->parallel([Probe\First::class, Probe\Second::class])->then(Probe\Third::class)->dispatch();
	Q::workflow('delay')->then(Probe\First::class)->delay(600)->then(Probe\Second::class)->dispatch();
	Q::workflow('signal')->then(Probe\First::class)->wait_for_signal('go')->then(Probe\Second::class)->dispatch();
	Q::workflow('outer')->run_workflow('inner', Q::workflow('inner')->then(Probe\First::class))->then(Probe\Second::class)->dispatch();
	Q::workflow('stream')->then(Probe\Stream::class)->dispatch(['do_b' => $fail + ['faults' => 1]]);`

func TestWordPressPoolLeavesTheSameRowsAsThePluginsWorker(t *testing.T) {
	t.Parallel()
	outcome := func(flush func(*site)) []string {
		s := siteOn(t, server, "wp_", "")
		s.with("QUEUETY_RETRY_BACKOFF=")
		hooks := s.listener("job.completed", "job.failed", "job.buried", "workflow.failed")
		s.php(mixedWorkload)
		for round := range 4 {
			flush(s)
			s.exec("UPDATE {jobs} SET available_at = NOW() WHERE status = 'pending'")
			if round == 1 {
				s.php(`Q::signal(` + s.query("SELECT id FROM {workflows} WHERE name = 'signal'") + `, 'go', ['by' => 'test']);`)
			}
		}
		s.equal("workflows", s.query("SELECT status, COUNT(*) FROM {workflows} GROUP BY status ORDER BY status"), "completed 8; failed 2")
		// Ids follow the order of work, which is approximate, so rows are compared by what they are.
		const identity = "CONCAT_WS(':', j.handler, j.workflow_id, j.step_index, j.batch_id, JSON_EXTRACT(j.payload, '$.name'), JSON_EXTRACT(j.payload, '$.fault'), JSON_EXTRACT(j.payload, '$.__for_each.item_index'))"
		return []string{
			s.sortedNotes(),
			s.query(`SELECT ` + identity + `, status, attempts, j.error_message, (SELECT GROUP_CONCAT(event, COALESCE(attempt, ''), COALESCE(error_class, '') ORDER BY l.id)
				FROM {logs} l WHERE l.job_id = j.id) FROM {jobs} j ORDER BY 1, 2, 5`),
			// What the second step saw is left out: the plugin's worker may show it a state two seconds old.
			s.query(`SELECT name, status, current_step, error_message, JSON_EXTRACT(state, '$.first', '$.third', '$.streamed', '$.by'),
				JSON_CONTAINS_PATH(state, 'one', '$.second') FROM {workflows} ORDER BY id`),
			s.query("SELECT workflow_id, event, COUNT(*) FROM {logs} WHERE workflow_id IS NOT NULL GROUP BY 1, 2 ORDER BY 1, 2"),
			s.query("SELECT workflow_id, step_index, event, COUNT(*) FROM {workflow_events} GROUP BY 1, 2, 3 ORDER BY 1, 2, 3"),
			s.query("SELECT total_jobs, pending_jobs, failed_jobs, failed_job_ids, finished_at IS NULL FROM {batches} ORDER BY id"),
			s.query("SELECT status, current_state, error_message FROM {state_machines} ORDER BY id"),
			s.query("SELECT machine_id, event, COUNT(*) FROM {state_machine_events} GROUP BY 1, 2 ORDER BY 1, 2"),
			canonical(s.queue, hooks()),
		}
	}
	theirs := outcome(func(s *site) { s.php("Q::flush_queue();") })
	ours := outcome(func(s *site) { s.run("flush") })
	for i := range theirs {
		if ours[i] != theirs[i] {
			t.Errorf("the pool and the plugin differ:\n pool   %s\n plugin %s", ours[i], theirs[i])
		}
	}
}

// canonical sorts the keys of webhook bodies, and leaves out the jobs' ids.
func canonical(q *queue, bodies []string) string {
	for i, body := range bodies {
		var decoded map[string]any
		body = strings.NewReplacer(`:…`, `:0`, `…`, `"duration_ms":0`).Replace(regexp.MustCompile(`"job_id":\d+`).ReplaceAllString(body, `"job_id":0`))
		q.must(json.Unmarshal([]byte(body), &decoded))
		bodies[i] = fmt.Sprint(decoded)
	}
	return strings.Join(slices.Sorted(slices.Values(bodies)), "\n")
}
