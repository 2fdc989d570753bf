//go:build wordpress

package e2e

import "testing"

func TestWordPressCompanionMarksAnAction(t *testing.T) {
	s := newActionSite(t)
	s.installCompanion()
	s.equal("the mark", s.php(`show(isMarked('action ' . as_enqueue_async_action('nothing')));`), "true")
}

func TestWordPressCompanionWithRedis(t *testing.T) {
	s := newPlainSite(t)
	s.installCompanion()
	s.useRedis("")
	s.play(scheduling, rawWrite, cancelling)
}

func TestWordPressCompanionGuardsAPoolThatServesOnlyQueuety(t *testing.T) {
	s := newSite(t)
	s.installCompanion()
	first := s.addPHP(`_get_cron_array(); meanwhile('wp_schedule_single_event(T + 1, "my_b");'); wp_schedule_single_event(T, 'my_a');`)
	second := s.addPHP(`wp_schedule_single_event(1, 'due'); Probe\note(mine() . ' ' . json_encode(isMarked('event 1 ' . md5(serialize([])) . ' due')));`)
	s.run("flush")
	s.equal("the jobs", s.state(first)+s.lastError(first)+s.state(second), "completed 1completed 1")
	s.equal("events, and the mark", s.timesNoted("a@0 b@1 false"), 1)
}
