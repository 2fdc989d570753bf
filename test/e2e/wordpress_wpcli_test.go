//go:build wordpress

package e2e

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// knownDifferences is all that a job may see differently. docs/wordpress.md gives the reason for each.
var knownDifferences = regexp.MustCompile(`^(` + strings.Join([]string{
	`constant (WP_CLI.*|DB_NAME|WP_START_TIMESTAMP)`, `server REQUEST_TIME_FLOAT`, // WP-CLI, the test's own database, and the clock
	`server (HTTP_USER_AGENT|PHP_SELF|SCRIPT_NAME|SCRIPT_FILENAME|PATH_TRANSLATED|argc|argv)`, `process page`, // which program this is
	`ini (display_errors|zend.exception_ignore_args)`,
	`fired cli_init`, `hook init 10 closure`,
	`hook (init|wp_loaded|shutdown) \d+ _?wp_cron`,
	`hook enable_maintenance_mode .*`,
	`hook (query (10|-?\d{19})|gettext_default 10|(action_scheduler_stored_action|pre_update_option) -?\d{19}) closure`,
	`hook (rest_api_init|woocommerce_(payment_gateways|email|email_classes)|wc_payment_gateways_initialized) -?\d{19} closure`,
	// Each worker's own way to load the site, and to report one that does not load.
	`hook (enable_wp_debug_mode_checks|wp_die_handler|wp_fatal_error_handler_enabled|wp_redirect|nocache_headers|ms_site_check|ms_\w+_not_found) .*`,
	`hook (muplugins_loaded 0|plugins_loaded \d{19}|ms_loaded -\d{19}|setup_theme (0|999)) (closure|WP_CLI.*)`,
}, "|") + `)$`)

func TestWordPressJobsLeaveWhatTheyLeaveUnderWPCLI(t *testing.T) {
	program := os.Getenv("QUEUETY_WP_CLI")
	if program == "" {
		t.Skip("QUEUETY_WP_CLI does not name WP-CLI")
	}
	t.Parallel()
	pictures := servePicture(t)
	for name, setup := range map[string]struct {
		prepare func(*site)
		flags   []string
		below   string // the working directory
	}{
		"plain": {},
		"flags": {flags: []string{"--url=https://www.shop.test", "--user=admin@example.test"}, below: "wp-content"},
		"file": {prepare: func(s *site) {
			s.write("more-config.php", `<?php define('WP_DEBUG', true); define('FORCE_SSL_ADMIN', true); define('FS_METHOD', 'ftpext');`)
			s.addPluginsAndTheme()
			s.write("wp-cli.yml", "url: https://dev.shop.test:8443/x?y=1\nuser: admin\nskip-plugins:\n  - noisy\nskip-themes: plain\n@live:\n  url: other.test\n")
		}},
		"network": {prepare: func(s *site) {
			s.addPluginsAndTheme()
			s.becomeNetworkWithMainSite2()
			s.exec("UPDATE wp_blogs SET archived = 1")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			work := func(worker func(*site) *pool) (left []string, surroundings map[string]string) {
				s := siteOn(t, server, "wp_", "")
				s.php(`update_option('home', 'https://www.shop.test'); update_option('siteurl', 'https://www.shop.test');`)
				if setup.prepare != nil {
					setup.prepare(s)
				}
				return s.everydayWork(pictures, worker)
			}
			theirs, theirSurroundings := work(func(s *site) *pool {
				cmd := testbed.Command(program, slices.Concat(s.words, setup.flags, []string{"--allow-root", "queuety", "work"})...)
				cmd.Dir = s.path(setup.below)
				return s.launch(cmd)
			})
			ours, ourSurroundings := work(func(s *site) *pool {
				cmd := s.command(setup.flags...)
				cmd.Dir = s.path(setup.below)
				return s.launch(cmd)
			})
			for _, line := range missingFrom(ours, theirs) {
				t.Errorf("only WP-CLI left %s", line)
			}
			for _, line := range missingFrom(theirs, ours) {
				t.Errorf("only the pool left %s", line)
			}
			both := maps.Clone(theirSurroundings)
			maps.Copy(both, ourSurroundings)
			for _, name := range slices.Sorted(maps.Keys(both)) {
				if ourSurroundings[name] != theirSurroundings[name] && !knownDifferences.MatchString(name) {
					t.Errorf("%s is %s under the pool, and %s under WP-CLI", name, ourSurroundings[name], theirSurroundings[name])
				}
			}
		})
	}
}

// everydayWork has a worker run the jobs of everyday.php, and returns the rows and files that changed.
func (s *site) everydayWork(pictureURL string, worker func(*site) *pool) (left []string, surroundings map[string]string) {
	s.withINI("memory_limit=128M", `sendmail_path="cat >> `+s.path("mail")+`"`,
		"auto_prepend_file="+s.write("prepend.php", `<?php define('PREPENDED', true);`))
	s.addPHP(everyday + `describe_surroundings('` + s.path("surroundings") + `');`)
	for _, call := range everydayCalls(pictureURL) {
		s.addPHP(everyday + call + ";")
	}
	before := s.rowsAndFiles()
	p := worker(s)
	s.await("the jobs", func() bool {
		return p.Gone() || s.query("SELECT COUNT(*) FROM {jobs} WHERE status IN ('pending', 'processing')") == "0"
	})
	s.equal("rows", s.tally(), "completed 1 7")
	p.Stop()
	left = s.changesSince(before)
	s.contains(strings.Join(left, "\n"), `<iframe src="https://maps.site.test/shop">`, "picture-300x200.png", "picture-120x90.png",
		"Subject: Your order", "https://", "exports/orders.csv", "relative.txt", "sitemap.xml")
	return left, s.surroundings()
}
