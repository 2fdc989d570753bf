//go:build wordpress || host

package e2e

import (
	"fmt"
	"testing"
)

// withFileForEachBoot has the site load cron.php for actions and events, and cli.php otherwise. A pool's boots note which.
func (s *site) withFileForEachBoot() {
	s.writeOld("cron.php", "<?php")
	s.writeOld("cli.php", "<?php")
	s.plugin("either", `$name = defined('DOING_CRON') ? 'cron' : 'cli';
		require getenv('LEDGER_DIR') . "/$name.php";
		file_put_contents(getenv('LEDGER_DIR') . '/boots', "$name ", FILE_APPEND);`)
}

// expectWatched changes the files one by one, each once the pool has listed the site's files after the last.
func (p *pool) expectWatched(names ...string) {
	p.q.Helper()
	for i, name := range names {
		p.awaitLogged(filesAreWatched, i+1)
		p.q.writeOld(name, fmt.Sprint("<?php // ", i))
		p.awaitLogged(siteHasChanged, i+1)
	}
}

func TestWordPressCronPoolWatchesTheFilesOfItsOwnBoot(t *testing.T) {
	s := newPlainSite(t)
	s.withFileForEachBoot()
	p := s.start("--log-level=debug")
	p.expectWatched("cron.php", "cron.php")
	s.lacks(s.read("boots"), "cli")
}
