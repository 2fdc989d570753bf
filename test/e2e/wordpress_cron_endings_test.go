//go:build wordpress || host

package e2e

import (
	"archive/zip"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestWordPressCronEventMayEndItsProcess(t *testing.T) {
	for name, flags := range map[string][]string{"forks": nil, "new processes": {"--isolation=worker", "OPCACHE=0"}} {
		t.Run(name, func(t *testing.T) {
			s := newPlainSite(t)
			s.withINI("opcache.enable=${OPCACHE}")
			s.with("OPCACHE=1")
			completes := []string{
				`exit;`, `die('done');`, `wp_die();`, `wp_die('done', 200);`, `wp_send_json_success();`,
				`try { wp_die(); } catch (\Throwable) { note('caught'); } finally { note('finally'); }`,
				`wp_die('only a warning', '', ['exit' => false]);`,
			}
			fails := map[string]string{
				`exit(3);`: "exit status 3",
				`wp_die(new \WP_Error('full', 'The disk is <b>full</b>'));`:                           "wp_die(): The disk is full",
				`wp_die('No access', 403);`:                                                           "wp_die(): No access",
				`add_filter('wp_die_handler', fn () => fn () => exit); wp_die('by its own handler');`: "wp_die(): by its own handler",
				`$GLOBALS['wpdb']->query('BEGIN'); exit;`:                                             "left a transaction open",
			}
			schedule := ""
			for _, code := range completes {
				schedule += event("probe", `add_action('shutdown', fn () => note('shutdown'));`+code)
			}
			for code := range fails {
				schedule += event("probe_1", code)
			}
			s.php(schedule)
			said, log, _ := s.try("", append(flags, "flush")...)
			s.contains(said, fmt.Sprint(len(completes), " completed"), fmt.Sprint(len(fails), " actions or events failed"))
			for _, cause := range fails {
				s.contains(log, cause)
			}
			s.equal("what has run after them", s.notes(), slices.Repeat([]string{"shutdown"}, len(completes)))
		})
	}
}

func TestWordPressCronEventThatExitsMayScheduleItselfAgain(t *testing.T) {
	s := newPlainSite(t)
	s.plugin("batches", `add_action('batch', function () {
		Hooked\note('batch');
		count(file(Hooked\path('notes'))) < 5 && wp_schedule_single_event(1000, 'batch');
		exit;
	});`)
	s.php(`wp_schedule_single_event(1000, 'batch');`)
	p := s.start()
	s.awaitNoteCount(5)
	p.stop()
	s.lacks(p.log(), `"level":"ERROR"`, `"level":"error"`)
}

func TestWordPressCronEventsOwnHandlersSeeWhatItThrows(t *testing.T) {
	s := newPlainSite(t)
	s.withINI("opcache.enable=0") // PHP then runs the pool's code from its command line
	s.php(event("probe", `add_action('shutdown', fn () => note(strtok(error_get_last()['message'] ?? 'no error', ' '))); no_such_function();`) +
		event("probe_1", `set_exception_handler(fn ($error) => note('handled ' . $error->getMessage())); throw new \Exception('no disk');`))
	said, log, _ := s.try("", "flush")
	s.contains(said, "2 actions or events failed")
	s.equal("what they have seen", s.sortedNotes(), "Uncaught handled no disk")
	s.lacks(log, "before all its shutdown hooks")
}

func TestWordPressCronShutdownWorkSeesWhatItsJobHasLeft(t *testing.T) {
	s := newPlainSite(t)
	const state = `json_encode([get_current_user_id(), basename(getcwd()), ini_get('precision'), is_object($GLOBALS['wp_filesystem'] ?? null)])`
	const leaves = `wp_set_current_user(1); chdir(WP_CONTENT_DIR); ini_set('precision', '5'); WP_Filesystem();
		add_action('shutdown', fn () => note('hook ' . ` + state + `)); register_shutdown_function(fn () => note('function ' . ` + state + `));`
	const left = `[1,"wp-content","5",true]`

	s.php(event("probe", leaves))
	s.run("flush", "--isolation=job")
	s.equal("in a process of its own", s.notes(), []string{"hook " + left, "function " + left})

	s.write("notes", "")
	s.php(`wp_schedule_single_event(time() - 1, 'probe', [` + quoted(leaves) + `]);` + event("probe", `note('next ' . `+state+`);`))
	s.run("flush", "--isolation=worker")
	reset := fmt.Sprintf(`[0,%q,"14",`, s.dir[strings.LastIndex(s.dir, "/")+1:])
	s.equal("with a job after it", s.notes(), []string{"next " + reset + "false]", "hook " + left, "function " + reset + "true]"})
}

func TestWordPressCronFailedUpdateRestoresThePlugin(t *testing.T) {
	s := newPlainSite(t)
	if s.php(`echo (int) version_compare($wp_version, '6.3', '>=');`) == "0" {
		t.Skip("WordPress restores a plugin only from 6.3 on")
	}
	const header = "<?php /* Plugin Name: Small\nVersion: %d */"
	s.write("wp-content/plugins/small/small.php", fmt.Sprintf(header, 1))
	s.write("more-config.php", `<?php define('FS_METHOD', 'direct');`)
	file, err := os.Create(s.path("small.zip"))
	s.must(err)
	archive := zip.NewWriter(file)
	entry, err := archive.Create("small/small.php")
	s.must(err)
	_, err = fmt.Fprintf(entry, header, 2)
	s.must(err)
	s.must(archive.Close())
	s.must(file.Close())
	s.php(event("probe", `require_once ABSPATH . 'wp-admin/includes/class-wp-upgrader.php';
		add_filter('pre_site_transient_update_plugins', fn () => (object) ['response' => ['small/small.php' => (object) ['package' => path('small.zip')]]]);
		add_filter('upgrader_clear_destination', function () {
			note(is_dir(WP_PLUGIN_DIR . '/small') ? 'in place' : 'moved away');
			return new \WP_Error('full', 'The disk is full');
		}, 99);
		(new \Plugin_Upgrader(new \Automatic_Upgrader_Skin()))->upgrade('small/small.php');`))
	s.run("flush")
	s.equal("when the update failed", s.notes(), []string{"moved away"})
	s.equal("the plugin", s.read("wp-content/plugins/small/small.php"), fmt.Sprintf(header, 1))
}
