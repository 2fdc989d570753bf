//go:build wordpress

package e2e

import "testing"

func TestWordPressPoolWithBothKindsOfJobWatchesTheFilesOfBothBoots(t *testing.T) {
	s := newSite(t)
	s.withHooks()
	s.withFileForEachBoot()
	s.start("--log-level=debug").expectWatched("cron.php", "cli.php", "cron.php")
}
