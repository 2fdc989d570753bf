//go:build wordpress || host

package e2e

import (
	"fmt"
	"os"
	"testing"
)

func TestWordPressCronCompanionGoesInTheSitesOwnFolder(t *testing.T) {
	s := newPlainSite(t)
	const file = "must/use/queuety-pool-companion.php"
	s.write("more-config.php", `<?php define('WPMU_PLUGIN_DIR', __DIR__ . '/must/use');`)
	s.contains(s.run("companion", "install"), "Installed ", file)
	s.contains(s.run("companion", "install"), "is up to date")
	s.equal("the file is what is printed", s.read(file) == s.run("companion", "print", "--path=/nowhere"), true)
	s.contains(s.run("companion", "remove"), "Removed ")
	s.contains(s.run("companion", "remove"), "is not in ")

	s.run("companion", "install")
	s.write("must/use/broken.php", "<?php broken();")
	s.write(file, s.read(file)+"broken(")
	s.contains(s.run("companion", "remove"), "Removed ", file)
	s.refused(1, "broken()", "companion", "remove")

	s.must(os.Remove(s.path("must/use/broken.php")))
	s.write(file, "<?php")
	s.refused(1, "is not the companion", "companion", "install")
	s.refused(2, "install|remove|print", "companion")
	s.refused(2, "install|remove|print", "companion", "instal")
	s.refused(2, "is a WordPress plugin", "companion", "install", "--bootstrap=wp-load.php")
}

func TestWordPressCronCompanionIsInstalledAsTheSitesOwner(t *testing.T) {
	s := newSiteOfStranger(t)
	s.run("companion", "install")
	s.equal("the file's owner", s.ownerOf(companionFile), fmt.Sprint(stranger, ":", stranger+1))
	s.must(os.Chown(s.path("wp-content/mu-plugins"), 0, 0))
	s.refused(1, "--os-user", "companion", "remove")
	s.equal("those who ran the site's code", s.usersOfConfig(), []int{stranger})
}

// newUpdatedSite has a web server that never looks at a file again. Its page prints the versions of two plugins and of a core file.
func newUpdatedSite(t *testing.T, ini ...string) *servedSite {
	t.Parallel()
	s := newServedSite(t, append(ini, "opcache.validate_timestamps=0", "opcache.file_update_protection=0")...)
	s.installCompanion()
	s.write("page.php", `<?php require 'wp-load.php';
		$isKept = @opcache_is_script_cached(WP_PLUGIN_DIR . '/a/a.php');
		echo require WP_PLUGIN_DIR . '/a/a.php', require WP_PLUGIN_DIR . '/b/b.php', require 'wp-version.php', $isKept ? ' kept' : '';`)
	s.setVersions(1)
	s.equal("the page", s.fetchPage(), "111")
	s.setVersions(2)
	return s
}

func (s *servedSite) setVersions(version int) {
	for _, file := range []string{"wp-content/plugins/a/a.php", "wp-content/plugins/b/b.php", "wp-version.php"} {
		s.write(file, fmt.Sprint("<?php return ", version, ";"))
	}
}

// upgradeA has WordPress's upgrader install a version of the plugin "a", from a folder.
func upgradeA(version int) string {
	return fmt.Sprintf(`require_once ABSPATH . 'wp-admin/includes/admin.php'; require_once ABSPATH . 'wp-admin/includes/class-wp-upgrader.php';
		remove_action('upgrader_process_complete', ['Language_Pack_Upgrader', 'async_upgrade'], 20);
		foreach (['wp_version_check', 'wp_update_plugins', 'wp_update_themes'] as $check) { remove_action('upgrader_process_complete', $check); }
		$upgrader = new class (new \Automatic_Upgrader_Skin()) extends \Plugin_Upgrader {
			public function download_package($package, ...$rest) { return $package; }
			public function unpack_package($package, $delete_package = true) {
				wp_mkdir_p("$package/a");
				file_put_contents("$package/a/a.php", "<?php /* Plugin Name: A */ return %d;");
				return $package;
			}
		};
		$upgrader->install(WP_CONTENT_DIR . '/upgrade/a', ['overwrite_package' => true]) === true || exit(1);`, version)
}

func TestWordPressCronCompanionRefreshesOPcacheAfterAnUpdate(t *testing.T) {
	s := newUpdatedSite(t)
	s.equal("before an update", s.fetchPage(), "111 kept")
	s.php(event("probe", upgradeA(3)))
	s.run("flush")
	s.equal("after the pool's update", s.fetchPage(), "311")
	s.equal("the next request", s.fetchPage(), "311 kept")

	s.php(`do_action('upgrader_process_complete', null, ['type' => 'plugin', 'action' => 'update', 'plugins' => ['b/b.php']]);
		do_action('upgrader_process_complete', null, ['type' => 'core', 'action' => 'update']);`)
	s.equal("after two updates on the command line", s.fetchPage(), "322 kept")
	s.lacks(s.web.Log(), "PHP ")
}

func TestWordPressCronCompanionRespectsOPcachesRestriction(t *testing.T) {
	s := newUpdatedSite(t, "opcache.restrict_api=/elsewhere")
	s.php(upgradeA(3))
	s.equal("the page", s.fetchPage(), "111")
	s.lacks(s.web.Log(), "restrict_api")
}
