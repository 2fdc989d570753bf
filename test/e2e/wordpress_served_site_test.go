//go:build wordpress || host

package e2e

import (
	"fmt"
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// servedSite is a site behind nginx and PHP-FPM, so that its own runners can do its work. Its mail goes to the file "mail".
type servedSite struct {
	*site
	web      *testbed.WebServer
	snapshot *testbed.Snapshot
}

// newServedSite is still installed at http://example.test. goLive gives it its web server's address.
func newServedSite(t *testing.T, ini ...string) *servedSite {
	s := &servedSite{site: plainSiteOn(t, server)}
	s.write("mail", "")
	sendmail := s.write("sendmail", "#!/bin/sh\n{ echo \"sendmail $*\"; cat; } >> "+s.path("mail")+"\n")
	s.withINI(append(ini, "sendmail_path="+sendmail, "opcache.revalidate_freq=0")...)
	s.with("SITE_CERTIFICATE=" + s.path("certificate.pem"))
	var err error
	s.web, err = testbed.StartWebServer(s.dir, "example.test", s.words...)
	s.must(err)
	t.Cleanup(func() {
		if t.Failed() {
			log := s.web.Log()
			t.Logf("log of the web server:\n%s", log[max(len(log)-4000, 0):])
		}
		s.web.Close()
	})
	s.snapshot, err = testbed.NewSnapshot(s.dir, s.db)
	s.must(err)
	t.Cleanup(s.snapshot.Close)
	s.copyIn(s.web.Certificate(), "certificate.pem")
	s.copyIn(testbed.Root()+"/testdata/site/served.php", "wp-content/mu-plugins/served.php")
	return s
}

// copyIn copies a file, or what a directory holds, to that name in the site.
func (s *servedSite) copyIn(from, to string) {
	s.Helper()
	output, err := exec.Command("cp", "--archive", "--no-preserve=ownership", "--no-target-directory", from, s.path(to)).CombinedOutput()
	if err != nil {
		s.Fatalf("cp: %v\n%s", err, output)
	}
}

// goLive moves every address to https and the server's port. The test's own PHP then runs on the site at that path.
func (s *servedSite) goLive(path string) {
	tables := s.query(`SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name LIKE '%\_options'`)
	for table := range strings.SplitSeq(tables, "; ") {
		s.exec("UPDATE "+table+" SET option_value = REGEXP_REPLACE(option_value, '^https?://example.test', ?) WHERE option_name IN ('home', 'siteurl')",
			"https://"+s.web.Host)
	}
	if constants := s.read("more-config.php"); strings.Contains(constants, "MULTISITE") {
		s.exec("UPDATE wp_blogs, wp_site SET wp_blogs.domain = ?, wp_site.domain = ?", s.web.Host, s.web.Host)
		s.write("more-config.php", strings.ReplaceAll(constants, "example.test", s.web.Host))
	}
	s.wp = s.wp.At(s.web.Host + path)
	s.wp.Variables = append(append(s.wp.Variables, s.words...), "HTTPS=on")
}

// configure puts PHP on the first line of wp-config.php.
func (s *servedSite) configure(code string) {
	name := strings.TrimPrefix(s.wp.Dir+"/wp-config.php", s.dir)
	s.write(name, strings.Replace(s.read(name), "<?php", "<?php "+code, 1))
}

// withoutPlugins is the variable that has served.php keep plugins out of a process.
const withoutPlugins = "SITE_WITHOUT_PLUGINS=1"

// spawnCron has WordPress request its wp-cron.php, and waits until that has ended.
func (s *servedSite) spawnCron() {
	s.Helper()
	// WordPress gives the request a hundredth of a second, in which a busy machine may not even connect.
	status, err := s.wp.Eval(`add_filter('cron_request', fn ($request) => array_replace_recursive($request, ['args' => ['timeout' => 60, 'blocking' => true]]));
		add_action('http_api_debug', fn ($response) => print(is_wp_error($response) ? $response->get_error_message() : $response['response']['code']));
		spawn_cron();`, withoutPlugins)
	s.must(err)
	s.equal("the response of wp-cron.php", status, 200)
	if !testbed.Eventually(10*patience, s.web.Idle) { // one request runs every job
		s.Fatal("wp-cron.php does not end")
	}
}

// outcome is what one runner has left or seen, by name.
type outcome map[string]string

// difference is a name with its values under both runners. A value that one lacks is empty.
type difference struct{ name, stock, pool string }

func (d difference) String() string {
	return fmt.Sprintf("%.3000s is `%.3000s` under wp-cron.php, and `%.3000s` under the pool", d.name, d.stock, d.pool)
}

func differences(stock, pool outcome) (found []difference) {
	both := maps.Clone(stock)
	maps.Copy(both, pool)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		if stock[name] != pool[name] {
			found = append(found, difference{name, stock[name], pool[name]})
		}
	}
	return found
}

// isAmong takes each part of a known difference as a regular expression for the whole of that part.
func (d difference) isAmong(known []difference) bool {
	matches := func(pattern, text string) bool {
		return regexp.MustCompile(`(?s)^(` + pattern + `)$`).MatchString(text)
	}
	return slices.ContainsFunc(known, func(k difference) bool {
		return matches(k.name, d.name) && matches(k.stock, d.stock) && matches(k.pool, d.pool)
	})
}
