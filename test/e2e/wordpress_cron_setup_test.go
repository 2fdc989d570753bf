//go:build wordpress || host

package e2e

import (
	"os"
	"strings"
	"testing"
)

// eventSees has a flush run an event that evaluates a PHP expression, and returns the value as JSON.
func (s *site) eventSees(expression string, words ...string) string {
	s.Helper()
	s.must(os.RemoveAll(s.path("notes")))
	s.php(event("probe", `note(json_encode(`+expression+`, JSON_UNESCAPED_SLASHES));`))
	s.contains(s.run(append(words, "flush")...), "0 actions or events failed")
	return strings.Join(s.notes(), "\n")
}

func TestWordPressCronFiltersTheHTMLThatAnEventSaves(t *testing.T) {
	s := newPlainSite(t)
	const unsafe = `<p>News</p><script>alert(1)</script><img src="x" onerror="alert(2)">`
	saved := `get_post(wp_insert_post(['post_content' => ` + quoted(unsafe) + `, 'post_status' => 'publish']))->post_content`
	s.write("wp-cli.yml", "user: admin\n")
	s.equal("as nobody", s.eventSees(saved), `"<p>News</p>alert(1)<img src=\"x\">"`)
	s.contains(s.eventSees(saved, "--user=admin"), "<script>", "onerror")
}

func TestWordPressCronLoadsThePageCacheWithoutServingOrStoringAPage(t *testing.T) {
	s := newPlainSite(t)
	s.write("wp-content/advanced-cache.php", `<?php
		add_action('publish_post', fn () => unlink(WP_CONTENT_DIR . '/home.html'));
		if (($_SERVER['REQUEST_METHOD'] ?? '') === 'GET') { exit(file_get_contents(WP_CONTENT_DIR . '/home.html')); }`)
	s.write("more-config.php", `<?php define('WP_CACHE', true);`)
	s.php(`$id = wp_insert_post(['post_title' => 'Later', 'post_status' => 'future', 'post_date' => gmdate('Y-m-d H:i:s', time() + 3600)]);
		$wpdb->query("UPDATE wp_posts SET post_date = '2020-01-01', post_date_gmt = post_date WHERE ID = $id");
		wp_unschedule_hook('publish_future_post'); wp_schedule_single_event(time(), 'publish_future_post', [$id]);`)
	s.write("wp-content/home.html", "the old home page")
	s.run("flush")
	s.equal("the post", s.query("SELECT post_status FROM wp_posts WHERE post_title = 'Later' AND post_type = 'post'"), "publish")
	s.equal("the cached page", s.read("wp-content/home.html"), "")
}

func TestWordPressCronKeepsTheSitesWayToWriteFiles(t *testing.T) {
	s := newPlainSite(t)
	s.write("more-config.php", `<?php define('FS_METHOD', 'ssh2');`)
	s.equal("the method", s.eventSees(`get_filesystem_method()`), `"ssh2"`)
}

func TestWordPressCronLimitsAnEventsMemory(t *testing.T) {
	s := newPlainSite(t)
	for _, c := range []struct{ ini, config, plugin, want string }{
		{ini: "-1", want: "512M"},
		{ini: "128M", plugin: `ini_set('memory_limit', '100M');`, want: "512M"},
		{ini: "-1", plugin: `ini_set('memory_limit', '-1');`, want: "-1"},
		{ini: "1G", config: `define('WP_MAX_MEMORY_LIMIT', '600M');`, want: "1G"},
		{ini: "-1", config: `define('WP_MAX_MEMORY_LIMIT', '768M');`, want: "768M"},
		{ini: "128M", config: `define('WP_MAX_MEMORY_LIMIT', -1);`, want: "-1"},
	} {
		s.withINI("memory_limit=" + c.ini)
		s.write("more-config.php", "<?php "+c.config)
		s.plugin("limit", c.plugin)
		s.equal("with "+c.ini+" "+c.config+c.plugin, s.eventSees(`ini_get('memory_limit')`), `"`+c.want+`"`)
	}
	s.withINI("memory_limit=-1")
	s.write("more-config.php", "")
	s.php(event("probe", `add_action('shutdown', fn () => note(strlen(str_repeat('x', 20 << 20))));
		for ($i = 0; $i < 100; $i++) { $leak[] = str_repeat('x', 10 << 20); }`))
	_, log, _ := s.try("", "flush")
	s.contains(log, "event failed", "Allowed memory size of 536870912")
	s.equal("shutdown work that needs memory", s.timesNoted("20971520"), 1)
}

func TestWordPressCronReadsTheUserINIAndHasFPMsFunctions(t *testing.T) {
	s := newPlainSite(t)
	firewall := s.write("firewall.php", `<?php define('FIREWALL', $_SERVER['HTTP_HOST']);`)
	s.write(".user.ini", "; of the site\r\nmemory_limit = 900M\r\nmax_execution_time=1\r\n\r\nauto_prepend_file = '"+firewall+"'\r\n")
	s.equal("what it sees",
		s.eventSees(`[ini_get('memory_limit'), ini_get('max_execution_time'), FIREWALL, getallheaders()['Host'], fastcgi_finish_request()]`),
		`["900M","0","example.test","example.test",false]`)
	s.write(".user.ini", "auto_prepend_file = /of/a/former/server.php\nmemory_limit=-1\n short_open_tag = On ; for old templates\r\nupload_max_filesize=\"64M\"\n# (wrong)\n")
	template := s.write("template.php", `Dear <? echo 'Ann';`)
	s.equal("with a file that is gone, settings for PHP's start, and a wrong line",
		s.eventSees(`[defined('FIREWALL'), ini_get('memory_limit'), ini_get('upload_max_filesize'), ob_start() && (include '`+template+`') ? ob_get_clean() : '']`),
		`[false,"-1","64M","Dear Ann"]`)
}

func TestWordPressCronKeepsApachesRulesUpToDate(t *testing.T) {
	s := newPlainSite(t)
	s.write(".htaccess", "# BEGIN WordPress\n# END WordPress\n")
	s.php(`update_option('permalink_structure', '/%postname%/');` + event("probe", `$GLOBALS['wp_rewrite']->add_external_rule('feed.xml$', 'export.php'); flush_rewrite_rules();`))
	s.run("flush")
	s.contains(s.read(".htaccess"), "RewriteRule ^feed.xml$ /export.php")
	s.equal("where the pool's variable names the server", s.eventSees(`[$GLOBALS['is_apache'], $GLOBALS['is_nginx']]`, "SERVER_SOFTWARE=nginx"), "[false,true]")
}

func TestWordPressCronBootsWithNoErrorOfThePools(t *testing.T) {
	s := newSiteOfStranger(t) // the template of any user but root silences a warning
	s.write("more-config.php", `<?php define('ERROR_AT_BOOT', error_get_last());`)
	s.equal("the last error", s.eventSees(`ERROR_AT_BOOT`), "null")
}

func TestWordPressCronRequestBeginsWithTheEvent(t *testing.T) {
	s := newPlainSite(t)
	s.plugin("boot", `add_action('wp_loaded', fn () => define('LOADED_AT', microtime(true)));`)
	s.equal("later than the boot", s.eventSees(`[$_SERVER['REQUEST_TIME_FLOAT'] > LOADED_AT, $GLOBALS['timestart'] > LOADED_AT]`), "[true,true]")
}

func TestWordPressCronLogsEachWarningOnce(t *testing.T) {
	s := newPlainSite(t)
	for i, ini := range []string{
		"log_errors=1\nerror_log=/dev/stderr", "log_errors=1\nerror_log=/proc/self/fd/1", "log_errors=1\nerror_log=/no/such/folder/log",
		"log_errors=1\nerror_log=" + s.path("php.log"), "log_errors=0",
	} {
		s.withINI(ini)
		s.php(event("probe", `trigger_error('low on ' . 'stock', E_USER_WARNING); // `+strings.Repeat("x", i)))
		_, log, _ := s.try("", "flush")
		s.equal("warnings with "+ini, strings.Count(log, "low on stock"), 1)
	}
}
