//go:build host

package host

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/queuety-pool/queuety-pool/internal/sites"
)

// savedEmbed saves a post with an iframe, and says whether WordPress has kept it.
const savedEmbed = `str_contains(get_post(wp_insert_post(['post_content' => 'a <iframe></iframe>']))->post_content, 'iframe')`

func TestHostWithoutAnAdapterBootsASiteWithoutQueuety(t *testing.T) {
	s := newSite(t)
	s.write("wp-content/mu-plugins/late.php", `<?php add_action('wp_loaded', fn () => define('QUEUETY_LATE', class_exists('Queuety\Queuety')));`)
	h := s.start(withoutAdapter, sites.Site{})
	hello := h.boot.Hello
	s.equal("constants", len(hello.Constants), 1)
	s.equal("whether the loaded site has Queuety", string(hello.Constants["QUEUETY_LATE"]), "false")
	s.equal("findings", string(hello.Adapter), "null")
	s.equal("a version and a heap", hello.PHPVersion != "" && hello.Heap > 0, true)

	s.contains(h.call(request{Op: "run", Code: "a payload\n"}).Error, `no adapter, so it cannot do "run"`)
	ping := h.call(request{Op: "ping"})
	s.equal("a ping's error, dropped and heap", []any{ping.Error, ping.Dropped, ping.Heap > 0}, []any{"", false, true})
}

func TestHostLoadsTheSiteAsWPCLIDoes(t *testing.T) {
	s := newSite(t)
	s.php(`wp_insert_user(['user_login' => 'writer', 'user_email' => 'writer@example.test', 'user_pass' => 'unused', 'role' => 'author']);`)
	s.exec("UPDATE wp_options SET option_value = 'https://example.test' WHERE option_name IN ('home', 'siteurl')")

	nobody := s.start(withAdapter, sites.Site{})
	s.equal("findings", string(nobody.boot.Hello.Adapter), `{"name":"Test"}`)
	s.equal("nobody, and an embed", nobody.sees(`[get_current_user_id(), `+savedEmbed+`]`), "[0,true]")
	s.equal("admin functions", nobody.sees(`[function_exists('media_handle_sideload'), is_admin()]`), "[true,false]")
	s.equal("WP-Cron", nobody.sees(`has_action('init', 'wp_cron')`), "false")
	s.equal("without a URL", nobody.sees(`[site_url('a'), is_ssl()]`), `["https://example.test/a",false]`)

	author := s.start(withAdapter, sites.Site{User: "writer@example.test", URL: "https://example.test"})
	s.equal("an author, and an embed", author.sees(`[get_current_user_id(), `+savedEmbed+`]`), "[2,false]")
	s.equal("with a URL", author.sees(`[$_SERVER['HTTP_HOST'], is_ssl()]`), `["example.test",true]`)
}

func TestHostLoadsOneSiteOfANetworkAndReturnsToIt(t *testing.T) {
	s := newSite(t)
	s.becomeNetwork()
	s.equal("without a URL", s.start(withAdapter, sites.Site{}).boot.Hello.SiteInNetwork, "example.test/")

	shop := s.start(withAdapter, sites.Site{URL: "example.test/shop"})
	s.equal("with one", shop.boot.Hello.SiteInNetwork, "example.test/shop/")
	s.equal("a job that switches", shop.run(`switch_to_blog(1); switch_to_blog(1); return get_current_blog_id();`), 1)
	s.equal("the next", shop.sees(`[get_current_blog_id(), get_option('blogname')]`), `[2,"Shop"]`)

	unknown := s.failsToBoot(sites.Site{URL: "example.test/gone"})
	s.contains(unknown.Message, "not the one that it names")
	s.equal("refused", unknown.Refused, true)
}

func TestHostRestoresWhatAJobHasChanged(t *testing.T) {
	s := newSite(t)
	s.write("wp-content/mu-plugins/zone.php", `<?php date_default_timezone_set('America/Lima');`)
	h := s.start(withAdapter, sites.Site{})
	for _, c := range []struct{ change, expression, restored string }{
		{`wp_set_current_user(1);`, `get_current_user_id()`, "0"},
		{`kses_init_filters();`, savedEmbed, "true"},
		{`chdir('/');`, `is_file('wp-config.php')`, "true"},
		{`date_default_timezone_set('Asia/Tokyo');`, `date('e')`, `"America/Lima"`},
		{`ob_start();`, `ob_get_level()`, "0"},
		{`wp_cache_set('key', 'cached');`, `wp_cache_get('key')`, "false"},
		{`$GLOBALS['wpdb']->query('BEGIN'); add_option('uncommitted', 'yes');`, `get_option('uncommitted')`, "false"},
		{`$GLOBALS['wpdb']->query('LOCK TABLES wp_links WRITE');`, `$GLOBALS['wpdb']->get_var('SELECT COUNT(*) FROM wp_users WHERE ID = 1')`, `"1"`},
		{`$GLOBALS['wpdb']->query('SET autocommit = 0'); $GLOBALS['wpdb']->query('LOCK TABLES wp_users WRITE'); $GLOBALS['wpdb']->query('DELETE FROM wp_users');`,
			`$GLOBALS['wpdb']->get_var('SELECT COUNT(*) FROM wp_users WHERE ID = 1')`, `"1"`},
		{`$GLOBALS['wpdb']->query('SET autocommit = 0');`, `$GLOBALS['wpdb']->get_var('SELECT @@autocommit')`, `"1"`},
	} {
		if h.run(c.change+"return "+c.expression+";") == c.restored {
			t.Errorf("%s has changed nothing", c.change)
		}
		s.equal("after "+c.change, h.sees(c.expression), c.restored)
	}

	h.run(`get_option('blogname');`)
	s.exec("UPDATE wp_options SET option_value = 'Renamed' WHERE option_name = 'blogname'")
	s.equal("an option that another process has written", h.sees(`get_option('blogname')`), `"Renamed"`)
}

func TestHostNamesItsConnectionAndReportsOneThatIsLost(t *testing.T) {
	s := newSite(t)
	h := s.start(withAdapter, sites.Site{})
	connection := h.sees(`$GLOBALS['wpdb']->dbh->thread_id`)
	holderFor := func(owner string) (id string) {
		s.must(s.db.QueryRow("SELECT COALESCE(IS_USED_LOCK(?), 0)", owner+" wpdb").Scan(&id))
		return id
	}
	h.call(request{Op: "ping", LockName: "owner 1"})
	s.equal("the lock's holder", holderFor("owner 1"), connection)
	h.call(request{Op: "ping", LockName: "owner 2"})
	s.equal("the holders after a change of owner", []string{holderFor("owner 1"), holderFor("owner 2")}, []string{"0", connection})

	s.exec("KILL " + connection)
	s.equal("dropped, for WordPress", h.call(request{Op: "ping"}).Dropped, true)
	losing := request{Op: "run", Code: `$GLOBALS['adapter_has_lost_connection'] = true;`}
	for code, dropped := range map[string]bool{
		`$GLOBALS['wpdb']->close();`:                                 true,
		`$GLOBALS['wpdb']->dbh->close();`:                            true,
		`$GLOBALS['wpdb']->close(); $GLOBALS['wpdb']->db_connect();`: false,
	} {
		s.equal("dropped, after "+code, s.start(withAdapter, sites.Site{}).call(request{Op: "run", Code: code}).Dropped, dropped)
	}
	s.equal("dropped, for the adapter", s.start(withAdapter, sites.Site{}).call(losing).Dropped, true)
}

func TestHostSurvivesWPDieAndSaysWhyItDies(t *testing.T) {
	s := newSite(t)
	h := s.start(withAdapter, sites.Site{})
	s.equal("wp_die()", h.call(request{Op: "run", Code: `wp_die('<p>No such  order</p>');`}).Error, "wp_die(): No such order")
	s.equal("the next job", h.sees("1 + 1"), 2)

	for code, want := range map[string]string{
		`trigger_error('boom', E_USER_ERROR);`: "WorkerDied PHP fatal error: boom",
		`exit(0);`:                             "WorkerDied exit() was called during the job",
		`ini_set('memory_limit', '100M'); while (true) { $all[] = str_repeat('x', 1000); }`: "OutOfMemory PHP fatal error: Allowed memory size",
	} {
		death := s.start(withAdapter, sites.Site{}).send(request{Op: "run", Code: code}).Death
		if death == nil {
			t.Fatalf("PHP has survived %s", code)
		}
		s.contains(death.Class+" "+death.Message, want)
	}
}

func TestHostTellsARefusedSiteFromABrokenOne(t *testing.T) {
	s := newSite(t)
	for _, c := range []struct {
		options sites.Site
		plugin  string
		message string
		refused bool
	}{
		{options: sites.Site{User: "gone"}, message: `the user "gone"`, refused: true},
		{options: sites.Site{URL: "http://other.test"}, message: "not the one that it names", refused: true},
		{plugin: `define('UNFIT_FOR_ADAPTER', true);`, message: "the adapter cannot use this site", refused: true},
		{plugin: `throw new Exception('a broken deploy');`, message: "the site did not load: a broken deploy"},
		{plugin: `trigger_error('boom', E_USER_ERROR);`, message: "the site did not load: PHP fatal error: boom"},
		{plugin: `exit;`, message: "the site did not load: exit() was called"},
	} {
		s.write("wp-content/mu-plugins/fault.php", "<?php "+c.plugin)
		failure := s.failsToBoot(c.options)
		s.contains(failure.Message, c.message)
		s.equal("refused, for "+c.message, failure.Refused, c.refused)
		s.equal("the database is named, for "+c.message, failure.Database != nil && failure.Database.Prefix == "wp_", true)
	}

	s.must(os.Remove(filepath.Join(s.wp.Dir, "wp-content/mu-plugins/fault.php")))
	s.write(".maintenance", "<?php $upgrading = time();")
	s.contains(s.failsToBoot(sites.Site{}).Message, "maintenance")
	s.must(os.Remove(filepath.Join(s.wp.Dir, "wp-config.php")))
	s.contains(s.failsToBoot(sites.Site{}).Message, "there is no wp-config.php")
}
