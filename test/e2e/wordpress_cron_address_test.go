//go:build wordpress || host

package e2e

import (
	"strings"
	"testing"
)

// noteAddressInConfig has wp-config.php keep what the request was at that point, as the constant REQUESTED.
const noteAddressInConfig = `<?php define('REQUESTED', implode(' ', [$_SERVER['HTTPS'] ?? 'off', $_SERVER['HTTP_HOST'] ?? '', $_SERVER['SERVER_PORT'] ?? '']));`

func (s *site) moveTo(url string) {
	s.exec("UPDATE wp_options SET option_value = ? WHERE option_name IN ('home', 'siteurl')", url)
}

func TestWordPressCronRunsAtTheSitesOwnAddress(t *testing.T) {
	s := newPlainSite(t)
	s.moveTo("https://shop.test:8443")
	const seen = `[REQUESTED, is_ssl(), content_url()]`
	const ownAddress = `["on shop.test:8443 8443",true,"https://shop.test:8443/wp-content"]`
	for _, c := range []struct{ config, flag, want string }{
		{want: ownAddress},
		{flag: "--url=shop.test:8443", want: ownAddress},
		{flag: "--url=http://www.shop.test:8443", want: `["off www.shop.test:8443 8443",false,"http://shop.test:8443/wp-content"]`},
		{config: `define('WP_HOME', 'https://staging.test'); define('WP_SITEURL', WP_HOME);`, want: `["on staging.test 443",true,"https://staging.test/wp-content"]`},
		{
			config: `define('WP_HOME', (empty($_SERVER['HTTPS']) ? 'http://' : 'https://') . $_SERVER['HTTP_HOST']); define('WP_SITEURL', WP_HOME);`,
			want:   ownAddress,
		},
		{
			config: `define('WP_HOME', 'https://' . ($_SERVER['HTTP_HOST'] ?? 'localhost')); define('WP_SITEURL', WP_HOME);`,
			want:   ownAddress,
		},
		{config: `define('WP_HOME', 'https://' . $_SERVER['HTTP_HOST']);`, want: ownAddress},
		{config: `define('WP_HOME', 'https://front.test');`, want: ownAddress},
		{
			config: `define('WP_HOME', 'https://new.test'); define('WP_SITEURL', WP_HOME); defined('DOING_CRON') && ($_SERVER['HTTP_HOST'] ?? 'new.test') !== 'new.test' && exit;`,
			want:   `["on new.test 443",true,"https://new.test/wp-content"]`,
		},
		{
			config: `define('WP_HOME', 'http://plain.test'); define('WP_SITEURL', WP_HOME); isset($_SERVER['HTTP_X_FORWARDED_PROTO']) && $_SERVER['HTTPS'] = 'on';`,
			want:   `["off plain.test 80",false,"http://plain.test/wp-content"]`,
		},
		{
			config: `$scheme = $_SERVER['HTTP_X_FORWARDED_PROTO'] ?? 'http'; $_SERVER['HTTPS'] = $scheme === 'https' ? 'on' : 'off';
				define('WP_HOME', "$scheme://shop.test:8443"); define('WP_SITEURL', WP_HOME);`,
			want: ownAddress,
		},
		{config: `if (defined('DOING_CRON')) { require $_SERVER['DOCUMENT_ROOT'] . '/wp-includes/version.php'; empty($_SERVER['HTTPS']) && exit; }`, want: ownAddress},
		{config: `define('WP_HOME', 'http://localhost'); define('WP_SITEURL', WP_HOME);`, want: `["off localhost 80",false,"http://localhost/wp-content"]`},
	} {
		s.write("more-config.php", noteAddressInConfig+c.config)
		s.equal("with "+c.config+c.flag, s.eventSees(seen, strings.Fields(c.flag)...), c.want)
	}
	s.contains(s.run("doctor"), "actions and events run at http://localhost")
	for home, want := range map[string]string{"front.test": "http://back.test", "back.test": "https://back.test", "www.back.test": "https://back.test"} {
		s.write("more-config.php", "<?php define('WP_SITEURL', 'http://back.test'); define('WP_HOME', 'https://"+home+"');")
		s.equal("with an https home at "+home, s.eventSees(`site_url()`), `"`+want+`"`)
	}
	s.write("more-config.php", `<?php ($_SERVER['HTTP_HOST'] ?? '') === 'shop.test:8443' || exit;`)
	s.refused(1, "exit() was called; if it needs another address in the request, give --url", "flush")
	s.run("flush", "--url=shop.test:8443")
	s.write("more-config.php", `<?php define('WP_HOME', ($_SERVER['HTTP_HOST'] ?? '') === 'shop.test:8443' ? 'https://shop.test:8443' : 'http://dev.test');
		define('WP_SITEURL', WP_HOME);`)
	s.refused(1, "chooses by the host between https://shop.test:8443 and http://dev.test; name this site with --url", "flush")
	s.equal("the one that is named", s.eventSees(`home_url()`, "--url=shop.test:8443"), `"https://shop.test:8443"`)
	s.write("more-config.php", `<?php define('WP_HOME', ($_SERVER['HTTP_HOST'] ?? '') === 'shop.test:8443' ? 'https://shop.test:8443' : 'https://live.test');`)
	s.refused(1, "chooses by the host between https://shop.test:8443 and https://live.test; name this site with --url", "flush")
}

func TestWordPressCronSuggestsAnAddressWhereTheDefaultDatabaseIsNone(t *testing.T) {
	s := newPlainSite(t)
	s.write("wp-config.php", strings.Replace(s.read("wp-config.php"), "define('DB_NAME', ", "define('DB_NAME', empty($_SERVER['HTTP_HOST']) ? 'dev' : ", 1))
	s.refused(1, "if it needs another address in the request, give --url", "flush")
	s.run("flush", "--url=example.test")
}

func TestWordPressCronLoadsNoPluginAtAnotherAddress(t *testing.T) {
	s := newPlainSite(t)
	s.write("wp-content/plugins/witness.php", `<?php isset($GLOBALS['queuety_pool']) && Hooked\note(content_url() . ' at ' . ($_SERVER['HTTP_HOST'] ?? '') . ' ' . (int) is_ssl());`)
	s.php(`update_option('active_plugins', ['witness.php']);`)
	p := s.start("--isolation=job")
	p.awaitIdle(1)
	s.moveTo("https://moved.test")
	s.php(event("probe", `note('first');`) + event("probe", `note('second at ' . $_SERVER['HTTP_HOST']);`) + event("probe", `note('third at ' . $_SERVER['HTTP_HOST']);`))
	s.awaitNote("third at moved.test")
	p.stop()
	for _, note := range s.notes() {
		isOfBoot := strings.Contains(note, "wp-content")
		if isOfBoot && note != "http://example.test/wp-content at example.test 0" && note != "https://moved.test/wp-content at moved.test 1" {
			t.Errorf("a plugin has loaded with %s", note)
		}
	}
}

func TestWordPressCronFollowsNoStoredAddressToAnotherDatabase(t *testing.T) {
	s := newPlainSite(t)
	s.moveTo("https://live.test")
	s.write("wp-config.php", strings.Replace(s.read("wp-config.php"), "define('DB_NAME', ", "define('DB_NAME', ($_SERVER['HTTP_HOST'] ?? '') === 'live.test' ? 'live' : ", 1))
	s.refused(1, "for that address wp-config.php names another database; give --url", "flush")
}

func TestWordPressNetworkGivesEachSiteItsOwnAddress(t *testing.T) {
	s := newPlainSite(t)
	s.becomeNetwork()
	s.write("more-config.php", strings.Replace(s.read("more-config.php"), "<?php", noteAddressInConfig, 1))
	for _, url := range []string{"example.test/", "example.test/shop/"} {
		s.must(s.wp.At(url).PutEventsOff())
		_, err := s.wp.At(url).Eval(event("probe", `note(REQUESTED . ' ' . strtok($_SERVER['REQUEST_URI'], '?') . ' ' . $_SERVER['SCRIPT_NAME']);`))
		s.must(err)
	}
	s.run("flush", "--network")
	s.equal("requests", s.sortedNotes(), "off example.test 80 /wp-cron.php /wp-cron.php on example.test 443 /shop/wp-cron.php /wp-cron.php")
}
