package testbed

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// BecomeNetwork makes the site the first of a network at example.test.
func (s *Site) BecomeNetwork() error {
	_, err := s.Eval(`require ABSPATH . 'wp-admin/includes/upgrade.php';
		foreach ($wpdb->tables('ms_global') as $name => $table) { $wpdb->$name = $table; }
		install_network(); populate_network(1, 'example.test', 'admin@example.test', 'Network', '/', false);`)
	if err != nil {
		return err
	}
	return s.NameMainSite(1, "/")
}

// NameMainSite writes the constants of a network.
func (s *Site) NameMainSite(blog int, path string) error {
	return os.WriteFile(filepath.Join(s.Dir, "more-config.php"), fmt.Appendf(nil, `<?php define('MULTISITE', true); define('SUBDOMAIN_INSTALL', false);
		define('DOMAIN_CURRENT_SITE', 'example.test'); define('PATH_CURRENT_SITE', '%s');
		define('SITE_ID_CURRENT_SITE', 1); define('BLOG_ID_CURRENT_SITE', %d);`, path, blog), 0o644)
}

// At is the site of the network at a URL such as "example.test/shop/".
func (s *Site) At(url string) *Site {
	host, path, _ := strings.Cut(url, "/")
	return &Site{Dir: s.Dir, Variables: slices.Concat(s.Variables, []string{"HTTP_HOST=" + host, "REQUEST_URI=/" + path})}
}

// AddSite adds a site to the network, with those plugins active. Their folders must be there already.
func (s *Site) AddSite(url string, plugins ...string) (*Site, error) {
	host, path, _ := strings.Cut(url, "/")
	code := fmt.Sprintf(`$id = wp_insert_site(['domain' => '%s', 'path' => '/%s']); is_int($id) || exit(1); $plugins = [];`, host, path)
	for _, plugin := range plugins {
		code += fmt.Sprintf(`$plugins[] = '%[1]s/%[1]s.php';`, plugin)
	}
	if _, err := s.Eval(code + `update_blog_option($id, 'active_plugins', $plugins);`); err != nil {
		return nil, err
	}
	added := s.At(url)
	_, err := added.Eval("") // the plugins install themselves
	return added, err
}

// LinkPlugin lets the sites of a network activate a plugin.
func (s *Site) LinkPlugin(plugin, dir string) error {
	return os.Symlink(dir, filepath.Join(s.Dir, "wp-content/plugins", plugin))
}

// PutEventsOff moves all the site's events a day ahead.
func (s *Site) PutEventsOff() error {
	_, err := s.Eval(`$later = []; foreach (_get_cron_array() as $time => $hooks) { $later[$time + DAY_IN_SECONDS] = $hooks; } _set_cron_array($later);`)
	return err
}

// CopySite2 adds sites with those ids at example.test/sID/. Each has all the tables and rows of site 2, which is quicker than installing it.
func (d *Database) CopySite2(firstID, lastID int) error {
	var list string
	err := d.QueryRow(`SELECT GROUP_CONCAT(SUBSTRING(table_name, 6)) FROM information_schema.tables
		WHERE table_schema = DATABASE() AND table_name LIKE 'wp\_2\_%'`).Scan(&list)
	var copies errgroup.Group
	copies.SetLimit(4)
	for id := firstID; id <= lastID && err == nil; id++ {
		copies.Go(func() error {
			script := "SET sql_mode = '';" // WordPress's dates are zero by default
			for table := range strings.SplitSeq(list, ",") {
				script += fmt.Sprintf("CREATE TABLE wp_%[1]d_%[2]s LIKE wp_2_%[2]s; INSERT INTO wp_%[1]d_%[2]s SELECT * FROM wp_2_%[2]s;", id, table)
			}
			_, err := d.Exec(script + fmt.Sprintf(`UPDATE wp_%[1]d_options SET option_name = 'wp_%[1]d_user_roles' WHERE option_name = 'wp_2_user_roles';
				UPDATE wp_%[1]d_options SET option_value = 'http://example.test/s%[1]d' WHERE option_name IN ('home', 'siteurl');
				INSERT INTO wp_blogs (blog_id, site_id, domain, path, registered, last_updated) VALUES (%[1]d, 1, 'example.test', '/s%[1]d/', NOW(), NOW())`, id))
			return err
		})
	}
	return cmp.Or(err, copies.Wait())
}
