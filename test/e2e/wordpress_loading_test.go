//go:build wordpress

package e2e

import (
	"fmt"
	"strings"
	"testing"
)

const iframe = `<iframe src="https://maps.site.test/shop"></iframe>`

// retitle adds a post with an iframe, and a job that changes its title alone. It returns a way to read its content.
func (s *site) retitle() (content func() string) {
	s.exec(`INSERT INTO wp_posts (post_content, post_title, post_excerpt, to_ping, pinged, post_content_filtered) VALUES (?, '', '', '', '', '')`, iframe)
	id := s.query("SELECT MAX(ID) FROM wp_posts")
	s.addPHP(`wp_update_post(['ID' => ` + id + `, 'post_title' => 'New']);`)
	return func() string {
		return s.query("SELECT CONCAT(post_title, post_content) FROM wp_posts WHERE ID = ?", id)
	}
}

func TestWordPressJobKeepsAPostsEmbedsWhateverCameBefore(t *testing.T) {
	s := newSite(t)
	contents := map[string]func() string{}
	for _, before := range []string{
		"", "wp_set_current_user(1);", "wp_set_current_user(1); wp_set_current_user(0);", "wp_set_current_user(1); throw new Exception();",
		"kses_remove_filters(); kses_init_filters();", "$GLOBALS['current_user'] = null;", "add_filter('content_save_pre', 'wp_filter_post_kses', 20);",
	} {
		s.addPHP(before)
		contents[before] = s.retitle()
	}
	s.run("flush")
	for before, content := range contents {
		s.equal("the post, after a job of "+before, content(), "New"+iframe)
	}
}

func TestWordPressJobHasTheDatabaseWhateverCameBefore(t *testing.T) {
	s := newSite(t)
	contents := map[string]func() string{}
	for _, before := range []string{
		"$GLOBALS['wpdb']->close();", "$GLOBALS['wpdb']->close(); throw new Exception();",
		"$GLOBALS['wpdb']->query('LOCK TABLES wp_links WRITE');", "$GLOBALS['wpdb']->query('LOCK TABLES wp_posts READ'); throw new Exception();",
	} {
		s.addPHP(before)
		contents[before] = s.retitle()
	}
	s.run("flush")
	for before, content := range contents {
		s.equal("the post, after a job of "+before, content(), "New"+iframe)
	}
}

func TestWordPressJobsRunAsTheUserWithThatUsersRights(t *testing.T) {
	s := newSite(t)
	s.php(`wp_insert_user(['user_login' => '1', 'user_email' => 'author@example.test', 'user_pass' => 'unused', 'role' => 'author']);`)
	s.write("wp-cli.yml", "user: author@example.test")
	s.equal("the file's user", s.sees("get_current_user_id()"), 2)
	s.equal("the flag's", s.sees("get_current_user_id()", "--user= Admin "), 1)
	s.equal("a number", s.sees("get_current_user_id()", "QUEUETY_USER=1"), 1)
	s.equal("a number as a login", s.sees("get_current_user_id()", "QUEUETY_USER=1", "WP_CLI_FORCE_USER_LOGIN=1"), 2)
	s.equal("an empty flag", s.sees("get_current_user_id()", "--user="), 0)
	s.refused(1, `the user "gone"`, "--user=gone")
	s.contains(s.run("status", "QUEUETY_USER=gone"), "default")

	s.addPHP("wp_set_current_user(1);")
	s.addPHP("kses_remove_filters();")
	content := s.retitle()
	s.equal("the user after those", s.sees("get_current_user_id()"), 2)
	s.equal("what an author saves", content(), "New")
}

func TestWordPressJobHasAdminFunctionsMemoryAndFiles(t *testing.T) {
	s := newSite(t)
	s.addPluginsAndTheme()
	s.withINI("memory_limit=128M", "log_errors=Off")
	s.write("more-config.php", `<?php define('WP_DEBUG', true); define('FS_METHOD', 'ftpext');`)
	s.equal("admin functions", s.sees(`[unlink(wp_tempnam()), function_exists('media_handle_sideload'), is_admin()]`), "[true,true,false]")
	s.equal("a large job", s.sees(`strlen(str_repeat('x', 150 << 20)) >> 20`), 150)
	s.equal("how files are written", s.sees(`get_filesystem_method()`), `"direct"`)
	s.equal("output with a warning in it", s.sees(`[ob_start(), [][0], ob_get_clean()]`), `[true,null,""]`)
	s.addPHP(`date_default_timezone_set('Asia/Tokyo');`)
	s.equal("the zone that a plugin has set", s.sees(`date('e')`), `"America/Lima"`)

	leak := s.addPHP(`for ($i = 0; $i < 100; $i++) { $all[] = str_repeat('x', 10 << 20); usleep(50000); }`)
	s.run("flush", "--memory-limit=500")
	s.contains(s.lastError(leak), "OutOfMemory ended to keep the pool from running out of memory")
}

func TestWordPressSchedulesStayInUTCWhereAPluginSetsTheZone(t *testing.T) {
	s := newSite(t)
	s.php(`Q::schedule('php')->every('1 hour');`)
	s.addPluginsAndTheme()
	s.exec("UPDATE {schedules} SET next_run = NOW() - INTERVAL 1 MINUTE")
	s.start()
	s.awaitRows("1", "SELECT TIMESTAMPDIFF(MINUTE, NOW(), next_run) BETWEEN 55 AND 60 FROM {schedules}")
}

func TestWordPressURLsKeepTheStoredScheme(t *testing.T) {
	s := newSite(t)
	s.exec("UPDATE wp_options SET option_value = 'https://www.shop.test' WHERE option_name IN ('home', 'siteurl')")
	const urls = `[site_url('a'), admin_url(), content_url(), $_SERVER['HTTP_HOST'] ?? null]`
	s.equal("without a URL", s.sees(urls), `["https://www.shop.test/a","https://www.shop.test/wp-admin/","http://www.shop.test/wp-content",null]`)
	s.equal("with one", s.sees(urls, "--url=https://www.shop.test"),
		`["https://www.shop.test/a","https://www.shop.test/wp-admin/","https://www.shop.test/wp-content","www.shop.test"]`)
	s.write("more-config.php", `<?php define('WP_HOME', '/');`)
	s.equal("the sender", s.sees(`apply_filters('wp_mail_from', 'wordpress@' . wp_parse_url(network_home_url(), PHP_URL_HOST))`), `"wordpress@shop.test"`)
}

func TestWordPressConfigMayRelyOnItsSurroundings(t *testing.T) {
	s := newSite(t)
	s.withINI("disable_functions=ini_set,exec,system,shell_exec,proc_open,popen,putenv,set_time_limit,symlink,readlink", "auto_prepend_file="+s.write("prepend.php",
		`<?php const HOSTED = 'yes'; $hosting = 'global'; require '`+s.path("wp-includes/plugin.php")+`'; add_filter('site_url', 'strval');`))
	s.write("secrets.php", `<?php define('SECRET', HOSTED . ' ' . $hosting);`)
	s.write("more-config.php", `<?php require $_SERVER['DOCUMENT_ROOT'] . '/secrets.php'; @mysqli_connect('localhost', socket: __DIR__ . '/none');`)
	s.write("wp-config.php", strings.Replace(s.read("wp-config.php"), "require_once ABSPATH", "if (PHP_SAPI !== 'cli') require_once ABSPATH", 1))
	s.equal("the constant", s.sees(`[SECRET, ini_set('memory_limit', '1G')]`), `["yes global",false]`)
}

func TestWordPressJobSeesItsPayloadAsItWasDispatched(t *testing.T) {
	s := newSite(t)
	const report = `Probe\\note(json_encode(array_diff_key(Queuety\\ExecutionContext::payload(), ['eval' => 0])));`
	for _, rest := range []string{`"n":1`, `"__queuety_runtime":{"timeout_seconds":9}`} {
		s.add(job{Handler: "php", Payload: []byte(`{"eval":"` + report + `",` + rest + `}`)}, do{})
		s.run("flush")
		s.equal("the payload", s.notes()[len(s.notes())-1], "{"+rest+"}")
	}

	s.write("wp-content/mu-plugins/catch.php", `<?php class Witness { function handle($job) { Probe\note(json_encode(array_keys($job->payload))); } }`)
	for _, fault := range []string{"throw", "exit"} {
		s.write("notes", "")
		s.php(fmt.Sprintf(`Q::chain([new Probe\OneTry('link', ['fault' => '%s'])])->catch(Witness::class)->dispatch();`, fault))
		s.run("flush")
		s.equal("what a chain's catch sees after "+fault, s.notes(), `[link failed(link) ["name","script","__chain_catch"]]`)
	}
}

func TestWordPressAdviceOnCronIsTrue(t *testing.T) {
	s := newSite(t)
	s.shell("export", "true")
	doctor := func(words ...string) string { return s.run(append(words, "doctor")...) }
	systemCron := func() string {
		id := s.add(job{Handler: "export", MaxAttempts: 1}, do{})
		s.exec("DELETE FROM wp_options WHERE option_name IN ('cron', '_transient_doing_cron')")
		s.php(`update_option('cron', ['version' => 2]); wp_schedule_single_event(1, 'queuety_cron_process');`)
		cmd := s.wp.Command("", s.mark())
		cmd.Args = []string{"php", "wp-cron.php"}
		s.must(cmd.Run())
		return s.state(id)
	}
	s.equal("an executable's job, under DISABLE_WP_CRON", systemCron(), "buried 1")
	advice := "remove_all_actions('queuety_cron_process')"
	s.contains(doctor(), advice)
	s.lacks(doctor("--queue=other"), advice)
	s.start("--handlers=handlers", "--once").awaitLog(advice)
	s.pools[0].awaitExit(0)

	s.write("wp-content/mu-plugins/advice.php", `<?php add_action('plugins_loaded', fn () => `+advice+`);`)
	s.equal("the same, with the advice taken", systemCron(), "pending 0")
	s.lacks(doctor(), "wp-cron")

	s.write("wp-content/mu-plugins/replace.php", `<?php add_action('plugins_loaded', fn () => Queuety\Queuety::replace_wp_cron(), 20);`)
	s.contains(doctor(), "replace_wp_cron")
	s.exec("DELETE FROM {jobs}")
	s.php(`wp_schedule_event(time(), 'hourly', 'tidy'); $wpdb->query('UPDATE wp_queuety_schedules SET next_run = NOW() - INTERVAL 1 DAY');
		Q::run_scheduler(); Q::flush_queue();`)
	errors := s.query("SELECT error_message FROM {logs} WHERE handler = '__queuety_cron_tidy' AND event = 'failed'")
	s.equal("the plugin's own worker fails on "+errors, strings.Contains(errors, "__queuety_cron_tidy"), true)
}

func TestWordPressShopsGatewaysAreReadyBeforeTheFirstJob(t *testing.T) {
	s := newShop(t)
	s.php(`update_option('woocommerce_cod_settings', ['enabled' => 'yes']); update_option('woocommerce_bacs_settings', ['enabled' => 'yes']);
		update_option('woocommerce_bacs_accounts', [['account_name' => 'Shop', 'account_number' => '', 'bank_name' => '', 'sort_code' => '', 'iban' => 'DE00SHOP', 'bic' => '']]);`)
	const order = `$product = new WC_Product_Simple(); $product->set_regular_price(5); $product->save();
		$order = wc_create_order(); $order->add_product($product); $order->set_billing_email('buyer@site.test'); $order->calculate_totals();`
	s.addPHP(order + `$order->set_payment_method('cod'); $order->save(); $order->payment_complete(); Probe\note($order->get_status());`)
	s.run("flush")
	s.equal("an order that is paid on delivery", s.notes(), "[handler completed]")
	s.addPHP(order + `$order->set_payment_method('bacs'); $order->save(); $order->update_status('on-hold');`)
	s.run("flush")
	s.contains(s.read("mail"), "DE00SHOP")
}
