//go:build wordpress || host

package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// siteLayout is a way in which a site is set up.
type siteLayout struct {
	prepare func(*servedSite)
	path    string // of the site whose jobs run
	flags   func(*servedSite) []string
}

var siteLayouts = map[string]siteLayout{
	"single": {prepare: func(*servedSite) {}},
	"subdirectory": {prepare: func(s *servedSite) {
		s.php(`update_option('siteurl', 'http://example.test/core');`)
		s.moveWordPress("core")
		s.write("index.php", strings.ReplaceAll(s.read("index.php"), "/wp-blog-header.php", "/core/wp-blog-header.php"))
	}},
	"wp-cli.yml": {prepare: func(s *servedSite) {
		s.write("wp-cli.yml", "url: http://dev.shop.test\nuser: admin\nskip-plugins:\n  - noisy\nskip-themes: plain\n")
	}},
	"second site":   {prepare: addSecondSite, path: "shop/", flags: func(s *servedSite) []string { return []string{"--url=https://" + s.web.Host + "/shop/"} }},
	"whole network": {prepare: addSecondSite, path: "shop/", flags: func(*servedSite) []string { return []string{"--network"} }},
}

func addSecondSite(s *servedSite) {
	s.becomeNetwork()
	for _, site := range []*testbed.Site{s.wp, s.wp.At("example.test/shop/")} {
		s.must(site.PutEventsOff()) // its first boot schedules them
	}
}

func TestWordPressCronEventsGetWhatWPCronGivesThem(t *testing.T) {
	compareOnEachLayout(t, "cron", func(jobs []string) (schedule string) {
		for i, code := range jobs {
			schedule += fmt.Sprintf(`wp_schedule_single_event(time() - 100 + %d, 'probe', [%s]) || exit(1);`, i, quoted(code))
		}
		return schedule
	})
}

func TestWordPressCronRunnerOfActionsGivesThemWhatThePoolDoes(t *testing.T) {
	if testbed.ActionSchedulerDir() == "" {
		t.Skip("ACTION_SCHEDULER_DIR does not name Action Scheduler")
	}
	compareOnEachLayout(t, "actions", func(jobs []string) (schedule string) {
		schedule = `$wpdb->query("UPDATE $wpdb->actionscheduler_actions SET scheduled_date_gmt = NOW() + INTERVAL 2 DAY WHERE status = 'pending'");
			wp_unschedule_hook('action_scheduler_run_queue'); wp_schedule_event(time(), 'every_minute', 'action_scheduler_run_queue', ['WP Cron']);`
		for i, code := range jobs {
			schedule += fmt.Sprintf(`as_schedule_single_action(time() - 100 + %d, 'probe', [%s]) || exit(1);`, i, quoted(code))
		}
		return schedule
	})
}

// compareOnEachLayout runs jobs of a source under both runners. schedule returns the PHP that makes them due, in order.
func compareOnEachLayout(t *testing.T, source string, schedule func(jobs []string) string) {
	t.Parallel()
	pictureURL := servePicture(t)
	for name, layout := range siteLayouts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newWitnessedSite(t, layout, source)
			flags := []string{"--sources=" + source}
			if layout.flags != nil {
				flags = append(flags, layout.flags(s)...)
			}

			var work []string
			for _, call := range everydayCalls(pictureURL) {
				work = append(work, withWhatItNeeds(call))
			}
			s.php(schedule(append(work, `note('done');`)))
			before := s.rowsAndFiles()
			left := s.compareRunners(flags, func() outcome {
				left := outcome{}
				for _, change := range s.changesSince(before) {
					left["left "+change] = "true"
				}
				return left
			})
			s.contains(strings.Join(slices.Collect(maps.Keys(left)), "\n"), "Visit", "picture-300x200.png", "picture-120x90.png",
				"Subject: Your order", "https://"+s.web.Host+"/"+layout.path, "exports/orders.csv", "relative.txt", "sitemap.xml", "Filtered")

			// This job has a process to itself, so that no other's work shows in what it sees.
			s.write("notes", "")
			s.php(`delete_transient('doing_cron');`)
			s.php(schedule([]string{`\Probe\Witness\testify(path('surroundings')); note('done');`}))
			seen := s.compareRunners(flags, func() outcome { return s.surroundings() })
			for name, want := range map[string]string{
				"config server HTTPS": `"on"`, "job process sapi": `"fpm-fcgi"`, "job global is_nginx": "true", "job constant PAGE_CACHE": `"POST"`,
				"job constant NOISY": "true", "boot fired init": "true", "work fired save_post": "true", "shutdown ran": "true", "end fired shutdown": "true",
			} {
				s.equal(name+" under wp-cron.php", seen[name], want)
			}
		})
	}
}

// withWhatItNeeds is the code of a job that makes the call. As in a plugin, it loads the admin functions if it uses them.
func withWhatItNeeds(call string) string {
	code := `\Probe\Everyday\` + call + ";"
	if strings.HasPrefix(call, "sideload") || strings.HasPrefix(call, "write_files") {
		return `require_once ABSPATH . 'wp-admin/includes/admin.php';` + code
	}
	return code
}

// newWitnessedSite has plugins, a theme and drop-ins, and witness.php on the first line of its wp-config.php.
func newWitnessedSite(t *testing.T, layout siteLayout, source string) *servedSite {
	s := newServedSite(t, "memory_limit=256M")
	s.addPluginsAndTheme()
	s.write("wp-content/plugins/zoned.php", `<?php date_default_timezone_set('Asia/Tokyo'); $from_a_plugin = $_SERVER['REQUEST_METHOD'] ?? '';`)
	s.write("wp-content/advanced-cache.php", `<?php define('PAGE_CACHE', $_SERVER['REQUEST_METHOD'] ?? '');
		add_action('save_post', fn ($id) => touch(WP_CONTENT_DIR . "/purged-$id"));`)
	s.write("wp-content/db.php", `<?php define('OWN_DATABASE', true);`)
	// A new post's pings are due at once. wp-cron.php would leave them to its next request, and a pool would not.
	s.plugin("no-pings", `remove_action('publish_post', '_publish_post_hook', 5);`)
	s.php(`update_option('active_plugins', ['noisy/noisy.php', 'zoned.php']);`)
	if source == "actions" {
		s.must(s.wp.AddActionScheduler())
	}
	layout.prepare(s)
	s.goLive("/" + layout.path)
	s.configure(`require_once '` + testbed.Root() + `/testdata/site/witness.php'; define('WP_CACHE', true);`)
	s.php("")
	s.must(s.wp.PutEventsOff())
	return s
}

// compareRunners runs the due jobs through wp-cron.php and then, from the same state, through a pool. The last job notes "done".
// It returns what the look found after wp-cron.php.
func (s *servedSite) compareRunners(flags []string, look func() outcome) (stock outcome) {
	s.must(s.snapshot.Save())
	s.spawnCron()
	s.equal("the notes of wp-cron.php", s.notes(), []string{"done"})
	stock = look()

	s.must(s.snapshot.Restore())
	p := s.launch(s.command(flags...))
	s.await("the jobs", func() bool { return p.Gone() || s.timesNoted("done") > 0 })
	p.stop()
	for _, found := range differences(stock, look()) {
		if !found.isAmong(cronDifferences) {
			s.Error(found)
		}
	}
	return stock
}
