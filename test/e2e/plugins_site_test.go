//go:build wordpress

package e2e

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"mime/quotedprintable"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// pluginSite is a served site on which every plugin of a folder is active.
type pluginSite struct {
	*servedSite
	plugins []string // their folders
}

func newPluginSite(t *testing.T) *pluginSite {
	folder := os.Getenv("QUEUETY_PLUGINS_DIR")
	if folder == "" {
		t.Skip("QUEUETY_PLUGINS_DIR does not name a folder of plugins")
	}
	interfaces, err := net.Interfaces()
	if err != nil || slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&net.FlagLoopback == 0 }) {
		t.Fatal("plugins run only in a network namespace that has nothing but loopback: use `make test-plugins`")
	}
	s := &pluginSite{servedSite: newServedSite(t, "memory_limit=512M")}
	s.goLive("/")
	// Links will not do: plugins write to their folders, wp-admin finds the site by its own real path, and backups skip them.
	for to, from := range map[string]string{
		"wp-admin":                        filepath.Join(testbed.WordPressDir(), "wp-admin"),
		"wp-includes":                     filepath.Join(testbed.WordPressDir(), "wp-includes"),
		"wp-content/themes":               filepath.Join(testbed.WordPressDir(), "wp-content/themes"),
		"wp-content/plugins":              folder + "/.",
		"wp-content/mu-plugins/hooks.php": filepath.Join(testbed.Root(), "testdata/site/hooks.php"),
		// It must load after served.php, which removes filters.
		"wp-content/mu-plugins/with-plugins.php": filepath.Join(testbed.Root(), "testdata/site/plugins.php"),
	} {
		s.must(os.RemoveAll(s.path(to)))
		s.copyIn(from, to)
	}
	s.activateAll()
	return s
}

// use does what an owner does after activating plugins.
func (s *pluginSite) use(pictureURL string) {
	for range 3 { // some redirect to a page of welcome first
		status := s.call("visit_dashboard()", withoutPlugins)
		if status != "200" && status != "302" {
			s.Fatalf("the dashboard has answered with %s", status)
		}
	}
	// The plugins finish installing. Some draw the time of a first run by lot, and WPForms only after this migration.
	s.quietly("UPDATE wp_actionscheduler_actions SET scheduled_date_gmt = UTC_TIMESTAMP() WHERE hook = 'action_scheduler/migration_hook'")
	s.runStock()
	s.call("adjust_settings()")
	picture := s.call("add_picture(" + quoted(pictureURL) + ")")
	s.await("the image plugins' requests to end", s.web.Idle) // or they may erase the post's event
	s.call("add_post(" + quoted(picture) + ")")
}

// activateAll activates each plugin in a process that loads no other, which saves minutes.
func (s *pluginSite) activateAll() {
	entries, err := os.ReadDir(s.path("wp-content/plugins"))
	s.must(err)
	for _, entry := range entries {
		if entry.IsDir() {
			s.plugins = append(s.plugins, entry.Name())
			s.call("activate("+quoted(entry.Name())+")", withoutPlugins)
		}
	}
	s.Logf("plugins:\n%s", s.read("activated"))
	_, err = s.wp.Eval(`update_option('active_plugins', array_map(fn ($line) => strtok($line, ' '), file('activated')));`, withoutPlugins)
	s.must(err)
}

// call calls a function of plugins-work.php, and returns what it prints.
func (s *pluginSite) call(call string, variables ...string) string {
	s.Helper()
	cmd := s.wp.Command(`require '`+testbed.Root()+`/testdata/site/plugins-work.php'; Probe\Plugins\`+call+";", variables...)
	var complaints strings.Builder
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if err != nil {
		s.Fatalf("%s: %v\n%s%s", call, err, output, &complaints)
	}
	return string(output)
}

// soon is SOON_SECONDS of plugins.php.
const soon = 10 * time.Second

// eventTime finds a time at the start of the option, after another time's events, or after the empty barrier.
var eventTime = regexp.MustCompile(`(?:^a:\d+:\{|\}\}\}|e10";a:0:\{\})i:(\d+);a:\d+:\{s:`)

// nextEvent is when the first event is due.
func (s *pluginSite) nextEvent() time.Time {
	seconds, err := strconv.ParseInt(eventTime.FindStringSubmatch(s.query("SELECT option_value FROM wp_options WHERE option_name = 'cron'"))[1], 10, 64)
	s.must(err)
	return time.Unix(seconds, 0)
}

// hasActionsWithin is false on a site without Action Scheduler.
func (s *pluginSite) hasActionsWithin(wait time.Duration) bool {
	return s.quietly(`SELECT 1 FROM wp_actionscheduler_actions
		WHERE status = 'in-progress' OR status = 'pending' AND scheduled_date_gmt <= UTC_TIMESTAMP() + INTERVAL ? SECOND LIMIT 1`, wait.Seconds()) != ""
}

func (s *pluginSite) hasWork() bool {
	return s.hasActionsWithin(soon) || time.Until(s.nextEvent()) <= soon
}

// settle repeats a step until no job is left, nor any that a job has added.
func (s *pluginSite) settle(step func(), isIdle func() bool) {
	s.Helper()
	settled := testbed.Eventually(15*time.Minute, func() bool {
		step()
		// A job that ends between two looks may add another.
		return !s.hasWork() && isIdle() && !s.hasWork()
	})
	if !settled {
		s.Fatal("the jobs do not end")
	}
}

// runStock requests wp-cron.php as long as there is work, as visits would over some minutes.
func (s *pluginSite) runStock() {
	s.await("the site's requests to end", s.web.Idle)
	s.settle(func() {
		hasActions := s.hasActionsWithin(0)
		if !hasActions && time.Until(s.nextEvent()) > 0 {
			return
		}
		// An event that exits leaves the lock to expire.
		code := `delete_transient('doing_cron');`
		if hasActions {
			code += `wp_unschedule_hook('action_scheduler_run_queue'); add_filter('cron_schedules', fn ($all) => $all + ['every_minute' => ['interval' => 60]]);
				wp_schedule_event(time(), 'every_minute', 'action_scheduler_run_queue', ['WP Cron']);`
		}
		_, err := s.wp.Eval(code, withoutPlugins)
		s.must(err)
		s.spawnCron()
	}, s.web.Idle)
}

// runPool returns the pool's log. Work left for shutdown may add jobs, and has run for certain only once a pool has stopped.
func (s *pluginSite) runPool() (log string) {
	for s.hasWork() {
		p := s.launch(s.command("--sources=all", "--workers=1")) // in order, since one event may purge the cache that another fills
		s.settle(func() {
			if p.Gone() {
				s.Fatalf("the pool has exited:\n%s", p.log())
			}
		}, func() bool { return s.quietly(countHookClaims) == "0" && s.web.Idle() })
		p.stop()
		s.await("the pool's requests to end", s.web.Idle)
		log += p.log()
	}
	return log
}

// rowList is every row of the site, with the names of its columns. Ids are left out, since jobs take turns in another order.
func (s *pluginSite) rowList() (rows []string) {
	tables := s.query(`SELECT table_name, GROUP_CONCAT(column_name ORDER BY ordinal_position) FROM information_schema.columns
		WHERE table_schema = DATABASE() AND table_name NOT LIKE '%queuety%' AND extra <> 'auto_increment' GROUP BY table_name`)
	for line := range strings.SplitSeq(tables, "; ") {
		table, columns, _ := strings.Cut(line, " ")
		var cells []string
		for column := range strings.SplitSeq(columns, ",") {
			cells = append(cells, fmt.Sprintf("' %[1]s=', IFNULL(CAST(`%[1]s` AS BINARY), 'NULL')", column))
		}
		all := s.query("SELECT CONCAT('\x1e', " + strings.Join(cells, ", ") + ") FROM " + table)
		for _, row := range strings.Split(all, "\x1e")[1:] {
			row = strings.TrimSuffix(row, "; ")
			if !strings.HasPrefix(row, " option_name=cron ") {
				rows = append(rows, table+row)
				continue
			}
			for _, event := range cronEvent.FindAllString(row, -1) {
				rows = append(rows, "event "+event)
			}
		}
	}
	return rows
}

// fileList is every file with its mode, and with what it holds if that was written since then.
func (s *pluginSite) fileList(since time.Time) (files []string) {
	s.must(fs.WalkDir(os.DirFS(s.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || fileOfTheTest.MatchString(name) || name == "mail" {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		file := fmt.Sprint("file ", name, " ", info.Mode())
		files = append(files, file)
		if !info.Mode().IsRegular() || info.ModTime().Before(since) {
			return nil
		}
		content := s.read(name)
		if !utf8.ValidString(content) {
			content = fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
		}
		files = append(files, "content "+name+" "+content)
		return nil
	}))
	return files
}

// mails is each mail whole, decoded where its lines were wrapped.
func (s *pluginSite) mails() (mails []string) {
	for _, mail := range regexp.MustCompile(`(?m)^sendmail `).Split(s.read("mail"), -1)[1:] {
		if head, body, found := strings.Cut(mail, "quoted-printable"); found {
			decoded, err := io.ReadAll(quotedprintable.NewReader(strings.NewReader(body)))
			s.must(err)
			mail = head + "quoted-printable" + string(decoded)
		}
		mails = append(mails, "mail "+mail)
	}
	return mails
}
