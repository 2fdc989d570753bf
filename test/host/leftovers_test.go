//go:build host

package host

import (
	"fmt"
	"strings"
	"testing"

	"github.com/queuety-pool/queuety-pool/internal/sites"
)

const wpdb = `$GLOBALS['wpdb']`

func TestHostRestoresEverySwitchAndKeepsTheProcess(t *testing.T) {
	s := newSite(t)
	h := s.start(withAdapter, sites.Site{})
	for change, expression := range map[string]string{
		`wp_suspend_cache_invalidation(true);`:                `(bool) ($GLOBALS['_wp_suspend_cache_invalidation'] ?? false)`,
		`wp_suspend_cache_addition(true);`:                    `wp_suspend_cache_addition()`,
		`wp_defer_term_counting(true);`:                       `wp_defer_term_counting()`,
		`wp_defer_comment_counting(true);`:                    `wp_defer_comment_counting()`,
		`wp_installing(true);`:                                `wp_installing()`,
		`wp_using_ext_object_cache(true);`:                    `(bool) wp_using_ext_object_cache()`,
		`force_ssl_admin(true);`:                              `force_ssl_admin()`,
		wpdb + `->suppress_errors();`:                         wpdb + `->suppress_errors`,
		wpdb + `->show_errors();`:                             wpdb + `->show_errors`,
		`$GLOBALS['post'] = get_post(1);`:                     `get_the_ID()`,
		`query_posts('p=1');`:                                 `is_single()`,
		wpdb + `->set_prefix('other_');`:                      wpdb + `->options`,
		`set_current_screen('edit');`:                         `is_admin()`,
		`$GLOBALS['wp_current_filter'][] = 'the_title';`:      `current_filter()`,
		`$GLOBALS['locale'] = 'de_DE';`:                       `get_locale()`,
		`$_POST['a'] = $_SERVER['HTTPS'] = 'on';`:             `[$_POST, is_ssl()]`,
		`ini_set('precision', '3');`:                          `(string) M_PI`,
		`ini_set('user_agent', 'a job');`:                     `ini_get('user_agent')`,
		`ini_set('memory_limit', '500M');`:                    `ini_get('memory_limit')`,
		`set_time_limit(100);`:                                `ini_get('max_execution_time')`,
		`error_reporting(0);`:                                 `error_reporting()`,
		`gc_disable();`:                                       `gc_enabled()`,
		`umask(0777);`:                                        `umask()`,
		`setlocale(LC_NUMERIC, 'C.UTF-8');`:                   `setlocale(LC_NUMERIC, '0')`,
		`putenv('A=b'); putenv('PATH=/nowhere');`:             `[getenv('A'), getenv('PATH')]`,
		`libxml_use_internal_errors(true);`:                   `libxml_use_internal_errors()`,
		`mysqli_report(MYSQLI_REPORT_ALL);`:                   `(new mysqli_driver())->report_mode`,
		`set_error_handler('min'); set_error_handler('max');`: `[set_error_handler(null), restore_error_handler()]`,
		`set_exception_handler('max');`:                       `[set_exception_handler(null), restore_exception_handler()]`,
		`mt_srand(1);`:                                        `mt_rand() === 895547922`,
		wpdb + `->query("SELECT GET_LOCK('mine', 0)");`:       wpdb + `->get_var("SELECT IS_FREE_LOCK('mine')")`,
	} {
		before := h.sees(expression)
		changed := h.call(request{Op: "run", LockName: "owner", Code: change + "return " + expression + ";"})
		s.equal("error, and reasons to end the process, after "+change, changed.Error+changed.Spoiled+changed.Altered, "")
		if string(changed.Value) == before {
			t.Errorf("%s has changed nothing", change)
		}
		s.equal("after "+change, h.sees(expression), before)
	}
}

func TestHostRollsBackATransactionHoweverItWasBegun(t *testing.T) {
	s := newSite(t)
	h := s.start(withAdapter, sites.Site{})
	for _, begin := range []string{
		wpdb + `->query('START TRANSACTION');`,
		wpdb + `->query('/* SELECT */ begin');`,
		wpdb + `->dbh->begin_transaction();`,
		wpdb + `->dbh->prepare('START TRANSACTION')->execute();`,
		wpdb + `->query("INSERT INTO wp_options (option_name, option_value) VALUES ('\xff', '')"); ` + wpdb + `->dbh->query('BEGIN');`,
	} {
		h.run(`update_option('kept', uniqid());`)
		plain := h.call(request{Op: "run", Code: `update_option('kept', uniqid());`})
		inTransaction := h.call(request{Op: "run", Code: begin + `add_option('undone', 1);`})
		s.equal("committed, before and after "+begin, []bool{plain.Committed, inTransaction.Committed}, "[true false]")
		s.equal("its write", h.sees(`get_option('undone')`), "false")
	}
}

func TestHostMakesTheCountsThatAJobHasDeferred(t *testing.T) {
	s := newSite(t)
	h := s.start(withAdapter, sites.Site{})
	s.equal("in the job", h.run(`wp_defer_term_counting(true); wp_insert_post(['post_title' => 'a', 'post_status' => 'publish']); return get_term(1)->count;`), 1)
	s.equal("after it", h.sees(`get_term(1)->count`), 2)
}

func TestHostSaysWhatItCannotRestore(t *testing.T) {
	s := newSite(t)
	for code, want := range map[string]string{
		`add_filter('wp_mail_content_type', fn () => 'text/html');`:                "altered: the hook wp_mail_content_type",
		`remove_all_actions('transition_post_status');`:                            "altered: the hook transition_post_status",
		`remove_all_actions('shutdown');`:                                          "altered: the hook shutdown",
		`define('WP_IMPORTING', true);`:                                            "altered: WP_IMPORTING",
		`add_shortcode('mine', 'trim');`:                                           "altered: $shortcode_tags",
		`stream_context_set_default(['ssl' => ['verify_peer' => false]]);`:         "altered: stream_context_get_default",
		`stream_wrapper_unregister('data');`:                                       "altered: stream_get_wrappers",
		`$GLOBALS['wp_rewrite']->permalink_structure = '/a/%post_id%';`:            "altered: $wp_rewrite",
		`ob_start(null, 0, 0);`:                                                    "altered: an output buffer",
		`try { wp_die('no more'); } catch (Throwable) {}`:                          "spoiled: wp_die(): no more",
		wpdb + `->query('SET foreign_key_checks = 0');`:                            "spoiled: a job has changed the session of $wpdb",
		wpdb + `->dbh->query('/* by another way */ SET @a = 1');`:                  "spoiled: a job has changed the session of $wpdb",
		wpdb + `->query('CREATE TEMPORARY TABLE wp_posts (id INT)');`:              "spoiled: a job has changed the session of $wpdb",
		wpdb + `->query('USE information_schema');`:                                "spoiled: a job has changed the session of $wpdb",
		`add_action('shutdown', 'time');`:                                          "",
		`add_filter('the_title', 'strrev'); remove_filter('the_title', 'strrev');`: "",
		`wp_insert_post(['post_title' => 'a']); get_posts(); new WP_Query('p=1');`: "",
		`wp_set_current_user(1);`:                                                  "",
	} {
		answer := s.start(withAdapter, sites.Site{}).call(request{Op: "run", Code: code})
		got := answer.Error
		if answer.Altered != "" {
			got += "altered: " + answer.Altered
		}
		if answer.Spoiled != "" {
			got += "spoiled: " + answer.Spoiled
		}
		s.equal("after "+code, got, want)
	}
}

func TestHostLetsPluginsChangeHooksWhileTheRestServerIsSetUp(t *testing.T) {
	s := newSite(t)
	s.write("wp-content/mu-plugins/routes.php", `<?php
		add_action('rest_api_init', function () { add_filter('of_the_plugin', 'trim'); remove_filter('the_title', 'wptexturize'); });
		add_action('rest_api_init', fn () => empty($GLOBALS['fails']) || throw new Exception());`)
	for code, want := range map[string]string{
		`rest_get_server();`: "",
		`add_filter('of_the_job', 'trim'); rest_get_server();`:                                            "the hook of_the_job",
		`rest_get_server(); add_filter('of_the_plugin', 'strrev');`:                                       "the hook of_the_plugin",
		`$GLOBALS['fails'] = true; try { rest_get_server(); } catch (Exception) {}`:                       "the hook the_title",
		`add_action('rest_api_init', fn () => add_filter('of_the_job', 'trim'), 500); rest_get_server();`: "the hook rest_api_init",
	} {
		answer := s.start(withAdapter, sites.Site{}).call(request{Op: "run", Code: code})
		s.equal("what ends the process after "+code, answer.Error+answer.Altered, want)
	}
}

func TestHostGivesEachJobTheRolesAsTheyAreNow(t *testing.T) {
	s := newSite(t)
	s.write("wp-content/mu-plugins/unstored.php", `<?php add_action('init', fn () => get_role('editor')->capabilities['unstored'] = true);`)
	h := s.start(withAdapter, sites.Site{User: "admin"})
	s.equal("what a plugin adds without storing it", h.sees(`get_role('editor')->has_cap('unstored')`), true)

	for i, addsCap := range []string{
		`get_role('author')->add_cap('of_a_job');`,
		`global $wp_roles; $wp_roles->add_cap('author', 'of_a_job');`,
		`isset(wp_roles()->roles['author']) && add_role('of_a_job', 'Job');`,
	} {
		role := []string{"first", "second", "third"}[i]
		s.php(`add_role('` + role + `', 'Added elsewhere');`)
		h.run(addsCap)
		s.equal("the role that was added before "+addsCap, h.sees(`isset(get_option('wp_user_roles')['`+role+`'])`), true)
	}
	s.equal("the job's own change", h.sees(`get_role('author')->has_cap('of_a_job')`), true)
	s.php(`get_user_by('id', 1)->set_role('subscriber');`)
	s.equal("a right that the user has lost", h.sees(`current_user_can('manage_options')`), false)
}

func TestHostClosesABufferThatAPluginHasOpened(t *testing.T) {
	s := newSite(t)
	s.write("wp-content/mu-plugins/buffer.php", `<?php add_action('init', function () { ob_start(); ob_start(); });`)
	s.equal("buffers", s.start(withAdapter, sites.Site{}).sees("ob_get_level()"), 0)
}

func TestHostRunsShutdownHooksOutsideADeadJobsTransaction(t *testing.T) {
	s := newSite(t)
	h := s.start(withAdapter, sites.Site{})
	h.run(`add_action('shutdown', fn () => add_option('of_the_hook', get_current_user_id()));`)
	death := h.send(request{Op: "run", Code: `wp_set_current_user(1); ` + wpdb + `->query('BEGIN'); add_option('of_the_dead_job', 1); exit;`}).Death
	s.equal("it has died", death != nil, true)
	s.equal("the options", s.start(withAdapter, sites.Site{}).sees(`[get_option('of_the_hook'), get_option('of_the_dead_job')]`), `["0",false]`)
}

// Statements that $wpdb counts and cannot send may make up for those that it has not seen.
func TestHostNoticesUnreadResultsHoweverManyStatementsTheyRefuse(t *testing.T) {
	s := newSite(t)
	for refused := range 4 {
		h := s.start(withAdapter, sites.Site{})
		h.run(wpdb + `->query('DO 0');`)
		// After a read, WordPress itself would wait for those results for good.
		code := wpdb + `->query('DELETE FROM wp_options WHERE FALSE');` + wpdb + `->dbh->multi_query('DO 0; SELECT 1');`
		code += strings.Repeat(wpdb+`->query('SELECT 2');`, refused)
		reply := h.call(request{Op: "run", Code: code})
		s.equal(fmt.Sprint("whether it counts as committed, after ", refused), reply.Committed, false)
		h.stop()
	}
}

func TestHostSeesAnOpenTransactionBehindUnreadResults(t *testing.T) {
	s := newSite(t)
	for code, mayBeOpen := range map[string]bool{
		`$db->multi_query('DO 0; SELECT 1; SELECT 2');`:                             false,
		`$db->multi_query('BEGIN; SELECT 1; COMMIT');`:                              false,
		`$db->real_query('SELECT 1');`:                                              false,
		`$db->multi_query('BEGIN; SELECT 1; SELECT 2');`:                            true,
		`$db->begin_transaction(); $db->real_query('SELECT 1');`:                    true,
		`$GLOBALS['kept'] = $db->query('SELECT 1', MYSQLI_USE_RESULT);`:             true,
		`$GLOBALS['kept'] = $db->prepare('SELECT 1'); $GLOBALS['kept']->execute();`: true,
	} {
		h := s.start(withAdapter, sites.Site{})
		reply := h.call(request{Op: "run", Code: `$db = ` + wpdb + `->dbh;` + code})
		s.equal("rolled back, after "+code, reply.RolledBack, mayBeOpen)
		h.stop()
	}
}

func TestHostRunsShutdownHooksOnAConnectionThatNoLaterJobHasChanged(t *testing.T) {
	s := newSite(t)
	for i, change := range []string{
		"->select('information_schema');", "->query('SET SESSION TRANSACTION READ ONLY');", "->close();", "->dbh->close();",
		"->dbh->multi_query('DO 0; SELECT 1');", "->dbh->real_query('SELECT 1');",
	} {
		for j, ending := range []string{"", "exit;"} {
			option := fmt.Sprint("of_hook_", i, j)
			h := s.start(withAdapter, sites.Site{})
			h.run(`add_action('shutdown', fn () => add_option('` + option + `', 'written'));`)
			h.send(request{Op: "run", Code: wpdb + change + ending})
			h.stop()
			var written int
			s.must(s.db.QueryRow("SELECT COUNT(*) FROM wp_options WHERE option_name = ?", option).Scan(&written))
			s.equal("options that the hook has written after "+change+ending, written, 1)
		}
	}
}
