//go:build server

package server

import (
	"cmp"
	"fmt"
	"os"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// siteConfig reads the variables that the official image's does. Jobs keep their notes among the uploads.
const siteConfig = `<?php
define('DB_NAME', getenv('WORDPRESS_DB_NAME') ?: 'wordpress');
define('DB_USER', getenv('WORDPRESS_DB_USER') ?: 'wordpress');
define('DB_PASSWORD', getenv('WORDPRESS_DB_PASSWORD') ?: 'secret');
define('DB_HOST', getenv('WORDPRESS_DB_HOST') ?: '127.0.0.1');
define('DB_CHARSET', 'utf8mb4');
define('WP_HTTP_BLOCK_EXTERNAL', true);
define('DISABLE_WP_CRON', true);
putenv('LEDGER_DIR=' . __DIR__ . '/wp-content/uploads');
$table_prefix = 'wp_';
require_once ABSPATH . 'wp-settings.php';
`

// layOutSite puts WordPress among the guest's files, with Action Scheduler or its stand-in.
func (g *guest) layOutSite() {
	g.onHost(fmt.Sprintf(`site=$FILES/site; mkdir -p "$site/wp-content/plugins" "$site/wp-content/mu-plugins" "$site/wp-content/uploads"
		cp -R %[1]q/*.php %[1]q/wp-admin %[1]q/wp-includes "$site"
		cp -R %[2]q "$site/wp-content/plugins/action-scheduler"
		cp testdata/site/hooks.php "$site/wp-content/mu-plugins"`,
		testbed.WordPressDir(), cmp.Or(testbed.ActionSchedulerDir(), "testdata/action-scheduler")))
	g.must(os.WriteFile(g.files()+"/site/wp-config.php", []byte(siteConfig), 0o644))
}

// site is one in the guest, and the user whom its web server would run as.
type site struct{ dir, user string }

func (s site) uploads() string { return s.dir + "/wp-content/uploads" }
func (s site) notes() string   { return "cat " + s.uploads() + "/notes" }

func (g *guest) installSite(s site) {
	g.sh(`mariadb -e "CREATE DATABASE wordpress; CREATE USER wordpress IDENTIFIED BY 'secret'; GRANT ALL ON wordpress.* TO wordpress"`)
	g.sh(fmt.Sprintf(`mkdir -p %[1]s /var/cache/php; cp -R /mnt/site/. %[1]s; chown -R %[2]s: %[1]s /var/cache/php`, s.dir, s.user))
	g.runPHP(s, `define('WP_INSTALLING', true); function wp_mail() {}`, `require ABSPATH . 'wp-admin/includes/upgrade.php';
		wp_install('Test', 'admin', 'admin@example.test', false, '', 'unused');
		update_option('siteurl', 'http://example.test');
		update_option('home', 'http://example.test');
		update_option('active_plugins', ['action-scheduler/action-scheduler.php']);`)
	g.php(s, `_set_cron_array([]);`) // the plugin makes its tables as it loads, and WordPress's own events would only take time
}

// php runs code with the site loaded, as a request would.
func (g *guest) php(s site, code string) { g.runPHP(s, "", code) }

func (g *guest) runPHP(s site, before, code string) {
	g.Helper()
	g.write("/run/request.php", `<?php $_SERVER += ['HTTP_HOST' => 'example.test', 'REQUEST_URI' => '/'];`+before+`require 'wp-load.php';`+code)
	g.sh("cd " + s.dir + "; runuser -u " + s.user + " -- php -d opcache.enable_cli=1 -d opcache.file_cache=/var/cache/php -d opcache.file_cache_only=1 /run/request.php")
}

// enqueue adds an action for each piece of code, which may call the functions of testdata/site/hooks.php.
func (g *guest) enqueue(s site, codes ...string) {
	g.Helper()
	var calls string
	for _, code := range codes {
		calls += "as_enqueue_async_action('probe', [<<<'CODE'\n" + code + "\nCODE]);"
	}
	g.php(s, calls)
}

func (g *guest) open(s site, gate string) { g.sh("touch " + s.uploads() + "/" + gate) }

// actions is a script that counts those of enqueue by status: "complete 2 pending 1".
const actions = `mariadb -N wordpress -e "SELECT status, COUNT(*) FROM wp_actionscheduler_actions WHERE hook = 'probe' GROUP BY 1 ORDER BY 1" | xargs`
