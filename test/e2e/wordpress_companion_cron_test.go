//go:build wordpress || host

package e2e

import (
	"os"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

const (
	hourlyAtT = `wp_schedule_event(T, 'hourly', 'my_r');`
	// othersChange cancels the event "a", and adds "b".
	singleAtT    = `wp_schedule_single_event(T, 'my_a');`
	othersChange = `meanwhile('wp_unschedule_event(T, "my_a"); wp_schedule_single_event(T + 1, "my_b");');`
	itRuns       = `meanwhile('advance("my_r");');`
	addRaw       = `$events[T + 2]['my_c'][md5(serialize([]))] = ['schedule' => false, 'args' => []];`
)

var (
	scheduling = overlap{"scheduling", singleAtT, othersChange + `show(wp_schedule_single_event(T + 2, 'my_c'), mine(_get_cron_array()));`, "true b@1 c@2 b@1 c@2"}
	rawWrite   = overlap{
		"a raw write, after a write to another option", singleAtT,
		`$events = _get_cron_array();` + othersChange + `update_option('blogname', uniqid()); wp_next_scheduled('my_b');` + addRaw +
			`show(_set_cron_array($events), mine(_get_cron_array()));`,
		"true b@1 c@2 b@1 c@2",
	}
	cancelling = overlap{
		"cancelling a series that has run", hourlyAtT, itRuns + `show(wp_unschedule_event(wp_next_scheduled('my_r'), 'my_r'), wp_next_scheduled('my_r'));` +
			`meanwhile('show(wp_next_scheduled("my_r"));');`, "true false false",
	}
)

func TestWordPressCronCompanionKeepsWhatOverlappingRequestsMean(t *testing.T) {
	s := newPlainSite(t)
	s.installCompanion()
	s.play(scheduling, rawWrite, cancelling,
		overlap{"clearing it", hourlyAtT, itRuns + `wp_schedule_single_event(T, 'my_c'); show(wp_clear_scheduled_hook('my_r'));`, "1 c@0"},
		overlap{
			"cancelling it by a time that was kept elsewhere", hourlyAtT,
			itRuns + `wp_schedule_single_event(T, 'my_c'); show(wp_unschedule_event(T, 'my_r'));`, "true c@0",
		},
		overlap{"giving it another schedule", hourlyAtT, itRuns + `show(wp_schedule_event(wp_next_scheduled('my_r'), 'daily', 'my_r'));`, "true r@0"},
		overlap{"scheduling it as it was", hourlyAtT, itRuns + `show(wp_schedule_event(wp_next_scheduled('my_r'), 'hourly', 'my_r'));`, "true r@3600"},
		overlap{"unscheduling a hook", hourlyAtT + singleAtT, othersChange + `show(wp_unschedule_hook('my_r'));`, "1 b@1"},
		overlap{
			"cancelling from a list", singleAtT + hourlyAtT, `_get_cron_array();` + itRuns + `meanwhile('wp_schedule_single_event(T + 1, "my_b");');
			show(wp_unschedule_event(T, 'my_a'), wp_unschedule_event(T, 'my_r'), wp_unschedule_event(T, 'my_r'));`, "true true false b@1",
		},
		overlap{
			"cancelling by a raw write", hourlyAtT + singleAtT,
			`$events = _get_cron_array();` + itRuns + othersChange + `unset($events[T]['my_r']); show(_set_cron_array($events));`, "true b@1",
		},
		overlap{
			"beginning a series that another has begun", "", `$isMissing = !wp_next_scheduled('my_r'); meanwhile(` + quoted(hourlyAtT) + `);
			wp_schedule_single_event(T + 2, 'my_c'); show($isMissing && wp_schedule_event(T + 5, 'hourly', 'my_r'));`, "true r@0 c@2",
		},
		overlap{"beginning it on another schedule", "", `meanwhile(` + quoted(hourlyAtT) + `); show(wp_schedule_event(T + 5, 'daily', 'my_r'));`, "true r@5"},
		overlap{"a second series that is meant", hourlyAtT, `show(wp_schedule_event(T + 5, 'hourly', 'my_r'));`, "true r@0 r@5"},
		overlap{"two runners", hourlyAtT, `_get_cron_array();` + itRuns + `advance('my_r');`, "r@3600"},
		overlap{
			"a runner whose series is cancelled", hourlyAtT,
			`_get_cron_array(); meanwhile('wp_clear_scheduled_hook("my_r");'); show(wp_reschedule_event(T, 'hourly', 'my_r'));`, "true",
		},
		overlap{
			"a duplicate of another's", "", `meanwhile(` + quoted(singleAtT) + `); show(wp_schedule_single_event(T + 1, 'my_a', [], true)->get_error_code());`,
			"duplicate_event a@0",
		},
		overlap{
			"an event that has run, and is meant again", `wp_schedule_single_event(1, 'again');`,
			`meanwhile('wp_unschedule_event(1, "again");'); show(wp_schedule_single_event(time(), 'again'));`, "true",
		},
	)
}

func TestWordPressCronCompanionKeepsThePoolsSerialsAndBarrier(t *testing.T) {
	s := newPlainSite(t)
	s.installCompanion()
	s.plugin("pool", `function asPool(string $barrier, int $serial): void {
			$events = [$barrier => []] + array_filter(row());
			array_walk($events[T], function (&$keys) use ($serial) { $keys[md5(serialize([]))]['queuety_pool'] = $serial; });
			outside("UPDATE wp_options SET option_value = '" . serialize($events) . "' WHERE option_name = 'cron'");
		}
		function showPools(): void {
			preg_match_all('/queuety_pool";i:(\d+)/', serialize(row()), $serials);
			show(array_key_first(row()), count(row()) - count(array_filter(row())), implode(',', $serials[1]));
		}`)
	before, renewed := singleAtT+hourlyAtT+`asPool('0.1e10', 1);`, `$events = _get_cron_array(); asPool('0.2e10', 2);`
	s.play(
		overlap{"unscheduling a hook", before, renewed + `wp_unschedule_hook('my_a'); wp_schedule_single_event(1, 'first'); showPools();`, "0.2e10 1 2 r@0"},
		overlap{
			"a raw write that copies one event and changes another", before,
			renewed + `$events[T + 9]['my_a'] = $events[T]['my_a']; $events[T]['my_r'][md5(serialize([]))]['interval'] = 5;
			ksort($events); show(_set_cron_array($events)); showPools();`, "true 0.2e10 1 2,2 a@0 r@0 a@9",
		},
		overlap{"a change to a serial alone", before, renewed + `show(wp_schedule_event(T, 'hourly', 'my_r')); showPools();`, "false 0.2e10 1 2,2 a@0 r@0"},
	)
}

func TestWordPressCronCompanionStaysOutOfTheWay(t *testing.T) {
	s := newPlainSite(t)
	s.installCompanion()
	s.play(
		overlap{
			"calls that change nothing", singleAtT, `$before = $wpdb->num_queries; wp_next_scheduled('my_a'); wp_schedule_single_event(T, 'my_a');
			wp_clear_scheduled_hook('my_x'); wp_unschedule_hook('my_x'); wp_unschedule_event(T, 'my_x'); _set_cron_array(_get_cron_array());
			show($wpdb->num_queries - $before);`, "0 a@0",
		},
		overlap{
			"the caller's transaction", "", `$wpdb->query('START TRANSACTION');` + singleAtT + `$wpdb->query('ROLLBACK'); wp_schedule_single_event(T + 1, 'my_b');`, "b@1",
		},
		overlap{
			"a plugin that keeps events itself", "", `add_filter('pre_schedule_event', '__return_true'); $before = $wpdb->num_queries;
			show(wp_schedule_single_event(T, 'my_a'), $wpdb->num_queries - $before);`, "true 0",
		},
		overlap{
			"listeners", "", `foreach (['pre_schedule_event', 'schedule_event', 'update_option_cron'] as $hook) {
				add_filter($hook, function ($value) { show(current_filter()); return $value; }); }` + singleAtT,
			"pre_schedule_event schedule_event update_option_cron a@0",
		},
		overlap{
			"a listener that exits", "", `meanwhile('add_action("update_option_cron", fn () => exit()); wp_schedule_single_event(T, "my_a");');`, "a@0",
		},
		overlap{
			"a row that stays locked", "", `ini_set('error_log', 'errors'); $wpdb->query('SET innodb_lock_wait_timeout = 1');
			outside('START TRANSACTION'); outside("SELECT 1 FROM wp_options WHERE option_name = 'cron' FOR UPDATE");
			show(wp_schedule_single_event(T, 'my_a')); outside('COMMIT'); show(wp_schedule_single_event(T + 1, 'my_b'));`, "false true b@1",
		},
		overlap{
			"a server that refuses its statements", "", `$wpdb->show_errors(); add_filter('query', fn ($query) => str_replace('SAVEPOINT', 'NONSENSE', $query));
			show(wp_schedule_single_event(T, 'my_a'));`, "true a@0",
		},
		overlap{
			"a server without named locks", "", `$wpdb->show_errors(); add_filter('query', fn ($query) => str_replace('GET_LOCK', 'NO_LOCK', $query));
			show(wp_schedule_single_event(time(), 'soon'), wp_schedule_single_event(time(), 'sooner'));`, "true true",
		},
		overlap{"a corrupt option", "", `update_option('cron', 'corrupt'); show(wp_schedule_single_event(T, 'my_a'));`, "true a@0"},
		overlap{"no option", "", `delete_option('cron'); show(wp_schedule_single_event(T, 'my_a'));`, "true a@0"},
	)
	s.contains(s.read("errors"), "could not be saved: Lock wait timeout")
}

func TestWordPressCronCompanionWithAPersistentCache(t *testing.T) {
	s := newPlainSite(t)
	s.installCompanion()
	s.must(os.Mkdir(s.path("cache"), 0o755))
	s.useFileCache()
	s.play(rawWrite, cancelling)
	// A request that has read the options before the write stores them after it.
	s.php(`$options = wp_load_alloptions();` + singleAtT + `wp_cache_set('alloptions', $options, 'options');`)
	s.equal("the next request's copy", s.php(`show(mine(_get_cron_array()));`), "a@0")
}

func TestWordPressCronCompanionBesideAReplica(t *testing.T) {
	t.Parallel()
	for name, dropIn := range map[string]string{"stand-in": testbed.Root() + "/testdata/site/replicas.php", "HyperDB": hyperDB()} {
		t.Run(name, func(t *testing.T) {
			s := newPlainSite(t)
			s.installCompanion()
			s.withReplica(dropIn)
			s.php(singleAtT)
			s.write("wp-content/db.php", `<?php require '`+dropIn+`';`)
			s.equal("events", s.php(`show(wp_schedule_single_event(T + 1, 'my_b'), wp_schedule_single_event(1, 'due'), mine());
				show(isMarked('event 1 ' . md5(serialize([])) . ' due'));`), "true true a@0 b@1 true")
		})
	}
}

func TestWordPressNetworkCompanionGuardsEachSite(t *testing.T) {
	n := newNetwork(t)
	n.installCompanion()
	n.addSite("example.test/two/")
	n.equal("events", n.php(`$events = _get_cron_array(); switch_to_blog(2); wp_next_scheduled('my_a');
		meanwhile('wp_schedule_single_event(T + 1, "my_b"); switch_to_blog(2); wp_schedule_single_event(T, "my_a");');
		wp_schedule_single_event(T + 3, 'my_d'); wp_schedule_single_event(1, 'due'); show(mine(), isMarked('event 1 ' . md5(serialize([])) . ' due'));
		restore_current_blog();`+addRaw+`_set_cron_array($events); show(mine());`), "a@0 d@3 true b@1 c@2")
}

func TestWordPressCronCompanionMarksNewJobsUntilTheRequestEnds(t *testing.T) {
	s := newPlainSite(t)
	s.installCompanion()
	const key = `md5(serialize([7]))`
	s.equal("marks", s.php(`$now = time();
		add_filter('query', function ($query) use ($now) {
			str_starts_with($query, 'UPDATE') && str_contains($query, 'soon') && !str_contains($query, 'later') && show(isMarked("event $now " . `+key+` . ' soon'));
			return $query;
		});
		wp_schedule_single_event($now, 'soon', [7]); wp_schedule_single_event(T, 'later', [7]); show(isMarked('event ' . T . ' ' . `+key+` . ' later'));
		foreach (range(1, 255) as $id) { do_action('action_scheduler_stored_action', $id); }
		show(isMarked('action 255'), isMarked('all'));
		do_action('action_scheduler_stored_action', 256); do_action('action_scheduler_stored_action', 257);
		show(isMarked('action 256'), isMarked('action 257'), isMarked('all'));`), "true false true false false false true")

	// An output buffer ends after all destructors, while a persistent connection is still open.
	s.write("wp-config.php", `<?php putenv('SITE_DB_HOST=p:' . getenv('SITE_DB_HOST')); ?>`+s.read("wp-config.php"))
	for _, ending := range []string{"", "exit();"} {
		s.equal("marks on a persistent connection, at shutdown and after it", s.php(`do_action('action_scheduler_stored_action', 1);
			register_shutdown_function(function () { show(isMarked('action 1')); `+ending+` });
			ob_start(fn ($output) => $output . json_encode(isMarked('action 1')), 0, 0); remove_action('shutdown', 'wp_ob_end_flush_all', 1);`), "true false")
	}
}

func TestWordPressCronCompanionLeavesThePoolsProcessesToThePool(t *testing.T) {
	s := newPlainSite(t)
	s.installCompanion()
	s.php(event("probe", `note(json_encode([has_action('action_scheduler_stored_action', ['QueuetyPoolCompanion\Marks', 'action']),
		has_filter('pre_schedule_event', ['QueuetyPoolCompanion\CronCalls', 'schedule'])]));`))
	s.contains(s.run("flush"), "1 completed")
	s.equal("the companion's callbacks", s.notes(), []string{"[false,false]"})
}

func TestWordPressCronCompanionBesideAPoolThatSeesNoRequest(t *testing.T) {
	s := newLiveSite(newPlainSite(t))
	s.installCompanion()
	s.php(`wp_schedule_event(time(), 'hourly', 'probe_1', ["note('series');"]);`)
	end := s.request(event("probe_0", `note('marked');`) + `$next = wp_next_scheduled('probe_1', ["note('series');"]);
		gate('request'); wp_unschedule_event($next, 'probe_1', ["note('series');"]);`)
	s.awaitNote("at request")
	s.start(s.otherAccount())
	s.awaitNote("series")
	s.awaitEventsDone()
	s.equal("runs while the request goes on", s.timesNoted("marked"), 0)
	s.open("request")
	end()
	s.awaitNote("marked")
	s.equal("events of the cancelled series", s.scheduled("probe_1"), 0)
}
