package testbed

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// ServedSite is a site that lives at its web server's address. It can request only itself, and its mail goes nowhere.
type ServedSite struct {
	*Site
	Web    *WebServer
	client *http.Client
}

// Serve moves the site, or its whole network, behind nginx and PHP-FPM. All its PHP gets the variables from then on.
func (s *Site) Serve(db *Database, variables ...string) (*ServedSite, error) {
	ini, certificate := filepath.Join(s.Dir, "ini"), filepath.Join(s.Dir, "certificate.pem")
	err := errors.Join(
		os.Mkdir(ini, 0o755),
		os.WriteFile(filepath.Join(ini, "served.ini"), []byte("sendmail_path = \"cat >/dev/null; true\"\nmemory_limit = 512M\n"), 0o644),
		s.AddMustUsePlugin("served.php"),
	)
	if err != nil {
		return nil, err
	}
	variables = slices.Concat(s.Variables, variables, []string{"PHP_INI_SCAN_DIR=:" + ini, "SITE_CERTIFICATE=" + certificate})
	web, err := StartWebServer(s.Dir, "example.test", variables...)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.Symlink(web.Certificate(), certificate), s.moveTo(web.Host, db)); err != nil {
		web.Close()
		return nil, err
	}
	// The certificate is the one that we have just made, for a name that does not resolve.
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, MaxIdleConnsPerHost: 16}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &ServedSite{&Site{s.Dir, variables}, web, &http.Client{Transport: transport, CheckRedirect: stay, Timeout: 3 * time.Minute}}, nil
}

func (s *Site) moveTo(host string, db *Database) error {
	tables, err := db.tableNames()
	for _, table := range tables {
		if strings.HasSuffix(table, "_options") && err == nil {
			_, err = db.Exec("UPDATE "+table+` SET option_value = REPLACE(option_value, 'http://example.test', ?)
				WHERE option_name IN ('home', 'siteurl')`, "https://"+host)
		}
	}
	if err != nil || !slices.Contains(tables, "wp_blogs") {
		return err
	}
	_, err = db.Exec("UPDATE wp_blogs, wp_site SET wp_blogs.domain = ?, wp_site.domain = ?", host, host)
	return errors.Join(err, s.replaceIn("more-config.php", "example.test", host))
}

// AddMustUsePlugin links a file of testdata/site.
func (s *Site) AddMustUsePlugin(name string) error {
	return os.Symlink(Fixture(name), filepath.Join(s.Dir, "wp-content/mu-plugins", name))
}

// Fixture is the path of a file of testdata/site.
func Fixture(name string) string { return filepath.Join(Root(), "testdata/site", name) }

// Configure puts PHP on the first line of wp-config.php.
func (s *Site) Configure(code string) error {
	return s.replaceIn("wp-config.php", "<?php", "<?php "+code)
}

// LetVisitsSpawnCron removes DISABLE_WP_CRON.
func (s *Site) LetVisitsSpawnCron() error {
	return s.replaceIn("wp-config.php", "define('DISABLE_WP_CRON', true);", "")
}

func (s *Site) replaceIn(name, old, with string) error {
	path := filepath.Join(s.Dir, name)
	text, err := os.ReadFile(path)
	if err != nil || !strings.Contains(string(text), old) {
		return errors.Join(err, fmt.Errorf("%s lacks %q", path, old))
	}
	return os.WriteFile(path, []byte(strings.Replace(string(text), old, with, 1)), 0o644)
}

// Own is the site at that path, for Eval.
func (s *ServedSite) Own(path string) *Site {
	site := s.At(s.Web.Host + path)
	site.Variables = append(site.Variables, "HTTPS=on")
	return site
}

// Get requests a path with its query, and fails unless the status is 200.
func (s *ServedSite) Get(path string) error {
	request, err := http.NewRequest(http.MethodGet, "https://"+s.Web.Address+path, nil)
	if err != nil {
		return err
	}
	request.Host = s.Web.Host
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		log := s.Web.Log()
		return fmt.Errorf("%.80s has answered with %s: %.200s\n%s", path, response.Status, body, log[max(len(log)-1000, 0):])
	}
	return err
}

// Close stops the web server.
func (s *ServedSite) Close() {
	s.client.CloseIdleConnections()
	s.Web.Close()
}
