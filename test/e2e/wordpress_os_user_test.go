//go:build wordpress || host

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// newSiteOfStranger is a plain site whose wp-content the stranger owns. Its wp-config.php notes each user that runs it.
func newSiteOfStranger(t *testing.T) *site {
	s := newPlainSite(t)
	s.openToOtherUsers()
	// Its links lead into the checkout, which may lie in root's home.
	for _, name := range []string{"wp-admin", "wp-includes", "wp-content/mu-plugins/hooks.php"} {
		target, err := os.Readlink(s.path(name))
		s.must(err)
		s.must(os.Remove(s.path(name)))
		s.must(exec.Command("cp", "-R", target, s.path(name)).Run())
	}
	s.must(os.RemoveAll(s.path("wp-content/uploads")))
	s.must(exec.Command("chown", "-R", fmt.Sprint(stranger, ":", stranger+1), s.path("wp-content")).Run())
	s.write("more-config.php", `<?php touch(__DIR__ . '/run-by-' . posix_geteuid());`)
	return s
}

// usersOfConfig lists those who have run wp-config.php since it was last asked.
func (s *site) usersOfConfig() (uids []string) {
	files, _ := filepath.Glob(s.path("run-by-*"))
	for _, file := range files {
		uids = append(uids, strings.TrimPrefix(file, s.path("run-by-")))
		s.must(os.Remove(file))
	}
	return uids
}

func (s *site) ownerOf(name string) string {
	info, err := os.Stat(s.path(name))
	s.must(err)
	ids := info.Sys().(*syscall.Stat_t)
	return fmt.Sprint(ids.Uid, ":", ids.Gid)
}

const upload = `wp_upload_bits('made.txt', null, 'text', '2031/01')['error'] && exit(1);`

func TestWordPressCronStartedAsRootRunsAsTheSitesOwner(t *testing.T) {
	s := newSiteOfStranger(t)
	s.php(event("probe", upload+`note('made');`))
	s.usersOfConfig()
	// As from root's home, where WP-CLI's file says where the site is.
	s.write("root/.wp-cli/config.yml", "path: "+s.dir)
	s.must(os.Chmod(s.ofRootAlone(), 0o700))
	cmd := s.command("HOME=" + s.path("root"))
	cmd.Dir = s.path("root")
	p := s.launch(cmd)
	s.awaitNote("made")
	p.stop()
	s.equal("who has run wp-config.php", s.usersOfConfig(), []int{stranger})
	for _, name := range []string{"uploads", "uploads/2031/01", "uploads/2031/01/made.txt"} {
		s.equal("the owner of "+name, s.ownerOf("wp-content/"+name), "61234:61235")
	}

	for _, command := range [][]string{{"status"}, {"list"}, {"recover"}, {"flush"}, {"doctor"}} {
		s.run(command...)
		s.equal("who has run wp-config.php for "+command[0], s.usersOfConfig(), []int{stranger})
	}
	// Given its database, it loads the site only when a change needs that.
	s.must(s.db.Migrate())
	console := s.launch(s.command("console", "QUEUETY_SOURCES=", "QUEUETY_DSN="+s.db.DSN(server.Address), "--db-prefix=wp_"))
	console.awaitLog("http://")
	console.checkIsStrangers()
	console.stop()

	s.run("status", "--os-user=root")
	s.equal("who has run wp-config.php under --os-user=root", s.usersOfConfig(), "[0]")

	s.must(os.Chmod(s.path("wp-config.php"), 0o600))
	s.refused(2, "runs as 61234, who owns "+s.path("wp-content")+", and that user cannot read "+s.path("wp-config.php"), "status")
}

func TestWordPressCronDoctorNamesTheUserAndWhatRootHasLeft(t *testing.T) {
	s := newSiteOfStranger(t)
	s.contains(s.finding("os user"), "ok ", "runs as 61234, who owns "+s.path("wp-content"))
	s.contains(s.finding("os user", "--os-user=61299"), "warn ", "runs as 61299", "but 61234 owns")
	s.contains(s.finding("files"), "no finding")

	s.must(os.Mkdir(s.path("wp-content/uploads"), 0o755))
	s.must(os.Chown(s.path("wp-content/uploads"), stranger+2, stranger+2))
	s.contains(s.finding("files"), "warn ", "61234 cannot write to "+s.path("wp-content/uploads"))
	s.must(os.Chown(s.path("wp-content/uploads"), stranger, stranger))

	s.php(event("probe", upload))
	s.run("flush", "--os-user=root")
	warning := s.finding("files")
	s.contains(warning, "warn ", "root owns", s.path("wp-content/uploads/2031"))
	_, advice, _ := strings.Cut(strings.TrimRight(warning, "\"\n"), "run: ")
	s.must(exec.Command("sh", "-c", advice).Run())
	s.contains(s.finding("files"), "no finding")
}

func TestWordPressCronStartedAsRootRunsAsTheUserOfAGroupThatWritesTheUploads(t *testing.T) {
	web, err := user.Lookup("www-data")
	if err != nil || os.Geteuid() != 0 {
		t.Skip("this needs root, and the user www-data")
	}
	s := newSiteOfStranger(t)
	s.must(os.MkdirAll(s.path("wp-content/uploads"), 0o755))
	s.must(exec.Command("chown", "-R", "root:www-data", s.dir).Run())
	s.must(exec.Command("chmod", "-R", "g+rwX", s.dir).Run())
	s.php(event("probe", upload))
	s.run("flush")
	s.equal("the owner of the month's folder", s.ownerOf("wp-content/uploads/2031/01"), web.Uid+":"+web.Gid)
}
