//go:build wordpress || host

package e2e

import (
	"strings"
	"testing"
)

// siteHealth is the status, label and description of the companion's test, for a user of that role.
func (s *site) siteHealth(role string) string {
	s.Helper()
	return s.php(`wp_set_current_user(username_exists('` + role + `-user') ?: wp_insert_user(['user_login' => '` + role + `-user', 'user_pass' => 'x', 'role' => '` + role + `']));
		require_once ABSPATH . 'wp-admin/includes/class-wp-site-health.php';
		$test = WP_Site_Health::get_tests()['direct']['queuety_pool']['test'] ?? null;
		echo $test ? implode(' ', array_intersect_key($test(), ['status' => 1, 'label' => 1, 'description' => 1])) : 'none';`)
}

func (s *site) awaitSiteHealth(text string) (result string) {
	s.Helper()
	s.await(text+" in Site Health", func() bool {
		result = s.siteHealth("administrator")
		return strings.Contains(result, text)
	})
	return result
}

func TestWordPressCompanionHasSiteHealthTellAdministrators(t *testing.T) {
	s := newPlainSite(t)
	s.installCompanion()
	s.contains(s.siteHealth("administrator"), "No pool is running", "critical")
	s.plugin("failing", `add_action('<b>mail</b>', fn () => throw new Exception('Ms Private'));`)
	p := s.start("--reporting=500ms")
	s.contains(s.awaitSiteHealth("runs these sources: cron."), "none is late or failing good")
	s.run("pause", "--handler=<b>*")
	s.contains(s.siteHealth("administrator"), "are paused recommended", "the events of &lt;b&gt;*.")
	s.run("resume", "--handler=<b>*")
	s.php(`wp_schedule_single_event(time(), '<b>mail</b>');`)
	result := s.awaitSiteHealth("1 event of &lt;b&gt;mail&lt;/b&gt; failed for good.")
	s.contains(result, "need attention critical", "queuety-pool inspect ")
	s.lacks(result, "Private")
	s.equal("what an editor gets", s.siteHealth("editor"), "none")
	p.stop()
	s.awaitSiteHealth("No pool is running")
}

func TestWordPressCompanionKeepsTheMarkerOffActionSchedulersScreen(t *testing.T) {
	needActionScheduler(t)
	s := newActionSite(t)
	s.php(`as_schedule_single_action(time() + 3600, 'probe_1');`)
	s.start()
	s.awaitRows("1", countMarkers)
	const screen = `wp_set_current_user(1); require_once ABSPATH . 'wp-admin/includes/admin.php'; set_current_screen('tools_page_action-scheduler');
		$GLOBALS['hook_suffix'] = ''; ActionScheduler_AdminView::instance()->register_menu();
		add_action('tools_page_action-scheduler', [ActionScheduler_AdminView::instance(), 'render_admin_ui']); do_action('tools_page_action-scheduler');`
	s.contains(s.php(screen), "probe_1", "queuety_pool_is_running", "Nothing is stuck.", "Maximum simultaneous queues")
	s.installCompanion()
	page := s.php(screen)
	s.contains(page, "probe_1", "queuety-pool runs the actions of this site.")
	s.lacks(page, "queuety_pool_is_running", "Maximum simultaneous queues")
	s.equal("what the site's own runner takes", s.php(action("probe_2", "")+ownRunner), "0")
}
