//go:build wordpress

package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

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
	`hook query \d{19} closure`,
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
	for _, call := range []string{
		`describe_surroundings('` + s.path("surroundings") + `')`, "save_posts()", `sideload('` + pictureURL + `')`,
		"send_mail()", "build_urls()", "write_files()", "save_as_a_visitor()",
	} {
		s.addPHP(everyday + call + ";")
	}
	before := slices.Concat(s.wordPressRows(), s.files())
	p := worker(s)
	s.await("the jobs", func() bool {
		return p.Gone() || s.query("SELECT COUNT(*) FROM {jobs} WHERE status IN ('pending', 'processing')") == "0"
	})
	s.equal("rows", s.tally(), "completed 1 7")
	p.Stop()
	after := slices.Concat(s.wordPressRows(), s.files())
	for _, gone := range missingFrom(after, before) {
		left = append(left, "no more: "+gone)
	}
	left = append(left, missingFrom(before, after)...)
	s.contains(strings.Join(left, "\n"), `<iframe src="https://maps.site.test/shop">`, "picture-300x200.png", "picture-120x90.png",
		"Subject: Your order", "https://", "exports/orders.csv", "relative.txt", "sitemap.xml")
	s.must(json.Unmarshal([]byte(s.withoutAccidents(s.read("surroundings"))), &surroundings))
	return left, surroundings
}

// accidents is times, and the lengths in serialised PHP, which follow that of the site's directory.
var accidents = regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d:\d\d|\b\d{10}\b|\bs:\d+:|(?m)^(Date|Message-ID): .*`)

// withoutAccidents leaves out what differs between any two runs.
func (s *site) withoutAccidents(text string) string {
	return accidents.ReplaceAllString(strings.ReplaceAll(text, s.dir, "SITE"), "…")
}

var cronEvent = regexp.MustCompile(`"\w+";a:\d+:\{s:32:"\w+"`)

// wordPressRows is every row outside the queue's own tables.
func (s *site) wordPressRows() (rows []string) {
	tables := s.query("SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name NOT LIKE '%queuety%'")
	for table := range strings.SplitSeq(tables, "; ") {
		columns := s.query("SELECT column_name FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = ? ORDER BY ordinal_position", table)
		// The pool boots the site more often, and so uses up other ids for options.
		columns = strings.ReplaceAll(strings.TrimPrefix(columns, "option_id; "), "; ", ", ")
		for row := range strings.SplitSeq(s.query("SELECT CONCAT('\x1e', CONCAT_WS(' | ', "+columns+")) FROM "+table)+"; ", "\x1e") {
			if strings.HasPrefix(row, "cron | ") {
				// Events are grouped by their second, so only their hooks and arguments can be compared.
				row = fmt.Sprint("cron ", slices.Sorted(slices.Values(cronEvent.FindAllString(row, -1))))
			}
			rows = append(rows, table+" "+s.withoutAccidents(row))
		}
	}
	return rows
}

// files is every file of the site, with its mode and its text or digest.
func (s *site) files() (files []string) {
	ofTheTest := regexp.MustCompile(`^(log\d+|pid-.*|surroundings)$`)
	s.must(fs.WalkDir(os.DirFS(s.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || ofTheTest.MatchString(name) {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		content := s.withoutAccidents(s.read(name))
		if !utf8.ValidString(content) || strings.HasSuffix(name, ".php") {
			content = fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
		}
		files = append(files, fmt.Sprint(name, " ", info.Mode(), " ", content))
		return nil
	}))
	return files
}

// servePicture returns a URL on localhost, the one host that a test site may ask.
func servePicture(t *testing.T) string {
	picture := image.NewRGBA(image.Rect(0, 0, 600, 400))
	for i := range 600 * 400 {
		picture.Set(i%600, i/600, color.RGBA{R: uint8(i % 600), G: uint8(i / 600), A: 255})
	}
	pictures := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _ = png.Encode(w, picture) }))
	t.Cleanup(pictures.Close)
	return strings.Replace(pictures.URL, "127.0.0.1", "localhost", 1) + "/picture.png"
}
